//! Messages that wait for the next tick, and when that tick is.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::{Error, Result};
use evaps_wire::Stamp;
use evaps_wire::ros::Clock;
use parking_lot::Mutex;
use zenoh::bytes::ZBytes;

use super::remote::{Remote, Wish};
use crate::bus::ros::Node;

/// How often the robot is commanded, at most.
pub(super) const TICK: Duration = Duration::from_millis(50);
/// A step of `/clock` that makes a tick: a little under one, so that a clock of 20 Hz is not halved.
const CLOCK_TICK_NANOS: i64 = 45_000_000;
/// Of wall time: a `/clock` that stands this long has stopped.
const CLOCK_PATIENCE: Duration = Duration::from_secs(3);
/// If sensors go on this long without `/clock`, the robot is not waiting for it.
const CLOCK_LAPSE: Duration = Duration::from_millis(500);
/// The messages that one topic may have waiting, where each of them counts.
const BACKLOG: usize = 64;

pub(super) struct Letter {
    pub topic: Topic,
    pub role: Role,
    pub bytes: ZBytes,
}

/// What ended the wait for a tick.
pub(super) enum Beat {
    Tick,
    /// `/clock` is late, while the robot goes on.
    Lapse,
    Stop,
}

pub(super) struct Inbox {
    state: Arc<Mutex<State>>,
    remote: Remote,
    /// When the last tick was, and what `/clock` said then.
    ticked: (Instant, Option<Stamp>),
    /// As of the last tick.
    wish: Wish,
}

struct State {
    letters: VecDeque<Letter>,
    /// `/clock`, and when it last changed.
    clock: Option<(Stamp, Instant)>,
    heard: Instant,
    /// Messages since the clock last changed.
    unclocked: usize,
}

impl Inbox {
    pub fn new(remote: &Remote) -> Self {
        let now = Instant::now();
        let state = State { letters: VecDeque::new(), clock: None, heard: now, unclocked: 0 };
        let state = Arc::new(Mutex::new(state));
        Self { state, remote: remote.clone(), ticked: (now, None), wish: Wish::default() }
    }

    pub fn subscribe(
        &self,
        node: &mut Node,
        topic: &Topic,
        role: Role,
        type_name: &'static str,
    ) -> Result<()> {
        let (state, remote, name) = (self.state.clone(), self.remote.clone(), topic.clone());
        node.subscribe(topic, type_name, role.is_latched(), move |sample| {
            state.lock().put(Letter { topic: name.clone(), role, bytes: sample.payload().clone() });
            if role == Role::Clock {
                remote.wake();
            }
        })
    }

    pub fn has_clock(&self) -> bool {
        self.state.lock().clock.is_some()
    }

    /// How long no sensor has been heard.
    pub fn silence(&self) -> Duration {
        self.state.lock().heard.elapsed()
    }

    /// Waits for a tick: the next step of `/clock`, or with no clock the time of one or of `due`.
    /// A person's new wish waits for neither.
    pub fn wait(&mut self, due: Option<Duration>) -> Result<Beat> {
        let mut was_woken = false;
        while self.remote.stops() == 0 {
            if self.remote.wish() != self.wish {
                return Ok(Beat::Tick);
            }
            let State { clock, heard, unclocked, .. } = *self.state.lock();
            let Some((time, changed)) = clock else {
                let left =
                    due.map_or(TICK, |due| due.min(TICK)).checked_sub(self.ticked.0.elapsed());
                match left.filter(|_| !was_woken) {
                    Some(left) => was_woken = self.remote.sleep_while_held(left),
                    None => return Ok(Beat::Tick),
                }
                continue;
            };
            match self.ticked.1.map_or(CLOCK_TICK_NANOS, |last| time.nanos() - last.nanos()) {
                CLOCK_TICK_NANOS.. => return Ok(Beat::Tick),
                ..0 => {
                    return Err(Error::world(
                        "/clock jumped back; check that one simulator publishes it, and run again",
                    ));
                }
                _ if changed.elapsed() > CLOCK_PATIENCE => {
                    return Err(Error::world(format!(
                        "/clock has stood still for {} s; check that the simulator runs",
                        CLOCK_PATIENCE.as_secs()
                    )));
                }
                _ => {}
            }
            // A simulator that is merely slow sends no more than one round before its clock.
            let is_lapse = unclocked > 8 && heard.saturating_duration_since(changed) > CLOCK_LAPSE;
            if !self.remote.sleep_while_held(TICK) && is_lapse {
                return Ok(Beat::Lapse);
            }
        }
        Ok(Beat::Stop)
    }

    /// Begins a tick. The clock comes first, since the others were measured at its time.
    pub fn take(&mut self) -> Vec<Letter> {
        self.wish = self.remote.wish();
        let mut state = self.state.lock();
        self.ticked = (Instant::now(), state.clock.map(|(time, _)| time));
        let mut letters = Vec::from(std::mem::take(&mut state.letters));
        letters.sort_by_key(|letter| letter.role != Role::Clock);
        letters
    }
}

impl State {
    fn put(&mut self, letter: Letter) {
        let now = Instant::now();
        // Our own commands come back on that topic, and say nothing of the link.
        if letter.role != Role::Drive {
            (self.heard, self.unclocked) = (now, self.unclocked + 1);
        }
        if letter.role == Role::Clock
            && let Ok(Clock(time)) = Clock::decode(&letter.bytes.to_bytes())
            && self.clock.is_none_or(|(last, _)| last != time)
        {
            (self.clock, self.unclocked) = (Some((time, now)), 0);
        }
        let room = if matches!(letter.role, Role::Drive | Role::Transforms) { BACKLOG } else { 1 };
        let mut waiting =
            self.letters.iter().enumerate().filter(|(_, it)| it.topic == letter.topic);
        if let Some((oldest, _)) = waiting.next().filter(|_| waiting.count() + 1 >= room) {
            self.letters.remove(oldest);
        }
        self.letters.push_back(letter);
    }
}
