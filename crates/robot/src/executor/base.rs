//! The robot's base: commanding it, knowing that it listens, and stopping it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, Result};
use evaps_wire::Stamp;
use evaps_wire::ros::{Header, Twist, TwistStamped};

use super::inbox::TICK;
use super::{Remote, Settings, Velocity};
use crate::bus::ros::{Node, Outlet, RoundTrip};

/// A base may listen with best effort, so a stop is said more than once.
const STOPS: usize = 3;
/// After this much silence the link is tried.
const QUIET: Duration = Duration::from_millis(200);
/// How long it has to answer where no motion hangs on that: under `/clock`, and once it was lost.
const LINK_TIMEOUT: Duration = Duration::from_millis(1200);
/// How long a stop waits for a lost base to return.
const RETURN_PATIENCE: Duration = Duration::from_secs(10);
/// How many of our own commands are known again when they come back.
const ECHOES: usize = 64;

pub(super) struct Base {
    pub topic: Topic,
    is_stamped: bool,
    outlet: Outlet,
    /// Whether a ROS node was seen to subscribe. Other listeners cannot stand in for it then.
    was_announced: bool,
    probe: Option<RoundTrip>,
    /// A base halts when its commands are late, and a timed step would then fall short.
    longest_stall: Duration,
    recent: VecDeque<Velocity>,
    /// Whether a command of ours may be in force. Until then someone else may be driving.
    pub is_ours: bool,
}

impl Base {
    pub fn new(node: &mut Node, topic: Topic, is_stamped: bool, settings: &Settings) -> Self {
        let outlet = node.advertise(&topic, type_name(is_stamped));
        let (probe, recent) = Default::default();
        let longest_stall = Duration::from_secs_f32(settings.link_seconds);
        let (was_announced, is_ours) = (false, false);
        Self { topic, is_stamped, outlet, was_announced, probe, longest_stall, recent, is_ours }
    }

    pub fn type_name(&self) -> &'static str {
        type_name(self.is_stamped)
    }

    pub fn check_heard(&mut self) -> Result<()> {
        self.outlet.check_heard()?;
        let is_announced = self.outlet.has_announced_subscriber();
        self.was_announced |= is_announced;
        if self.was_announced && !is_announced {
            return Err(Error::world(format!("the node that took {} has gone", self.topic)));
        }
        Ok(())
    }

    /// A cut cable closes no connection, so a link that has been silent is made to answer.
    pub fn check_link(&mut self, node: &Node, silence: Duration, has_clock: bool) -> Result<()> {
        let timeout = self.answer_time(QUIET, has_clock);
        match self.probe.as_ref().map(RoundTrip::poll) {
            _ if silence < QUIET => self.probe = None,
            Some(None) => {}
            Some(Some(false)) => return Err(mute_link()),
            Some(Some(true)) | None => self.probe = Some(node.round_trip(timeout)?),
        }
        self.check_heard()
    }

    /// How long a link that has been silent for `so_far` has to answer.
    fn answer_time(&self, so_far: Duration, has_clock: bool) -> Duration {
        let least = if has_clock { LINK_TIMEOUT } else { Duration::ZERO };
        self.longest_stall.saturating_sub(so_far).max(least)
    }

    /// Returns the message. Without the base's own time the stamp is zero, which a base reads as now.
    pub fn send(&mut self, velocity: Velocity, stamp: Option<Stamp>) -> Result<Vec<u8>> {
        if self.recent.back() != Some(&velocity) {
            self.recent.drain(..self.recent.len().saturating_sub(ECHOES));
            self.recent.push_back(velocity);
        }
        let header = Header { stamp: stamp.unwrap_or_default(), frame_id: "base_link" };
        let twist = velocity.into();
        let message =
            if self.is_stamped { TwistStamped { header, twist }.encode() } else { twist.encode() };
        self.is_ours = true;
        self.outlet.publish(message.clone()).map(|()| message)
    }

    pub fn is_echo(&self, velocity: Velocity) -> bool {
        self.recent.contains(&velocity)
    }

    /// Fails if the base could not be reached at once, even if it was stopped on its return.
    pub fn stop(&mut self, node: &Node, remote: &Remote, is_paced: bool) -> Result<()> {
        if !self.is_ours {
            return Ok(());
        }
        let (began, stops) = (Instant::now(), remote.stops().max(1));
        // A stop that comes late lets the base overshoot, which is no success.
        let timeout = self.answer_time(Duration::ZERO, !is_paced);
        let mut outcome = self.say_stop(node, is_paced, timeout);
        if let Err(lost) = outcome.clone() {
            while self.say_stop(node, true, LINK_TIMEOUT).is_err() {
                if began.elapsed() > RETURN_PATIENCE || remote.stops() > stops {
                    let warning =
                        format!("{lost}. The stop did not reach the base: stop it by hand");
                    outcome = Err(Error::world(warning));
                    break;
                }
            }
        }
        self.is_ours = false;
        outcome
    }

    fn say_stop(&mut self, node: &Node, is_paced: bool, timeout: Duration) -> Result<()> {
        let mut outcome = self.check_heard();
        for _ in 0..STOPS {
            outcome = outcome.and(self.send(Velocity::REST, None).map(drop));
            std::thread::sleep(if is_paced { TICK / 2 } else { Duration::ZERO });
        }
        outcome?;
        // A link that closes meanwhile also ends the round trip, and has dropped the stops.
        // The session takes a moment to learn of that, so the link is then tried once more.
        let is_back = node.answers(timeout);
        std::thread::sleep(if is_paced { TICK } else { Duration::ZERO });
        if is_back && node.answers(timeout) { self.check_heard() } else { Err(mute_link()) }
    }
}

/// For a panic; every other way out goes through [`Base::stop`].
impl Drop for Base {
    fn drop(&mut self) {
        for _ in 0..if self.is_ours { STOPS } else { 0 } {
            let _ = self.send(Velocity::REST, None);
            std::thread::sleep(TICK);
        }
    }
}

fn type_name(is_stamped: bool) -> &'static str {
    if is_stamped { TwistStamped::TYPE } else { Twist::TYPE }
}

fn mute_link() -> Error {
    Error::world(
        "the link to the robot does not answer; check the network and the router, or on a slow \
         link raise `motion.link_seconds`",
    )
}

impl From<Velocity> for Twist {
    fn from(Velocity { linear, lateral, angular }: Velocity) -> Self {
        Self { linear: [linear, lateral, 0.0], angular: [0.0, 0.0, angular] }
    }
}

/// A `Twist` or a `TwistStamped`.
pub(super) fn read_command(bytes: &[u8]) -> Option<Velocity> {
    let twist = Twist::decode(bytes).or_else(|_| TwistStamped::decode(bytes).map(|it| it.twist));
    let Twist { linear: [linear, lateral, _], angular: [.., angular] } = twist.ok()?;
    Some(Velocity { linear, lateral, angular })
}
