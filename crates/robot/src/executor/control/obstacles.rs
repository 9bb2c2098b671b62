//! What is near the robot, and how far it can go along a path before it touches any of it.

use std::f32::consts::PI;

use evaps_core::senses::{BEARINGS, Pose, Ranges};

use super::Velocity;

/// Metres. A robot at the highest speed allowed stops within this.
const REACH: f32 = 2.0;
/// Degrees. An echo counts if a beam this near agrees, which bridges one dropout.
const NEIGHBOURS: [i16; 4] = [-1, 1, -2, 2];
/// Metres within which two echoes come from one thing; the gap between beams adds to it.
const SAME_THING: f32 = 0.05;
/// Seconds for which a thing is remembered while the robot moves on without seeing its place.
const MEMORY: f32 = 10.0;
/// A path that bends less than this, in radians a metre, is straight.
const STRAIGHT: f32 = 0.01;

/// Metres ahead of the robot's centre and to its left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub x: f32,
    pub y: f32,
    unseen_for: f32,
}

impl Point {
    pub fn distance(self) -> f32 {
        self.x.hypot(self.y)
    }

    pub fn bearing(self) -> i16 {
        self.y.atan2(self.x).to_degrees().round() as i16
    }
}

/// What one sensor has shown. A depth camera is blind up close and to the sides, so a thing stays
/// until its bearing has a reading again.
#[derive(Debug, Default)]
pub(super) struct Obstacles(Vec<Point>);

impl Obstacles {
    /// The robot has moved by `step`, and was driven for `seconds` of that.
    pub fn update(&mut self, ranges: Option<&Ranges>, radius: f32, step: Pose, seconds: f32) {
        let mut known = std::mem::take(&mut self.0);
        for point in &mut known {
            let Pose { x, y, .. } = step.to(Pose { x: point.x, y: point.y, heading: 0.0 });
            *point = Point { x, y, unseen_for: point.unseen_for + seconds };
        }
        let Some(ranges) = ranges else { return self.0 = known };
        for degrees in 0..BEARINGS as i16 {
            let metres = ranges.at(degrees);
            if metres.is_nan() || metres > radius + REACH {
                continue;
            }
            // What is too near to measure still lies in its own direction.
            let (sin, cos) = f32::from(degrees).to_radians().sin_cos();
            let metres = metres.max(0.01);
            let point = Point { x: metres * cos, y: metres * sin, unseen_for: 0.0 };
            let agrees = |offset: &i16| {
                (ranges.at(degrees + offset).max(0.01) - metres).abs() < SAME_THING * (1.0 + metres)
                    && !ranges.at(degrees + offset).is_nan()
            };
            let was_there = |old: &Point| (old.x - point.x).hypot(old.y - point.y) < SAME_THING;
            if NEIGHBOURS.iter().any(agrees) || known.iter().any(was_there) {
                self.0.push(point);
            }
        }
        // The nearest on each bearing is enough, and bounds the memory.
        known.retain(|point| point.unseen_for < MEMORY && ranges.at(point.bearing()).is_nan());
        known.sort_by_cached_key(|point| (point.bearing(), point.distance().to_bits()));
        known.dedup_by_key(|point| point.bearing());
        self.0.append(&mut known);
    }

    /// The first thing that a circle would touch on the arc of `velocity`, and after how many metres.
    pub fn first_contact(&self, velocity: Velocity, radius: f32) -> Option<(f32, Point)> {
        let speed = Some(velocity.speed()).filter(|speed| *speed > 0.0)?;
        let (cos, sin) = (velocity.linear as f32 / speed, velocity.lateral as f32 / speed);
        let curvature = velocity.angular as f32 / speed;
        let contacts = self.0.iter().filter_map(|point| {
            let (ahead, left) = (point.x * cos + point.y * sin, point.y * cos - point.x * sin);
            Some((travel_to_contact(ahead, left, curvature, radius)?, *point))
        });
        contacts.min_by(|one, other| one.0.total_cmp(&other.0))
    }
}

fn travel_to_contact(ahead: f32, left: f32, curvature: f32, radius: f32) -> Option<f32> {
    if ahead.hypot(left) < radius {
        // It is inside the circle already. Within 60° of the way it blocks; else the robot leaves.
        return (ahead > 0.5 * ahead.hypot(left)).then_some(0.0);
    }
    if curvature.abs() < STRAIGHT {
        return (ahead > 0.0 && left.abs() < radius)
            .then(|| ahead - (radius * radius - left * left).sqrt());
    }
    // In the triangle of the arc's centre, the point and the robot at the moment of contact.
    let (arc, inward) = (curvature.abs().recip(), left * curvature.signum());
    let from_centre = ahead.hypot(arc - inward);
    let overlap = radius * radius - (from_centre - arc).powi(2);
    let angle = ahead.atan2(arc - inward);
    (overlap > 0.0 && (0.0..PI).contains(&angle)).then(|| {
        let before = 2.0 * (overlap / (4.0 * arc * from_centre)).sqrt().min(1.0).asin();
        arc * (angle - before).max(0.0)
    })
}
