#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("task"), |bytes: &[u8]| {
    evaps_fuzz::check("task", bytes);
});
