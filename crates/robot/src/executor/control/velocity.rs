//! Velocities, and how fast a robot may go if it is to stop in time.

use evaps_core::senses::Pose;
use serde::Serialize;

/// Metres a second forward and to the left, and radians a second anticlockwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Velocity {
    pub linear: f64,
    pub lateral: f64,
    pub angular: f64,
}

impl Velocity {
    pub const REST: Self = Self { linear: 0.0, lateral: 0.0, angular: 0.0 };

    pub fn new(linear: f32, angular: f32) -> Self {
        Self { linear: linear.into(), lateral: 0.0, angular: angular.into() }
    }

    /// Metres a second over the floor, in any direction.
    pub fn speed(self) -> f32 {
        self.linear.hypot(self.lateral) as f32
    }

    pub fn is_finite(self) -> bool {
        (self.linear + self.lateral + self.angular).is_finite()
    }

    /// The same path at another pace.
    #[must_use]
    pub fn scaled(self, factor: f32) -> Self {
        // Adding zero turns −0 into 0.
        let [linear, lateral, angular] =
            [self.linear, self.lateral, self.angular].map(|it| it * f64::from(factor) + 0.0);
        Self { linear, lateral, angular }
    }

    /// Where it leads in a short time.
    pub fn over(self, seconds: f32) -> Pose {
        let Self { linear, lateral, angular } = self.scaled(seconds);
        let half_turn = Pose { heading: angular as f32 / 2.0, ..Pose::default() };
        half_turn.then(Pose { x: linear as f32, y: lateral as f32, ..half_turn })
    }
}

impl std::fmt::Display for Velocity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "linear {:5.2} m/s  ", self.linear)?;
        if self.lateral != 0.0 {
            write!(formatter, "lateral {:5.2} m/s  ", self.lateral)?;
        }
        write!(formatter, "angular {:5.2} rad/s", self.angular)
    }
}

/// A stop at constant deceleration that begins late. It serves metres and radians alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Braking {
    pub deceleration: f32,
    /// Seconds from a measurement until the wheels obey the command that follows from it.
    pub lag: f32,
}

impl Braking {
    /// The highest speed from which the robot stops within `distance`.
    pub fn speed_within(self, distance: f32) -> f32 {
        let lost = self.deceleration * self.lag;
        (lost * lost + 2.0 * self.deceleration * distance.max(0.0)).sqrt() - lost
    }
}
