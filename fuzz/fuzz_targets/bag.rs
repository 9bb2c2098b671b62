#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("bag"), |bytes: &[u8]| {
    evaps_fuzz::check("bag", bytes);
});
