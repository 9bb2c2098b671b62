#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("domain"), |bytes: &[u8]| {
    evaps_fuzzing::check("domain", bytes);
});
