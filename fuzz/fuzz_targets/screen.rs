#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("screen"), |bytes: &[u8]| {
    evaps_fuzzing::check("screen", bytes);
});
