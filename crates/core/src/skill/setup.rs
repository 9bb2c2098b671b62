//! A skill's `ROBOT:` section: what it takes to measure and move as the taught robot did.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::read::{Unit, quantity};
use crate::domain::robot::{NoReturn, Topic};
use crate::error::{Error, Result};
use crate::senses::Mounting;
use crate::text;

const KEYS: [&str; 18] = [
    "drive",
    "command type",
    "laser",
    "cloud",
    "rangers",
    "laser mounting",
    "no return",
    "open ground",
    "depth",
    "depth mounting",
    "depth view",
    "camera",
    "detections",
    "camera width",
    "odometry",
    "radius",
    "speed",
    "turn speed",
];
const COMMAND_TYPES: [&str; 2] = ["Twist", "TwistStamped"];
const MOUNTING_PARTS: [&str; 6] = ["x", "y", "z", "roll", "pitch", "yaw"];

/// Each is `None` where the file leaves it to the config or the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    pub drive: Option<Topic>,
    /// Whether the base takes `TwistStamped`.
    pub stamped: Option<bool>,
    pub laser: Option<Topic>,
    /// A point cloud and rangers add to the laser's distances, or stand in for them.
    pub cloud: Option<Topic>,
    pub rangers: Vec<Topic>,
    /// Of the laser, or with none of the cloud. `/tf_static` overrides both mountings.
    pub laser_mounting: Option<Mounting>,
    pub no_return: Option<NoReturn>,
    /// Whether a scan with no echo at all means free space, and not a dead laser.
    pub open_ground: Option<bool>,
    pub depth: Option<Topic>,
    /// With x along the optical axis, and z counted from the floor.
    pub depth_mounting: Option<Mounting>,
    /// The depth picture's width in degrees. Camera info overrides it.
    pub depth_view: Option<f32>,
    pub camera: Option<Topic>,
    /// A detector's boxes, and the pixels across the pictures that they lie in.
    pub detections: Option<Topic>,
    pub camera_width: Option<u32>,
    pub odometry: Option<Topic>,
    /// Metres from the robot's centre to its farthest edge.
    pub radius: Option<f32>,
    /// Metres a second.
    pub speed: Option<f32>,
    /// Degrees a second.
    pub turn_speed: Option<f32>,
}

impl Setup {
    /// The names that most robots use.
    pub fn usual() -> Self {
        Self {
            drive: Some(Topic::known("cmd_vel")),
            laser: Some(Topic::known("scan")),
            depth: Some(Topic::known("camera/depth/image_raw")),
            camera: Some(Topic::known("camera/image_raw/compressed")),
            odometry: Some(Topic::known("odom")),
            ..Self::default()
        }
    }

    /// This setup, with `fallback` filling its gaps.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        let (own, other) = (self.clone(), fallback.clone());
        Self {
            drive: own.drive.or(other.drive),
            stamped: own.stamped.or(other.stamped),
            laser: own.laser.or(other.laser),
            cloud: own.cloud.or(other.cloud),
            rangers: if own.rangers.is_empty() { other.rangers } else { own.rangers },
            laser_mounting: own.laser_mounting.or(other.laser_mounting),
            no_return: own.no_return.or(other.no_return),
            open_ground: own.open_ground.or(other.open_ground),
            depth: own.depth.or(other.depth),
            depth_mounting: own.depth_mounting.or(other.depth_mounting),
            depth_view: own.depth_view.or(other.depth_view),
            camera: own.camera.or(other.camera),
            detections: own.detections.or(other.detections),
            camera_width: own.camera_width.or(other.camera_width),
            odometry: own.odometry.or(other.odometry),
            radius: own.radius.or(other.radius),
            speed: own.speed.or(other.speed),
            turn_speed: own.turn_speed.or(other.turn_speed),
        }
    }

    pub fn has_laser(&self) -> bool {
        self.laser.is_some() || self.cloud.is_some() || !self.rangers.is_empty()
    }

    /// Sets one entry of `ROBOT:`. An underscore in the key is a space.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let topic = |name: &str| Topic::try_from(name.to_owned());
        let key = text::fold(&key.replace('_', " "));
        match &*key {
            "drive" => self.drive = Some(topic(value)?),
            "command type" => self.stamped = Some(one_of(value, &COMMAND_TYPES)? == 1),
            "laser" => self.laser = Some(topic(value)?),
            "cloud" => self.cloud = Some(topic(value)?),
            "rangers" => self.rangers = value.split(',').map(topic).collect::<Result<_>>()?,
            "laser mounting" => self.laser_mounting = Some(read_mounting(value)?),
            "no return" => self.no_return = Some(value.parse()?),
            "open ground" => {
                self.open_ground = Some(yes_or_no(value)?);
            }
            "depth" => self.depth = Some(topic(value)?),
            "depth mounting" => self.depth_mounting = Some(read_mounting(value)?),
            "depth view" => self.depth_view = Some(within(value, Unit::ANGLE, [10.0, 170.0])?),
            "camera" => self.camera = Some(topic(value)?),
            "detections" => self.detections = Some(topic(value)?),
            "camera width" => self.camera_width = Some(quantity(value, Unit::PIXELS)? as u32),
            "odometry" => self.odometry = Some(topic(value)?),
            "radius" => self.radius = Some(within(value, Unit::LENGTH, [0.02, 3.0])?),
            "speed" => self.speed = Some(quantity(value, Unit::SPEED)?),
            "turn speed" => self.turn_speed = Some(quantity(value, Unit::TURN_SPEED)?),
            _ => {
                let remedy = text::suggest(&key, &KEYS);
                return Err(Error::bad_input(format!("unknown setting {key:?}; {remedy}")));
            }
        }
        Ok(())
    }

    /// The lines that [`Self::set`] reads back.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let topic = |topic: &Option<Topic>| topic.as_ref().map(Topic::to_string);
        let rangers = self.rangers.iter().map(Topic::to_string);
        let values = [
            topic(&self.drive),
            self.stamped.map(|stamped| COMMAND_TYPES[usize::from(stamped)].to_owned()),
            topic(&self.laser),
            topic(&self.cloud),
            rangers.reduce(|all, next| format!("{all}, {next}")),
            self.laser_mounting.as_ref().map(Mounting::to_string),
            self.no_return.map(|habit| habit.to_string()),
            self.open_ground.map(|is_open| if is_open { "yes" } else { "no" }.to_owned()),
            topic(&self.depth),
            self.depth_mounting.as_ref().map(Mounting::to_string),
            self.depth_view.map(|degrees| format!("{degrees} deg")),
            topic(&self.camera),
            topic(&self.detections),
            self.camera_width.map(|pixels| format!("{pixels} px")),
            topic(&self.odometry),
            self.radius.map(|metres| format!("{metres} m")),
            self.speed.map(|speed| format!("{speed} m/s")),
            self.turn_speed.map(|speed| format!("{speed} deg/s")),
        ];
        KEYS.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

/// A config's table, with the keys and values of the `ROBOT:` section.
impl<'de> Deserialize<'de> for Setup {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let mut setup = Self::default();
        for (key, value) in BTreeMap::<String, toml::Value>::deserialize(reader)? {
            let set = setup.set(&key, &words(&value));
            set.map_err(|error| serde::de::Error::custom(error.at(key)))?;
        }
        Ok(setup)
    }
}

fn words(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn one_of(value: &str, choices: &[&str]) -> Result<usize> {
    let found = choices.iter().position(|choice| text::fold(choice) == text::fold(value));
    let remedy = || text::suggest(value, choices);
    found.ok_or_else(|| Error::bad_input(format!("unknown value {value:?}; {}", remedy())))
}

fn yes_or_no(value: &str) -> Result<bool> {
    Ok([false, true, false, true][one_of(value, &["no", "yes", "false", "true"])?])
}

fn within(value: &str, unit: Unit, [least, most]: [f32; 2]) -> Result<f32> {
    let number = Some(quantity(value, unit)?).filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| Error::bad_input(format!("{value:?}: give {least} to {most}")))
}

fn read_mounting(value: &str) -> Result<Mounting> {
    let mut numbers = [None; 6];
    for part in value.split(',').map(str::trim) {
        let (name, amount) = part.split_once(char::is_whitespace).ok_or_else(|| {
            Error::bad_input("expected a mounting such as `x -0.1 m, z 0.2 m, yaw 180 deg`")
        })?;
        let (index, amount) = (one_of(name, &MOUNTING_PARTS)?, amount.trim());
        let (sign, size) =
            amount.strip_prefix(['-', '−', '–']).map_or((1.0, amount), |it| (-1.0, it));
        let size = quantity(size, if index < 3 { Unit::LENGTH } else { Unit::ANGLE })?;
        if numbers[index].replace(sign * size).is_some() {
            return Err(Error::bad_input(format!("{name:?} is given twice; keep one")));
        }
    }
    let [x, y, z, roll, pitch, yaw] = numbers.map(Option::unwrap_or_default);
    Ok(Mounting::new([x, y, z], [roll, pitch, yaw]))
}

/// To a millimetre and a tenth of a degree, without the parts that are zero.
impl std::fmt::Display for Mounting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let metres = self.position.map(|metres| ((metres * 1e3).round() / 1e3, "m"));
        let degrees = self.degrees().map(|degrees| match (degrees * 10.0).round() / 10.0 {
            -180.0 => (180.0, "deg"),
            rounded => (rounded, "deg"),
        });
        let parts = MOUNTING_PARTS.iter().zip(metres.into_iter().chain(degrees));
        let parts = parts.filter(|(_, (number, _))| *number != 0.0);
        let parts: Vec<_> = parts.map(|(name, (it, unit))| format!("{name} {it} {unit}")).collect();
        formatter.write_str(&if parts.is_empty() { "x 0 m".to_owned() } else { parts.join(", ") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_table_gives_the_lines_of_a_skill() {
        let table = "command_type = 'twiststamped'\nrangers = ['left', '/Right']\nno_return = 0\n\
                     open_ground = true\nlaser_mounting = 'yaw -180 deg, x -8.4 cm'";
        let setup: Setup = text::from_toml(table).unwrap();
        let lines = setup.entries().into_iter().map(|(key, value)| format!("{key} = {value}"));
        let expected = [
            "command type = TwistStamped",
            "rangers = /left, /Right",
            "laser mounting = x -0.084 m, yaw 180 deg",
            "no return = 0",
            "open ground = yes",
        ];
        assert_eq!(lines.collect::<Vec<_>>(), expected);
        let error = text::from_toml::<Setup>("laser_mounting = 'jaw 3 deg'").unwrap_err();
        assert!(error.message.contains("did you mean \"yaw\""), "{error}");
    }
}
