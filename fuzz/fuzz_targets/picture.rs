#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("picture"), |bytes: &[u8]| {
    evaps_fuzzing::check("picture", bytes);
});
