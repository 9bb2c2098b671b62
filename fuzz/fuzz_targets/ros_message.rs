#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("ros_message"), |bytes: &[u8]| {
    evaps_fuzz::check("ros_message", bytes);
});
