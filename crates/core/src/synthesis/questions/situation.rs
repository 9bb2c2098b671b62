//! The likeliest situation in which two programs act differently.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::domain::{Action, Percept, Percepts};
use crate::dsl::{Code, Machine, Need};
use crate::world::Episode;

/// The most steps of two programs that are compared before they are taken to act alike.
const MAX_STEPS: usize = 20_000;
/// How many observations the estimate of what is likely rests on.
const MAX_OBSERVATIONS: usize = 2_000;
/// Of two situations equally likely, the shorter is easier to show.
const STEP_COST: f64 = 0.2;
const UNTESTED: Percepts = Percepts { holding: 0, unknown: u64::MAX };

/// Percepts that neither program tests are unknown, and may be anything.
#[derive(Clone, Debug)]
pub struct Situation {
    /// What both programs see and do on the way.
    pub steps: Vec<(Percepts, Action)>,
    /// What they see when they part.
    pub parting: Percepts,
    /// What each does then.
    pub needs: [Need; 2],
    /// How unlikely it is to come about, in nats.
    pub surprise: f64,
}

/// What the robot has been seen to meet, at a start (`None`) and after each action.
#[derive(Default)]
pub struct Experience {
    counts: Vec<((Option<Action>, Percepts), f64)>,
}

impl Experience {
    pub fn new(episodes: &[Episode]) -> Self {
        let mut counts = FxHashMap::default();
        let meetings = episodes.iter().flat_map(|episode| {
            let after =
                std::iter::once(None).chain(episode.trace.actions.iter().copied().map(Some));
            after.zip(episode.observations.iter().map(|seen| seen.percepts))
        });
        for meeting in meetings.take(MAX_OBSERVATIONS) {
            *counts.entry(meeting).or_default() += 1.0;
        }
        Self { counts: counts.into_iter().collect() }
    }

    /// Backs off from what followed this action, to all that was seen, to each percept alone.
    fn surprise(&self, after: Option<Action>, wanted: Percepts) -> f64 {
        let share = |mask: u64, same_action: bool, fallback: f64, weight: f64| {
            let (mut matching, mut all) = (fallback * weight, weight);
            for ((action, seen), count) in &self.counts {
                if !same_action || *action == after {
                    all += count;
                    matching +=
                        if (seen.holding ^ wanted.holding) & mask == 0 { *count } else { 0.0 };
                }
            }
            matching / all
        };
        let tested = (0..64).filter(|bit| wanted.get(Percept(*bit)).is_some());
        let apart: f64 = tested.map(|bit| share(1 << bit, false, 0.5, 0.5)).product();
        let together = share(!wanted.unknown, false, apart, 1.0);
        -share(!wanted.unknown, true, together, 2.0).ln()
    }
}

pub fn act_alike(one: &Code, other: &Code) -> bool {
    Situation::between(one, other, &Experience::default()).is_none()
}

/// Both programs after seeing the same, each about to act or end.
struct Moment<'a> {
    machines: [Machine<'a>; 2],
    seen: Percepts,
    surprise: f64,
    /// The moment before, and the action that both took then.
    before: Option<(usize, Action)>,
}

impl Situation {
    /// Dijkstra's search over the pairs of places that the programs can be in together.
    pub fn between(one: &Code, other: &Code, experience: &Experience) -> Option<Self> {
        let machines = [one, other].map(|code| code.start(usize::MAX));
        let mut undecided = vec![Moment { machines, seen: UNTESTED, surprise: 0.0, before: None }];
        let (mut moments, mut queue, mut visited) =
            (Vec::new(), BinaryHeap::new(), FxHashSet::default());
        for _ in 0..MAX_STEPS {
            if let Some(mut moment) = undecided.pop() {
                if let Some(percept) = moment.run() {
                    undecided.extend([false, true].map(|holds| Moment {
                        machines: moment.machines.clone(),
                        seen: moment.seen.with(percept, holds),
                        ..moment
                    }));
                } else {
                    let after = moment.before.map(|(_, action)| action);
                    moment.surprise += STEP_COST + experience.surprise(after, moment.seen);
                    // The bits of positive floats are in the order of their values.
                    queue.push(Reverse((moment.surprise.to_bits(), moments.len())));
                    moments.push(moment);
                }
                continue;
            }
            let Reverse((_, index)) = queue.pop()?;
            let (mut machines, surprise) =
                (moments[index].machines.clone(), moments[index].surprise);
            match machines.each_mut().map(Machine::need) {
                needs if needs[0] != needs[1] => {
                    return Some(Self::leading_to(&moments, index, needs));
                }
                [Need::Act(action), _]
                    if visited.insert(machines.each_ref().map(Machine::position)) =>
                {
                    machines.iter_mut().for_each(Machine::acted);
                    let before = Some((index, action));
                    undecided.push(Moment { machines, seen: UNTESTED, surprise, before });
                }
                _ => {}
            }
        }
        None
    }

    fn leading_to(moments: &[Moment<'_>], last: usize, needs: [Need; 2]) -> Self {
        let way = std::iter::successors(moments[last].before, |(index, _)| moments[*index].before);
        let mut steps: Vec<_> = way.map(|(index, action)| (moments[index].seen, action)).collect();
        steps.reverse();
        Self { steps, parting: moments[last].seen, needs, surprise: moments[last].surprise }
    }
}

impl Moment<'_> {
    /// Runs both on what is seen, and returns a percept that must be decided for them to go on.
    fn run(&mut self) -> Option<Percept> {
        for machine in &mut self.machines {
            while let Need::Test(condition) = machine.need() {
                if self.seen.get(condition.percept).is_none() {
                    return Some(condition.percept);
                }
                machine.answer(condition.holds(self.seen));
            }
        }
        None
    }
}
