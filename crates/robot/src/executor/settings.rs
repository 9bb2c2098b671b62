//! The config's `[motion]` table.

use evaps_core::error::{Error, Result};
use evaps_core::skill::limits::LONGEST_SEARCH;
use serde::Deserialize;

/// Metres, degrees and seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub max_speed: f32,
    pub max_turn_speed: f32,
    pub acceleration: f32,
    pub turn_acceleration: f32,
    /// How far a motion may go in search of its condition.
    pub max_distance: f32,
    /// How long a run waits for the way to clear.
    pub blocked_seconds: f32,
    /// How long the link to the robot may stall before a run stops.
    pub link_seconds: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_speed: 1.0,
            max_turn_speed: 120.0,
            acceleration: 1.0,
            turn_acceleration: 180.0,
            max_distance: LONGEST_SEARCH,
            blocked_seconds: 10.0,
            link_seconds: 0.5,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let bounds = [
            ("max_speed", self.max_speed, 0.01, 2.0, "m/s"),
            ("max_turn_speed", self.max_turn_speed, 5.0, 360.0, "deg/s"),
            ("acceleration", self.acceleration, 0.05, 10.0, "m/s²"),
            ("turn_acceleration", self.turn_acceleration, 10.0, 2000.0, "deg/s²"),
            ("max_distance", self.max_distance, 0.1, 10_000.0, "m"),
            ("blocked_seconds", self.blocked_seconds, 0.0, 86_400.0, "s"),
            ("link_seconds", self.link_seconds, 0.3, 10.0, "s"),
        ];
        match bounds.iter().find(|(_, value, least, most, _)| !(least..=most).contains(&value)) {
            None => Ok(()),
            Some((key, _, least, most, unit)) => {
                Err(Error::bad_input(format!("motion.{key}: give {least} to {most} {unit}")))
            }
        }
    }
}
