#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("recording"), |bytes: &[u8]| {
    evaps_fuzzing::check("recording", bytes);
});
