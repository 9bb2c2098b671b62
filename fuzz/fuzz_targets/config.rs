#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("config"), |bytes: &[u8]| {
    evaps_fuzzing::check("config", bytes);
});
