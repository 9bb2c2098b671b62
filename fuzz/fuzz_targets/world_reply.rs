#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("world_reply"), |bytes: &[u8]| {
    evaps_fuzzing::check("world_reply", bytes);
});
