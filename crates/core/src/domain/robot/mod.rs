//! How a domain's names tie to a real robot's topics: `[topics]`, `[sense]`, `[drive]` and `[do]`.

mod call;
mod drive;
mod interface;
mod place;
mod rule;

use std::collections::BTreeMap;
use std::time::Duration;

pub use call::{Call, CallKind};
pub(super) use drive::DriveTable;
pub use drive::{Drive, Motion};
pub(super) use interface::Types;
pub use interface::{Count, Definition, Field, Item, Layout, Scalar, TypeFiles, Values};
pub use place::Place;
pub(super) use rule::RuleTable;
pub use rule::{Frame, Measure, NoReturn, Range, Rule};
use serde::{Deserialize, Serialize};

use super::file::require;
use super::{Action, Domain};
use crate::error::{Error, Result};

/// Empty for a domain whose percepts and actions arrive by name.
#[derive(Clone, Debug, Default)]
pub struct Robot {
    pub pictures: PictureTopics,
    /// In the order of the domain's percepts.
    pub rules: Vec<Rule>,
    pub drive: Option<Drive>,
    pub calls: Vec<Call>,
    pub(super) joystick: Option<Topic>,
}

/// The topics whose pictures are kept with each step.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PictureTopics {
    pub camera: Option<Topic>,
    pub depth: Option<Topic>,
    pub map: Option<Topic>,
}

/// What a topic carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Camera,
    Depth,
    Map,
    Scan,
    Detections,
    Bool,
    Drive,
    Odometry,
    Transforms,
    Clock,
    CameraInfo,
    Cloud,
    Ranger,
    /// Anything that shows that a call was made, or how it goes.
    Calls,
}

impl Role {
    /// Whether many a robot has no such topic, so that its silence is no fault.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::Odometry | Self::Transforms | Self::Clock | Self::CameraInfo | Self::Calls
        )
    }

    /// Whether its publisher may have sent it once, long ago.
    pub fn is_latched(self) -> bool {
        matches!(self, Self::Map | Self::Bool | Self::Transforms)
    }

    /// Whether each message replaces the last, so that a backlog may skip to the newest.
    pub fn is_sample(self) -> bool {
        !matches!(
            self,
            Self::Drive
                | Self::Bool
                | Self::Transforms
                | Self::Odometry
                | Self::Clock
                | Self::Calls
        )
    }
}

impl Robot {
    pub(super) fn check(
        domain: &Domain,
        pictures: PictureTopics,
        sense: BTreeMap<String, RuleTable>,
        drive: Option<DriveTable>,
    ) -> Result<Self> {
        let mut rules = BTreeMap::new();
        for (name, table) in sense {
            let place = |error: Error| error.at(format_args!("sense.{name:?}"));
            let percept = domain.percept(&name).map_err(place)?;
            if rules.insert(percept, table.check(percept).map_err(place)?).is_some() {
                return Err(place(Error::bad_input(
                    "it has two rules, letter case aside; keep one",
                )));
            }
        }
        let drive = drive.map(|table| table.check(domain)).transpose()?;
        let robot =
            Self { pictures, rules: rules.into_values().collect(), drive, ..Self::default() };
        let topics = robot.topics();
        match topics.iter().find(|one| topics.iter().any(|other| one.0 == other.0 && one != &other))
        {
            None => Ok(robot),
            Some((topic, _)) => Err(Error::bad_input(format!(
                "{topic} is named for two kinds of message; correct one of them"
            ))),
        }
    }

    pub(super) fn add_call(
        &mut self,
        action: Action,
        table: toml::Table,
        types: &mut Types<'_>,
    ) -> Result<()> {
        let (call, drive) = (call::check(action, table, types)?, self.drive.as_ref());
        require(self.call(action).is_none(), "it is given twice, letter case aside; keep one")?;
        require(
            drive.is_none_or(|drive| drive.motion(action).is_none()),
            "it is in [drive.actions] too; keep one",
        )?;
        require(
            drive.is_none_or(|drive| drive.topic != call.name),
            "nothing would stop a velocity that a call sends; put it in [drive.actions]",
        )?;
        require(
            call.button.is_none() || self.calls.iter().all(|other| other.button != call.button),
            "button: another call has it; give each its own",
        )?;
        self.calls.push(call);
        Ok(())
    }

    pub fn call(&self, action: Action) -> Option<&Call> {
        self.calls.iter().find(|call| call.action == action)
    }

    /// The topic of the calls' buttons.
    pub fn joystick(&self) -> Topic {
        self.joystick.clone().unwrap_or_else(|| Topic::known("joy"))
    }

    /// Every topic that the domain reads, once each.
    pub fn topics(&self) -> Vec<(&Topic, Role)> {
        let PictureTopics { camera, depth, map } = &self.pictures;
        let pictures = [(camera, Role::Camera), (depth, Role::Depth), (map, Role::Map)];
        let pictures =
            pictures.into_iter().filter_map(|(topic, role)| Some((topic.as_ref()?, role)));
        let rules = self.rules.iter().map(|rule| (&rule.topic, rule.measure.role()));
        let drive = self.drive.iter().map(|drive| (&drive.topic, Role::Drive));
        let mut topics = Vec::new();
        for topic in pictures.chain(rules).chain(drive) {
            if !topics.contains(&topic) {
                topics.push(topic);
            }
        }
        topics
    }
}

/// A topic's full name. It prints with a leading slash, and is safe to put in a zenoh key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Topic(String);

impl Topic {
    /// A name that the program itself spells, without its outer slashes.
    pub fn known(path: &'static str) -> Self {
        Self(path.to_owned())
    }

    /// The topic `name` beside this one, as camera info is beside its picture.
    #[must_use]
    pub fn sibling(&self, name: &'static str) -> Self {
        let transports = ["/compressed", "/compressedDepth"];
        let path = transports.iter().find_map(|end| self.0.strip_suffix(end)).unwrap_or(&self.0);
        Self(path.rsplit_once('/').map_or(name.into(), |(parent, _)| format!("{parent}/{name}")))
    }

    /// The name below this one, as an action's `_action/status` is.
    #[must_use]
    pub fn child(&self, path: &'static str) -> Self {
        Self(format!("{}/{path}", self.0))
    }

    /// The name without its outer slashes.
    pub fn path(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Topic {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let path = name.trim().trim_matches('/');
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if path.split('/').all(|part| !part.is_empty() && part.bytes().all(allowed)) {
            return Ok(Self(path.to_owned()));
        }
        Err(Error::bad_input(format!(
            "{name:?} is not a topic; give its full name, as `ros2 topic list` prints it"
        )))
    }
}

impl std::str::FromStr for Topic {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        name.to_owned().try_into()
    }
}

impl std::fmt::Display for Topic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "/{}", self.0)
    }
}

/// A time above zero. TOML's `inf` means for ever.
fn duration(key: &str, seconds: f64) -> Result<Duration> {
    if seconds >= 0.001 {
        return Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    Err(Error::bad_input(format!("{key}: give a number of seconds above zero")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROVER: &str = include_str!("../../../../../config/domains/rover.toml");

    #[test]
    fn the_rover_has_a_rule_for_each_percept_and_a_motion_for_each_action() {
        let rover = Domain::shipped("rover").unwrap();
        assert_eq!(rover.robot.rules.len(), rover.percepts.len());
        assert_eq!(rover.robot.drive.unwrap().motions.len(), rover.actions.len());
    }

    #[test]
    fn faults_name_their_table_and_remedy() {
        let cases = [
            ("[sense.\"front clear\"]", "[sense.\"front claer\"]", "did you mean \"front clear\""),
            ("[sense.\"left clear\"]", "[sense.\"Front Clear\"]", "it has two rules"),
            ("farther_than = 0.6", "", "give one of `farther_than` and `nearer_than`"),
            ("farther_than = 0.6", "farther_than = nan", "farther_than: give"),
            ("farther_than = 0.6", "farther_than = 0.6\nclass = 'a'", "`class` does not apply"),
            ("x = [0.3, 0.7]", "x = [200, 400]", "fractions of the picture"),
            ("scan = \"/scan\"", "scan = \"/cmd_vel\"", "/cmd_vel is named for two kinds"),
            ("scan = \"/scan\"", "scan = \"/**\"", "is not a topic"),
            ("scan = \"/scan\"", "", "name its topic in one of"),
            ("BACKWARD = {", "BACKWARDS = {", "did you mean \"BACKWARD\""),
            ("linear = -0.1", "linear = 0.1", "move the same way"),
            ("seconds = 1.0", "seconds = inf", "seconds: give"),
        ];
        for (right, wrong, expected) in cases {
            assert!(ROVER.contains(right), "{right}");
            let message = Domain::parse(&ROVER.replacen(right, wrong, 1)).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
