#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("sqlite_bag"), |bytes: &[u8]| {
    evaps_fuzzing::check("sqlite_bag", bytes);
});
