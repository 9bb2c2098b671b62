#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("ros_message"), |bytes: &[u8]| {
    evaps_fuzzing::check("ros_message", bytes);
});
