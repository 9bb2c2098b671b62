//! The chance that a program fits an example, from a small probabilistic model of the world.
//!
//! As far as the trials have gone, a run is certain. Beyond them the model is this, with its numbers
//! in [`WorldModel`] and in the [`Effects`] that the trials have shown:
//!
//! - **Numbers.** An action makes its usual change with some reliability, and otherwise deviates: a
//!   move loses a share of its length, with some scatter. So the end of a run is a mixture of a point
//!   mass, where nothing deviated, and a Student's t distribution, whose heavy tails forgive a wrong
//!   model. The chance to fit is that mixture's mass within the goal's tolerance.
//! - **Percepts.** Each flips on its own, at a rate that depends on the action. The rates along a run
//!   add up to its *drift*, with which a percept's chance to have flipped rises from 0 towards ½.
//! - **Conditions.** A run forks at each uncertain test, and the paths' chances add up. A path
//!   remembers what it supposed, for its later tests and for the percepts that the goal shows.
//!
//! With a look-ahead network, the numbers follow [`sight`](super::sight) instead, and a percept
//! drifts towards the network's chance for it and not towards ½.

use std::sync::Arc;

use smallvec::SmallVec;

use super::effects::{Effects, Group};
use super::sight::{Sight, Spread};
use crate::domain::{Action, Domain, Percept, Percepts, State};
use crate::dsl::{Code, Condition, Ending, Machine, Need};
use crate::synthesis::{Prediction, WorldModel};
use crate::world::{NodeId, Trials};

/// Bounds on the work for one program and example, and on the memory of one forecast.
const MAX_WORK: usize = 1000;
const MAX_BELIEFS: usize = 100_000;
/// A goal's percept may be misread, so it never rules a path out.
const LEAST_FLIP_CHANCE: f64 = 0.01;

/// How a program's conditions are read.
#[derive(Clone, Copy)]
pub(super) enum Conditions<'a> {
    AsWritten,
    /// A sketch, whose `n`th condition tests percept `n`. Those past the list may go either way,
    /// and the answer is then that of the best path.
    Filled(&'a [Condition]),
}

/// How a group of numbers may have deviated from the usual effects.
#[derive(Clone, Copy, Default)]
struct Uncertainty {
    /// The chance that it has.
    deviated: f64,
    /// The expected number of deviations, and the distance expected to be lost by them.
    count: f64,
    lost: [f64; 2],
}

/// A tried node, or an imagined one beyond it. Small, since paths pass through many.
#[derive(Clone, Copy)]
struct Belief {
    is_tried: bool,
    /// What was perceived at the last tried node on the way here.
    percepts: Percepts,
    /// The belief of that node.
    anchor: u32,
    /// The flip rates of the actions since then, added up.
    drift: f64,
    /// The chance that a program which stops here fits.
    chance: f64,
}

/// What it takes to work out the beliefs after one.
struct Origin {
    tried: Option<NodeId>,
    state: State,
    /// The actions since the last tried node.
    depth: usize,
    /// For each group of numbers: the first without a look-ahead, and the second with one.
    uncertainties: SmallVec<[Uncertainty; 4]>,
    spreads: SmallVec<[Spread; 4]>,
    /// What the look-ahead says of this state, once it has been asked.
    prediction: Option<Option<Arc<Prediction>>>,
}

/// In place of a child: not yet worked out, and departing from a demonstration.
const UNVISITED: u32 = u32::MAX;
const DEPARTS: u32 = u32::MAX - 1;

/// What a path has supposed of a percept, and at which belief.
type Supposed = SmallVec<[(Percept, bool, u32); 3]>;

#[derive(Clone)]
struct Path<'a> {
    machine: Machine<'a>,
    belief: u32,
    weight: f64,
    supposed: Supposed,
}

/// What the paths of one program through one example come to.
#[derive(Default)]
struct Tally {
    total: f64,
    best: f64,
    /// Some path ended on untried ground.
    is_open: bool,
    /// Some path met a condition that is left open.
    chose: bool,
    work: usize,
}

pub(super) struct Forecast<'a, 't> {
    trials: &'a Trials<'t>,
    effects: &'a Effects,
    sight: Option<Sight<'a>>,
    beliefs: Vec<Belief>,
    origins: Vec<Origin>,
    /// For each belief, its child by each action.
    children: Vec<u32>,
    action_count: usize,
    starts: Vec<Option<u32>>,
}

/// The chance that a percept has flipped: equal to the drift while that is small, and ½ in the limit.
fn flip_chance(drift: f64) -> f64 {
    0.5 * drift / (0.5 + drift)
}

impl<'a, 't> Forecast<'a, 't> {
    pub fn new(trials: &'a Trials<'t>, effects: &'a Effects, sight: Option<Sight<'a>>) -> Self {
        let (beliefs, origins, children, starts) = Default::default();
        let action_count = trials.domain().actions.len();
        Self { trials, effects, sight, beliefs, origins, children, action_count, starts }
    }

    /// The log of the chance that `code` fits all `examples`. Once that is below `floor`, the
    /// remaining examples are left out.
    pub fn log_chance(
        &mut self,
        code: &Code,
        conditions: Conditions<'_>,
        examples: &[usize],
        floor: f64,
    ) -> f64 {
        let (mut chance, least) = (1.0, floor.exp());
        for &example in examples {
            chance *= self.chance(code, conditions, example);
            if chance <= least {
                break;
            }
        }
        chance.ln()
    }

    pub fn chance(&mut self, code: &Code, conditions: Conditions<'_>, example: usize) -> f64 {
        let machine = code.start(self.trials.max_actions(example));
        let path =
            Path { machine, belief: self.start(example), weight: 1.0, supposed: SmallVec::new() };
        let mut tally = Tally::default();
        self.follow(path, conditions, example, &mut tally);
        let floor = if tally.is_open { self.effects.model.least_chance } else { 0.0 };
        (if tally.chose { tally.best } else { tally.total }).clamp(floor, 1.0)
    }

    /// Follows a path to its end, and each path that forks from it.
    fn follow(
        &mut self,
        mut path: Path<'_>,
        conditions: Conditions<'_>,
        example: usize,
        tally: &mut Tally,
    ) {
        while tally.work < MAX_WORK {
            tally.work += 1;
            let belief = self.beliefs[path.belief as usize];
            match path.machine.need() {
                Need::End(ending) => {
                    tally.is_open |= !belief.is_tried;
                    if ending == Ending::Finished {
                        let chance = path.weight * belief.chance;
                        // Where the numbers rule the goal out, the percepts are not worth a look.
                        let matters =
                            self.sight.is_none() || chance > self.effects.model.least_chance;
                        let chance = chance
                            * if matters { self.goal_agreement(&path, example) } else { 1.0 };
                        (tally.total, tally.best) = (tally.total + chance, tally.best.max(chance));
                    }
                    return;
                }
                Need::Act(action) => {
                    let Some(child) = self.child(path.belief, action, example) else { return };
                    path.machine.acted();
                    path.belief = child;
                }
                Need::Test(written) => {
                    let condition = match conditions {
                        Conditions::AsWritten => Some(written),
                        Conditions::Filled(filled) => filled.get(written.percept.index()).copied(),
                    };
                    tally.chose |= condition.is_none();
                    // Where only the best path counts, a lighter one cannot matter.
                    if tally.chose && path.weight <= tally.best {
                        return;
                    }
                    let Some(chances) = self.test_chances(&path, condition, example) else {
                        return;
                    };
                    let negligible = self.effects.model.negligible_chance.unwrap_or(0.0);
                    let forks = chances.iter().all(|chance| path.weight * chance > negligible);
                    if forks {
                        // A loop's exit is the fork, so that the stack stays short.
                        let mut other = path.clone();
                        other.take(condition, false, chances, belief);
                        self.follow(other, conditions, example, tally);
                    }
                    path.take(condition, forks || chances[1] > chances[0], chances, belief);
                }
            }
        }
        tally.is_open = true;
    }

    /// The chances that a condition is false and true; `None` if its percept could not be read.
    fn test_chances(
        &mut self,
        path: &Path<'_>,
        condition: Option<Condition>,
        example: usize,
    ) -> Option<[f64; 2]> {
        let belief = self.beliefs[path.belief as usize];
        let Some(condition) = condition else {
            return Some(
                [if belief.is_tried { 1.0 } else { self.effects.model.open_test_chance }; 2],
            );
        };
        let supposed = path.supposed.iter().find(|(percept, ..)| *percept == condition.percept);
        let (last, since) = match supposed {
            Some(&(_, value, since)) => (value, since),
            None => (belief.percepts.get(condition.percept)?, belief.anchor),
        };
        let flipped = self.flipped((condition.percept, last, since), path.belief, example);
        Some(if last != condition.is_negated() {
            [flipped, 1.0 - flipped]
        } else {
            [1.0 - flipped, flipped]
        })
    }

    /// The chance that a percept which had `value` at one belief has the other at a later one.
    fn flipped(
        &mut self,
        (percept, value, since): (Percept, bool, u32),
        now: u32,
        example: usize,
    ) -> f64 {
        let [before, after] = [since, now].map(|belief| self.beliefs[belief as usize].drift);
        let by_drift = flip_chance(after - before);
        let Some(sight) = self.sight.filter(|_| since != now) else { return by_drift };
        let mut chance_of_other = |belief: u32| {
            let holds = self.prediction(belief, example)?.percepts[percept.index()];
            Some(if value { 1.0 - holds } else { holds })
        };
        let Some(predicted) = chance_of_other(now) else { return by_drift };
        // The network gave this chance to the other value where it did not hold.
        let error = chance_of_other(since).unwrap_or(0.0);
        let lasting = sight.settings.error_persistence * (1.0 - 2.0 * by_drift);
        let least = sight.settings.least_doubt;
        (predicted * (1.0 - lasting * error)).clamp(least, 1.0 - least)
    }

    fn prediction(&mut self, belief: u32, example: usize) -> Option<&Arc<Prediction>> {
        let (sight, origin) = (self.sight?, &mut self.origins[belief as usize]);
        let ask = || sight.predict(self.trials, (example, origin.depth), &origin.state);
        origin.prediction.get_or_insert_with(ask).as_ref()
    }

    /// How much likelier the goal's percepts are, given what this path supposed.
    fn goal_agreement(&mut self, path: &Path<'_>, example: usize) -> f64 {
        let Some(goal) = self.trials.examples()[example].last_percepts() else { return 1.0 };
        let belief = self.beliefs[path.belief as usize];
        let ratios = path.supposed.iter().map(|&(percept, value, since)| {
            let mut chance = |from: bool, since: u32| {
                let flipped = self.flipped((percept, from, since), path.belief, example);
                let flipped = flipped.clamp(LEAST_FLIP_CHANCE, 1.0 - LEAST_FLIP_CHANCE);
                if from == goal.holds(percept) { 1.0 - flipped } else { flipped }
            };
            chance(value, since) / chance(belief.percepts.holds(percept), belief.anchor)
        });
        ratios.product()
    }

    fn start(&mut self, example: usize) -> u32 {
        self.starts.resize(self.starts.len().max(example + 1), None);
        let start = self.starts[example].unwrap_or_else(|| self.add_tried(NodeId(example)));
        self.starts[example] = Some(start);
        start
    }

    /// `None` where the action departs from a demonstration.
    fn child(&mut self, parent: u32, action: Action, example: usize) -> Option<u32> {
        let slot = parent as usize * self.action_count + action.index();
        if self.children[slot] == UNVISITED {
            self.children[slot] = self.add_child(parent, action, example);
        }
        Some(self.children[slot]).filter(|child| *child != DEPARTS)
    }

    #[cold]
    fn add_child(&mut self, parent: u32, action: Action, example: usize) -> u32 {
        let tried = self.origins[parent as usize].tried;
        let known = tried.filter(|_| self.trials.repeats_itself(example));
        match known.and_then(|node| self.trials.child(node, action)) {
            Some(node) => self.add_tried(node),
            None if self.trials.examples()[example].as_demonstration().is_some() => DEPARTS,
            None if self.beliefs.len() >= MAX_BELIEFS && tried.is_none() => parent,
            None => self.add_imagined(parent, action, example),
        }
    }

    fn add_tried(&mut self, id: NodeId) -> u32 {
        let (node, groups) = (self.trials.node(id), self.effects.groups.len());
        let (percepts, anchor) = (node.observation.percepts, self.beliefs.len() as u32);
        let [without, with] = if self.sight.is_none() { [groups, 0] } else { [0, groups] };
        let origin = Origin {
            tried: Some(id),
            state: node.observation.state.clone(),
            depth: 0,
            uncertainties: SmallVec::from_elem(Uncertainty::default(), without),
            spreads: SmallVec::from_elem(Spread::default(), with),
            prediction: None,
        };
        let chance = node.at_goal.into();
        self.add(Belief { is_tried: true, percepts, anchor, drift: 0.0, chance }, origin)
    }

    fn add_imagined(&mut self, parent: u32, action: Action, example: usize) -> u32 {
        let prediction = self.prediction(parent, example).cloned();
        let (domain, effects) = (self.trials.domain(), self.effects);
        let from = &self.origins[parent as usize];
        let (mut uncertainties, mut spreads) = (from.uncertainties.clone(), from.spreads.clone());
        let state = match &self.sight {
            Some(sight) => {
                let changes = prediction.as_ref().unwrap_or(sight.predictions.typical()).of(action);
                sight.step(domain, &from.state, changes, (&effects.groups, &mut spreads))
            }
            None => usual_step(domain, effects, &from.state, action, &mut uncertainties),
        };
        let goal = &self.trials.examples()[example].last().state;
        let chances = effects.groups.iter().enumerate().filter_map(|(index, group)| {
            let left = group.difference(domain, &state, goal);
            left.iter().all(|part| part.is_finite()).then(|| match spreads.get(index) {
                Some(spread) => spread.chance_of(group, left),
                None => uncertainties[index].chance_of(&effects.model, group, left),
            })
        });
        let chance = chances.reduce(|all, one| all * one).unwrap_or(effects.model.blind_chance);
        let before = self.beliefs[parent as usize];
        let (drift, depth) = (before.drift + effects.of(action).flip_rate, from.depth + 1);
        self.add(
            Belief { is_tried: false, drift, chance, ..before },
            Origin { tried: None, state, depth, uncertainties, spreads, prediction: None },
        )
    }

    fn add(&mut self, belief: Belief, origin: Origin) -> u32 {
        self.beliefs.push(belief);
        self.origins.push(origin);
        self.children.resize(self.beliefs.len() * self.action_count, UNVISITED);
        self.beliefs.len() as u32 - 1
    }
}

impl Path<'_> {
    fn take(&mut self, condition: Option<Condition>, holds: bool, chances: [f64; 2], at: Belief) {
        self.weight *= chances[usize::from(holds)];
        self.machine.answer(holds);
        if let Some(condition) = condition.filter(|_| !at.is_tried) {
            self.supposed.retain(|(percept, ..)| *percept != condition.percept);
            self.supposed.push((condition.percept, holds != condition.is_negated(), self.belief));
        }
    }
}

/// Where an action's usual change leads. Adds the risk that it deviates to `uncertainties`.
fn usual_step(
    domain: &Domain,
    effects: &Effects,
    from: &State,
    action: Action,
    uncertainties: &mut [Uncertainty],
) -> State {
    let effect = effects.of(action);
    let state = domain.apply(from, &effect.usual);
    for ((group, uncertainty), reliability) in
        effects.groups.iter().zip(uncertainties).zip(&effect.reliability)
    {
        uncertainty.deviated = 1.0 - (1.0 - uncertainty.deviated) * reliability;
        uncertainty.count += 1.0 - reliability;
        if group.is_position() {
            let moved = group.difference(domain, from, &state);
            let share = (1.0 - reliability) * effects.model.blocked_share;
            uncertainty.lost = [0, 1].map(|axis| uncertainty.lost[axis] + share * moved[axis]);
        }
    }
    state
}

impl Uncertainty {
    /// The chance that the real numbers lie `left` from the predicted ones, within tolerance.
    fn chance_of(&self, model: &WorldModel, group: &Group, left: [f64; 2]) -> f64 {
        let as_predicted = if group.is_negligible(left) { 1.0 - self.deviated } else { 0.0 };
        let variance = (model.blocked_scatter * group.scale).powi(2) * self.count / self.deviated;
        let off = [0, 1].map(|axis| left[axis] + self.lost[axis] / self.deviated);
        as_predicted + self.deviated * group.mass_within_tolerance(off, variance)
    }
}
