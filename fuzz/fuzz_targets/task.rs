#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("task"), |bytes: &[u8]| {
    evaps_fuzzing::check("task", bytes);
});
