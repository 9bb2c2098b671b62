#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("manifest"), |bytes: &[u8]| {
    evaps_fuzz::check("manifest", bytes);
});
