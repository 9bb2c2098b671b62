//! Every parser of evaps as a fuzz target, with sound inputs to start from.
//!
//! `fuzz/` hands them to libFuzzer, and this crate's test runs each briefly on the stable toolchain.
//! It must not know of libFuzzer or libtorch, and no crate that ships may depend on it.

mod calls;
mod checks;
mod data_set;
mod driving;
mod other_bags;
mod screen;
mod seeds;

use std::path::Path;

use evaps_core::error::{ErrorCode, Result};

type Target = (&'static str, fn(&[u8]) -> Result<()>, fn() -> Vec<Vec<u8>>);

pub const TARGETS: [Target; 21] = [
    ("bag", checks::bag, seeds::bag),
    ("call_message", calls::message, calls::message_seeds),
    ("call_table", calls::table, calls::table_seeds),
    ("config", checks::config, seeds::config),
    ("data_set", data_set::check, data_set::seeds),
    ("domain", checks::domain, seeds::domain),
    ("manifest", checks::manifest, seeds::manifest),
    ("picture", checks::picture, seeds::picture),
    ("program", checks::program, seeds::program),
    ("recording", driving::recording, driving::recording_seeds),
    ("ros1_bag", checks::bag, other_bags::ros1),
    ("ros_message", checks::ros_message, seeds::ros_message),
    ("ros_token", checks::ros_token, seeds::ros_token),
    ("screen", screen::check, screen::seeds),
    ("sensors", driving::sensors, driving::sensor_seeds),
    ("skill", checks::skill, seeds::skill),
    ("sqlite_bag", checks::bag, other_bags::sqlite),
    ("task", checks::task, seeds::task),
    ("teaching", checks::teaching, seeds::teaching),
    ("weights", checks::weights, seeds::weights),
    ("world_reply", checks::world_reply, seeds::world_reply),
];

fn target(name: &str) -> Target {
    TARGETS.into_iter().find(|target| target.0 == name).expect("a target of this name")
}

/// Whether the input was accepted. A refusal has to blame the input: `internal` is a caught panic.
pub fn check(name: &str, bytes: &[u8]) -> bool {
    let outcome = target(name).1(bytes);
    outcome.inspect_err(|error| assert_ne!(error.code, ErrorCode::Internal, "{error}")).is_ok()
}

/// Puts a target's seeds where `cargo fuzz` looks for its corpus.
pub fn sow(name: &str) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/corpus").join(name);
    std::fs::create_dir_all(&corpus).unwrap();
    for (index, seed) in target(name).2().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
}
