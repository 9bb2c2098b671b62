//! `evaps serve` in a folder of its own, and a client of its keys.

use std::fs::{self, File};
use std::path::PathBuf;

use evaps_robot::bus::{self, Session};
pub use evaps_testkit::finished;
use evaps_testkit::{Guard, PATIENCE, evaps, free_endpoint, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

/// For tests with no photograph: it spares them the face detector's start.
pub const NO_CAMERA: &str = "[privacy]\nmode = 'drop'\n";

pub struct Rig {
    pub process: Guard,
    pub folder: TempDir,
    endpoint: String,
}

pub struct Client(pub Session);

impl Rig {
    /// A daemon that listens by itself.
    pub fn start(domain: &str, tables: &str) -> (Self, Client) {
        let endpoint = free_endpoint();
        let rig =
            Self::spawn(domain, &format!("{tables}\n[zenoh]\nlisten = ['{endpoint}']"), &endpoint);
        let client = rig.connect();
        (rig, client)
    }

    /// `domain` is the text of a domain file, and `endpoint` where clients find the daemon.
    pub fn spawn(domain: &str, tables: &str, endpoint: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = format!("format = 1\nrobot = 'r1'\ndomain = 'domain.toml'\n{tables}");
        fs::write(folder.path().join("evaps.toml"), config).unwrap();
        fs::write(folder.path().join("domain.toml"), domain).unwrap();
        Self { process: serve(&folder), folder, endpoint: endpoint.to_owned() }
    }

    pub fn kill_and_restart(&mut self) -> Client {
        self.process.signal(rustix::process::Signal::KILL);
        self.process.wait();
        self.process = serve(&self.folder);
        self.connect()
    }

    pub fn connect(&self) -> Client {
        Client::connect(&self.endpoint)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// Runs a command in the daemon's folder. Returns its status, its output and its messages.
    pub fn evaps(&self, words: &[&str]) -> (i32, String, String) {
        finished(evaps().current_dir(&self.folder).args(words))
    }
}

pub fn payloads(session: &Session, key: String) -> flume::Receiver<Vec<u8>> {
    let (sender, payloads) = flume::unbounded();
    let subscriber = session.declare_subscriber(key);
    let subscriber = subscriber
        .callback(move |sample| drop(sender.send(sample.payload().to_bytes().into_owned())));
    subscriber.background().wait().unwrap();
    payloads
}

fn serve(folder: &TempDir) -> Guard {
    let log = File::create(folder.path().join("log")).unwrap();
    Guard::spawn(evaps().current_dir(folder).args(["serve", "--config", "evaps.toml"]).stderr(log))
}

impl Client {
    /// Returns once the daemon answers.
    pub fn connect(endpoint: &str) -> Self {
        let client = Self(wait_for("the endpoint", || bus::connect(&[endpoint]).ok()));
        wait_for("the daemon", || client.try_ask("status", &json!({})));
        client
    }

    pub fn try_ask(&self, name: &str, request: &Value) -> Option<Value> {
        let query = self.0.get(format!("evaps/r1/{name}")).payload(request.to_string());
        let sample = query.timeout(PATIENCE).wait().unwrap().recv().ok()?.into_result().ok()?;
        Some(serde_json::from_slice(&sample.payload().to_bytes()).unwrap())
    }

    pub fn ask(&self, command: Value) -> Value {
        self.try_ask("teach", &command).expect("the daemon should answer")
    }

    pub fn teach(&self, command: &str, skill: &str) -> Value {
        self.ask(json!({"command": command, "skill": skill}))
    }

    /// The best program of a skill, however long a loaded machine takes over it.
    pub fn synthesize(&self, skill: &str, engine: &str) -> Value {
        let deadline_ms = PATIENCE.as_millis() as u64 - 5000;
        self.ask(json!({"command": "synthesize", "skill": skill, "engine": engine, "deadline_ms": deadline_ms}))
    }

    pub fn put(&self, name: &str, bytes: impl Into<Vec<u8>>) {
        let put = self.0.put(format!("evaps/r1/{name}"), bytes.into());
        put.congestion_control(CongestionControl::Block).wait().unwrap();
    }

    pub fn listen(&self, name: &str) -> flume::Receiver<Vec<u8>> {
        payloads(&self.0, format!("evaps/r1/{name}"))
    }

    pub fn status(&self) -> Value {
        wait_for("the status", || self.try_ask("status", &json!({})))
    }

    /// What the status says of one input.
    pub fn input(&self, name: &str) -> Value {
        let status = self.status();
        status["inputs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|input| input["name"] == name)
            .unwrap()
            .clone()
    }
}
