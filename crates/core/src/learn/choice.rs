//! Fitting the condition by which a person chose between two ways.

use super::noise::{marginal, quantile};
use super::signal::{Catalogue, Rule, SignalSource};
use crate::senses::Statistic;
use crate::skill::{Direction, Gauge};

/// The chance of going the wrong way, however plain the choice.
const BLUNDER: f32 = 0.02;
/// What it costs besides, to go the way that the condition does not say.
const WRONG_WAY_COST: f32 = 2.0;
/// A choice is uncertain within this many metres of a limit, plus this share of the limit.
const LIMIT_BLUR: (f32, f32) = (0.04, 0.04);
/// The same between two sides, in the logarithm of their ratio.
const RATIO_BLUR: f32 = 0.12;
/// One who teaches a comparison seldom shows it where the two sides are alike.
const TIE_COST: f32 = 1.0;
/// The chance that two sides are compared, where the two ways mirror each other and where not.
const COMPARED: [f32; 2] = [0.1, 0.7];
/// Room is judged by the bulk of a side, and not by the nearest thing in it.
const BULK_FAVOUR: f32 = 1.0;
/// People turn to where there is more room, and seldom to where there is less.
const ROOMY_FAVOUR: f32 = 2.0;
/// The chance that a thing decides, where one was found, and the least that its match can show.
const BY_THING: f32 = 0.3;
const MISSED: f32 = 0.04;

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

/// Each of `choices` has every signal's value, and whether the first way was taken. `first_turn`
/// is how that way begins, if the second begins with its mirror image.
pub(super) fn fit(
    catalogue: &Catalogue,
    choices: &[(Vec<f32>, bool)],
    first_turn: Option<Direction>,
) -> Option<Choice> {
    let cost = |lead: &dyn Fn(&[f32]) -> f32| -> f32 {
        let costs = choices.iter().map(|(values, taken)| {
            let lead = lead(values) * if *taken { 1.0 } else { -1.0 };
            let chance = if lead.is_nan() { 0.0 } else { 1.0 / (1.0 + (-lead).exp()) };
            -(BLUNDER + (1.0 - 2.0 * BLUNDER) * chance).ln()
        });
        costs.sum()
    };
    // A condition is sharp, so a close call that it gets wrong is a slip all the same.
    let sharp = |lead: &dyn Fn(&[f32]) -> f32| -> f32 {
        let wrong = choices.iter().filter(|(values, taken)| (lead(values) > 0.0) != *taken);
        cost(lead) + WRONG_WAY_COST * wrong.count() as f32
    };
    let source = |rule: &Rule| catalogue.signals[rule.signal].source;
    let sights = catalogue.rules.iter().filter_map(|rule| match source(rule) {
        SignalSource::Thing(at, Gauge::Match(_)) => {
            Some((rule, catalogue.things[at].is_confirmed()))
        }
        _ => None,
    });
    // An unconfirmed thing could explain any slip, so it may only tell left from right.
    let sights = sights.filter(|(_, is_confirmed)| *is_confirmed || first_turn.is_some());
    let by_thing = sights.map(|(rule, _)| {
        let (signal, sign) =
            (&catalogue.signals[rule.signal], if rule.is_below { -1.0 } else { 1.0 });
        let fit = cost(&|values| {
            sign * ((values[rule.signal] + MISSED) / (1.0 - values[rule.signal] + MISSED)).ln()
        });
        // The look was found for one of the ways, so there is no side to pay for.
        (signal.cost, fit - 2_f32.ln(), Criterion::Limit(*rule, signal.limits[0]))
    });
    let rules = catalogue
        .rules
        .iter()
        .filter(|it| !it.is_newly && !matches!(source(it), SignalSource::Thing(..)));
    let by_limit = rules.map(|rule| {
        let signal = &catalogue.signals[rule.signal];
        let costs = signal.limits.iter().map(|limit| {
            let blur =
                (LIMIT_BLUR.0 + LIMIT_BLUR.1 * limit) * if rule.is_below { -1.0 } else { 1.0 };
            sharp(&|values| (values[rule.signal] - limit) / blur)
        });
        let costs: Vec<f32> = costs.collect();
        let fit = marginal(costs.iter().copied()) + (costs.len() as f32).ln();
        (signal.cost, fit, Criterion::Limit(*rule, quantile(&signal.limits, &costs, 0.5)))
    });
    let pairs = catalogue.mirrors().flat_map(|[left, right]| [[left, right], [right, left]]);
    let by_side = pairs.map(|[one, other]| {
        let signal = &catalogue.signals[one];
        let is_bulk = signal.distance().is_some_and(|it| it.statistic == Statistic::Median);
        let lead = |values: &[f32]| (values[one] / values[other]).ln() / RATIO_BLUR;
        let ties = choices.iter().filter(|(values, _)| lead(values).abs() < 0.5).count();
        let fit = sharp(&lead) + TIE_COST * ties as f32;
        let side = signal.bearing().map(|bearing| f32::from(bearing.signum()));
        let is_roomy = first_turn.map(Direction::sign) == side;
        let favour = f32::from(is_bulk) * BULK_FAVOUR + f32::from(is_roomy) * ROOMY_FAVOUR;
        (signal.cost - favour, fit, Criterion::Exceeds(one, other))
    });

    let compared = COMPARED[usize::from(first_turn.is_some())];
    let by_distance = if catalogue.things.is_empty() { 1.0 } else { 1.0 - BY_THING };
    let families = [
        (by_limit.collect::<Vec<_>>(), by_distance * (1.0 - compared)),
        (by_side.collect(), by_distance * compared),
        (by_thing.collect(), BY_THING),
    ];
    let mut all = Vec::new();
    for (family, chance) in families {
        let shift = -marginal(family.iter().map(|(prior, ..)| *prior)) - f32::ln(chance);
        all.extend(
            family.into_iter().map(|(prior, fit, criterion)| (prior + shift + fit, criterion)),
        );
    }
    let (_, criterion) = *all.iter().min_by(|one, other| one.0.total_cmp(&other.0))?;
    let bearing = |signal: usize| catalogue.signals[signal].bearing();
    let look = |criterion: Criterion| match criterion {
        Criterion::Limit(rule, _) if matches!(source(&rule), SignalSource::Thing(..)) => {
            (None, None)
        }
        Criterion::Limit(rule, _) => (bearing(rule.signal), Some(rule.is_below)),
        Criterion::Exceeds(one, _) => (bearing(one), None),
    };
    let alike = all.iter().filter(|(_, other)| look(*other) == look(criterion));
    let cost = marginal(all.iter().map(|(cost, _)| *cost));
    Some(Choice { cost, criterion, confidence: (cost - marginal(alike.map(|it| it.0))).exp() })
}
