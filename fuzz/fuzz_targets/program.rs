#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("program"), |bytes: &[u8]| {
    evaps_fuzzing::check("program", bytes);
});
