//! Counting what comes in, and what becomes of it.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use evaps_core::domain::robot::Role;
use evaps_core::error::Error;
use evaps_robot::sensing::MessageSource;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use serde::Serialize;

use super::inputs::{Input, Inputs};
use crate::Stats;

/// A sensor that sends nothing for this long is silent.
const SILENCE: Duration = Duration::from_secs(3);
/// One input's faults reach the log no more often than this.
const LOG_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize)]
pub struct InputStatus {
    pub name: String,
    pub key: String,
    pub received: u64,
    /// Dropped unread, since the daemon was behind.
    pub skipped: u64,
    /// Found faulty.
    pub refused: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_fault: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent: Option<String>,
    /// It is a sensor's topic, on which messages should never cease.
    #[serde(skip)]
    is_steady: bool,
}

impl InputStatus {
    pub(super) fn warning(&self) -> Option<&str> {
        self.silent.as_deref().filter(|_| self.is_steady)
    }
}

#[derive(Default)]
pub(super) struct Tally {
    sources: Mutex<HashMap<MessageSource, Counts>>,
    commands: Mutex<Faults>,
    received: Counter,
    skipped: Counter,
    refused: Counter,
}

#[derive(Clone, Default)]
struct Counts {
    received: u64,
    skipped: u64,
    faults: Faults,
    last_heard: Option<Instant>,
}

#[derive(Clone, Default)]
struct Faults {
    count: u64,
    last: Option<String>,
    logged: Option<Instant>,
}

impl Faults {
    fn add(&mut self, place: impl Display, error: &Error) {
        self.count += 1;
        self.last = Some(error.message.chars().take(500).collect());
        if self.logged.is_none_or(|logged| logged.elapsed() >= LOG_PERIOD) {
            self.logged = Some(Instant::now());
            let fault = self.last.as_deref().unwrap_or_default().replace(char::is_control, " ");
            tracing::warn!("{place}: {fault} ({} so far)", self.count);
        }
    }
}

impl Tally {
    /// A tally whose totals show in the daemon's counters.
    pub(super) fn new(stats: &Stats) -> Self {
        Self {
            received: stats.counter("messages_received", "Messages on the inputs of teaching"),
            skipped: stats.counter("messages_skipped", "Messages dropped unread, to keep up"),
            refused: stats.counter("messages_refused", "Faulty messages on those inputs"),
            ..Self::default()
        }
    }

    pub(super) fn received(&self, source: &MessageSource) {
        self.received.inc();
        self.count(source, |counts| {
            counts.received += 1;
            counts.last_heard = Some(Instant::now());
        });
    }

    pub(super) fn skipped(&self, source: &MessageSource) {
        self.skipped.inc();
        self.count(source, |counts| counts.skipped += 1);
    }

    pub(super) fn refused(&self, source: &MessageSource, error: &Error) {
        self.refused.inc();
        self.count(source, |counts| counts.faults.add(source, error));
    }

    pub(super) fn command_refused(&self, error: &Error) {
        self.refused.inc();
        self.commands.lock().add("teach", error);
    }

    pub(super) fn inputs(&self, inputs: &Inputs) -> Vec<InputStatus> {
        let sources = self.sources.lock().clone();
        let input = |input: &Input| {
            let Counts { received, skipped, faults, last_heard } =
                sources.get(&input.source).cloned().unwrap_or_default();
            let is_steady = matches!(
                input.source,
                MessageSource::Topic(_, Role::Camera | Role::Depth | Role::Scan | Role::Detections)
            );
            let is_optional =
                matches!(input.source, MessageSource::Topic(_, it) if it.is_optional());
            let is_silent = !is_optional
                && last_heard.is_none_or(|heard| is_steady && heard.elapsed() > SILENCE);
            InputStatus {
                name: input.source.to_string(),
                key: input.key.clone(),
                received,
                skipped,
                refused: faults.count,
                last_fault: faults.last,
                silent: is_silent.then(|| inputs.silence(input)),
                is_steady,
            }
        };
        inputs.all.iter().map(input).collect()
    }

    fn count(&self, source: &MessageSource, change: impl FnOnce(&mut Counts)) {
        change(self.sources.lock().entry(source.clone()).or_default());
    }
}
