#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("domain"), |bytes: &[u8]| {
    evaps_fuzz::check("domain", bytes);
});
