#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("data_set"), |bytes: &[u8]| {
    evaps_fuzzing::check("data_set", bytes);
});
