#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("ros1_bag"), |bytes: &[u8]| {
    evaps_fuzzing::check("ros1_bag", bytes);
});
