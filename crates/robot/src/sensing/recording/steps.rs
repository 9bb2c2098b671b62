//! A recording as the fixed steps of a hand-written `[drive]`.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::Drive;
use evaps_core::domain::{Action, Domain, Percepts};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::skill::Setup;
use evaps_vision::privacy::Gate;

use super::{Event, Recording, newest};
use crate::sensing::draft::{Draft, Recorded};
use crate::sensing::habits::Velocity;
use crate::sensing::sample::Sample;
use crate::sensing::seen::{FRAME_MAX_AGE, Seen, shrink};
use crate::sensing::segmenter::{Cut, Segmenter};
use crate::sensing::travel::Travel;
use crate::sensing::{Recorder, Sensing};

/// Odometry is differenced over at least this long, so that its jitter is no motion.
const SPEED_WINDOW: Duration = Duration::from_millis(90);
/// A message this soon after a cut belongs to the same moment.
const SAME_MOMENT: Duration = Duration::from_millis(1);

impl Recording {
    /// The steps and percepts that today's `domain` makes of it. An error is an action that the
    /// domain no longer has, or too many steps.
    pub fn demonstration(&self, domain: &Arc<Domain>) -> Result<Recorded> {
        let Setup { laser, laser_mounting, open_ground, no_return, .. } = self.setup.clone();
        let setup = Setup { laser, laser_mounting, open_ground, no_return, ..Setup::default() };
        let mut replay = Replay {
            recording: self,
            domain,
            sensing: self.replayer(domain, setup).with_rules_alone(),
            given: Seen::default(),
            depth: None,
        };
        // The pictures are masked already.
        let (mut draft, gate) = (Draft::new(Recorder::PICTURED_STEPS), &mut Gate::dropping());
        let (mut cuts, mut begun) = (self.cuts(domain).into_iter().peekable(), None);
        for next in self.events.iter().map(Some).chain([None]) {
            let is_due = |(time, _): &(Duration, Cut)| match next {
                Some((then, Event::Message(..))) => *time + SAME_MOMENT < *then,
                Some((then, _)) => time <= then,
                None => true,
            };
            while let Some((time, cut)) = cuts.next_if(is_due) {
                match (cut, begun.take()) {
                    (Cut::Begin, _) => begun = Some(replay.look(time)),
                    (Cut::Count(action), Some(seen)) => drop(draft.add(seen, action, domain, gate)),
                    (Cut::Count(_), None) => {}
                }
            }
            match next {
                Some((time, Event::Action(name))) => {
                    draft.add(replay.look(*time), domain.action(name)?, domain, gate);
                }
                Some((time, Event::Goal(place))) => {
                    let unnamed = || {
                        Error::bad_input("a goal is near none of the domain's; use `auto = true`")
                    };
                    draft.add(
                        replay.look(*time),
                        domain.call_to(place).ok_or_else(unnamed)?,
                        domain,
                        gate,
                    );
                }
                Some((time, event)) => replay.take(*time, event),
                None => {}
            }
        }
        draft.finish(replay.look(self.end), domain, gate)
    }

    /// The actions of [`Self::demonstration`], which take no sensing to find.
    pub fn actions(&self, domain: &Domain) -> Vec<Action> {
        let driven = self.cuts(domain).into_iter().filter_map(|(time, cut)| match cut {
            Cut::Count(action) => Some((time, action)),
            Cut::Begin => None,
        });
        let named = self.events.iter().filter_map(|(time, event)| match event {
            Event::Action(name) => Some((*time, domain.action(name).ok()?)),
            _ => None,
        });
        let mut all: Vec<_> = driven.chain(named).collect();
        all.sort_by_key(|(time, _)| *time);
        all.into_iter().map(|(_, action)| action).collect()
    }

    fn cuts(&self, domain: &Domain) -> Vec<(Duration, Cut)> {
        let Some(drive) = &domain.robot.drive else { return Vec::new() };
        let named = self.events.iter().filter(|(_, event)| matches!(event, Event::Action(_)));
        // `None` forgets all progress: at the start, and at each action that came by name.
        let restarts = named.map(|(time, _)| *time).chain([self.start]).map(|time| (time, None));
        let (mut motions, driven) = (self.motions(drive), self.driven_by_goals(domain));
        motions.retain(|(time, _)| driven.iter().all(|span| !span.contains(time)));
        let motions = motions.into_iter().map(|(time, motion)| (time, Some(motion)));
        let mut changes: Vec<_> = motions.chain(restarts).collect();
        changes.sort_by_key(|(time, _)| *time);

        let (mut segmenter, mut cuts) = (Segmenter::default(), Vec::new());
        for (time, change) in changes.into_iter().chain([(self.end, None)]) {
            let due = std::iter::from_fn(|| segmenter.next_cut(time));
            // Two cuts to a step, and enough of them to pass the limit.
            let room = (2 * Draft::MAX_STEPS + 2).saturating_mul(2).saturating_sub(cuts.len());
            cuts.extend(due.take(if time > self.start { room } else { 0 }));
            match change {
                Some((velocity, hold)) => {
                    segmenter.command(time, drive.classify(velocity).unwrap_or(None), hold);
                }
                None => segmenter.restart(time),
            }
        }
        cuts
    }

    /// Each velocity from its time on, and how long it holds: by odometry, or else as commanded.
    fn motions(&self, drive: &Drive) -> Vec<(Duration, (Velocity, Duration))> {
        let Some(mut path) = self.odometry() else {
            let mut travel = Travel::new(Some(drive.clone()), self.habits);
            let meant = |(time, velocity)| Some((time, travel.command(time, velocity)?));
            return self.commands().filter_map(meant).collect();
        };
        path.dedup_by(|next, kept| next.0.saturating_sub(kept.0) < SPEED_WINDOW);
        let motions = path.windows(2).map(|pair| {
            let (step, lasted) = (pair[0].1.to(pair[1].1), pair[1].0 - pair[0].0);
            let speed = |amount: f32| f64::from(amount) / lasted.as_secs_f64();
            // An arc's chord has a sideways part, though its robot has none.
            let (sin, cos) = (step.heading / 2.0).sin_cos();
            let [ahead, left] = [step.x * cos + step.y * sin, step.y * cos - step.x * sin];
            (pair[0].0, ([ahead, left, step.heading].map(speed), lasted))
        });
        motions.collect()
    }
}

struct Replay<'a> {
    recording: &'a Recording,
    domain: &'a Domain,
    sensing: Sensing,
    given: Seen,
    depth: Option<(Duration, &'a Sample)>,
}

impl<'a> Replay<'a> {
    fn take(&mut self, time: Duration, event: &'a Event) {
        let domain = self.domain;
        match event {
            Event::Message(topic, sample) => {
                // What was wrong with a message was told when it came.
                let _ = self.sensing.take(time, topic, sample);
                if domain.robot.pictures.depth.as_ref() == Some(topic) {
                    self.depth = Some((time, sample));
                }
            }
            Event::Given { percepts, state } => {
                let known = |all: Percepts, percept| {
                    let holds =
                        percepts.as_ref().and_then(|it| it.get(domain.percept_name(percept)));
                    holds.map_or(all.with_unknown(percept), |holds| all.with(percept, *holds))
                };
                self.given.has_percepts = percepts.is_some();
                self.given.observation = Observation {
                    percepts: domain.all_percepts().fold(Percepts::default(), known),
                    state: domain.state_from(state).unwrap_or_default(),
                    ..Observation::default()
                };
            }
            Event::Action(_) | Event::Takeover | Event::Goal(_) | Event::Pursuit(_) => {}
        }
    }

    fn look(&self, time: Duration) -> Seen {
        let mut seen = self.given.sensed(self.domain, self.sensing.rules(), time);
        let Recording { frames, maps, .. } = self.recording;
        seen.observation.camera = newest(frames, time + SAME_MOMENT, FRAME_MAX_AGE).map(shrink);
        seen.observation.map = newest(maps, time + SAME_MOMENT, Duration::MAX).cloned();
        seen.observation.depth = match self.depth {
            Some((then, Sample::Depth(depth))) if time.saturating_sub(then) <= FRAME_MAX_AGE => {
                depth.picture()
            }
            _ => None,
        };
        seen
    }
}
