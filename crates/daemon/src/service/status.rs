//! What the daemon says of itself.

use std::time::{Duration, Instant};

use evaps_core::picture::Picture;
use evaps_vision::privacy::Mode;
use serde_json::{Map, Value, json};
use zenoh::Wait;

use super::{Service, Snapshot};
use crate::Context;
use crate::driving::call_names;

/// A thread that has not moved for this long counts as hung.
const HANG: Duration = Duration::from_secs(30);

impl Service {
    /// What the robot senses and does just now. This returns at once. While it is being called,
    /// the senses are kept fresh and the stick stands by.
    pub fn snapshot(&self) -> Snapshot {
        let (context, warnings) = (self.context(), self.warnings());
        let Context { driving, config, .. } = &context;
        // Whoever then moves the stick is told why it cannot drive.
        let _ = driving.stand_by(&context);
        let teaching = self.teaching.read();
        Snapshot {
            senses: teaching.senses(),
            sensors: teaching.sensors(),
            calls: call_names(&context.domain),
            allow_motion: config.allow_motion,
            driver: driving.driver(),
            recording: teaching.open(),
            run: driving.latest_run(),
            reading: driving.reading(),
            correction: driving.correction(),
            learning: context.attempts.all(),
            revision: context.store.changes(),
            warnings,
        }
    }

    /// The newest masked picture, as [`Self::snapshot`] has it.
    pub fn camera(&self) -> Option<Picture> {
        self.teaching.read().senses().camera
    }

    /// The reply to `status`.
    pub fn status(&self) -> Map<String, Value> {
        let context = self.context();
        let mut status = context.stats.values();
        status.extend(self.teaching.read().status());
        let is_ready = !context.jobs.is_closed() && stuck_threads(&context).is_empty();
        let facts = [
            ("format", json!(1)),
            ("ready", json!(is_ready)),
            ("robot", json!(context.config.robot)),
            ("version", json!(env!("CARGO_PKG_VERSION"))),
            ("device", json!(context.runtime.device())),
            ("runtime", json!(context.runtime.describe())),
            ("domain", json!(context.domain.name)),
            ("bundle", json!(context.bundle)),
            ("world", json!(context.config.world)),
            ("privacy", json!(if context.is_masking { "mask" } else { "drop" })),
            ("allow_motion", json!(context.config.allow_motion)),
            ("run", json!(context.driving.latest_run())),
            ("warnings", json!(self.warnings())),
        ];
        status.extend(facts.map(|(name, value)| (name.to_owned(), value)));
        status
    }

    fn warnings(&self) -> Vec<String> {
        let context = self.context();
        let mut warnings = Vec::from_iter(self.notice.lock().clone());
        let stuck = stuck_threads(&context).into_iter();
        warnings
            .extend(stuck.map(|name| format!("the {name} thread has stopped; restart the daemon")));
        warnings.extend(context.store.check().err().map(|error| error.message));
        if context.config.privacy.mode == Mode::Mask && !context.is_masking {
            warnings.push("camera pictures are dropped: there are no face weights".into());
        }
        if !context.config.zenoh.connect.is_empty() && links(&context) == 0 {
            warnings.push(format!("not connected to {}", context.config.zenoh.connect.join(", ")));
        }
        warnings.extend(self.teaching.read().warnings());
        warnings
    }

    /// Ends what has waited too long, and brings the gauges up to date.
    pub(crate) fn keep_house(&self) {
        let context = self.context();
        let Context { jobs, stats, store, driving, .. } = &context;
        jobs.expire();
        driving.keep_house();
        context.recent.keep_house();
        let (running, queued) = jobs.depth();
        let gauges = [
            ("jobs_running", "Jobs being worked on", running as u64),
            ("jobs_queued", "Jobs that wait", queued as u64),
            ("links", "zenoh peers and routers that are connected", links(&context) as u64),
            ("store_bytes", "What counts against the store's quota", store.used_bytes()),
            ("uptime_seconds", "Time since the start", self.started.elapsed().as_secs()),
        ];
        for (name, help, value) in gauges {
            stats.gauge(name, help).set(value as i64);
        }
    }

    /// One line for `systemctl status`.
    pub(crate) fn summary(&self) -> String {
        let context = self.context();
        let (robot, device) = (&context.config.robot, context.runtime.device());
        let work = match context.jobs.depth() {
            _ if context.driving.is_running() => "running a skill".to_owned(),
            (0, 0) => "idle".to_owned(),
            (_, queued) => format!("synthesizing, {queued} queued"),
        };
        let line = format!("{robot} on {device}: {work}, {} solved", context.jobs.solved());
        let line = [vec![line], self.warnings()].concat().join("; ");
        // A line break would begin another of systemd's commands.
        line.replace(char::is_control, " ").chars().take(1000).collect()
    }
}

fn links(Context { session, .. }: &Context) -> usize {
    session.info().peers_zid().wait().chain(session.info().routers_zid().wait()).count()
}

fn stuck_threads(Context { health, .. }: &Context) -> Vec<&'static str> {
    Instant::now().checked_sub(HANG).map_or_else(|| health.dead(), |time| health.silent_since(time))
}
