//! How a way of driving shows in its commands, where that is not as a steady stream.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Metres a second forward and to the left, and radians a second anticlockwise.
pub(super) type Velocity = [f64; 3];

/// A command that is followed this late by another was sent once, and not as part of a stream.
const LONE_GAP: Duration = Duration::from_millis(750);
/// A stream of commands has no longer gaps.
const STREAM_GAP: Duration = Duration::from_millis(300);
/// A stick at rest is off centre by less than this share of its travel.
const MAX_DRIFT: f64 = 0.25;
/// The least that a stick's travel is taken to be, on an axis that was never used.
const LEAST_TRAVEL: Velocity = [0.1, 0.1, 0.5];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CommandHabits {
    /// Each command is sent once, and holds until the next.
    pub is_held: bool,
    /// A second node sends zeros between the commands, which come this far apart.
    pub among_zeros: Option<Duration>,
    /// A command within these speeds is the stick at rest.
    pub drift: Velocity,
}

impl CommandHabits {
    pub(super) fn infer(commands: &[(Duration, Velocity)]) -> Self {
        let among_zeros = among_zeros(commands);
        let presses = commands.windows(2).filter(|pair| !is_zero(pair[0].1));
        let is_lone = |pair: &&[(Duration, Velocity)]| {
            pair[0].1 != pair[1].1 && pair[1].0.saturating_sub(pair[0].0) > LONE_GAP
        };
        let (all, lone) = (presses.clone().count(), presses.filter(is_lone).count());
        Self { is_held: lone > 0 && 5 * lone >= 4 * all, among_zeros, drift: drift(commands) }
    }

    /// What a command stands for. `None` if it says nothing of the driver.
    pub(super) fn meaning(&self, velocity: Velocity) -> Option<Velocity> {
        if self.among_zeros.is_some() && is_zero(velocity) {
            return None;
        }
        let is_rest = velocity.iter().zip(self.drift).all(|(speed, drift)| speed.abs() <= drift);
        Some(if is_rest { [0.0; 3] } else { velocity })
    }

    /// How long a command holds, for a base that is said to stop after `timeout`.
    pub(super) fn hold(&self, timeout: Option<Duration>) -> Duration {
        const USUAL_TIMEOUT: Duration = Duration::from_millis(500);
        let usual = if self.is_held { Duration::MAX } else { USUAL_TIMEOUT };
        self.among_zeros.map_or(timeout.unwrap_or(usual), |period| period.saturating_mul(5) / 4)
    }

    /// `are_counted` says that motion comes from the commands, with no odometry and no `timeout`.
    pub(super) fn notes(&self, are_counted: bool) -> impl Iterator<Item = &'static str> {
        let notes = [
            (
                self.is_held && are_counted,
                "each command was sent once, so it is taken to hold until the next; record \
                 odometry, or set `drive.timeout`, if the base stops by itself",
            ),
            (
                self.among_zeros.is_some(),
                "a second node sends zeros between the commands; they are ignored here, but stop \
                 that node before a run",
            ),
            (
                self.drift != [0.0; 3],
                "the stick rests off centre, so its smallest commands are taken as rest",
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
    }
}

fn is_zero(velocity: Velocity) -> bool {
    velocity == [0.0; 3]
}

/// The period of the commands, if they come as a stream and zeros come between many of them.
fn among_zeros(commands: &[(Duration, Velocity)]) -> Option<Duration> {
    let moving = commands.iter().enumerate().filter(|(_, (_, velocity))| !is_zero(*velocity));
    let pairs = moving.clone().zip(moving.skip(1));
    let pairs =
        pairs.map(|((one, (from, _)), (next, (to, _)))| (to.saturating_sub(*from), next - one));
    let mut pairs: Vec<_> = pairs.filter(|(gap, _)| *gap <= STREAM_GAP).collect();
    // A person who taps a key leaves zeros too, but for more than one period of the stream.
    pairs.sort_unstable();
    let (period, _) = *pairs.get(pairs.len() / 2)?;
    let parted = pairs.iter().filter(|(gap, step)| *step > 1 && *gap <= period * 5 / 4).count();
    (parted >= 5 && 6 * parted >= pairs.len()).then_some(period)
}

/// A stick that rests off centre never sends zero, and dwells on its smallest commands.
fn drift(commands: &[(Duration, Velocity)]) -> Velocity {
    let largest = |commands: &[Velocity], least: Velocity| {
        commands.iter().fold(least, |most, velocity| {
            std::array::from_fn(|axis| most[axis].max(velocity[axis].abs()))
        })
    };
    let mut velocities: Vec<Velocity> = commands.iter().map(|(_, velocity)| *velocity).collect();
    let travel = largest(&velocities, LEAST_TRAVEL);
    let size = |velocity: &Velocity| {
        velocity.iter().zip(travel).map(|(speed, travel)| speed.abs() / travel).fold(0.0, f64::max)
    };
    velocities.sort_by(|one, other| size(one).total_cmp(&size(other)));
    let smallest = &velocities[..velocities.len() / 10];
    let (Some(middle), Some(last)) = (smallest.get(smallest.len() / 2), smallest.last()) else {
        return [0.0; 3];
    };
    // A ramp up to speed passes through small commands too, but does not dwell there.
    if is_zero(*middle) || size(last) >= MAX_DRIFT || size(last) > 1.25 * size(middle) {
        return [0.0; 3];
    }
    largest(smallest, [0.0; 3]).map(|speed| 1.5 * speed)
}
