//! A hold on a run from another thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::error::{Error, Result};
use parking_lot::Mutex;
use serde::Serialize;

use super::Velocity;

/// A hand that has not spoken for this long has let go.
const DEAD_MAN: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It waits for the base and the sensors.
    #[default]
    Starting,
    Running,
    /// The program waits, or something that it tests is unknown.
    Waiting,
    /// The collision stop waits for the way to clear.
    Blocked,
    TakenOver,
    Ended,
}

/// A number on its way to a limit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NearestLimit {
    pub name: String,
    pub number: f32,
    pub limit: f32,
    pub unit: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Progress {
    pub phase: Phase,
    /// The running line, in `Skill::lines`.
    pub line: Option<usize>,
    /// What that line waits for.
    pub reading: Option<NearestLimit>,
    pub velocity: Velocity,
    /// Each once, the oldest first.
    pub warnings: Vec<String>,
}

impl Progress {
    pub(super) fn warn(&mut self, warning: Option<String>) {
        let new = warning.filter(|warning| !self.warnings.contains(warning));
        self.warnings.extend(new);
    }
}

/// One for each run. Its clones share it.
#[derive(Clone)]
pub struct Remote {
    state: Arc<Mutex<State>>,
    wake: flume::Sender<()>,
    woken: flume::Receiver<()>,
}

#[derive(Default)]
struct State {
    stops: usize,
    hand: Option<(Instant, Velocity)>,
    /// When the one who watches over the run last spoke, if it needs watching.
    watcher: Option<Instant>,
    progress: Progress,
}

/// What a person asks through the remote just now. When it changes, the executor acts at once.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Wish {
    motion: Option<Velocity>,
    is_unwatched: bool,
}

impl Default for Remote {
    fn default() -> Self {
        let (wake, woken) = flume::bounded(1);
        Self { state: Arc::default(), wake, woken }
    }
}

impl Remote {
    /// Ends the run. If it then waits for a lost base, in order to stop that, ask again to give up.
    pub fn stop(&self) {
        self.state.lock().stops += 1;
        self.wake();
    }

    /// A person's command, which holds for a quarter of a second. During a run it takes over.
    pub fn steer(&self, velocity: Velocity) {
        self.state.lock().hand = Some((Instant::now(), velocity));
        self.wake();
    }

    /// Says that someone watches. From then on the run pauses whenever this has not been said for
    /// a quarter of a second, and soon after that it fails.
    pub fn watch(&self) {
        self.state.lock().watcher = Some(Instant::now());
    }

    pub fn progress(&self) -> Progress {
        self.state.lock().progress.clone()
    }

    pub(crate) fn stops(&self) -> usize {
        self.state.lock().stops
    }

    pub(super) fn hand(&self) -> Option<Velocity> {
        let hand = self.state.lock().hand;
        hand.filter(|(given, _)| given.elapsed() <= DEAD_MAN).map(|(_, velocity)| velocity)
    }

    pub(super) fn check_watched(&self) -> Result<()> {
        match self.state.lock().watcher {
            Some(heard) if heard.elapsed() > DEAD_MAN => Err(Self::unwatched()),
            _ => Ok(()),
        }
    }

    pub(super) fn unwatched() -> Error {
        Error::world("the link to whoever started the run has fallen silent")
    }

    pub(super) fn wish(&self) -> Wish {
        let motion = self.hand().filter(|velocity| *velocity != Velocity::REST);
        Wish { motion, is_unwatched: self.check_watched().is_err() }
    }

    /// Like [`Self::sleep`], but no longer than the hand or the watcher holds.
    pub(super) fn sleep_while_held(&self, longest: Duration) -> bool {
        let State { hand, watcher, .. } = *self.state.lock();
        let spoken = [hand.map(|(given, _)| given), watcher].into_iter().flatten();
        let left = spoken.filter_map(|time| DEAD_MAN.checked_sub(time.elapsed()));
        self.sleep(left.fold(longest, Duration::min))
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.state.lock().progress);
    }

    pub(super) fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    /// Whether it was woken before the time was up.
    pub(crate) fn sleep(&self, longest: Duration) -> bool {
        self.woken.recv_timeout(longest).is_ok()
    }
}
