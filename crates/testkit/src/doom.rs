//! ViZDoom in a process of its own.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::{Guard, free_endpoint, python};

pub const KEY: &str = "worlds/doom";

pub struct Doom {
    pub process: Guard,
    pub endpoint: String,
}

impl Doom {
    pub fn start() -> Option<Self> {
        Self::start_on(free_endpoint())
    }

    pub fn start_on(endpoint: String) -> Option<Self> {
        let mut command = python()?;
        command.args(["-m", "evaps_sim", "--key", KEY, "--listen", &endpoint, "--exit-with-stdin"]);
        let mut process = Guard::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("ready"), "the simulator said {line:?}");
        Some(Self { process, endpoint })
    }
}
