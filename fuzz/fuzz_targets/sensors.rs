#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("sensors"), |bytes: &[u8]| {
    evaps_fuzzing::check("sensors", bytes);
});
