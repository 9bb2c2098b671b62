#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("program"), |bytes: &[u8]| {
    evaps_fuzz::check("program", bytes);
});
