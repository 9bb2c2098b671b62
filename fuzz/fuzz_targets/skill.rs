#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("skill"), |bytes: &[u8]| {
    evaps_fuzzing::check("skill", bytes);
});
