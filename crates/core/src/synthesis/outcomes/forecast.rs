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

use smallvec::SmallVec;

use super::effects::{Effects, Group};
use crate::domain::{Action, Percept, Percepts, State};
use crate::dsl::{Code, Condition, Ending, Machine, Need};
use crate::synthesis::WorldModel;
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
    /// The flip rates of the actions since then, added up.
    drift: f64,
    /// The chance that a program which stops here fits.
    chance: f64,
}

/// What it takes to work out the beliefs after one.
struct Origin {
    tried: Option<NodeId>,
    state: State,
    uncertainties: SmallVec<[Uncertainty; 4]>,
}

/// In place of a child: not yet worked out, and departing from a demonstration.
const UNVISITED: u32 = u32::MAX;
const DEPARTS: u32 = u32::MAX - 1;

/// What a path has supposed of a percept, and at what drift.
type Supposed = SmallVec<[(Percept, bool, f64); 3]>;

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
    pub fn new(trials: &'a Trials<'t>, effects: &'a Effects) -> Self {
        let (beliefs, origins, children, starts) = Default::default();
        let action_count = trials.domain().actions.len();
        Self { trials, effects, beliefs, origins, children, action_count, starts }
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
                        let chance =
                            path.weight * belief.chance * self.goal_agreement(&path, example);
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
                    let Some(chances) = self.test_chances(&path, condition) else { return };
                    let negligible = self.effects.model.negligible_chance.unwrap_or(0.0);
                    let forks = chances.iter().all(|chance| path.weight * chance > negligible);
                    if forks {
                        // A loop's exit is the fork, so that the stack stays short.
                        let mut other = path.clone();
                        other.take(condition, false, chances, belief.drift);
                        self.follow(other, conditions, example, tally);
                    }
                    path.take(condition, forks || chances[1] > chances[0], chances, belief.drift);
                }
            }
        }
        tally.is_open = true;
    }

    /// The chances that a condition is false and true; `None` if its percept could not be read.
    fn test_chances(&self, path: &Path<'_>, condition: Option<Condition>) -> Option<[f64; 2]> {
        let belief = &self.beliefs[path.belief as usize];
        let Some(condition) = condition else {
            return Some(
                [if belief.is_tried { 1.0 } else { self.effects.model.open_test_chance }; 2],
            );
        };
        let supposed = path.supposed.iter().find(|(percept, ..)| *percept == condition.percept);
        let (last, since) = match supposed {
            Some(&(_, value, drift)) => (value, drift),
            None => (belief.percepts.get(condition.percept)?, 0.0),
        };
        let flipped = flip_chance(belief.drift - since);
        Some(if last != condition.is_negated() {
            [flipped, 1.0 - flipped]
        } else {
            [1.0 - flipped, flipped]
        })
    }

    /// How much likelier the goal's percepts are, given what this path supposed.
    fn goal_agreement(&self, path: &Path<'_>, example: usize) -> f64 {
        let Some(goal) = self.trials.examples()[example].last_percepts() else { return 1.0 };
        let belief = &self.beliefs[path.belief as usize];
        let anchor = belief.percepts;
        let ratios = path.supposed.iter().map(|&(percept, value, since)| {
            let chance = |from: bool, drift: f64| {
                let flipped = flip_chance(drift).max(LEAST_FLIP_CHANCE);
                if from == goal.holds(percept) { 1.0 - flipped } else { flipped }
            };
            chance(value, belief.drift - since) / chance(anchor.holds(percept), belief.drift)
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
        let node = self.trials.node(id);
        let (percepts, state) = (node.observation.percepts, node.observation.state.clone());
        let uncertainties = self.effects.groups.iter().map(|_| Uncertainty::default()).collect();
        self.add(
            Belief { is_tried: true, percepts, drift: 0.0, chance: node.at_goal.into() },
            Origin { tried: Some(id), state, uncertainties },
        )
    }

    fn add_imagined(&mut self, parent: u32, action: Action, example: usize) -> u32 {
        let (domain, effect, from) =
            (self.trials.domain(), self.effects.of(action), &self.origins[parent as usize]);
        let (state, goal) = (
            domain.apply(&from.state, &effect.usual),
            &self.trials.examples()[example].last().state,
        );
        let model = &self.effects.model;
        let (mut uncertainties, mut chance) = (from.uncertainties.clone(), None);
        for ((group, uncertainty), reliability) in
            self.effects.groups.iter().zip(&mut uncertainties).zip(&effect.reliability)
        {
            uncertainty.deviated = 1.0 - (1.0 - uncertainty.deviated) * reliability;
            uncertainty.count += 1.0 - reliability;
            if group.is_position() {
                let moved = group.difference(domain, &from.state, &state);
                uncertainty.lost = [0, 1].map(|axis| {
                    uncertainty.lost[axis] + (1.0 - reliability) * model.blocked_share * moved[axis]
                });
            }
            let left = group.difference(domain, &state, goal);
            if left.iter().all(|part| part.is_finite()) {
                *chance.get_or_insert(1.0) *= uncertainty.chance_of(model, group, left);
            }
        }
        let Belief { percepts, drift, .. } = self.beliefs[parent as usize];
        let (drift, chance) = (drift + effect.flip_rate, chance.unwrap_or(model.blind_chance));
        self.add(
            Belief { is_tried: false, percepts, drift, chance },
            Origin { tried: None, state, uncertainties },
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
    fn take(&mut self, condition: Option<Condition>, holds: bool, chances: [f64; 2], drift: f64) {
        self.weight *= chances[usize::from(holds)];
        self.machine.answer(holds);
        if let Some(condition) = condition.filter(|_| drift > 0.0) {
            self.supposed.retain(|(percept, ..)| *percept != condition.percept);
            self.supposed.push((condition.percept, holds != condition.is_negated(), drift));
        }
    }
}

impl Uncertainty {
    /// The chance that the real numbers lie `left` from the predicted ones, within tolerance.
    fn chance_of(&self, model: &WorldModel, group: &Group, left: [f64; 2]) -> f64 {
        let as_predicted = if group.is_negligible(left) { 1.0 - self.deviated } else { 0.0 };
        let variance = (model.blocked_scatter * group.scale).powi(2) * self.count / self.deviated;
        let off = [0, 1].map(|axis| left[axis] + self.lost[axis] / self.deviated);
        let spread = (off[0].powi(2) + off[1].powi(2)) / variance;
        // The goal's window as a share of the scatter. A whole number's window is its step.
        let window = if group.tolerance > 0.0 { 2.0 * group.tolerance } else { 0.5 * group.scale };
        let share = window / (2.0 * variance).sqrt();
        let share = if group.is_position() { share * share } else { share };
        // The kernel of a t distribution in two dimensions, with six degrees of freedom.
        as_predicted + self.deviated * share.min(1.0) / (1.0 + spread / 2.0).powi(4)
    }
}
