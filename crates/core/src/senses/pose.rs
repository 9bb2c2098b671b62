//! Where a robot stands on the floor.

use std::f32::consts::{PI, TAU};

/// Metres, and radians anticlockwise from +x.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    pub x: f32,
    pub y: f32,
    pub heading: f32,
}

impl Pose {
    /// `other` as seen from here: x is ahead, y to the left, and the heading within half a turn.
    #[must_use]
    pub fn to(self, other: Self) -> Self {
        let (sin, cos) = self.heading.sin_cos();
        let (x, y) = (other.x - self.x, other.y - self.y);
        let heading = (other.heading - self.heading + PI).rem_euclid(TAU) - PI;
        Self { x: x * cos + y * sin, y: y * cos - x * sin, heading }
    }

    /// The inverse of [`Self::to`]: where `step` leads from here.
    #[must_use]
    pub fn then(self, step: Self) -> Self {
        let (sin, cos) = self.heading.sin_cos();
        Self {
            x: self.x + step.x * cos - step.y * sin,
            y: self.y + step.x * sin + step.y * cos,
            heading: self.heading + step.heading,
        }
    }

    pub fn distance(self, other: Self) -> f32 {
        (other.x - self.x).hypot(other.y - self.y)
    }
}
