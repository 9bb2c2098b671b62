#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("config"), |bytes: &[u8]| {
    evaps_fuzz::check("config", bytes);
});
