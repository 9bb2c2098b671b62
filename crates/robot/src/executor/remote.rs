//! A hold on a run from another thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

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
pub struct Reading {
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
    pub reading: Option<Reading>,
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
    progress: Progress,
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
