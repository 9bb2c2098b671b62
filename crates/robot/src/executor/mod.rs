//! The one executor: it runs a skill on the robot's own topics, or drives it by hand.
//!
//! [`control`] decides, and does no I/O. The rest brings it messages and time, and sends what it
//! orders. Whatever ends a run, the robot is told to stop.

mod base;
mod calls;
mod conditions;
pub mod control;
mod eye;
mod hands;
mod inbox;
mod needs;
mod remote;
mod robot;
mod run;
mod settings;

use std::sync::Arc;
use std::time::Duration;

pub use calls::Caller;
pub use conditions::publish_conditions;
pub use control::Velocity;
use evaps_core::domain::Percepts;
use evaps_core::domain::robot::Topic;
use evaps_core::error::Result;
use evaps_core::senses::Encode;
use evaps_core::skill::Setup;
use evaps_vision::privacy::Gate;
pub use needs::{check, needs_camera};
pub use remote::{NearestLimit, Phase, Progress, Remote};
pub use run::{drive_by_hand, run};
pub use settings::Settings;

use crate::bus::{Session, ros};
use crate::sensing::Recording;

/// The robot, as its config describes it.
#[derive(Clone, Copy)]
pub struct Platform<'a> {
    pub session: &'a Session,
    pub ros: &'a ros::Settings,
    pub settings: &'a Settings,
    /// Each part that it has overrides the skill's.
    pub setup: &'a Setup,
}

#[derive(Default)]
pub struct Options<'a> {
    /// Left out, a listing has its domain's limit and a skill has none.
    pub max_actions: Option<usize>,
    /// Sends nothing, and takes the robot to move as it would be told.
    pub dry_run: bool,
    /// Keeps the run as a recording, in case a person takes over.
    pub record: bool,
    /// Masks the camera's pictures for that recording. Without it the recording has none.
    pub gate: Option<&'a mut Gate>,
    /// A skill with things needs it, and the gate.
    pub encoder: Option<Arc<dyn Encode>>,
    pub observer: Option<&'a mut dyn Observer>,
}

/// Follows a run on the executor's own thread, and so must be quick.
pub trait Observer {
    /// After each tick, with the seconds since the first.
    fn progress(&mut self, time: Duration, progress: &Progress);

    /// Each sensor's message but the camera's, each command sent, and each command from a person.
    fn message(&mut self, message: Message<'_>);
}

#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    /// In the robot's time, counted from any fixed moment.
    pub time: Duration,
    pub topic: &'a Topic,
    pub type_name: &'a str,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// By [`Remote::stop`].
    #[default]
    Stopped,
    TakenOver,
    /// The program wanted an action past the limit.
    Overran,
    /// A loop turned without moving the robot.
    Stalled,
}

#[derive(Default)]
pub struct Report {
    pub ending: Ending,
    /// The steps that were taken to their end, each as its index in `Skill::lines`.
    pub steps: Vec<usize>,
    /// The percepts that the program tests, at its start and after the last of those steps.
    pub percepts: [Percepts; 2],
    /// After a takeover with [`Options::record`]: the whole run, or why it could not be kept.
    pub correction: Option<Result<Recording>>,
}
