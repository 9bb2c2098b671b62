//! `[drive]`: each action as a velocity held for a time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::{Topic, duration};
use crate::domain::file::require;
use crate::domain::{Action, Domain};
use crate::error::{Error, Result};

/// Below this share of the actions' speeds, a command is a joystick at rest.
const DEAD_BAND: f64 = 0.1;
/// The cosine of just over 45°, so that a command midway between two actions is one of them.
const MIN_LIKENESS: f64 = 0.7;
const MAX_STEPS_A_SECOND: f64 = 1000.0;

#[derive(Clone, Debug)]
pub struct Drive {
    pub topic: Topic,
    /// Whether the robot takes `TwistStamped`. Both types are read either way.
    pub stamped: bool,
    /// The robot stops when a command is not repeated for this long, if the file says.
    pub timeout: Option<Duration>,
    /// In a recording with no marks, a rest this long ends a demonstration.
    pub pause: Duration,
    pub motions: Vec<Motion>,
}

/// One step of an action.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    pub action: Action,
    /// Metres a second forward and to the left, and radians a second anticlockwise.
    pub velocity: [f64; 3],
    pub duration: Duration,
}

impl Drive {
    pub const USUAL_PAUSE: Duration = Duration::from_secs(5);

    pub fn motion(&self, action: Action) -> Option<&Motion> {
        self.motions.iter().find(|motion| motion.action == action)
    }

    /// The action that a velocity is most like, and how many of its steps it makes in a second.
    /// `None` is rest.
    pub fn classify(&self, velocity: [f64; 3]) -> Result<Option<(Action, f64)>> {
        let command = self.scaled(velocity);
        if dot(command, command).sqrt() < DEAD_BAND {
            return Ok(None);
        }
        let alike = self.motions.iter().filter_map(|motion| {
            let own = self.scaled(motion.velocity);
            let rate = dot(command, own) / dot(own, own) / motion.duration.as_secs_f64();
            let likeness = cosine(command, own);
            (likeness >= MIN_LIKENESS && rate <= MAX_STEPS_A_SECOND).then_some((
                likeness,
                motion.action,
                rate,
            ))
        });
        let (_, action, rate) = alike.min_by(|one, other| other.0.total_cmp(&one.0)).ok_or_else(|| {
            let [linear, lateral, angular] = velocity;
            Error::bad_input(format!(
                "the command (linear {linear:.2}, lateral {lateral:.2}, angular {angular:.2}) is \
                 like no action, and made no step; add one for it to [drive.actions]"
            ))
        })?;
        Ok(Some((action, rate)))
    }

    /// Metres and radians do not compare, so each axis counts in its fastest action's speed.
    fn scaled(&self, velocity: [f64; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| {
            let speeds = self.motions.iter().map(|motion| motion.velocity[axis].abs());
            let fastest = speeds.fold(0.0, f64::max);
            velocity[axis] / if fastest > 0.0 { fastest } else { 1.0 }
        })
    }
}

fn dot(one: [f64; 3], other: [f64; 3]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

/// NaN if either is at rest.
fn cosine(one: [f64; 3], other: [f64; 3]) -> f64 {
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::domain) struct DriveTable {
    topic: Topic,
    #[serde(default)]
    stamped: bool,
    timeout: Option<f64>,
    pause: Option<f64>,
    actions: BTreeMap<String, MotionTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MotionTable {
    #[serde(default)]
    linear: f64,
    #[serde(default)]
    lateral: f64,
    #[serde(default)]
    angular: f64,
    seconds: f64,
}

impl DriveTable {
    pub(super) fn check(self, domain: &Domain) -> Result<Drive> {
        let mut drive = Drive {
            topic: self.topic,
            stamped: self.stamped,
            timeout: self.timeout.map(|seconds| duration("drive.timeout", seconds)).transpose()?,
            pause: self.pause.map_or(Ok(Drive::USUAL_PAUSE), |it| duration("drive.pause", it))?,
            motions: Vec::new(),
        };
        for (name, table) in self.actions {
            let motion = table.check(domain, &name, &drive.motions);
            drive
                .motions
                .push(motion.map_err(|error| error.at(format_args!("drive.actions.{name}")))?);
        }
        drive.motions.sort_by_key(|motion| motion.action);
        Ok(drive)
    }
}

impl MotionTable {
    fn check(self, domain: &Domain, name: &str, earlier: &[Motion]) -> Result<Motion> {
        let action = domain.action(name)?;
        let velocity = [self.linear, self.lateral, self.angular];
        require(velocity.iter().all(|speed| speed.is_finite()), "give finite speeds")?;
        require((0.05..=60.0).contains(&self.seconds), "seconds: give a number from 0.05 to 60")?;
        for other in earlier {
            require(other.action != action, "it is given twice, letter case aside; keep one")?;
            if cosine(velocity, other.velocity) > 0.9999 {
                return Err(Error::bad_input(format!(
                    "it and {} move the same way, so driving cannot tell them apart; keep one",
                    domain.action_name(other.action)
                )));
            }
        }
        Ok(Motion { action, velocity, duration: Duration::from_secs_f64(self.seconds) })
    }
}
