//! What each action does to the state, as learned from one task's trials.

use crate::domain::{Action, Domain, State};
use crate::synthesis::WorldModel;
use crate::world::Trials;

/// A few steps settle an action's usual change, and comparing them all in pairs is quadratic.
const COMPARED_STEPS: usize = 32;

/// Numbers that change together: the position's two, or any other one alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub first: usize,
    pub second: Option<usize>,
    pub tolerance: f64,
    /// The size of a typical change.
    pub scale: f64,
}

impl Group {
    pub fn is_position(&self) -> bool {
        self.second.is_some()
    }

    pub fn of(&self, state: &State) -> [f64; 2] {
        [state.get(self.first), self.second.map_or(0.0, |second| state.get(second))]
    }

    /// `to - from`, NaN if either lacks the numbers.
    pub fn difference(&self, domain: &Domain, from: &State, to: &State) -> [f64; 2] {
        let along = |index: usize| domain.numbers[index].difference(from.get(index), to.get(index));
        [along(self.first), self.second.map_or(0.0, along)]
    }

    pub fn is_negligible(&self, difference: [f64; 2]) -> bool {
        difference.iter().all(|part| part.abs() <= self.tolerance + 1e-6)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Effect {
    /// The change that the action makes when nothing is in its way.
    pub usual: State,
    /// For each group, the chance that the change is the usual one.
    pub reliability: Vec<f64>,
    /// The chance that it flips any one percept.
    pub flip_rate: f64,
}

pub(super) struct Effects {
    pub model: WorldModel,
    pub groups: Vec<Group>,
    by_action: Vec<Effect>,
}

fn size(change: [f64; 2]) -> f64 {
    change[0].hypot(change[1])
}

impl Effects {
    pub fn learn(trials: &Trials<'_>, model: WorldModel) -> Self {
        let domain = trials.domain();
        let mut changes = vec![Vec::new(); domain.actions.len()];
        let mut flips = vec![0; domain.actions.len()];
        for node in trials.nodes().iter().rev().take(model.remembered_steps) {
            let Some((parent, action)) = node.parent else { continue };
            let (before, after) = (&trials.node(parent).observation, &node.observation);
            changes[action.index()].push(domain.change(&before.state, &after.state));
            flips[action.index()] +=
                (before.percepts.holding ^ after.percepts.holding).count_ones();
        }
        let groups = groups(trials, &changes);
        let effect = |(changes, flips): (&Vec<State>, u32)| {
            let readings = (changes.len() * domain.percepts.len()) as f64;
            let flip_rate = (f64::from(flips) + model.flip_rate * model.flip_rate_weight)
                / (readings + model.flip_rate_weight);
            Effect::learn(domain, &model, &groups, changes, flip_rate)
        };
        Self { by_action: changes.iter().zip(flips).map(effect).collect(), groups, model }
    }

    pub fn of(&self, action: Action) -> &Effect {
        &self.by_action[action.index()]
    }

    /// A bit for each action that is now believed to do something else.
    pub fn changed_since(&self, earlier: &Self) -> u64 {
        let differ = |now: &Effect, then: &Effect| {
            self.groups.iter().any(|group| {
                let [now, then] = [now, then].map(|effect| group.of(&effect.usual));
                !group.is_negligible([now[0] - then[0], now[1] - then[1]])
            })
        };
        let pairs = self.by_action.iter().zip(&earlier.by_action).enumerate();
        pairs.fold(0, |bits, (action, (now, then))| bits | u64::from(differ(now, then)) << action)
    }
}

fn groups(trials: &Trials<'_>, changes: &[Vec<State>]) -> Vec<Group> {
    let domain = trials.domain();
    let firsts =
        (0..domain.numbers.len()).filter(|index| domain.pose.is_none_or(|pose| pose.y != *index));
    let group = |first: usize| {
        let second = domain.pose.filter(|pose| pose.x == first).map(|pose| pose.y);
        let group = Group { first, second, tolerance: domain.numbers[first].tolerance, scale: 0.0 };
        let is_real = |size: &f64| *size > group.tolerance;
        let largest_step = changes
            .iter()
            .flatten()
            .map(|change| size(group.of(change)))
            .filter(is_real)
            .reduce(f64::max);
        // Before any trial moved it, the nearest goal is the best guess at one step.
        let goals = trials.examples().iter().map(|example| {
            size(group.difference(domain, &example.first().state, &example.last().state))
        });
        let scale = largest_step.or_else(|| goals.filter(is_real).reduce(f64::min));
        Group { scale: scale.unwrap_or(1.0 + 4.0 * group.tolerance), ..group }
    };
    firsts.map(group).collect()
}

impl Effect {
    /// The usual change is the mode of those seen, and the reliability its posterior mean under a
    /// beta prior.
    fn learn(
        domain: &Domain,
        model: &WorldModel,
        groups: &[Group],
        changes: &[State],
        flip_rate: f64,
    ) -> Self {
        let mut usual = vec![0.0; domain.numbers.len()];
        let mut agreement = Vec::new();
        for group in groups {
            let seen: Vec<[f64; 2]> = changes
                .iter()
                .map(|change| group.of(change))
                .filter(|change| size(*change).is_finite())
                .take(COMPARED_STEPS)
                .collect();
            // Within a third of the tolerance, so that a few such steps together still keep it.
            let alike = |one: [f64; 2]| {
                seen.iter()
                    .filter(|other| {
                        group.is_negligible([3.0 * (one[0] - other[0]), 3.0 * (one[1] - other[1])])
                    })
                    .count() as f64
            };
            // Obstacles only ever shorten a move, so a long one outweighs several short ones.
            let support = |one: &[f64; 2]| {
                alike(*one) * if group.is_position() { size(*one).powi(3) } else { 1.0 }
            };
            let best = seen
                .iter()
                .copied()
                .max_by(|one, other| support(one).total_cmp(&support(other)))
                .unwrap_or_default();
            usual[group.first] = best[0];
            group.second.into_iter().for_each(|second| usual[second] = best[1]);
            agreement.push((alike(best), seen.len() as f64));
        }
        let usual = State::from_declared(usual);
        let does_nothing = groups.iter().all(|group| group.is_negligible(group.of(&usual)));
        let reliability = groups.iter().zip(agreement).map(|(group, (agreeing, seen))| {
            let [usual, unusual] =
                match (does_nothing, group.is_position() && !group.is_negligible(group.of(&usual)))
                {
                    (true, _) => model.idle_counts,
                    (false, true) => model.move_counts,
                    (false, false) => model.other_counts,
                };
            (agreeing + usual) / (seen + usual + unusual)
        });
        Self { reliability: reliability.collect(), usual, flip_rate }
    }
}
