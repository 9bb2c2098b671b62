#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzz::sow("ros_token"), |bytes: &[u8]| {
    evaps_fuzz::check("ros_token", bytes);
});
