#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("bag"), |bytes: &[u8]| {
    evaps_fuzzing::check("bag", bytes);
});
