//! A skill's `ROBOT:` section: the topics and speeds of the robot that was taught.

use super::read::{Unit, quantity};
use crate::domain::robot::Topic;
use crate::error::{Error, Result};
use crate::text;

const KEYS: [&str; 7] = ["drive", "laser", "depth", "camera", "odometry", "speed", "turn speed"];

/// Each is `None` where the file leaves it to the config or the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    pub drive: Option<Topic>,
    pub laser: Option<Topic>,
    pub depth: Option<Topic>,
    pub camera: Option<Topic>,
    pub odometry: Option<Topic>,
    /// Metres a second.
    pub speed: Option<f32>,
    /// Degrees a second.
    pub turn_speed: Option<f32>,
}

impl Setup {
    /// Takes a line `key = value`, with the key [folded](text::fold).
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let topic = || Topic::try_from(value.to_owned()).map(Some);
        match key {
            "drive" => self.drive = topic()?,
            "laser" => self.laser = topic()?,
            "depth" => self.depth = topic()?,
            "camera" => self.camera = topic()?,
            "odometry" => self.odometry = topic()?,
            "speed" => self.speed = Some(quantity(value, Unit::SPEED)?),
            "turn speed" => self.turn_speed = Some(quantity(value, Unit::TURN_SPEED)?),
            _ => {
                let remedy = text::suggest(key, &KEYS);
                return Err(Error::bad_input(format!("unknown setting {key:?}; {remedy}")));
            }
        }
        Ok(())
    }

    /// The lines that [`Self::set`] reads back.
    pub(super) fn entries(&self) -> Vec<(&'static str, String)> {
        let topics = [&self.drive, &self.laser, &self.depth, &self.camera, &self.odometry];
        let topics = topics.map(|topic| topic.as_ref().map(Topic::to_string));
        let speeds = [
            self.speed.map(|speed| format!("{speed} m/s")),
            self.turn_speed.map(|speed| format!("{speed} deg/s")),
        ];
        let values = topics.into_iter().chain(speeds);
        KEYS.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
