#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("data_set"), |bytes: &[u8]| {
    evaps_fuzz::check("data_set", bytes);
});
