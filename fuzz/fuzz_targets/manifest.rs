#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("manifest"), |bytes: &[u8]| {
    evaps_fuzzing::check("manifest", bytes);
});
