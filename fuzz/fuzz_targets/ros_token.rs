#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("ros_token"), |bytes: &[u8]| {
    evaps_fuzzing::check("ros_token", bytes);
});
