//! Assembling demonstrations from messages, in the order of their arrival.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::Role;
use evaps_core::domain::{Action, Domain, Percept};
use evaps_core::error::{Error, Result};
use evaps_core::text;
use evaps_vision::document::{ObservationDocument, PictureReader};
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{Twist, TwistStamped};

use super::draft::{Draft, Recorded};
use super::seen::Seen;
use super::segmenter::{Cut, Segmenter};
use super::source::text_of;
use super::{InputKey, MessageSource, Reading, Sensors};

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
    sensors: Sensors,
    segmenter: Segmenter,
    /// Its percepts are those that came by name; [`Self::look`] adds those of the rules.
    seen: Seen,
    has_percepts: bool,
    draft: Option<Draft>,
    /// Between demonstrations, each source's newest depth frame, which is read only on demand.
    unread: Vec<(MessageSource, Duration, Arc<Vec<u8>>)>,
}

impl Recorder {
    /// Pictures are kept for this many steps of a demonstration, which bounds its size.
    pub const PICTURED_STEPS: usize = 500;

    pub fn new(domain: Arc<Domain>) -> Self {
        Self {
            now: Duration::ZERO,
            sensors: Sensors::new(domain.clone()),
            segmenter: Segmenter::default(),
            seen: Seen::default(),
            has_percepts: false,
            draft: None,
            unread: Vec::new(),
            domain,
        }
    }

    /// Lets time pass, in which a velocity command may make steps.
    pub fn advance(&mut self, now: Duration, gate: &mut Gate) -> Vec<Fault> {
        self.now = self.now.max(now);
        let mut faults = Vec::new();
        while let Some(mut draft) = self.draft.take_if(|draft| draft.spoiled.is_none()) {
            let next = self.segmenter.next_cut(self.now);
            match next {
                Some((time, Cut::Begin)) => {
                    (draft.begun, draft.settled) = (Some(self.look(time)), None)
                }
                Some((time, Cut::Settled)) => draft.settled = Some(self.look(time)),
                Some((_, Cut::Count(action))) => {
                    if let Some(seen) = draft.begun.take() {
                        faults.extend(draft.add(seen, action, &self.domain, gate));
                    }
                }
                None => {}
            }
            self.draft = Some(draft);
            if next.is_none() {
                break;
            }
        }
        faults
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
            MessageSource::Topic(_, Role::Drive) => self.drive(&bytes),
            MessageSource::Own(key) if !source.is_sample() => {
                let outcome = self.named(*key, &bytes, gate).map(|more| faults.extend(more));
                outcome.inspect_err(|error| self.spoil(error.clone().at(source)))
            }
            _ => self.sample(source, bytes),
        };
        if let Err(error) = outcome {
            let fault = Fault { source: source.clone(), error };
            self.draft.iter_mut().for_each(|draft| draft.note(&fault));
            faults.push(fault);
        }
        faults
    }

    /// A message was dropped unread. Nothing older may stand in for it.
    pub fn lost(&mut self, source: &MessageSource) {
        self.unread.retain(|(from, ..)| from != source);
        if let Some(key) = source.picture(&self.domain) {
            self.seen.forget(key);
        }
        if let Some(topic) = source.sensor_topic(&self.domain) {
            self.sensors.lost(topic);
        }
        let error = Error::busy("messages came faster than they were read, or were too large");
        if !source.is_sample() {
            self.has_percepts &=
                !matches!(source, MessageSource::Own(InputKey::Percepts | InputKey::Step));
            self.spoil(error.at(source));
        } else if let Some(draft) = &mut self.draft {
            draft.note(&Fault { source: source.clone(), error });
        }
    }

    /// Reads the depth frames that were put by. [`Self::readings`] is up to date only after this.
    pub fn catch_up(&mut self) -> Vec<Fault> {
        let faults = self.unread.drain(..).filter_map(|(source, time, bytes)| {
            let error =
                self.sensors.message(time, source.sensor_topic(&self.domain)?, &bytes).err()?;
            Some(Fault { source, error })
        });
        faults.collect()
    }

    /// Begins a demonstration, in place of any that is open.
    pub fn begin(&mut self, now: Duration, pictured_steps: usize) {
        self.now = self.now.max(now);
        self.catch_up();
        self.segmenter.restart(self.now);
        self.draft = Some(Draft::new(pictured_steps));
    }

    /// Ends the open demonstration with what is seen now.
    pub fn end(&mut self, now: Duration, gate: &mut Gate) -> Result<Recorded> {
        self.advance(now, gate);
        self.draft.iter_mut().for_each(|draft| draft.settled = None);
        self.end_at_rest(gate)
    }

    /// Ends it with what was seen when the robot came to rest, since it may have been moved since.
    pub fn end_at_rest(&mut self, gate: &mut Gate) -> Result<Recorded> {
        let unopened = || Error::bad_input("no demonstration is open; send `begin` first");
        let mut draft = self.draft.take().ok_or_else(unopened)?;
        let seen = draft.settled.take().unwrap_or_else(|| self.look(self.now));
        draft.finish(seen, &self.domain, gate)
    }

    pub fn discard(&mut self) {
        self.draft = None;
    }

    /// The open demonstration's actions so far.
    pub fn actions(&self) -> Option<impl ExactSizeIterator<Item = Action> + DoubleEndedIterator> {
        self.draft.as_ref().map(|draft| draft.steps.iter().map(|(_, action)| *action))
    }

    /// Why the open demonstration cannot be kept, if so.
    pub fn spoiled(&self) -> Option<&Error> {
        self.draft.as_ref()?.spoiled.as_ref()
    }

    /// How long the robot has rested since it was last driven in the open demonstration.
    pub fn rest(&self) -> Option<Duration> {
        self.segmenter.stopped_at().map(|since| self.now.saturating_sub(since))
    }

    pub fn readings(&self) -> Vec<Reading> {
        let reading = |percept| {
            let by_rule =
                self.sensors.reading(percept, self.now).filter(|_| !self.is_given(percept));
            by_rule.unwrap_or_else(|| {
                let holds = self.holds(percept, self.now);
                let detail =
                    holds.clone().map_or_else(|why| why.message, |_| "given by name".into());
                let percept = self.domain.percept_name(percept).to_owned();
                Reading { percept, holds: holds.ok(), number: None, detail }
            })
        };
        self.domain.all_percepts().map(reading).collect()
    }

    /// Once its sensor has spoken, a rule alone decides: a name must not cover for a dead sensor.
    fn is_given(&self, percept: Percept) -> bool {
        self.has_percepts && !self.sensors.has_heard(percept)
    }

    fn holds(&self, percept: Percept, time: Duration) -> Result<bool> {
        if self.is_given(percept) {
            let given = self.seen.observation.percepts.get(percept);
            return given.ok_or_else(|| Error::world("it was given as unknown"));
        }
        let by_rule = self.sensors.holds(percept, time);
        by_rule.unwrap_or_else(|| Err(Error::world("nothing has come on `percepts`")))
    }

    fn look(&self, time: Duration) -> Seen {
        let mut seen = self.seen.at(time);
        for percept in self.domain.all_percepts() {
            let percepts = &mut seen.observation.percepts;
            *percepts = match self.holds(percept, time) {
                Ok(holds) => percepts.with(percept, holds),
                Err(why) => {
                    seen.reasons.push((percept, why));
                    percepts.with_unknown(percept)
                }
            };
        }
        seen
    }

    fn sample(&mut self, source: &MessageSource, bytes: Arc<Vec<u8>>) -> Result<()> {
        let mut topic = source.sensor_topic(&self.domain);
        let is_depth = matches!(
            source,
            MessageSource::Own(InputKey::Depth) | MessageSource::Topic(_, Role::Depth)
        );
        if is_depth && self.draft.is_none() && topic.take().is_some() {
            self.unread.retain(|(from, ..)| from != source);
            self.unread.push((source.clone(), self.now, bytes.clone()));
        }
        let judged = topic.map_or(Ok(()), |topic| self.sensors.message(self.now, topic, &bytes));
        let picture = source.picture(&self.domain);
        judged.and(picture.map_or(Ok(()), |key| self.seen.hold(key, source, self.now, bytes)))
    }

    fn drive(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(drive) = &self.domain.robot.drive else { return Ok(()) };
        let twist = Twist::decode(bytes).or_else(|error| {
            TwistStamped::decode(bytes).map(|stamped| stamped.twist).or(Err(error))
        });
        let motion = twist.and_then(|Twist { linear, angular }| {
            drive.classify([linear[0], linear[1], angular[2]])
        });
        self.segmenter.command(self.now, motion.clone().unwrap_or(None), drive.timeout);
        motion.map(drop)
    }

    fn named(&mut self, key: InputKey, bytes: &[u8], gate: &mut Gate) -> Result<Vec<Fault>> {
        self.has_percepts &= !matches!(key, InputKey::Percepts | InputKey::Step);
        let text = text_of(bytes)?;
        let (domain, given) = (&*self.domain, &mut self.seen.observation);
        let (seen, action) = match key {
            InputKey::Percepts => {
                given.percepts =
                    domain.percepts_from(&text::from_json::<Vec<String>>(text.as_bytes())?)?;
                self.has_percepts = true;
                return Ok(Vec::new());
            }
            InputKey::State => {
                given.state = Default::default();
                given.state = domain.state_from(&text::from_json(text.as_bytes())?)?;
                return Ok(Vec::new());
            }
            InputKey::Step => {
                let step: ObservationDocument = text::from_json(text.as_bytes())?;
                self.seen =
                    Seen::whole(step.resolve(domain, &mut PictureReader::for_message(gate))?);
                self.has_percepts = true;
                let Some(action) = step.action else { return Ok(Vec::new()) };
                (self.seen.clone(), action)
            }
            _ => (
                self.look(self.now),
                serde_json::from_str(&text).unwrap_or_else(|_| text.into_owned()),
            ),
        };
        let action = domain.action(&action)?;
        self.segmenter.restart(self.now);
        Ok(self
            .draft
            .as_mut()
            .map(|draft| draft.add(seen, action, domain, gate))
            .unwrap_or_default())
    }

    fn spoil(&mut self, cause: Error) {
        if let Some(draft) = &mut self.draft {
            draft.spoiled.get_or_insert(cause);
        }
    }
}
