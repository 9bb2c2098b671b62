//! Counting what comes in, and what becomes of it.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, Result};
use evaps_robot::sensing::MessageSource;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use serde::Serialize;

use super::Response;
use super::inputs::{Input, Inputs};
use crate::Stats;
use crate::service::SensorHealth;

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
    time: Option<Instant>,
    logged: Option<Instant>,
}

impl Counts {
    fn is_silent(&self, source: &MessageSource) -> bool {
        self.last_heard.is_none_or(|heard| sensor(source).is_some() && heard.elapsed() > SILENCE)
    }
}

/// What a source is called, if it is a sensor's topic, on which messages should never cease.
fn sensor(source: &MessageSource) -> Option<&'static str> {
    let MessageSource::Topic(_, role) = source else { return None };
    Some(match role {
        Role::Scan => "laser",
        Role::Cloud => "cloud",
        Role::Ranger => "ranger",
        Role::Depth => "depth",
        Role::Camera => "camera",
        Role::Detections => "detections",
        Role::Odometry => "odometry",
        _ => return None,
    })
}

impl Faults {
    fn add(&mut self, place: impl Display, error: &Error) {
        (self.count, self.time) = (self.count + 1, Some(Instant::now()));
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

    /// For a command whose sender waits for no answer.
    pub(super) fn unanswered(&self, response: &Result<Response>) {
        match response {
            Ok(Response::Reply(reply)) => {
                for warning in &reply.warnings {
                    tracing::warn!("teach: {}", warning.replace(char::is_control, " "));
                }
            }
            Ok(Response::Task(_) | Response::Result(_)) => {}
            Err(error) => self.command_refused(error),
        }
    }

    pub(super) fn hears_a_sensor(&self) -> bool {
        let sources = self.sources.lock();
        sources.iter().any(|(source, counts)| sensor(source).is_some() && !counts.is_silent(source))
    }

    pub(super) fn inputs(&self, inputs: &Inputs) -> Vec<InputStatus> {
        let told = |(input, counts): (&Input, Counts)| InputStatus {
            name: input.source.to_string(),
            key: input.key.clone(),
            silent: counts.is_silent(&input.source).then(|| inputs.silence(input)),
            received: counts.received,
            skipped: counts.skipped,
            refused: counts.faults.count,
            last_fault: counts.faults.last,
        };
        self.of_interest(inputs).map(told).collect()
    }

    pub(super) fn sensors(&self, inputs: &Inputs) -> Vec<SensorHealth> {
        let health = |(input, counts): (&Input, Counts)| {
            let role = sensor(&input.source)?.to_owned();
            let silence = counts.is_silent(&input.source).then(|| inputs.silence(input));
            let is_failing = counts.faults.time.is_some_and(|time| time.elapsed() < SILENCE);
            Some(SensorHealth {
                role,
                topic: input.source.to_string(),
                age: counts.last_heard.map(|heard| heard.elapsed()),
                fault: silence.or(counts.faults.last.filter(|_| is_failing)),
            })
        };
        self.of_interest(inputs).filter_map(health).collect()
    }

    /// The sensors that are silent, and a robot that shows none.
    pub(super) fn warnings(&self, inputs: &Inputs) -> Vec<String> {
        let sensors =
            || self.of_interest(inputs).filter(|(input, _)| sensor(&input.source).is_some());
        let silent = sensors().filter(|(input, counts)| counts.is_silent(&input.source));
        let mut warnings: Vec<_> = silent.map(|(input, _)| inputs.silence(input)).collect();
        let laser =
            inputs.all.iter().find(|it| matches!(it.source, MessageSource::Topic(_, Role::Scan)));
        if let Some(laser) = laser.filter(|_| sensors().next().is_none()) {
            warnings.push(format!("no sensor is heard: {}", inputs.silence(laser)));
            warnings.extend_from_slice(&inputs.notes);
        }
        warnings
    }

    /// The inputs that are expected or were heard.
    fn of_interest<'a>(&'a self, inputs: &'a Inputs) -> impl Iterator<Item = (&'a Input, Counts)> {
        inputs.all.iter().filter_map(|input| {
            let counts = self.sources.lock().get(&input.source).cloned();
            Some((input, counts.or_else(|| input.is_expected.then(Counts::default))?))
        })
    }

    fn count(&self, source: &MessageSource, change: impl FnOnce(&mut Counts)) {
        change(self.sources.lock().entry(source.clone()).or_default());
    }
}
