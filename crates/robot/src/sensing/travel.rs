//! Where the robot has got to: by its odometry, or by dead reckoning from its commands.

use std::f32::consts::{PI, TAU};
use std::time::Duration;

use evaps_core::domain::robot::Drive;
use evaps_core::senses::Pose;

use super::habits::{CommandHabits, Velocity};
use super::sample::Odometry;

/// No robot is this fast, in metres or radians a second.
const ABSURD_SPEED: f64 = 100.0;
/// A robot moves if it covers this many metres or radians within [`WINDOW`]. A gyro drifts less.
const MOTION: [f32; 2] = [0.01, 0.025];
const WINDOW: Duration = Duration::from_secs(1);
/// Metres and radians by which odometry may outrun the speeds, before it is taken to have jumped.
const JUMP: [f32; 2] = [0.15, 0.35];
/// Metres and radians a second that a robot may have, though it reports and was sent none.
const UNSEEN_SPEED: [f32; 2] = [0.5, 1.0];

#[derive(Clone, Copy, Default)]
struct Command {
    velocity: Velocity,
    since: Duration,
    until: Duration,
    is_driving: bool,
}

pub(super) struct Travel {
    drive: Option<Drive>,
    habits: CommandHabits,
    command: Command,
    /// When the last command that drove the robot ran out or was replaced.
    driven_until: Option<Duration>,
    /// At the last odometry, or with none when the command began.
    pose: Pose,
    odometry: Option<(Duration, Odometry)>,
    window: (Duration, Pose),
    /// When odometry last showed motion that someone had asked for.
    moved_at: Option<Duration>,
}

impl Travel {
    pub(super) fn new(drive: Option<Drive>, habits: CommandHabits) -> Self {
        let (command, driven_until, pose, odometry, window, moved_at) = Default::default();
        Self { drive, habits, command, driven_until, pose, odometry, window, moved_at }
    }

    /// What the command stands for, and how long it holds. `None` if it changes nothing.
    pub(super) fn command(
        &mut self,
        time: Duration,
        sent: Velocity,
    ) -> Option<(Velocity, Duration)> {
        let is_sane = sent.iter().all(|speed| speed.abs() < ABSURD_SPEED);
        let velocity = self.habits.meaning(if is_sane { sent } else { [0.0; 3] })?;
        let is_driving = match &self.drive {
            Some(drive) => matches!(drive.classify(velocity), Ok(Some(_))),
            None => {
                let [ahead, left, turn] = velocity.map(|speed| speed as f32);
                ahead.hypot(left) > MOTION[0] || turn.abs() > MOTION[1]
            }
        };
        let hold = self.habits.hold(self.drive.as_ref().and_then(|drive| drive.timeout));
        (self.pose, self.driven_until) = (self.pose(time), self.last_driven(time));
        self.command =
            Command { velocity, since: time, until: time.saturating_add(hold), is_driving };
        Some((velocity, hold))
    }

    pub(super) fn odometry(&mut self, time: Duration, next: Odometry) {
        self.pose = self.pose(time);
        let Some((before, last)) = self.odometry.replace((time, next)) else {
            self.window = (time, self.pose);
            return;
        };
        let (x, y) = ((next.x - last.x) as f32, (next.y - last.y) as f32);
        let (sin, cos) = last.heading.sin_cos();
        let heading = (next.heading - last.heading + PI).rem_euclid(TAU) - PI;
        // Messages may arrive in bunches, so their stamps count too.
        let stamped = (next.stamp.nanos() - last.stamp.nanos()) as f32 * 1e-9;
        let seconds = time.saturating_sub(before).as_secs_f32().max(stamped.min(0.5));
        let [ahead, left, turn] = self.command.velocity.map(|speed| speed.abs() as f32);
        let speeds = [
            last.speed.max(next.speed).max(ahead.hypot(left)),
            last.turn_speed.max(next.turn_speed).max(turn),
        ];
        let reach =
            |axis: usize| JUMP[axis] + (2.0 * speeds[axis]).max(UNSEEN_SPEED[axis]) * seconds;
        if x.hypot(y) <= reach(0) && heading.abs() <= reach(1) {
            self.pose =
                self.pose.then(Pose { x: x * cos + y * sin, y: y * cos - x * sin, heading });
        }

        let (began, from) = self.window;
        let has_moved = from.distance(self.pose) > MOTION[0]
            || (self.pose.heading - from.heading).abs() > MOTION[1];
        // A robot that is pushed back to its start is not being driven.
        let is_asked = self.command.is_driving
            || self.driven_until.is_none_or(|until| time <= until.saturating_add(WINDOW));
        if has_moved && is_asked {
            self.moved_at = Some(time);
        }
        if has_moved || time.saturating_sub(began) > WINDOW {
            self.window = (time, self.pose);
        }
    }

    /// It never jumps, and its heading counts whole turns.
    pub(super) fn pose(&self, time: Duration) -> Pose {
        let Command { velocity, since, until, .. } = self.command;
        if self.odometry.is_some() {
            return self.pose;
        }
        let seconds = time.min(until).saturating_sub(since).as_secs_f64();
        let [ahead, left, turn] = velocity.map(|speed| speed * seconds);
        // Along an arc, whose chord lies at half the turn.
        let chord = if turn.abs() < 1e-6 { 1.0 } else { 2.0 * (turn / 2.0).sin() / turn };
        let (sin, cos) = (turn / 2.0).sin_cos();
        let (x, y) = (chord * (ahead * cos - left * sin), chord * (ahead * sin + left * cos));
        self.pose.then(Pose { x: x as f32, y: y as f32, heading: turn as f32 })
    }

    pub(super) fn last_odometry(&self) -> Option<(Duration, Odometry)> {
        self.odometry
    }

    /// The last moment up to `time` at which the robot was moving. Odometry that has never moved
    /// may be a stand-in, so until it does the commands decide.
    pub(super) fn last_motion(&self, time: Duration) -> Option<Duration> {
        self.moved_at.or(self.last_driven(time))
    }

    fn last_driven(&self, time: Duration) -> Option<Duration> {
        self.command.is_driving.then_some(time.min(self.command.until)).or(self.driven_until)
    }
}
