#![no_main]

libfuzzer_sys::fuzz_target!(init: evaps_fuzzing::sow("call_message"), |bytes: &[u8]| {
    evaps_fuzzing::check("call_message", bytes);
});
