//! The teaching thread: messages first, and a picture for `camera/safe` when there is none.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::error::Result;
use evaps_robot::bus::{self, Viewer, json_bytes};
use evaps_robot::sensing::{Command, Fault, InputKey, MessageSource, Verb};
use evaps_vision::privacy::Stream;
use zenoh::key_expr::KeyExpr;
use zenoh::query::Query;

use super::inbox::{Inbox, Item, Next};
use super::outputs::Outputs;
use super::status::Tally;
use super::teacher::{Effect, Teacher};
use crate::{Context, GateMeter, Jobs, Pulse, TICK};

pub(super) struct Worker {
    teacher: Teacher,
    tally: Arc<Tally>,
    outputs: Arc<Outputs>,
    jobs: Arc<Jobs>,
    key: KeyExpr<'static>,
    meter: GateMeter,
    pulse: Pulse,
    stream: Stream,
    /// The newest camera frame, if someone watches and has not had it.
    unshown: Option<(MessageSource, Arc<Vec<u8>>)>,
}

impl Worker {
    pub(super) fn new(context: &Context, tally: Arc<Tally>, outputs: Arc<Outputs>) -> Result<Self> {
        let gate = context.gate()?;
        Ok(Self {
            stream: gate.stream(),
            teacher: Teacher::new(context.domain.clone(), context.store.clone(), gate),
            tally,
            outputs,
            jobs: context.jobs.clone(),
            key: context.config.robot.key("teach"),
            meter: context.stats.gate_meter(),
            pulse: context.health.pulse("teaching"),
            unshown: None,
        })
    }

    pub(super) fn run(mut self, inbox: &Inbox) {
        loop {
            match inbox.next(if self.unshown.is_some() { Duration::ZERO } else { TICK }) {
                Next::Item(time, Item::Message(source, bytes)) => {
                    self.message(time, source, bytes.into())
                }
                Next::Item(_, Item::Lost(source)) => self.teacher.recorder.lost(&source),
                Next::Item(time, Item::Command(bytes, query)) => self.command(time, &bytes, query),
                Next::Idle => self.show(),
                Next::Closed => break,
            }
            self.meter.update(self.teacher.gate.counters());
            self.pulse.beat();
        }
        if let Some(skill) = self.teacher.open() {
            tracing::warn!("the open demonstration of {skill} had no `end`, and is not kept");
        }
    }

    fn message(&mut self, time: Duration, source: MessageSource, bytes: Arc<Vec<u8>>) {
        let Teacher { recorder, gate, domain, .. } = &mut self.teacher;
        let faults = recorder.message(time, &source, bytes.clone(), gate);
        if source.picture(domain) == Some(InputKey::Camera)
            && faults.iter().all(|fault| fault.source != source)
            && self.outputs.is_watching()
            && let Some((overtaken, _)) = self.unshown.replace((source, bytes))
        {
            self.tally.skipped(&overtaken);
        }
        self.count(&faults);
    }

    fn show(&mut self) {
        let Some((source, bytes)) = self.unshown.take() else { return };
        match self.teacher.gate.admit_next(&mut self.stream, &bytes) {
            Ok(frame) => frame.iter().for_each(|frame| self.outputs.show(frame)),
            Err(error) => self.tally.refused(&source, &error),
        }
    }

    fn command(&mut self, time: Duration, bytes: &[u8], query: Option<Query>) {
        let obeyed = Command::parse(bytes).and_then(|command| {
            let Teacher { recorder, gate, .. } = &mut self.teacher;
            let mut faults = recorder.advance(time, gate);
            if matches!(command.command, Verb::Begin | Verb::Percepts) {
                faults.extend(recorder.catch_up());
            }
            self.count(&faults);
            Ok((self.teacher.obey(time, &command)?, command))
        });
        // Whoever has the answer may ask for the status next.
        self.meter.update(self.teacher.gate.counters());
        let (key, tally, is_put) = (self.key.clone(), self.tally.clone(), query.is_none());
        let answer = move |json: Result<Vec<u8>>| match (json, query) {
            (Ok(json), Some(query)) => bus::answer(&query, &key, json),
            (Err(error), Some(query)) => bus::refuse(&query, &key, error),
            (Ok(_), None) => {}
            (Err(error), None) => tally.command_refused(&error),
        };
        match obeyed {
            Ok((Effect::Reply(reply), _)) => {
                for warning in reply.warnings.iter().filter(|_| is_put) {
                    tracing::warn!("teach: {}", warning.replace(char::is_control, " "));
                }
                answer(Ok(json_bytes(&reply)));
            }
            Ok((Effect::Task(task), _)) => answer(Ok(json_bytes(&task))),
            Ok((Effect::Synthesize(skill), command)) => {
                self.jobs.submit_skill(
                    skill,
                    command.id.clone(),
                    command.options(),
                    move |result| {
                        answer(result.map(|found| json_bytes(&found)));
                    },
                );
            }
            Err(error) => answer(Err(error)),
        }
    }

    fn count(&self, faults: &[Fault]) {
        faults.iter().for_each(|Fault { source, error }| self.tally.refused(source, error));
    }
}
