//! The teaching thread: messages first, and a masked picture for watchers when there is none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, Result};
use evaps_robot::bus::Viewer;
use evaps_robot::sensing::{Command, Fault, InputKey, MessageSource, Recorder, Verb, action_name};
use evaps_vision::privacy::Stream;

use super::finder::{Finder, Found};
use super::inbox::{Item, Next};
use super::teacher::{Effect, Teacher};
use super::{Responder, Response, Shared};
use crate::driving::call_names;
use crate::{Context, GateMeter, Pulse, TICK, contained};

/// How often watchers get new senses.
const VIEW_PERIOD: Duration = Duration::from_millis(80);
const DISCOVERY_PERIOD: Duration = Duration::from_millis(500);
/// Each node that has fixed frames sends a message of its own on `/tf_static`.
const KEPT_TRANSFORMS: usize = 64;
/// How long a command may take, as for a long skill's task, before it counts as a hang.
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

type Message = (Duration, MessageSource, Arc<Vec<u8>>);

pub(super) struct Worker {
    context: Context,
    shared: Arc<Shared>,
    teacher: Teacher,
    finder: Finder,
    found: Found,
    /// The messages that a new recorder needs, since they may not be sent again.
    standing: VecDeque<Message>,
    meter: GateMeter,
    pulse: Pulse,
    stream: Stream,
    /// The newest camera frame, if someone watches and has not had it.
    unshown: Option<(MessageSource, Arc<Vec<u8>>)>,
    /// When it last looked for topics, showed the senses, and masked a frame for watchers.
    discovered: Instant,
    viewed: Instant,
    masked: Instant,
}

impl Worker {
    pub(super) fn new(context: &Context, shared: Arc<Shared>) -> Result<Self> {
        let (gate, domain, now) = (context.gate()?, &context.domain, Instant::now());
        let mut finder =
            Finder::new(&context.session, domain.clone(), context.config.sensing.clone());
        let mut inputs = shared.inputs.lock();
        let found = finder.look(&inputs.node, &Found::default(), false);
        inputs.follow(domain, &found)?;
        drop(inputs);
        Ok(Self {
            stream: gate.stream(),
            teacher: Teacher::new(
                Recorder::new(domain.clone(), found.all.clone()),
                context.library(),
                gate,
            ),
            meter: context.stats.gate_meter(),
            pulse: context.health.pulse("teaching"),
            context: context.clone(),
            standing: VecDeque::new(),
            unshown: None,
            discovered: now,
            viewed: now,
            masked: now,
            shared,
            finder,
            found,
        })
    }

    pub(super) fn run(mut self) {
        loop {
            let patience = match &self.unshown {
                Some(_) => Duration::ZERO,
                None if self.shared.view.is_watched() => VIEW_PERIOD,
                None => TICK,
            };
            let next = self.shared.inbox.next(patience);
            if matches!(next, Next::Closed) {
                break;
            }
            if let Err(error) = contained(|| self.take(next)) {
                self.shared.tally.command_refused(&error);
                self.teacher.spoil(error);
            }
            self.tell();
            self.pulse.beat();
        }
        if let Some(open) = self.teacher.open() {
            tracing::warn!(
                "the open demonstration of {} had no `end`, and is not kept",
                open.skill
            );
        }
    }

    fn take(&mut self, next: Next) -> Result<()> {
        match next {
            Next::Item(time, Item::Message(source, bytes)) => {
                self.message(time, source, bytes.into())
            }
            Next::Item(_, Item::Lost(source)) => {
                self.standing.retain(|(_, from, _)| *from != source);
                self.teacher.recorder.lost(&source);
            }
            Next::Item(_, Item::BrokenLink(link)) => self.teacher.spoil(Error::world(format!(
                "the link to {link} broke during it, so messages may be missing; show it again"
            ))),
            Next::Item(time, Item::Command(command, responder)) => {
                self.command(time, &command, responder)
            }
            Next::Item(time, Item::Call(name, done)) => self.call(time, &name, done),
            Next::Idle | Next::Closed => self.show_camera(),
        }
        if self.shared.view.is_watched() && is_due(&mut self.viewed, VIEW_PERIOD) {
            let faults = self.teacher.recorder.catch_up();
            self.count(&faults);
            let senses = self.teacher.recorder.sensing().senses(self.shared.inbox.now());
            self.shared.view.show_senses(senses);
        }
        if self.teacher.open().is_none() && is_due(&mut self.discovered, DISCOVERY_PERIOD) {
            self.discover()?;
        }
        Ok(())
    }

    /// Turns to the topics that are in sight now.
    fn discover(&mut self) -> Result<()> {
        let (domain, mut inputs) = (&self.context.domain, self.shared.inputs.lock());
        let found = self.finder.look(&inputs.node, &self.found, self.shared.tally.hears_a_sensor());
        if found == self.found {
            return Ok(());
        }
        inputs.follow(domain, &found)?;
        drop(inputs);
        found
            .notes
            .iter()
            .filter(|it| !self.found.notes.contains(it))
            .for_each(|it| tracing::info!("{it}"));
        if std::mem::replace(&mut self.found, found).all != self.found.all {
            let Teacher { recorder, gate, .. } = &mut self.teacher;
            *recorder = Recorder::new(domain.clone(), self.found.all.clone());
            for (time, source, bytes) in &self.standing {
                recorder.message(*time, source, bytes.clone(), gate);
            }
        }
        Ok(())
    }

    fn message(&mut self, time: Duration, source: MessageSource, bytes: Arc<Vec<u8>>) {
        // A subscription stays when another topic takes its place.
        if !self.shared.inputs.lock().reads(&source) {
            return;
        }
        let Teacher { recorder, gate, .. } = &mut self.teacher;
        let faults = recorder.message(time, &source, bytes.clone(), gate);
        self.count(&faults);
        self.remember((time, source.clone(), bytes.clone()));
        if faults.iter().any(|fault| fault.source == source) {
            return;
        }
        if source == MessageSource::Own(InputKey::Action) && self.context.config.allow_motion {
            self.make_named_call(&bytes);
        }
        let is_wanted = || {
            self.shared.outputs.is_watching()
                || (self.shared.view.is_watched() && self.masked.elapsed() >= VIEW_PERIOD)
        };
        if source.picture(&self.context.domain) == Some(InputKey::Camera)
            && is_wanted()
            && let Some((overtaken, _)) = self.unshown.replace((source, bytes))
        {
            self.shared.tally.skipped(&overtaken);
        }
    }

    fn remember(&mut self, message: Message) {
        let kept = match &message.1 {
            MessageSource::Topic(_, Role::Transforms) => KEPT_TRANSFORMS,
            MessageSource::Topic(_, Role::Drive | Role::Camera)
            | MessageSource::Own(InputKey::Camera) => return,
            _ => 1,
        };
        let is_same = |(_, source, _): &Message| *source == message.1;
        if self.standing.iter().filter(|it| is_same(it)).count() >= kept {
            self.standing.remove(self.standing.iter().position(is_same).unwrap_or(0));
        }
        self.standing.push_back(message);
    }

    fn show_camera(&mut self) {
        let Some((source, bytes)) = self.unshown.take() else { return };
        match self.teacher.gate.admit_next(&mut self.stream, &bytes) {
            Ok(Some(frame)) => {
                if self.shared.outputs.is_watching() {
                    self.shared.outputs.show(&frame);
                }
                self.shared.view.show_camera(frame);
            }
            Ok(None) => {}
            Err(error) => self.shared.tally.refused(&source, &error),
        }
        self.masked = Instant::now();
    }

    fn command(&mut self, time: Duration, command: &Command, responder: Option<Responder>) {
        self.pulse.excuse(COMMAND_PATIENCE);
        let effect = contained(|| self.obey(time, command));
        // Whoever has the answer may ask for the status next.
        self.tell();
        let tally = self.shared.tally.clone();
        let respond =
            responder.unwrap_or_else(|| Box::new(move |response| tally.unanswered(&response)));
        match effect {
            Ok(Effect::Reply(reply)) => respond(Ok(Response::Reply(reply))),
            Ok(Effect::Task(task)) => respond(Ok(Response::Task(task))),
            Ok(Effect::Synthesize(skill)) => {
                let done = |answer: Result<_>| respond(answer.map(Response::Result));
                self.context.jobs.submit_skill(skill, command.id.clone(), command.options(), done);
            }
            Err(error) => respond(Err(error)),
        }
    }

    fn obey(&mut self, time: Duration, command: &Command) -> Result<Effect> {
        if command.command == Verb::Begin && self.context.driving.is_running() {
            return Err(Error::busy(
                "a skill is running; take over to correct it, or `stop` it first",
            ));
        }
        let Teacher { recorder, gate, .. } = &mut self.teacher;
        let mut faults = recorder.advance(time, gate);
        if matches!(command.command, Verb::Begin | Verb::Percepts) {
            faults.extend(recorder.catch_up());
        }
        self.count(&faults);
        self.teacher.obey(time, command)
    }

    fn call(&mut self, time: Duration, name: &str, done: Box<dyn FnOnce(Result<()>) + Send>) {
        let Teacher { recorder, gate, .. } = &mut self.teacher;
        if self.context.driving.call(&self.context, name, done)
            && let Err(error) = recorder.call(time, name, gate)
        {
            self.teacher.spoil(error);
        }
    }

    /// A call's name on the `action` key is recorded as any action is, and the call is made too.
    fn make_named_call(&self, bytes: &[u8]) {
        let Context { domain, driving, .. } = &self.context;
        let Ok(action) = action_name(bytes).and_then(|name| domain.action(&name)) else { return };
        let (name, tally) = (domain.action_name(action), self.shared.tally.clone());
        if call_names(domain).iter().any(|call| call == name) {
            driving.call(&self.context, name, move |outcome| {
                outcome.unwrap_or_else(|error| {
                    tally.refused(&MessageSource::Own(InputKey::Action), &error)
                });
            });
        }
    }

    fn tell(&mut self) {
        self.meter.update(self.teacher.gate.counters());
        self.shared.view.show_open(self.teacher.open());
    }

    fn count(&self, faults: &[Fault]) {
        faults.iter().for_each(|Fault { source, error }| self.shared.tally.refused(source, error));
    }
}

fn is_due(last: &mut Instant, period: Duration) -> bool {
    let is_due = last.elapsed() >= period;
    if is_due {
        *last = Instant::now();
    }
    is_due
}
