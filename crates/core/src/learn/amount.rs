//! Fitting a fixed distance, angle or time to some motions.

use super::cut::Symbol;
use super::noise::{SCALES, marginal, pass_cost, quantile, stop_cost};

/// The degrees that people mean to turn, and the chance of each.
const ROUND_ANGLES: [(f32, f32); 5] =
    [(90.0, 0.55), (180.0, 0.1), (45.0, 0.03), (135.0, 0.01), (360.0, 0.01)];
/// Judging by eye adds an error of this share of the amount.
const RELATIVE_ERROR: f32 = 0.06;
/// Other amounts are even in the logarithm of their stations plus this, over this many e-folds.
const PRIOR_OFFSET: f32 = 5.0;
const PRIOR_FOLDS: f32 = 3.5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Amount {
    pub cost: f32,
    /// Metres, degrees or seconds.
    pub value: f32,
}

/// `stopped` are the lengths of motions that ended, and `passed` of those that were cut short.
pub(super) fn fit(symbol: Symbol, stopped: &[f32], passed: &[f32]) -> Amount {
    let cost_at = |stations: f32| {
        let costs = SCALES.map(|(scale, prior)| {
            let scale = scale.hypot(RELATIVE_ERROR * stations);
            let stops = stopped.iter().map(|length| stop_cost(length - stations, scale));
            let passes = passed.iter().map(|length| pass_cost(length - stations, scale));
            prior + stops.chain(passes).sum::<f32>()
        });
        marginal(costs.into_iter())
    };
    let round = ROUND_ANGLES.iter().filter(|_| symbol.is_turn());
    let rest = 1.0 - round.clone().map(|(_, chance)| chance).sum::<f32>();
    let longest = stopped.iter().chain(passed).fold(0.0, |most: f32, length| most.max(*length));
    let spacing = |stations: f32| (stations / 20.0).max(1.0);
    let grid = std::iter::successors(Some(1.0), |at| Some(at + spacing(*at)));
    let grid: Vec<f32> = grid.take_while(|at| *at < 1.2 * longest + 8.0).collect();
    let prior = |at: f32| -(rest * spacing(at) / (at + PRIOR_OFFSET) / PRIOR_FOLDS).ln();
    let costs: Vec<f32> = grid.iter().map(|at| prior(*at) + cost_at(*at)).collect();
    let free = Amount {
        cost: marginal(costs.iter().copied()),
        value: rounded(symbol, quantile(&grid, &costs, 0.5) * symbol.spacing()),
    };
    let round = round.map(|&(value, chance)| Amount {
        cost: cost_at(value / symbol.spacing()) - chance.ln(),
        value,
    });
    round.fold(free, |best, other| if other.cost < best.cost { other } else { best })
}

/// To no more figures than a person's driving can show.
pub(super) fn rounded(symbol: Symbol, value: f32) -> f32 {
    let per_unit = match symbol {
        _ if symbol.is_turn() => return (value / 5.0).round() * 5.0,
        _ if symbol.is_leg() && value < 0.75 => 20.0,
        _ if symbol.is_leg() => 10.0,
        _ => 2.0,
    };
    (value * per_unit).round() / per_unit
}
