//! What the daemon says of itself.

use evaps_vision::privacy::Mode;
use serde_json::{Map, Value, json};
use zenoh::Wait;

use super::{Context, Shared};

impl Shared {
    /// Answers the jobs that waited too long, and brings the gauges up to date.
    pub(super) fn keep_house(&self) {
        let Context { jobs, stats, store, session, .. } = &self.context();
        jobs.expire();
        let (running, queued) = jobs.depth();
        let links = session.info().peers_zid().wait().chain(session.info().routers_zid().wait());
        let gauges = [
            ("jobs_running", "Jobs being worked on", running as u64),
            ("jobs_queued", "Jobs that wait", queued as u64),
            ("links", "zenoh peers and routers that are connected", links.count() as u64),
            ("store_bytes", "What counts against the store's quota", store.used_bytes()),
            ("uptime_seconds", "Time since the start", self.started.elapsed().as_secs()),
        ];
        for (name, help, value) in gauges {
            stats.gauge(name, help).set(value as i64);
        }
    }

    /// The reply to `status`.
    pub(super) fn status(&self) -> Map<String, Value> {
        let context = self.context();
        let mut status = context.stats.values();
        status.extend(self.teaching.read().status());
        let mut warnings: Vec<Value> = self.notice.lock().iter().map(|text| json!(text)).collect();
        warnings.extend(context.store.check().err().map(|error| error.message.into()));
        let privacy = match context.config.privacy.mode {
            Mode::Mask if context.is_masking => "mask",
            Mode::Mask => {
                warnings.push("camera pictures are dropped: there are no face weights".into());
                "drop"
            }
            Mode::Drop => "drop",
        };
        if status.get("links") == Some(&json!(0)) && !context.config.zenoh.connect.is_empty() {
            let endpoints = context.config.zenoh.connect.join(", ");
            warnings.push(format!("not connected to {endpoints}").into());
        }
        if let Some(Value::Array(more)) = status.remove("warnings") {
            warnings.extend(more);
        }
        let facts = [
            ("format", json!(1)),
            ("ready", json!(!context.jobs.is_closed())),
            ("robot", json!(context.config.robot)),
            ("version", json!(env!("CARGO_PKG_VERSION"))),
            ("device", json!(context.runtime.device())),
            ("runtime", json!(context.runtime.describe())),
            ("domain", json!(context.domain.name)),
            ("bundle", json!(context.bundle)),
            ("world", json!(context.config.world)),
            ("privacy", json!(privacy)),
            ("warnings", json!(warnings)),
        ];
        status.extend(facts.map(|(name, value)| (name.to_owned(), value)));
        status
    }

    /// One line for `systemctl status`.
    pub(super) fn summary(&self) -> String {
        let (status, context) = (self.status(), self.context());
        let (robot, device) = (&context.config.robot, context.runtime.device());
        let work = match context.jobs.depth() {
            (0, 0) => "idle".to_owned(),
            (_, queued) => format!("synthesizing, {queued} queued"),
        };
        let mut line = format!("{robot} on {device}: {work}, {} solved", status["jobs_solved"]);
        for warning in status["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str)
        {
            line = format!("{line}; {warning}");
        }
        // A line break would begin another of systemd's commands.
        line.replace(char::is_control, " ").chars().take(1000).collect()
    }
}
