#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("teaching"), |bytes: &[u8]| {
    evaps_fuzzing::check("teaching", bytes);
});
