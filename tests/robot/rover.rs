//! The rover that these tests share: its messages, its domain and its bag.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::example::Demonstration;
use evaps_robot::sensing::bags::{Choices, Lessons};
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{Image, Twist};

pub const DEPTH: &str = "/camera/depth/image_raw";
pub const PARK: &str = "DEF run m( WHILE c( front clear c) w( FORWARD w) TURN_LEFT m)";
/// What the bag shows: each action, with `+` if the front was clear and `-` if not.
pub const SHOWN: [&str; 3] = [
    "+FORWARD +FORWARD +FORWARD -TURN_LEFT +",
    "+FORWARD -TURN_LEFT +",
    "+FORWARD +FORWARD -TURN_LEFT +",
];

/// The shipped domain, with a limit that a Kinect can see.
pub fn domain_text() -> String {
    Domain::shipped("rover").unwrap().source.replace("farther_than = 0.6", "farther_than = 1.2")
}

/// Has `rosbags` write the bag in `folder`; see `rover_bag.py`.
pub fn bag(folder: &Path, options: &[&str]) -> Option<PathBuf> {
    let (frames, bag) = (evaps_testkit::data("depth/7scenes")?, folder.join("park"));
    let script = evaps_testkit::checkout().join("tests/robot/rover_bag.py");
    let written = evaps_testkit::python()?.arg(script).arg(frames).arg(&bag).args(options).status();
    assert!(written.unwrap().success());
    Some(bag)
}

pub fn lessons(path: &Path, skill: Option<&str>, domain: &Domain) -> Result<Lessons> {
    let (domain, skill) = (&Arc::new(domain.clone()), skill.map(|skill| skill.parse().unwrap()));
    let choices = Choices { domain, setup: &Default::default(), skill: skill.as_ref() };
    Lessons::read(&[path], choices, &mut Gate::dropping())
}

/// In the form of [`SHOWN`], for the domain's first percept; `?` is unknown.
pub fn summary(shown: &Demonstration, domain: &Domain) -> String {
    let first = domain.all_percepts().next().unwrap();
    let words = (0..=shown.steps.len()).map(|step| {
        let sign = shown
            .observation(step)
            .percepts
            .get(first)
            .map_or('?', |holds| if holds { '+' } else { '-' });
        let action = shown.steps.get(step).map_or("", |(_, action)| domain.action_name(*action));
        format!("{sign}{action}")
    });
    words.collect::<Vec<_>>().join(" ")
}

pub fn image(encoding: &str, width: u32, height: u32, data: &[u8]) -> Vec<u8> {
    let step = data.len() as u32 / height;
    Image { width, height, encoding, step, data, ..Image::default() }.encode()
}

/// A 20×20 depth picture, with each pixel's metres from its column.
pub fn depth(metres: impl Fn(usize) -> f32) -> Vec<u8> {
    let data: Vec<u8> = (0..400).flat_map(|index| metres(index % 20).to_le_bytes()).collect();
    image("32FC1", 20, 20, &data)
}

/// A wall straight ahead.
pub fn wall(metres: f32) -> Vec<u8> {
    depth(|column| if column == 0 { 9.0 } else { metres })
}

pub fn twist(linear: f64, angular: f64) -> Vec<u8> {
    Twist { linear: [linear, 0.0, 0.0], angular: [0.0, 0.0, angular] }.encode()
}
