//! Goals for Nav2's navigator. Those that lie near each other are one named place.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use super::Topic;
use crate::domain::{Action, Domain};
use crate::error::Result;

/// Goals that are clicked on a map scatter by less than this many metres.
const NEAR: f64 = 0.75;
/// A metre's worth of radians, which chooses among named places that are all near.
const TURN: f64 = 3.0;

/// Recordings store it, so its fields are part of that format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The action's name.
    pub navigator: Topic,
    pub frame: String,
    pub x: f64,
    pub y: f64,
    pub heading: f64,
}

impl Place {
    pub const TYPE: &str = "nav2_msgs/action/NavigateToPose";

    /// `orientation` is a quaternion, as x y z w. `None` if any of it is not a number.
    pub fn new(
        navigator: Topic,
        frame: &str,
        [x, y]: [f64; 2],
        orientation: [f64; 4],
    ) -> Option<Self> {
        let [i, j, k, w] = orientation;
        let heading = (2.0 * (w * k + i * j)).atan2(w * w + i * i - j * j - k * k);
        let frame = frame.trim_start_matches('/').chars().take(200).collect();
        [x, y, heading].iter().all(|it| it.is_finite()).then_some(Self {
            navigator,
            frame,
            x,
            y,
            heading,
        })
    }

    /// How unlike they are, if they are one place at all.
    fn gap(&self, other: &Self) -> Option<f64> {
        let metres = (self.x - other.x).hypot(self.y - other.y);
        let radians = ((self.heading - other.heading + PI).rem_euclid(TAU) - PI).abs();
        let is_near =
            (&self.navigator, &self.frame) == (&other.navigator, &other.frame) && metres <= NEAR;
        is_near.then_some(metres + radians / TURN)
    }

    fn mean(all: &[&Self]) -> Self {
        let mean =
            |of: fn(&Self) -> f64| all.iter().map(|it| of(it)).sum::<f64>() / all.len() as f64;
        let heading = mean(|it| it.heading.sin()).atan2(mean(|it| it.heading.cos()));
        Self { x: mean(|it| it.x), y: mean(|it| it.y), heading, ..all[0].clone() }
    }

    fn table(&self, name: &str) -> String {
        let Self { navigator, frame, x, y, heading } = self;
        let ((z, w), frame) = ((heading / 2.0).sin_cos(), toml::Value::from(frame.as_str()));
        format!(
            "\n[do.{name}]\naction = \"{navigator}\"\ntype = \"{}\"\n\
             message.pose.header.frame_id = {frame}\n\
             message.pose.pose.position = {{ x = {x:.2}, y = {y:.2} }}\n\
             message.pose.pose.orientation = {{ z = {z:.4}, w = {w:.4} }}\n",
            Self::TYPE
        )
    }
}

impl Domain {
    /// The call that sends the robot nearest to `goal`, if any is near.
    pub fn call_to(&self, goal: &Place) -> Option<Action> {
        let calls = self.robot.calls.iter();
        let near = calls.filter_map(|call| Some((call.place()?.gap(goal)?, call.action)));
        near.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, action)| action)
    }

    /// This domain, with a call for each new place among `goals`, numbered by first visit.
    pub fn with_places(&self, goals: &[&Place]) -> Result<Self> {
        let mut groups: Vec<Vec<&Place>> = Vec::new();
        for goal in goals.iter().filter(|goal| self.call_to(goal).is_none()) {
            // A group takes no goal that would leave another too far from its middle.
            let gap = |group: &Vec<&Place>| {
                let all = [&group[..], &[*goal]].concat();
                let middle = Place::mean(&all);
                let rounded = |it: &&Place| (it.x - middle.x).hypot(it.y - middle.y) < NEAR - 0.01;
                Place::mean(group).gap(goal).filter(|_| all.iter().all(rounded))
            };
            let near = groups.iter_mut().filter_map(|group| Some((gap(group)?, group)));
            match near.min_by(|one, other| one.0.total_cmp(&other.0)) {
                Some((_, group)) => group.push(goal),
                None => groups.push(vec![goal]),
            }
        }
        let names = (1..).map(|number| format!("GO_TO_PLACE_{number}"));
        let names = names.filter(|name| self.action(name).is_err());
        let tables = groups.iter().zip(names).map(|(group, name)| Place::mean(group).table(&name));
        let source = format!("{}\n{}", self.source.trim_end(), tables.collect::<String>());
        let domain = Self::parse(&source).map_err(|error| error.at("the places of the goals"))?;
        Ok(Self { auto: self.auto, ..domain })
    }
}
