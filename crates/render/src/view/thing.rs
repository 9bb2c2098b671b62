//! A thing that a skill looks for, as cut-outs from the demonstrations' masked pictures.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evaps_core::learn::Replay;
use evaps_core::picture::Picture;
use evaps_core::senses::{DriveLog, Tick};
use evaps_core::skill::{Appearance, Sighting, Thing};
use serde::Serialize;

/// Each look costs a pass of the encoder, so a drive gets this many besides its motions' ends.
const GLANCES: usize = 6;
const MAX_SEEN: usize = 8;
const MAX_RIVALS: usize = 3;
/// Radians within which two sightings of one drive are taken to be of one thing.
const SAME_WAY: f32 = 0.35;
const PICTURE_WIDTH: usize = 320;
/// A crop is this many times as wide as what it shows.
const SURROUND: f32 = 1.4;

/// A detector's class has no crops.
#[derive(Clone, Debug, Serialize)]
pub struct ThingView {
    pub name: String,
    /// Its largest view in each demonstration that shows it.
    pub seen: Vec<Crop>,
    /// What was most like it in the pictures where it was not found.
    pub rivals: Vec<Crop>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Crop {
    pub svg: String,
    /// An index.
    pub demonstration: usize,
    /// How well it matches. Above 50, it is taken for the thing.
    pub percent: u8,
}

#[derive(Clone, Copy)]
struct Glance<'a> {
    demonstration: usize,
    picture: &'a Picture,
    sighting: Sighting,
    /// Radians, in the frame of the robot's odometry.
    direction: f32,
}

impl ThingView {
    pub(super) fn new(thing: &Thing, drives: &[DriveLog], replays: &[Replay]) -> Self {
        let (mut seen, mut rivals) = (Vec::new(), Vec::new());
        for (demonstration, (drive, replay)) in drives.iter().zip(replays).enumerate() {
            let ends = replay.motions.iter().map(|motion| motion.ticks.end);
            let ticks = (0..drive.ticks.len()).step_by(drive.ticks.len() / GLANCES + 1).chain(ends);
            let glances = ticks.filter_map(|tick| {
                let Tick { senses, pose, .. } = drive.ticks.get(tick)?;
                let sighting = thing.appearance.find(senses, Appearance::ANYWHERE)?;
                let direction = pose.heading + sighting.bearing.to_radians();
                let picture = senses.camera.as_ref()?;
                let glance = Glance { demonstration, picture, sighting, direction };
                (sighting.region != [0.0; 4]).then_some(glance)
            });
            let (found, mut others): (Vec<_>, Vec<_>) =
                glances.partition(|it| it.sighting.matches > Sighting::FOUND);
            // The thing itself matches poorly when it is half in view, or very near.
            others.retain(|other| {
                found.iter().all(|it| (it.direction - other.direction).cos() < SAME_WAY.cos())
            });
            seen.extend(
                found.into_iter().max_by(|a, b| a.sighting.size.total_cmp(&b.sighting.size)),
            );
            rivals.extend(others.into_iter().max_by(Glance::by_match));
        }
        rivals.sort_by(|one, other| other.by_match(one));
        Self {
            name: thing.name.clone(),
            seen: seen.iter().take(MAX_SEEN).filter_map(Glance::crop).collect(),
            rivals: rivals.iter().take(MAX_RIVALS).filter_map(Glance::crop).collect(),
        }
    }
}

impl Glance<'_> {
    fn by_match(&self, other: &Self) -> std::cmp::Ordering {
        self.sighting.matches.total_cmp(&other.sighting.matches)
    }

    /// The whole picture, of which a square around the sighting is in view.
    fn crop(&self) -> Option<Crop> {
        let width = self.picture.width().min(PICTURE_WIDTH);
        let height = (self.picture.height() * width / self.picture.width().max(1)).max(1);
        let jpeg = STANDARD.encode(self.picture.resized(width, height).to_jpeg().ok()?);
        let (width, height) = (width as f32, height as f32);
        let [left, top, right, bottom] = self.sighting.region;
        let side = SURROUND * ((right - left) * width).max((bottom - top) * height);
        let side = side.min(width).min(height);
        let corner =
            |middle: f32, whole: f32| (middle * whole - side / 2.0).clamp(0.0, whole - side);
        let (x, y) = (corner(left.midpoint(right), width), corner(top.midpoint(bottom), height));
        let svg = format!(
            r#"<svg class="crop" viewBox="{x:.0} {y:.0} {side:.0} {side:.0}" role="img" aria-label="A part of the camera's picture"><image width="{width}" height="{height}" href="data:image/jpeg;base64,{jpeg}"/></svg>"#
        );
        let percent = (100.0 * self.sighting.matches).round() as u8;
        Some(Crop { svg, demonstration: self.demonstration, percent })
    }
}
