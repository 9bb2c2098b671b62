//! A person's commands during a run, and when that person has finished.

use std::time::Duration;

use evaps_core::senses::Pose;

use super::Velocity;

/// Metres and radians a second under which a command is a stick that rests off centre.
const DEAD_BAND: (f32, f64) = (0.03, 0.08);
/// A command on the takeover topic holds this long, as it would on most bases.
const HOLD: Duration = Duration::from_millis(500);
/// A person has finished after this long with no command, and within this many metres and radians.
const REST: Duration = Duration::from_secs(5);
const STILL: f32 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hand {
    /// On the takeover topic or the remote: the executor passes it on to the base.
    Relayed(Velocity),
    /// On the command topic: the base has it already.
    Direct(Velocity),
}

impl Hand {
    pub fn velocity(self) -> Velocity {
        let (Self::Relayed(velocity) | Self::Direct(velocity)) = self;
        velocity
    }

    pub fn is_moving(self) -> bool {
        let velocity = self.velocity();
        velocity.speed() > DEAD_BAND.0 || velocity.angular.abs() > DEAD_BAND.1
    }
}

/// The person's part of a run.
pub(super) struct Takeover {
    last: (Duration, Hand),
    /// When and where the robot was last moved.
    moved: (Duration, Pose),
}

impl Takeover {
    pub fn new(time: Duration, hand: Hand) -> Self {
        Self { last: (time, hand), moved: (time, Pose::default()) }
    }

    /// What the person wants now; `None` once they have finished.
    pub fn tick(&mut self, time: Duration, hands: &[Hand], pose: Option<Pose>) -> Option<Hand> {
        let is_same_way =
            |hand: &&Hand| std::mem::discriminant(*hand) == std::mem::discriminant(&self.last.1);
        // An idle node's zeros on the other topic do not count.
        if let Some(hand) = hands.iter().rfind(|hand| is_same_way(hand) || hand.is_moving()) {
            self.last = (time, *hand);
        }
        let step = pose.map(|pose| self.moved.1.to(pose)).unwrap_or_default();
        if hands.iter().any(|hand| hand.is_moving())
            || step.x.hypot(step.y).max(step.heading.abs()) > STILL
        {
            self.moved = (time, pose.unwrap_or_default());
        }
        let hand = match self.last {
            (given, hand @ Hand::Relayed(_)) if time - given > HOLD || !hand.is_moving() => {
                Hand::Relayed(Velocity::REST)
            }
            (_, hand) => hand,
        };
        (time - self.moved.0 < REST).then_some(hand)
    }
}
