//! What a skill's robot does.

use std::sync::Arc;

use super::{Test, Thing};
use crate::domain::Action;
use crate::senses::Side;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// One of the domain's actions: a step of its `[drive]` table, or a call.
    Act(Action),
    Move(Motion),
    /// Stands still for this many seconds.
    Wait(f32),
    /// Stands still while this holds.
    WaitWhile(Test),
}

/// Driving straight or turning on the spot, up to an end.
#[derive(Clone, Debug, PartialEq)]
pub struct Motion {
    pub direction: Direction,
    pub guide: Option<Guide>,
    /// A turn ends facing this, and has no other end. A forward motion steers toward it.
    pub target: Option<Arc<Thing>>,
    /// The motion goes on to the first place where this holds.
    pub until: Option<Test>,
    /// Metres or degrees: all of the motion, or what follows once `until` has held. Where `until`
    /// holds from the start, the robot does not move at all.
    pub amount: f32,
    /// The robot stands still while this holds, and then goes on.
    pub waiting_while: Option<Test>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    Forward,
    Backward,
    TurnLeft,
    TurnRight,
}

/// What a forward motion steers by. Where that is out of sight, it keeps its heading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guide {
    /// Parallel to a wall, at so many metres, or else at the distance that it has.
    Wall(Side, Option<f32>),
    /// Midway between two walls.
    Middle,
}

impl Motion {
    pub fn by(direction: Direction, amount: f32) -> Self {
        Self { direction, guide: None, target: None, until: None, amount, waiting_while: None }
    }

    /// What a turn ends facing.
    pub fn faced(&self) -> Option<&Arc<Thing>> {
        self.target.as_ref().filter(|_| self.direction.is_turn())
    }
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::Forward, Self::Backward, Self::TurnLeft, Self::TurnRight];

    pub fn is_turn(self) -> bool {
        matches!(self, Self::TurnLeft | Self::TurnRight)
    }

    /// The sign of its linear or angular velocity.
    pub fn sign(self) -> f32 {
        if matches!(self, Self::Forward | Self::TurnLeft) { 1.0 } else { -1.0 }
    }

    pub fn keyword(self) -> &'static str {
        ["FORWARD", "BACKWARD", "TURN_LEFT", "TURN_RIGHT"][self as usize]
    }

    pub fn unit(self) -> &'static str {
        if self.is_turn() { "deg" } else { "m" }
    }
}

impl Step {
    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        let tests = match self {
            Self::Move(motion) => [motion.until.as_ref(), motion.waiting_while.as_ref()],
            Self::WaitWhile(test) => [Some(test), None],
            Self::Act(_) | Self::Wait(_) => [None, None],
        };
        tests.into_iter().flatten()
    }
}
