//! The forecast's model of untried steps where there is a look-ahead network.
//!
//! An imagined run follows the likelier outcome of each action, be that the usual change or a
//! deviation such as a blocked move. Its numbers are then a mixture of two parts: the likely one,
//! blurred by the scatter of the deviations that it took, and all the rest, matched by its mean and
//! variance.

use std::sync::Arc;

use super::effects::Group;
use crate::domain::{Action, Domain, State};
use crate::synthesis::look_ahead::Predictions;
use crate::synthesis::{Change, LookAheadSettings, Prediction};
use crate::world::Trials;

/// The look-ahead, as far as one forecast may use it.
#[derive(Clone, Copy)]
pub(super) struct Sight<'a> {
    pub predictions: &'a Predictions,
    pub settings: LookAheadSettings,
}

/// How a group of numbers may differ from those of an imagined state.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    /// The mean squared error if every action had its likelier outcome.
    blur: f64,
    /// The chance that some action had the other,
    astray: f64,
    /// and the mean and variance of what that adds, over all cases.
    mean: [f64; 2],
    variance: f64,
}

impl Sight<'_> {
    #[must_use]
    pub fn for_scan(self) -> Self {
        let horizon = self.settings.scan_horizon;
        Self { settings: LookAheadSettings { horizon, ..self.settings }, ..self }
    }

    /// What is predicted of a state `depth` actions beyond the trials, unless that is too far.
    pub fn predict(
        &self,
        trials: &Trials<'_>,
        (example, depth): (usize, usize),
        state: &State,
    ) -> Option<Arc<Prediction>> {
        (depth <= self.settings.horizon).then(|| self.predictions.at(trials, example, state))?
    }

    /// Where `changes` most likely lead from `state`. Adds their uncertainty to `spreads`.
    pub fn step(
        &self,
        domain: &Domain,
        state: &State,
        changes: &[Change],
        (groups, spreads): (&[Group], &mut [Spread]),
    ) -> State {
        let mut likelier: Vec<f64> = changes.iter().map(|change| change.usual).collect();
        let offsets = State::from_declared(changes.iter().map(|change| change.offset));
        // The offsets along the world's axes.
        let shifted = domain.apply(state, &offsets);
        for (group, spread) in groups.iter().zip(spreads) {
            let Change { deviates, variance, .. } = changes[group.first];
            let offset = group.difference(domain, state, &shifted);
            let doubt = deviates.min(1.0 - deviates).max(self.settings.least_doubt);
            if deviates > 0.5 {
                let numbers = [group.first].into_iter().chain(group.second);
                numbers.for_each(|number| likelier[number] += changes[number].offset);
                spread.blur += variance;
                spread.add(doubt, offset.map(|part| -part), 0.0);
            } else {
                spread.add(doubt, offset, variance);
            }
        }
        domain.apply(state, &State::from_declared(likelier))
    }

    /// Whether the tried steps went as predicted often enough.
    pub fn agrees_with(&self, trials: &Trials<'_>, groups: &[Group]) -> bool {
        let domain = trials.domain();
        let steps = trials.nodes().iter().filter_map(|node| Some((node.parent?, node)));
        let (mut judged, mut surprises) = (0.0, 0.0);
        for ((parent, action), node) in steps.take(self.settings.judged_steps) {
            let before = &trials.node(parent).observation.state;
            let Some(prediction) = self.predictions.at(trials, node.example, before) else {
                continue;
            };
            let change = domain.change(before, &node.observation.state);
            let surprises_in =
                |group| chance_of(&prediction, action, group, &change) < self.settings.surprising;
            judged += 1.0;
            surprises += f64::from(groups.iter().any(surprises_in));
        }
        surprises <= self.settings.forgiven_surprises + self.settings.most_surprises * judged
    }
}

/// The chance that the network gave to a change that was seen.
fn chance_of(prediction: &Prediction, action: Action, group: &Group, seen: &State) -> f64 {
    let (changes, seen) = (prediction.of(action), group.of(seen));
    let own = [Some(group.first), group.second].map(|number| number.map(|it| changes[it]));
    let Change { deviates, variance, .. } = changes[group.first];
    let off =
        |expected: fn(Change) -> f64| [0, 1].map(|it| seen[it] - own[it].map_or(0.0, expected));
    if group.is_negligible(off(|change| change.usual)) {
        1.0 - deviates
    } else {
        deviates * falloff(off(|change| change.usual + change.offset), variance)
    }
}

impl Spread {
    /// With this `chance` the numbers move by `offset`, give or take `variance`.
    fn add(&mut self, chance: f64, offset: [f64; 2], variance: f64) {
        self.astray = 1.0 - (1.0 - self.astray) * (1.0 - chance);
        self.mean = [0, 1].map(|axis| self.mean[axis] + chance * offset[axis]);
        self.variance += chance * (variance + (1.0 - chance) * squared(offset));
    }

    /// The chance that the real numbers lie `left` from the imagined ones, within tolerance.
    pub fn chance_of(&self, group: &Group, left: [f64; 2]) -> f64 {
        let likely = match self.blur > 0.0 {
            true => group.mass_within_tolerance(left, self.blur),
            false => group.is_negligible(left).into(),
        };
        if self.astray == 0.0 {
            return likely;
        }
        let mean = self.mean.map(|part| part / self.astray);
        let variance = (self.variance + squared(self.mean)) / self.astray - squared(mean);
        let variance = (variance + self.blur).max((group.window() / 4.0).powi(2));
        let rest = group.mass_within_tolerance([left[0] - mean[0], left[1] - mean[1]], variance);
        (1.0 - self.astray) * likely + self.astray * rest
    }
}

impl Group {
    /// The width of the range that counts as the goal. A whole number's is half its step.
    fn window(&self) -> f64 {
        if self.tolerance > 0.0 { 2.0 * self.tolerance } else { 0.5 * self.scale }
    }

    /// The mass of a Student's t distribution in the goal's window, which lies `off` its centre.
    pub fn mass_within_tolerance(&self, off: [f64; 2], variance: f64) -> f64 {
        let share = self.window() / (2.0 * variance).sqrt();
        let share = if self.is_position() { share * share } else { share };
        share.min(1.0) * falloff(off, variance)
    }
}

/// The kernel of a t distribution in two dimensions, with six degrees of freedom.
fn falloff(off: [f64; 2], variance: f64) -> f64 {
    (1.0 + squared(off) / variance / 2.0).powi(-4)
}

fn squared([x, y]: [f64; 2]) -> f64 {
    x * x + y * y
}
