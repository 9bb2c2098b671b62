//! Assembling demonstrations from messages, in the order of their arrival.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::{Place, Role, Topic};
use evaps_core::domain::{Action, Domain};
use evaps_core::error::{Error, Result};
use evaps_core::example::Demonstration;
use evaps_core::picture::Picture;
use evaps_core::senses::Pose;
use evaps_core::skill::Setup;
use evaps_core::text;
use evaps_vision::document::{ObservationDocument, PictureReader};
use evaps_vision::privacy::Gate;

use super::calls::{CallWatch, Sighting};
use super::distances::DEPTH_SIDE;
use super::draft::{Draft, Recorded};
use super::habits::CommandHabits;
use super::recording::Event;
use super::sample::Sample;
use super::seen::{KEPT_SIDE, Seen};
use super::source::text_of;
use super::{InputKey, MessageSource, Reading, Recording, Sensing};

/// How long after it last moved a robot is taken to stand still.
const SETTLE: Duration = Duration::from_millis(500);
/// A camera frame is kept after this many metres or radians,
const FRAME_SPACING: [f32; 2] = [0.1, 0.14];
/// or after this long.
const FRAME_PERIOD: Duration = Duration::from_millis(500);
/// The longer side of a recorded frame, which is what the camera encoder reads.
const FRAME_SIDE: usize = 160;

/// Something wrong with a message.
#[derive(Clone, Debug)]
pub struct Fault {
    pub source: MessageSource,
    pub error: Error,
}

/// Times are counted from any fixed moment. One that runs backwards is taken as the latest so far.
pub struct Recorder {
    domain: Arc<Domain>,
    now: Duration,
    sensing: Sensing,
    watch: CallWatch,
    /// Known beforehand only in a bag.
    habits: Option<CommandHabits>,
    /// Its percepts are those that came by name.
    seen: Seen,
    open: Option<Open>,
    /// Between demonstrations, each source's newest depth frame, which is read only on demand.
    unread: Vec<(MessageSource, Duration, Arc<Vec<u8>>)>,
}

/// A demonstration is kept as its steps if they all come by name, and else as its recording.
struct Open {
    draft: Draft,
    /// `None` in a domain that cannot be driven.
    recording: Option<Recording>,
    /// Motion up to here came before the demonstration, or before its last named action.
    since: Duration,
    is_driven: bool,
    frames_left: usize,
    /// Where the last camera frame was kept.
    photographed_at: Pose,
}

impl Recorder {
    /// Pictures are kept for this many steps of a demonstration, which bounds its size.
    pub const PICTURED_STEPS: usize = 500;

    pub fn new(domain: Arc<Domain>, setup: Setup) -> Self {
        Self {
            now: Duration::ZERO,
            watch: CallWatch::new(domain.clone(), setup.drive.as_ref()),
            sensing: Sensing::new(domain.clone(), setup),
            habits: None,
            seen: Seen::default(),
            open: None,
            unread: Vec::new(),
            domain,
        }
    }

    /// Its depth is up to date only after [`Self::catch_up`].
    pub fn sensing(&self) -> &Sensing {
        &self.sensing
    }

    /// The topics that it reads.
    pub fn sources(&self) -> Vec<MessageSource> {
        MessageSource::topics(&self.sensing)
    }

    /// Lets time pass.
    pub fn advance(&mut self, now: Duration, gate: &mut Gate) -> Vec<Fault> {
        self.now = self.now.max(now);
        let has_moved = self.last_motion().is_some();
        self.open.iter_mut().for_each(|open| open.is_driven |= has_moved);
        self.photograph(gate, false)
    }

    pub fn message(
        &mut self,
        now: Duration,
        source: &MessageSource,
        bytes: Arc<Vec<u8>>,
        gate: &mut Gate,
    ) -> Vec<Fault> {
        let mut faults = self.advance(now, gate);
        let outcome = match source {
            MessageSource::Own(key) if !source.is_sample() => {
                let outcome = self.named(*key, &bytes, gate).map(|more| faults.extend(more));
                outcome.inspect_err(|error| self.spoil(error.clone().at(source)))
            }
            MessageSource::Topic(topic, role) => {
                let sensed = self.sample(source, bytes.clone());
                let seen =
                    self.watch_for_calls(topic, &bytes, gate).map(|more| faults.extend(more));
                // A sensor's topic may be a call's too, and most of its messages are no call.
                if *role == Role::Calls { seen } else { sensed }
            }
            MessageSource::Own(_) => self.sample(source, bytes),
        };
        if let Err(error) = outcome {
            let fault = Fault { source: source.clone(), error };
            self.open.iter_mut().for_each(|open| open.draft.note(&fault));
            faults.push(fault);
        }
        faults
    }

    /// An action or a call of the domain was made.
    pub fn call(&mut self, now: Duration, name: &str, gate: &mut Gate) -> Result<()> {
        self.advance(now, gate);
        self.act_by_name(self.domain.action(name)?, gate);
        Ok(())
    }

    /// A person took over from the program, which makes the open demonstration a correction.
    pub fn take_over(&mut self, now: Duration) {
        self.now = self.now.max(now);
        self.record(self.time(), Event::Takeover);
    }

    /// A message was dropped unread. Nothing older may stand in for it.
    pub fn lost(&mut self, source: &MessageSource) {
        self.unread.retain(|(from, ..)| from != source);
        if let Some(key) = source.picture(&self.domain) {
            self.seen.forget(key);
        }
        let error = Error::busy("messages came faster than they were read, or were too large");
        if matches!(source, MessageSource::Topic(_, Role::Calls)) {
            return self.spoil(error.at(source));
        }
        if matches!(source, MessageSource::Topic(_, role) if role.is_optional()) {
            return;
        }
        if let Some(topic) = self.sensor_topic(source) {
            self.sensing.lost(&topic);
            let dropped = Arc::new(Sample::Unreadable(error.clone()));
            self.record(self.time(), Event::Message(topic, dropped));
        }
        if !source.is_sample() {
            self.seen.has_percepts &=
                !matches!(source, MessageSource::Own(InputKey::Percepts | InputKey::Step));
            self.spoil(error.at(source));
        } else if let Some(open) = &mut self.open {
            open.draft.note(&Fault { source: source.clone(), error });
        }
    }

    /// Reads the depth frames that were put by. [`Self::readings`] is up to date only after this.
    pub fn catch_up(&mut self) -> Vec<Fault> {
        let faults =
            std::mem::take(&mut self.unread).into_iter().filter_map(|(source, time, bytes)| {
                let sample =
                    Arc::new(Sample::decode(Role::Depth, &bytes, self.domain.depth_scale)?);
                let topic = self.sensor_topic(&source)?;
                Some(Fault { source, error: self.sensing.take(time, &topic, &sample).err()? })
            });
        faults.collect()
    }

    /// The camera's newest frame, masked and with its time, if that came later than `after`. It is
    /// for the encoder alone: see [`Gate::glimpse`].
    pub fn frame(
        &self,
        after: Option<Duration>,
        gate: &mut Gate,
    ) -> Option<(Duration, Result<Picture>)> {
        let (time, picture) = self.seen.glimpse(after, FRAME_SIDE, gate)?;
        Some((time, picture.map_err(|fault| fault.error)))
    }

    /// Begins a demonstration, in place of any that is open.
    pub fn begin(&mut self, now: Duration, pictured_steps: usize) {
        self.now = self.now.max(now);
        self.catch_up();
        let is_drivable = self.domain.auto || self.domain.robot.drive.is_some();
        self.open = Some(Open {
            draft: Draft::new(pictured_steps),
            recording: is_drivable.then(|| Recording::begin(self.time())),
            since: self.time(),
            is_driven: false,
            frames_left: 2 * pictured_steps,
            photographed_at: Pose::default(),
        });
        let mut state: Vec<_> = self.sensing.state().collect();
        state.sort_by_key(|(time, ..)| *time);
        state.into_iter().for_each(|(time, topic, sample)| self.record_sample(time, topic, sample));
        self.record_given();
    }

    /// Ends the open demonstration with what is seen now.
    pub fn end(&mut self, now: Duration, gate: &mut Gate) -> Result<Recorded> {
        self.advance(now, gate);
        self.photograph(gate, true);
        self.finish(self.time(), gate)
    }

    /// Ends it with what was seen when the robot came to rest, since it may have been moved since.
    pub fn end_at_rest(&mut self, gate: &mut Gate) -> Result<Recorded> {
        let settled = self.last_motion().map_or(Duration::MAX, |moved| moved + SETTLE);
        self.finish(settled.min(self.time()), gate)
    }

    pub fn discard(&mut self) {
        self.open = None;
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether the robot has moved or acted in the open demonstration.
    pub fn has_acted(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_driven || !open.draft.steps.is_empty())
    }

    /// The open demonstration's actions so far.
    pub fn actions(
        &self,
    ) -> Option<impl ExactSizeIterator<Item = Action> + DoubleEndedIterator + use<>> {
        let open = self.open.as_ref()?;
        let actions = match open.recording.clone().filter(|_| open.is_driven) {
            Some(mut recording) => {
                recording.close(self.time(), &self.sensing, self.habits);
                recording.actions(&self.domain)
            }
            None => open.draft.steps.iter().map(|(_, action)| *action).collect(),
        };
        Some(actions.into_iter())
    }

    /// Why the open demonstration cannot be kept, if so.
    pub fn spoiled(&self) -> Option<&Error> {
        self.open.as_ref()?.draft.spoiled.as_ref()
    }

    /// How long the robot has rested since it was last driven in the open demonstration.
    pub fn rest(&self) -> Option<Duration> {
        let moved = self.last_motion().filter(|_| !self.watch.is_pursuing());
        moved.map(|moved| self.time().saturating_sub(moved))
    }

    pub fn readings(&self) -> Vec<Reading> {
        let (rules, time) = (self.sensing.rules(), self.time());
        let reading = |percept| {
            let by_rule = rules.reading(percept, time).filter(|_| !self.seen.gives(percept, rules));
            by_rule.unwrap_or_else(|| {
                let holds = self.seen.holds(percept, rules, time);
                let detail =
                    holds.clone().map_or_else(|why| why.message, |_| "given by name".into());
                let percept = self.domain.percept_name(percept).to_owned();
                Reading { percept, holds: holds.ok(), number: None, detail }
            })
        };
        self.domain.all_percepts().map(reading).collect()
    }

    /// Before the first message.
    pub(super) fn assume(&mut self, habits: CommandHabits) {
        self.habits = Some(habits);
        self.sensing.assume(habits);
    }

    /// How long the open demonstration has lasted, in the robot's time.
    pub(super) fn elapsed(&self) -> Duration {
        self.open.as_ref().map_or(Duration::ZERO, |open| self.time().saturating_sub(open.since))
    }

    fn time(&self) -> Duration {
        self.sensing.time(self.now)
    }

    fn last_motion(&self) -> Option<Duration> {
        let since = self.open.as_ref()?.since;
        self.sensing.travel().last_motion(self.time()).filter(|moved| *moved > since)
    }

    fn look(&self) -> Seen {
        self.seen.sensed(&self.domain, self.sensing.rules(), self.time())
    }

    fn finish(&mut self, end: Duration, gate: &mut Gate) -> Result<Recorded> {
        let unopened = || Error::bad_input("no demonstration is open; send `begin` first");
        let Open { draft, recording, is_driven, .. } = self.open.take().ok_or_else(unopened)?;
        let Some(mut recording) = recording.filter(|_| is_driven || self.domain.auto) else {
            let mut recorded = draft.finish(self.look(), &self.domain, gate)?;
            recorded.warnings.extend(self.sensing.notes());
            return Ok(recorded);
        };
        recording.close(end, &self.sensing, self.habits);
        let not_kept = |cause: Error| cause.at("the demonstration was not kept");
        draft
            .spoiled
            .clone()
            .map_or_else(|| recording.check_link(&self.domain), Err)
            .map_err(not_kept)?;
        if !is_driven && draft.steps.is_empty() && self.sensing.state().next().is_none() {
            return Err(not_kept(Error::bad_input(
                "nothing came during it; `evaps doctor` says which inputs are silent",
            )));
        }
        let mut recorded = if self.domain.auto {
            let demonstration = Demonstration { steps: Vec::new(), end: self.look().observation };
            let is_idle = !is_driven && draft.steps.is_empty();
            let idle = is_idle.then(|| "the robot did not move during it".to_owned());
            Recorded { demonstration, recording: None, warnings: Vec::from_iter(idle) }
        } else {
            recording.demonstration(&self.domain)?
        };
        let notes = self.sensing.notes().into_iter().chain(recording.notes(&self.domain));
        recorded.warnings.extend(draft.fault_warnings().chain(notes));
        Ok(Recorded { recording: Some(recording), ..recorded })
    }

    /// The topic that a source feeds. The own `depth` key stands for the depth camera's.
    fn sensor_topic(&self, source: &MessageSource) -> Option<Topic> {
        match source {
            MessageSource::Own(InputKey::Depth) => {
                self.domain.robot.pictures.depth.clone().or_else(|| self.sensing.setup().depth)
            }
            MessageSource::Own(_) => None,
            MessageSource::Topic(topic, _) => Some(topic.clone()),
        }
    }

    fn sample(&mut self, source: &MessageSource, bytes: Arc<Vec<u8>>) -> Result<()> {
        let mut topic = self.sensor_topic(source);
        let is_depth = topic.as_ref().and_then(|it| self.sensing.role(it)) == Some(Role::Depth);
        if is_depth && self.open.is_none() && topic.take().is_some() {
            self.unread.retain(|(from, ..)| from != source);
            self.unread.push((source.clone(), self.time(), bytes.clone()));
        }
        let judged = topic.map_or(Ok(()), |topic| self.sense(topic, &bytes));
        let picture = source.picture(&self.domain);
        judged.and(picture.map_or(Ok(()), |key| self.seen.hold(key, source, self.time(), bytes)))
    }

    fn sense(&mut self, topic: Topic, bytes: &[u8]) -> Result<()> {
        let (sample, mut outcome) = self.sensing.receive(self.now, &topic, bytes);
        let Some(sample) = sample else { return outcome };
        if let (Sample::Command { velocity, .. }, Some(drive)) =
            (&*sample, &self.domain.robot.drive)
        {
            outcome = drive.classify(*velocity).map(drop);
        }
        self.record_sample(self.time(), topic, sample);
        outcome
    }

    fn record_sample(&mut self, time: Duration, topic: Topic, sample: Arc<Sample>) {
        if self.open.as_ref().is_none_or(|open| open.recording.is_none()) {
            return;
        }
        // A rule may read a small region, so it gets more pixels than a virtual scan needs.
        let is_named = self.domain.robot.topics().iter().any(|(named, _)| **named == topic);
        let side = if is_named { KEPT_SIDE } else { DEPTH_SIDE };
        let reduced = match &*sample {
            Sample::Depth(depth) => Arc::new(Sample::Depth(depth.reduced(side))),
            _ => sample,
        };
        self.record(time, Event::Message(topic, reduced));
    }

    fn record_given(&mut self) {
        let (domain, given) = (&self.domain, &self.seen.observation);
        let known = domain.all_percepts().filter_map(|percept| {
            Some((domain.percept_name(percept).to_owned(), given.percepts.get(percept)?))
        });
        let percepts = self.seen.has_percepts.then(|| known.collect());
        self.record(
            self.time(),
            Event::Given { percepts, state: domain.named_state(&given.state) },
        );
    }

    fn record(&mut self, time: Duration, event: Event) {
        let recording = self.open.as_mut().and_then(|open| open.recording.as_mut());
        if let Some(Err(error)) = recording.map(|recording| recording.add(time, event)) {
            self.spoil(error);
        }
    }

    /// Hiding faces is slow, so a frame is kept only once the view has changed, or `at_once`.
    fn photograph(&mut self, gate: &mut Gate, at_once: bool) -> Vec<Fault> {
        let (time, mut faults) = (self.time(), Vec::new());
        let Some(open) = self.open.as_mut().filter(|open| open.frames_left > 0) else {
            return faults;
        };
        let is_wanted = open.is_driven || self.domain.auto;
        let Some(recording) = open.recording.as_mut().filter(|_| is_wanted) else { return faults };
        let pose = self.sensing.travel().pose(time);
        let has_moved = open.photographed_at.distance(pose) >= FRAME_SPACING[0]
            || (open.photographed_at.heading - pose.heading).abs() >= FRAME_SPACING[1];
        let kinds = [
            (InputKey::Camera, &mut recording.frames, FRAME_SIDE, has_moved || at_once),
            (InputKey::Map, &mut recording.maps, KEPT_SIDE, at_once),
        ];
        for (key, kept, side, has_changed) in kinds {
            let is_due =
                kept.last().is_none_or(|(then, _)| has_changed || time >= *then + FRAME_PERIOD);
            let after = kept.last().map(|(then, _)| *then);
            if is_due
                && let Some((then, picture)) = self.seen.admit(key, after, side, &self.domain, gate)
            {
                match picture {
                    Ok(picture) => kept.push((then, picture)),
                    Err(fault) => faults.push(fault),
                }
                open.frames_left = open.frames_left.saturating_sub(1);
                if key == InputKey::Camera {
                    open.photographed_at = pose;
                }
            }
        }
        faults.iter().for_each(|fault| open.draft.note(fault));
        faults
    }

    fn named(&mut self, key: InputKey, bytes: &[u8], gate: &mut Gate) -> Result<Vec<Fault>> {
        self.seen.has_percepts &= !matches!(key, InputKey::Percepts | InputKey::Step);
        let text = text_of(bytes)?;
        let (domain, given) = (&*self.domain, &mut self.seen.observation);
        let action = match key {
            InputKey::Percepts => {
                given.percepts =
                    domain.percepts_from(&text::from_json::<Vec<String>>(text.as_bytes())?)?;
                self.seen.has_percepts = true;
                None
            }
            InputKey::State => {
                given.state = Default::default();
                given.state = domain.state_from(&text::from_json(text.as_bytes())?)?;
                None
            }
            InputKey::Step => {
                let step: ObservationDocument = text::from_json(text.as_bytes())?;
                self.seen =
                    Seen::whole(step.resolve(domain, &mut PictureReader::for_message(gate))?);
                step.action
            }
            _ => {
                let name = super::action_name(bytes)?;
                return Ok(self.act_by_name(domain.action(&name)?, gate));
            }
        };
        self.record_given();
        let Some(name) = action else { return Ok(Vec::new()) };
        Ok(self.act(self.seen.clone(), self.domain.action(&name)?, gate))
    }

    fn watch_for_calls(
        &mut self,
        topic: &Topic,
        bytes: &[u8],
        gate: &mut Gate,
    ) -> Result<Vec<Fault>> {
        let (time, mut faults) = (self.time(), Vec::new());
        for sighting in self.watch.see(time, topic, bytes)? {
            match sighting {
                Sighting::Call(action) => faults.extend(self.act(self.look(), action, gate)),
                Sighting::Pursuit(is_active) => self.record(time, Event::Pursuit(is_active)),
                Sighting::Goal(place) if self.domain.auto => {
                    self.record(time, Event::Goal(place));
                    self.open.iter_mut().for_each(|it| (it.since, it.is_driven) = (time, true));
                }
                Sighting::Goal(Place { x, y, .. }) => self.spoil(Error::world(format!(
                    "the goal at x {x:.2}, y {y:.2} is near none of the domain's; add a [do] table \
                     for it, or learn places with `auto = true`"
                ))),
            }
        }
        Ok(faults)
    }

    fn act_by_name(&mut self, action: Action, gate: &mut Gate) -> Vec<Fault> {
        let is_new = self.watch.named(self.time(), action);
        if is_new { self.act(self.look(), action, gate) } else { Vec::new() }
    }

    fn act(&mut self, seen: Seen, action: Action, gate: &mut Gate) -> Vec<Fault> {
        let time = self.time();
        self.record(time, Event::Action(self.domain.action_name(action).to_owned()));
        let Some(open) = &mut self.open else { return Vec::new() };
        open.since = time;
        open.draft.add(seen, action, &self.domain, gate)
    }

    fn spoil(&mut self, cause: Error) {
        if let Some(open) = &mut self.open {
            open.draft.spoiled.get_or_insert(cause);
        }
    }
}
