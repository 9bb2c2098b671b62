//! Fitting the condition by which a person chose between two ways.

use super::noise::{marginal, quantile};
use super::signal::{Catalogue, Rule};
use crate::senses::Statistic;

/// The chance of going the wrong way, however plain the choice.
const BLUNDER: f32 = 0.01;
/// A choice is uncertain within this many metres of a limit, plus this share of the limit.
const LIMIT_BLUR: (f32, f32) = (0.04, 0.04);
/// The same between two sides, in the logarithm of their ratio.
const RATIO_BLUR: f32 = 0.12;
/// The chance that two sides are compared, where the two ways mirror each other and where not.
const COMPARED: [f32; 2] = [0.1, 0.7];
/// Room is judged by the bulk of a side, and not by the nearest thing in it.
const BULK_FAVOUR: f32 = 1.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Criterion {
    Limit(Rule, f32),
    /// The first signal is the larger.
    Exceeds(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub cost: f32,
    /// Holds where the first way was taken.
    pub criterion: Criterion,
    /// The chance that the choice was made by this, or by another criterion that looks the same way.
    pub confidence: f32,
}

/// Each of `choices` has every signal's value, and whether the first way was taken.
pub(super) fn fit(
    catalogue: &Catalogue,
    choices: &[(Vec<f32>, bool)],
    is_mirrored: bool,
) -> Option<Choice> {
    let cost = |lead: &dyn Fn(&[f32]) -> f32| -> f32 {
        let costs = choices.iter().map(|(values, taken)| {
            let lead = lead(values) * if *taken { 1.0 } else { -1.0 };
            let chance = if lead.is_nan() { 0.0 } else { 1.0 / (1.0 + (-lead).exp()) };
            -(BLUNDER + (1.0 - 2.0 * BLUNDER) * chance).ln()
        });
        costs.sum()
    };
    let rules = catalogue.rules.iter().filter(|rule| !rule.is_newly);
    let by_limit = rules.map(|rule| {
        let signal = &catalogue.signals[rule.signal];
        let costs = signal.limits.iter().map(|limit| {
            let blur =
                (LIMIT_BLUR.0 + LIMIT_BLUR.1 * limit) * if rule.is_below { -1.0 } else { 1.0 };
            cost(&|values| (values[rule.signal] - limit) / blur)
        });
        let costs: Vec<f32> = costs.collect();
        let fit = marginal(costs.iter().copied()) + (costs.len() as f32).ln();
        (signal.cost, fit, Criterion::Limit(*rule, quantile(&signal.limits, &costs, 0.5)))
    });
    let pairs = catalogue.mirrors().flat_map(|[left, right]| [[left, right], [right, left]]);
    let by_side = pairs.map(|[one, other]| {
        let signal = &catalogue.signals[one];
        let is_bulk = signal.distance().is_some_and(|it| it.statistic == Statistic::Median);
        let fit = cost(&|values| (values[one] / values[other]).ln() / RATIO_BLUR);
        (signal.cost - if is_bulk { BULK_FAVOUR } else { 0.0 }, fit, Criterion::Exceeds(one, other))
    });

    let compared = COMPARED[usize::from(is_mirrored)];
    let mut all = Vec::new();
    for (family, chance) in
        [(by_limit.collect::<Vec<_>>(), 1.0 - compared), (by_side.collect(), compared)]
    {
        let shift = -marginal(family.iter().map(|(prior, ..)| *prior)) - f32::ln(chance);
        all.extend(
            family.into_iter().map(|(prior, fit, criterion)| (prior + shift + fit, criterion)),
        );
    }
    let (_, criterion) = *all.iter().min_by(|one, other| one.0.total_cmp(&other.0))?;
    let bearing =
        |signal: usize| catalogue.signals[signal].distance().map(|it| it.sector.bearing());
    let look = |criterion: Criterion| match criterion {
        Criterion::Limit(rule, _) => (bearing(rule.signal), Some(rule.is_below)),
        Criterion::Exceeds(one, _) => (bearing(one), None),
    };
    let alike = all.iter().filter(|(_, other)| look(*other) == look(criterion));
    let cost = marginal(all.iter().map(|(cost, _)| *cost));
    Some(Choice { cost, criterion, confidence: (cost - marginal(alike.map(|it| it.0))).exp() })
}
