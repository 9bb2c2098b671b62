//! What the tests and benchmarks share: processes, worlds, a daemon harness and outside data.
//!
//! No crate that ships may depend on it.

pub mod daemon;
pub mod doom;
pub mod grid;
pub mod photos;
pub mod teacher;

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Long enough for a loaded machine; only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Says that the running test cannot run, or fails it when `EVAPS_NO_SKIP=1`.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var("EVAPS_NO_SKIP").as_deref() != Ok("1"), "{test} cannot run: {reason}");
    // The harness captures `eprintln!`, and not this.
    std::io::stderr().write_all(format!("\nSKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// A file or folder of the outside test data: `let Some(path) = data("faces") else { return };`.
pub fn data(relative: &str) -> Option<PathBuf> {
    let root = std::env::var_os("EVAPS_TEST_DATA").filter(|root| !root.is_empty());
    let path = checkout().join(root.unwrap_or_else(|| "../shared/data".into())).join(relative);
    existing(path, "name the test data's folder in EVAPS_TEST_DATA")
}

/// The checkout's Python, which `make test` sets up.
pub fn python() -> Option<Command> {
    let mut python =
        Command::new(existing(checkout().join(".venv/bin/python"), "run `make test`")?);
    python.env("ORT_DISABLE_TELEMETRY", "1");
    Some(python)
}

fn existing(path: PathBuf, remedy: &str) -> Option<PathBuf> {
    if !path.exists() {
        skip(&format!("{} is missing; {remedy}", path.display()));
    }
    path.exists().then_some(path)
}

/// Settings for a property test that is quick, and the same on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The program under test.
pub fn evaps() -> Command {
    Command::new(std::env::var_os("CARGO_BIN_EXE_evaps").expect("a test of the package `evaps`"))
}

/// Runs a command to its end. Returns its status, its output and its messages.
pub fn finished(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A zenoh endpoint on a [`free_port`].
pub fn free_endpoint() -> String {
    format!("tcp/127.0.0.1:{}", free_port())
}

/// Polls until `ready` gives a value, and fails the test after [`PATIENCE`].
pub fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A child process that ends, with those that it started, when the test does, however that is.
pub struct Guard(pub Child);

impl Guard {
    pub fn spawn(command: &mut Command) -> Self {
        std::os::unix::process::CommandExt::process_group(command, 0);
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a child process to end", || self.0.try_wait().unwrap())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Once the child is reaped, its id may be another process's.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}
