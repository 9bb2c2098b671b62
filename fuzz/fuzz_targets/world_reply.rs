#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("world_reply"), |bytes: &[u8]| {
    evaps_fuzz::check("world_reply", bytes);
});
