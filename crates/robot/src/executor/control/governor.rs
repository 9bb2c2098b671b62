//! What lies between any wish to move and the wheels: limits, and the collision stop.

use std::time::Duration;

use evaps_core::error::Error;
use evaps_core::senses::{Pose, Senses};

use super::Velocity;
use super::obstacles::{Obstacles, Point};
use super::velocity::Braking;
use super::watchdog::Watchdog;
use crate::executor::Settings;

/// Metres. It covers a TurtleBot 4 and a robot vacuum.
const DEFAULT_RADIUS: f32 = 0.2;
/// The collision stop brakes late and hard, so that it leaves a sound skill alone.
const EMERGENCY: Braking = Braking { deceleration: 2.0, lag: 0.25 };
/// Metres left free between the robot and a thing in its way. Twice that clears the way again.
const GAP: f32 = 0.05;
/// Metres a second. Where the way allows no more than this, it is blocked.
const CRAWL: f32 = 0.03;
/// Odometry that changes by more metres or radians than this, beyond what was commanded, was reset.
const JUMP: f32 = 0.6;
/// Metres and radians a second under which odometry shows a robot at rest.
const STILL: f32 = 0.03;
/// Seconds after a stop at which the robot counts as at rest, whatever its odometry's noise.
const SETTLED: f32 = 1.0;
/// Seconds. The first tick is taken to be this long, and no change of speed uses more.
const LONGEST_RAMP: f32 = 0.1;

/// All that the controllers know of one tick.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// On any clock that never runs backwards.
    pub time: Duration,
    /// Where there is none, the robot is taken to do as it is told.
    pub odometry: Option<Pose>,
    pub senses: &'a Senses,
}

pub struct Governor {
    pub(super) settings: Settings,
    radius: f32,
    time: Option<Duration>,
    /// The last odometry, and what `pose` was then.
    anchor: Option<(Pose, Pose)>,
    /// Seconds since the last tick, and the robot's move in them.
    pub(super) elapsed: f32,
    pub(super) step: Pose,
    /// It never jumps, and its heading counts whole turns.
    pub(super) pose: Pose,
    /// The last command, and the share of the wished pace that the collision stop let through.
    pub(super) sent: Velocity,
    pub(super) pace: f32,
    stopped_for: f32,
    /// For the laser and for the depth camera.
    obstacles: [Obstacles; 2],
    watchdogs: [Watchdog; 2],
    blocked: Option<(f32, Point)>,
}

impl Governor {
    /// `radius` is that of the circle about the robot's centre that must touch nothing.
    pub fn new(settings: &Settings, radius: Option<f32>) -> Self {
        Self {
            settings: *settings,
            radius: radius.unwrap_or(DEFAULT_RADIUS),
            time: None,
            anchor: None,
            elapsed: 0.0,
            step: Pose::default(),
            pose: Pose::default(),
            sent: Velocity::REST,
            pace: 0.0,
            stopped_for: SETTLED,
            obstacles: Default::default(),
            watchdogs: Default::default(),
            blocked: None,
        }
    }

    /// Begins a tick.
    pub fn observe(&mut self, moment: Moment<'_>) {
        let before = self.time.replace(moment.time).unwrap_or(moment.time);
        self.elapsed = moment.time.saturating_sub(before).as_secs_f32();
        let commanded = self.sent.over(self.elapsed);
        let measured = (self.anchor.zip(moment.odometry))
            .map(|((last, pose_then), now)| self.pose.to(pose_then.then(last.to(now))));
        // Odometry may come less often than ticks do, so a second's worth is allowed.
        let is_plausible = |step: &Pose| {
            let seconds = self.elapsed.max(1.0);
            step.x.hypot(step.y) < JUMP + self.sent.speed() * seconds
                && step.heading.abs() < JUMP + self.sent.angular.abs() as f32 * seconds
        };
        self.step = measured.filter(is_plausible).unwrap_or(commanded);
        self.pose = self.pose.then(self.step);
        self.anchor = moment.odometry.map(|odometry| (odometry, self.pose)).or(self.anchor);
        let is_driven = self.sent != Velocity::REST;
        self.stopped_for = if is_driven { 0.0 } else { self.stopped_for + self.elapsed };
        let Senses { laser, depth, .. } = moment.senses;
        let guards = self.obstacles.iter_mut().zip(&mut self.watchdogs);
        for ((obstacles, watchdog), ranges) in guards.zip([laser, depth]) {
            // An old scan would put its things back where they were before the robot moved.
            let fresh = ranges.as_ref().filter(|ranges| watchdog.observe(ranges, self.pose));
            obstacles.update(
                fresh,
                self.radius,
                self.step,
                if is_driven { self.elapsed } else { 0.0 },
            );
        }
    }

    /// Why the last command was not guarded, though the range sensors still send.
    pub(super) fn blindness(&self) -> Option<Error> {
        // With no odometry, a robot that does not move would look the same.
        let is_frozen = |it: &Watchdog| self.anchor.is_some() && it.is_frozen(self.pose);
        if let Some(at) = self.watchdogs.iter().position(is_frozen) {
            let sensor = ["laser", "depth camera"][at];
            return Some(Error::world(format!(
                "the {sensor} reads the same though the wheels have turned; restart its driver, or \
                 free the robot"
            )));
        }
        let sees_ahead = self.watchdogs.iter().filter_map(Watchdog::sees_ahead).max();
        // What has come too near to be seen is remembered, and the collision stop sees to it.
        let is_known =
            || self.obstacles.iter().any(|it| it.first_contact(self.sent, self.radius).is_some());
        (self.sent.linear > 0.0 && sees_ahead == Some(false) && !is_known()).then(|| {
            Error::world(
                "no sensor has a reading straight ahead any more; check that none is covered",
            )
        })
    }

    pub(super) fn is_at_rest(&self) -> bool {
        let moved = self.step.x.hypot(self.step.y).max(self.step.heading.abs());
        self.stopped_for >= SETTLED || (self.stopped_for > 0.0 && moved <= STILL * self.elapsed)
    }

    /// A person's command, within the highest speeds and on the same arc.
    pub fn by_hand(&mut self, wish: Velocity) -> Velocity {
        let Settings { max_speed, max_turn_speed, .. } = self.settings;
        let excess = (wish.speed() / max_speed)
            .max(wish.angular.abs() as f32 / max_turn_speed.to_radians())
            .max(1.0);
        self.exactly(if wish.is_finite() { wish.scaled(excess.recip()) } else { Velocity::REST })
    }

    /// Goes towards `wish` as fast as the accelerations allow.
    pub(super) fn smoothly(&mut self, wish: Velocity) -> Velocity {
        let seconds = if self.elapsed > 0.0 { self.elapsed.min(LONGEST_RAMP) } else { 0.05 };
        let towards = |now: f64, goal: f64, acceleration: f32| {
            let most = f64::from(acceleration * seconds);
            goal.clamp(now - most, now + most)
        };
        let Settings { acceleration, turn_acceleration, .. } = self.settings;
        self.exactly(Velocity {
            linear: towards(self.sent.linear, wish.linear, acceleration),
            lateral: towards(self.sent.lateral, wish.lateral, acceleration),
            angular: towards(self.sent.angular, wish.angular, turn_acceleration.to_radians()),
        })
    }

    /// `wish` as it is, unless something is in its way. Every command passes through here.
    pub(super) fn exactly(&mut self, wish: Velocity) -> Velocity {
        let contacts = self.obstacles.iter().filter_map(|it| it.first_contact(wish, self.radius));
        let contact = contacts.min_by(|one, other| one.0.total_cmp(&other.0));
        let blocked_for = self.blocked.take().map(|(seconds, _)| seconds + self.elapsed);
        self.pace = 1.0;
        if let Some((free, point)) = contact {
            let gap = if blocked_for.is_some() { 2.0 * GAP } else { GAP };
            let allowed = EMERGENCY.speed_within(free - gap);
            self.pace = (allowed / wish.speed()).min(1.0);
            if allowed < CRAWL {
                (self.pace, self.blocked) = (0.0, Some((blocked_for.unwrap_or(0.0), point)));
            }
        }
        self.sent = wish.scaled(self.pace);
        self.sent
    }

    /// Stops at once.
    pub fn halt(&mut self) -> Velocity {
        self.exactly(Velocity::REST);
        self.pace = 0.0;
        Velocity::REST
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    /// Why to give up, once the way has been blocked for too long.
    pub(super) fn impasse(&self) -> Option<Error> {
        let patience = self.settings.blocked_seconds;
        let (_, point) = self.blocked.filter(|(seconds, _)| *seconds >= patience)?;
        Some(Error::world(format!(
            "the way stayed blocked for {patience} s, by something {:.2} m from the robot's centre \
             at {} deg; clear it, or set `radius` if the robot's is under {} m",
            point.distance(),
            point.bearing(),
            self.radius
        )))
    }
}
