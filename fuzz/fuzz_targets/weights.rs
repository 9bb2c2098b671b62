#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("weights"), |bytes: &[u8]| {
    evaps_fuzzing::check("weights", bytes);
});
