//! `evaps serve` in a process of its own, a client for it, and tasks and worlds to give it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Action;
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use evaps_robot::bus::{self, ServedWorld, Session, ZenohSettings};
use evaps_vision::document::ToDocument;
use serde_json::{Value, json};
use tempfile::TempDir;
use zenoh::Wait;
use zenoh::qos::CongestionControl;
use zenoh::query::{ConsolidationMode, Query};

use crate::grid::{self, Grid};
use crate::{Guard, PATIENCE, evaps, finished, free_endpoint, wait_for};

pub const WORLD: &str = "worlds/grid";

/// A folder with a config for the grid domain.
pub struct Setup {
    pub folder: TempDir,
    pub endpoint: String,
    pub robot: String,
}

impl Setup {
    /// `extra` is TOML, whose dotted keys and tables replace the usual ones.
    pub fn new(extra: &str) -> Self {
        Self::named("r1", extra)
    }

    /// With the text of a domain file in place of the grid's.
    pub fn in_domain(domain: &str, extra: &str) -> Self {
        let setup = Self::new(&format!("domain = 'domain.toml'\n{extra}"));
        fs::write(setup.path("domain.toml"), domain).unwrap();
        setup
    }

    pub fn named(robot: &str, extra: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("grid.toml"), grid::DOMAIN).unwrap();
        let setup = Self { folder, endpoint: free_endpoint(), robot: robot.to_owned() };
        setup.configure(extra);
        setup
    }

    pub fn configure(&self, extra: &str) {
        let usual = [
            ("format", json!(1)),
            ("robot", json!(self.robot)),
            ("domain", json!("grid.toml")),
            ("zenoh.listen", json!([self.endpoint])),
            ("privacy.mode", json!("drop")),
            ("world_timeout_ms", json!(PATIENCE.as_millis() as u64)),
            ("synthesis.deadline_ms", json!(PATIENCE.as_millis() as u64)),
        ];
        let is_replaced = |key: &str| {
            let table = format!("[{}]", key.split('.').next().unwrap());
            extra.lines().any(|line| line == table || line.starts_with(&format!("{key} =")))
        };
        let usual = usual.iter().filter(|(key, _)| !is_replaced(key));
        let usual: Vec<String> = usual.map(|(key, value)| format!("{key} = {value}\n")).collect();
        fs::write(self.path("evaps.toml"), usual.concat() + extra).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = evaps();
        command.arg("serve").arg("--config").arg(self.path("evaps.toml"));
        command.stderr(File::create(self.path("log")).unwrap());
        command
    }

    /// Runs a command in the daemon's folder. Returns its status, its output and its messages.
    pub fn evaps(&self, words: &[&str]) -> (i32, String, String) {
        finished(evaps().current_dir(&self.folder).args(words))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// For a daemon that is a router's client, and may have to wait for it.
    pub fn spawn(&self) -> Guard {
        Guard::spawn(&mut self.command())
    }

    pub fn start(&self) -> Served {
        self.start_as(&mut self.command())
    }

    pub fn start_as(&self, command: &mut Command) -> Served {
        let mut process = Guard::spawn(command);
        let session = wait_for("the daemon to listen", || {
            assert!(process.0.try_wait().unwrap().is_none(), "it has ended: {}", self.log());
            let address = self.endpoint.trim_start_matches("tcp/");
            std::net::TcpStream::connect(address).ok()?;
            bus::connect(&[&self.endpoint]).ok()
        });
        Served { process, client: Client::ready(&session, &self.robot) }
    }
}

pub struct Served {
    pub client: Client,
    pub process: Guard,
}

#[derive(Clone)]
pub struct Client {
    pub session: Session,
    robot: String,
}

/// A query that has been sent.
pub struct Pending(flume::Receiver<Value>);

impl Client {
    pub fn new(session: &Session, robot: &str) -> Self {
        Self { session: session.clone(), robot: robot.to_owned() }
    }

    /// Waits until the robot's daemon answers.
    pub fn ready(session: &Session, robot: &str) -> Self {
        let client = Self::new(session, robot);
        client.wait_until("ready", true);
        client
    }

    /// Waits until `r1` answers through this endpoint.
    pub fn connect(endpoint: &str) -> Self {
        Self::ready(&wait_for("the endpoint", || bus::connect(&[endpoint]).ok()), "r1")
    }

    pub fn key(&self, name: &str) -> String {
        format!("evaps/{}/{name}", self.robot)
    }

    pub fn send(&self, name: &str, payload: impl ToString) -> Pending {
        let (sender, replies) = flume::unbounded();
        let query = self.session.get(self.key(name)).payload(payload.to_string());
        let query = query.consolidation(ConsolidationMode::None).timeout(2 * PATIENCE);
        let query = query.callback(move |reply| {
            if let Ok(sample) = reply.result() {
                drop(sender.send(serde_json::from_slice(&sample.payload().to_bytes()).unwrap()));
            }
        });
        query.wait().unwrap();
        Pending(replies)
    }

    pub fn ask(&self, name: &str, payload: impl ToString) -> Value {
        self.send(name, payload).reply()
    }

    pub fn put(&self, name: &str, bytes: impl Into<Vec<u8>>) {
        let put = self.session.put(self.key(name), bytes.into());
        put.congestion_control(CongestionControl::Block).wait().unwrap();
    }

    pub fn status(&self) -> Value {
        self.ask("status", "")
    }

    pub fn teach(&self, command: &str, skill: &str) -> Value {
        self.ask("teach", json!({"command": command, "skill": skill}))
    }

    pub fn synthesize(&self, skill: &str, engine: &str) -> Value {
        self.ask("teach", json!({"command": "synthesize", "skill": skill, "engine": engine}))
    }

    /// What the status says of one input.
    pub fn input(&self, name: &str) -> Value {
        let inputs = self.status()["inputs"].take();
        inputs.as_array().unwrap().iter().find(|input| input["name"] == name).unwrap().clone()
    }

    pub fn listen(&self, name: &str) -> flume::Receiver<Vec<u8>> {
        payloads(&self.session, self.key(name))
    }

    pub fn wait_until(&self, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        wait_for(&format!("{field} to be {value}"), || {
            self.send("status", "").maybe().filter(|status| status[field] == value)
        })
    }

    /// Checks that the daemon still does its job.
    #[track_caller]
    pub fn assert_serves(&self) {
        let result = self.ask("synthesize", shown(&["putMarker", "move"]));
        assert_eq!(best(&result), "DEF run m( putMarker move m)");
    }

    /// What is published on `program` from now on.
    pub fn programs(&self) -> flume::Receiver<Value> {
        let (sender, programs) = flume::unbounded();
        let subscriber =
            self.session.declare_subscriber(self.key("program")).callback(move |sample| {
                drop(sender.send(serde_json::from_slice(&sample.payload().to_bytes()).unwrap()));
            });
        subscriber.background().wait().unwrap();
        programs
    }
}

impl Pending {
    #[track_caller]
    pub fn reply(self) -> Value {
        self.maybe().expect("a reply")
    }

    pub fn maybe(self) -> Option<Value> {
        self.0.recv().ok()
    }
}

/// The text of a result's first program, which has to be verified.
#[track_caller]
pub fn best(result: &Value) -> &str {
    assert_eq!(result["programs"][0]["verified"], true, "{result}");
    result["programs"][0]["text"].as_str().unwrap()
}

#[track_caller]
pub fn assert_failure(reply: &Value, code: &str, words: &str) {
    assert_eq!((&reply["format"], &reply["error"]["code"]), (&json!(1), &json!(code)), "{reply}");
    assert!(reply["error"]["message"].as_str().unwrap().contains(words), "{words:?}: {reply}");
}

/// A task of one demonstration in which nothing is seen.
pub fn shown(actions: &[&str]) -> Value {
    let steps = actions.iter().map(|action| json!({"percepts": [], "action": action}));
    let steps: Vec<Value> = steps.chain([json!({"percepts": []})]).collect();
    json!({"format": 1, "examples": [{"steps": steps}]})
}

/// A task of outcomes in the grid, which `turnLeft` reaches.
pub fn outcomes() -> Value {
    let (domain, mut grid) = (grid::domain(), Grid::default());
    let examples = [1, 2].map(|seed| {
        let (scene, document) = (json!({"seed": seed}), |seen: Observation| seen.document(&domain));
        let start = document(grid.reset(&scene, Pictures::None).unwrap()).unwrap();
        let goal = document(grid.step(Action(1), Pictures::None).unwrap()).unwrap();
        json!({"scene": scene, "start": start, "goal": goal})
    });
    json!({"format": 1, "engine": "prior", "budget": 5000, "examples": examples})
}

pub fn with(mut task: Value, key: &str, value: impl Into<Value>) -> Value {
    task[key] = value.into();
    task
}

/// The lines of a config that name the world at `endpoint`.
pub fn world_at(endpoint: &str) -> String {
    format!("world = '{WORLD}'\nzenoh.connect = ['{endpoint}']\n")
}

/// What is published on a key from now on.
pub fn payloads(session: &Session, key: String) -> flume::Receiver<Vec<u8>> {
    let (sender, payloads) = flume::unbounded();
    let subscriber = session.declare_subscriber(key);
    let subscriber = subscriber
        .callback(move |sample| drop(sender.send(sample.payload().to_bytes().into_owned())));
    subscriber.background().wait().unwrap();
    payloads
}

pub fn listening(endpoint: &str) -> Session {
    ZenohSettings::listening(&[endpoint]).open().unwrap()
}

pub fn serve_grid(session: &Session) -> ServedWorld {
    ServedWorld::new(session, WORLD, Arc::new(grid::domain()), Grid::default()).unwrap()
}

/// Takes the queries under a key and leaves them to the test. Unanswered, they keep a job running.
pub fn hold_queries(session: &Session, key: &str) -> flume::Receiver<Query> {
    let (sender, queries) = flume::unbounded();
    let queryable = session.declare_queryable(key.to_owned());
    queryable.callback(move |query| drop(sender.send(query))).background().wait().unwrap();
    queries
}

#[track_caller]
pub fn next<T>(receiver: &flume::Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("a message")
}

/// Long enough for a message that is not to come to have come.
pub const QUIET: Duration = Duration::from_millis(500);
