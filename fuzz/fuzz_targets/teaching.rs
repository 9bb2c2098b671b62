#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("teaching"), |bytes: &[u8]| {
    evaps_fuzz::check("teaching", bytes);
});
