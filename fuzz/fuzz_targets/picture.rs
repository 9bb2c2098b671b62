#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("picture"), |bytes: &[u8]| {
    evaps_fuzz::check("picture", bytes);
});
