//! What the service tells its fronts.

use std::time::Duration;

use evaps_core::senses::{DriveLog, Senses};
use evaps_robot::executor::NearestLimit;
use evaps_robot::sensing::SkillName;
use serde::{Deserialize, Serialize};

/// What the robot senses and does just now.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Its camera picture is masked, and is made only while snapshots are being taken.
    pub senses: Senses,
    pub sensors: Vec<SensorHealth>,
    /// The actions that [`Service::call`](super::Service::call) takes.
    pub calls: Vec<String>,
    pub allow_motion: bool,
    /// The client that holds the stick.
    pub driver: Option<String>,
    pub recording: Option<OpenDemonstration>,
    /// The run under way, or else the last.
    pub run: Option<Run>,
    /// The number that the running line waits on.
    pub reading: Option<NearestLimit>,
    pub correction: Option<Correction>,
    pub learning: Vec<Learning>,
    /// Changes whenever the store does.
    pub revision: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SensorHealth {
    /// Such as `laser` or `camera`.
    pub role: String,
    pub topic: String,
    /// Of its newest message.
    pub age: Option<Duration>,
    /// Why it gives no reading.
    pub fault: Option<String>,
}

#[derive(Clone, Debug)]
pub struct OpenDemonstration {
    pub skill: SkillName,
    /// Its owner, if that gave a name.
    pub client: Option<String>,
    pub elapsed: Duration,
    /// Why it will not be kept.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub skill: SkillName,
    pub version: u64,
    /// The index of the line that runs, or that failed.
    pub line: Option<usize>,
    #[serde(flatten)]
    pub state: RunState,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", content = "cause", rename_all = "snake_case")]
pub enum RunState {
    Running,
    /// The collision stop waits for the way to clear.
    Blocked,
    Finished,
    Stopped,
    TakenOver,
    Failed(String),
}

impl Run {
    /// Whether the program still has the robot.
    pub fn is_under_way(&self) -> bool {
        matches!(self.state, RunState::Running | RunState::Blocked)
    }
}

/// What a person drove after taking over with the stick, until it is kept or discarded.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Correction {
    pub skill: SkillName,
    /// Whether it is still being recorded.
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub struct Learning {
    pub skill: SkillName,
    pub elapsed: Duration,
    /// With this, the learning is over, and gave no program.
    pub error: Option<String>,
}

/// Examples that have reached the disk.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub ids: Vec<u64>,
    /// How many the skill has now.
    pub examples: usize,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Demonstration {
    pub id: u64,
    /// Seconds since 1970.
    pub time: i64,
    pub log: DriveLog,
}
