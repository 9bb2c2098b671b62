//! Fitting a condition that ends some motions.
//!
//! A rule predicts a stop at its first crossing, plus an onward amount. The likelihood is averaged
//! over limits and onward amounts, so a rule that needs fine tuning pays for it. Each motion's
//! crossings are worked out once, and a fit is then a sum of rows from a table.

use std::sync::LazyLock;

use super::cut::Symbol;
use super::noise::{SCALES, marginal, pass_cost, quantile, slip_cost, stop_cost};
use super::signal::{Catalogue, Rule};
use super::span::Span;
use crate::skill::Watch;

/// The onward amounts, in stations.
const ONWARD: [f32; 8] = [0.0, 2.5, 5.0, 7.5, 10.0, 12.5, 15.0, 18.0];
/// The chance of none. With something ahead, a nearer limit does the same and reads better.
const NO_ONWARD: f32 = 0.4;
const NO_ONWARD_AHEAD: f32 = 0.8;
/// A rule this many nats behind the best is dropped before its sum is complete.
const HOPELESS: f32 = 8.0;
/// A signal that changes by more than this from one station to the next has jumped.
const JUMP: f32 = 0.3;

/// A cost for each scale and each onward amount.
type Row = [f32; SCALES.len() * ONWARD.len()];

/// A code is the half stations from the crossing to the stop, plus this.
const CODE_OFFSET: f32 = 100.0;
const NEVER: u8 = 0;
const FROM_START: u8 = u8::MAX;

static STOP_ROWS: LazyLock<[Row; 256]> = LazyLock::new(|| rows(stop_cost));
static PASS_ROWS: LazyLock<[Row; 256]> = LazyLock::new(|| rows(pass_cost));

fn rows(cost: fn(f32, f32) -> f32) -> [Row; 256] {
    std::array::from_fn(|code| {
        let miss = (code as f32 - CODE_OFFSET) / 2.0;
        std::array::from_fn(|lane| {
            cost(miss - ONWARD[lane % ONWARD.len()], SCALES[lane / ONWARD.len()].0)
        })
    })
}

/// Where each rule first holds in one motion, at each of its limits.
pub(super) struct Crossings {
    codes: Vec<Vec<u8>>,
    length: f32,
}

impl Crossings {
    pub fn new(drive: usize, span: &Span, catalogue: &Catalogue) -> Self {
        let series = catalogue.signals.iter().map(|signal| {
            span.stations
                .iter()
                .map(|senses| signal.measure(&catalogue.things, drive, senses))
                .collect::<Vec<f32>>()
        });
        let series: Vec<_> = series.collect();
        let codes = catalogue.rules.iter().map(|rule| {
            let limits = catalogue.signals[rule.signal].limits.iter();
            // What is waited for may come only after the robot has stopped.
            let is_wait = span.symbol == Symbol::Wait && span.length > 0.0;
            let crossing = |limit: f32, is_newly| {
                first_crossing(&series[rule.signal], Rule { is_newly, ..*rule }, limit)
            };
            let first = |limit| match crossing(limit, rule.is_newly) {
                Some(0.0) if is_wait => crossing(limit, true).or(Some(0.0)),
                first => first,
            };
            let code = |limit: &f32| match first(*limit) {
                None => NEVER,
                Some(0.0) => FROM_START,
                Some(at) => {
                    (2.0 * (span.length - at) + CODE_OFFSET).round().clamp(1.0, 254.0) as u8
                }
            };
            limits.map(code).collect()
        });
        Self { codes: codes.collect(), length: span.length }
    }
}

fn first_crossing(series: &[f32], rule: Rule, limit: f32) -> Option<f32> {
    let margin = |value: f32| if rule.is_below { limit - value } else { value - limit };
    let from = match rule.is_newly {
        true => series.iter().position(|value| margin(*value) <= Watch::CLEARLY_FAILED)?,
        false => 0,
    };
    let at = from + series[from..].iter().position(|value| margin(*value) > 0.0)?;
    let Some(before) = at.checked_sub(1) else { return Some(0.0) };
    let rise = margin(series[at]) - margin(series[before]);
    Some(at as f32 - if rise < JUMP { (margin(series[at]) / rise).min(0.99) } else { 0.5 })
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Trigger {
    /// Of all the rules together.
    pub cost: f32,
    pub rule: Rule,
    pub limit: f32,
    /// Metres, degrees or seconds.
    pub onward: f32,
    /// The chance that the end is told by this rule, or by another that looks the same way.
    pub confidence: f32,
}

/// The motions that a condition ended, and those in which it had not yet fired.
pub(super) struct Observed<'a> {
    pub symbol: Symbol,
    pub stopped: Vec<&'a Crossings>,
    pub passed: Vec<&'a Crossings>,
}

impl Observed<'_> {
    /// The best of the rules that `allows`. `priors` are the catalogue's for the symbol.
    pub fn fit(
        &self,
        catalogue: &Catalogue,
        priors: &[Vec<f32>],
        allows: impl Fn(Rule) -> bool,
    ) -> Option<Trigger> {
        let side = |motions: &[&Crossings], cost: fn(f32, f32) -> f32| -> Vec<Row> {
            // A motion that was not made is just what a condition that already holds foretells.
            let cost = |length: f32, scale| if length == 0.0 { 0.0 } else { cost(length, scale) };
            let row =
                |length| std::array::from_fn(|lane| cost(length, SCALES[lane / ONWARD.len()].0));
            motions.iter().map(|motion| row(motion.length)).collect()
        };
        // Nobody waits for what is already so.
        let needless =
            if self.symbol == Symbol::Wait { |length, _| slip_cost(length) } else { stop_cost };
        let from_start = [side(&self.stopped, needless), side(&self.passed, pass_cost)];
        let mut order: Vec<usize> =
            (0..priors.len()).filter(|at| allows(catalogue.rules[*at])).collect();
        // The likeliest first, so that the others can be dropped early.
        order.sort_by(|one, other| priors[*one][0].total_cmp(&priors[*other][0]));
        let (mut best, mut costs) = (None::<(f32, usize, Vec<Row>)>, Vec::new());
        for index in order {
            let bound = best.as_ref().map_or(f32::INFINITY, |best| best.0 + HOPELESS);
            let lanes = lane_priors(catalogue, catalogue.rules[index], self.symbol);
            let mut table: Vec<Row> =
                priors[index].iter().map(|prior| lanes.map(|lane| lane + prior)).collect();
            if self.accumulate(index, &from_start, &mut table, bound) {
                let cost = marginal(table.as_flattened().iter().copied());
                costs.push((catalogue.rules[index], cost));
                if best.as_ref().is_none_or(|best| cost < best.0) {
                    best = Some((cost, index, table));
                }
            }
        }
        let (_, index, table) = best?;
        let rule = catalogue.rules[index];
        let bearing = |rule: Rule| catalogue.signals[rule.signal].bearing();
        let alike = costs
            .iter()
            .filter(|(it, _)| it.is_below == rule.is_below && bearing(*it) == bearing(rule));
        let cost = marginal(costs.iter().map(|(_, cost)| *cost));
        let confidence = (cost - marginal(alike.map(|(_, cost)| *cost))).exp();
        let (limit, onward) = self.settle(&catalogue.signals[rule.signal].limits, rule, &table);
        Some(Trigger { cost, rule, limit, onward, confidence })
    }

    /// Adds every motion's row at each limit. False if all of the table is sure to pass `bound`.
    fn accumulate(
        &self,
        rule: usize,
        from_start: &[Vec<Row>; 2],
        table: &mut [Row],
        bound: f32,
    ) -> bool {
        let has_omitted = self.stopped.iter().any(|motion| motion.length == 0.0);
        let best_stop = if has_omitted { 0.0 } else { STOP_ROWS[CODE_OFFSET as usize][0] };
        let kinds = [(&self.stopped, &*STOP_ROWS, best_stop), (&self.passed, &*PASS_ROWS, 0.0)];
        let mut is_alive = false;
        'limits: for (limit, sum) in table.iter_mut().enumerate() {
            for ((motions, rows, least_each), from_start) in kinds.iter().zip(from_start) {
                for (count, motion) in motions.iter().enumerate() {
                    let code = motion.codes[rule][limit];
                    let row = if code == FROM_START {
                        &from_start[count]
                    } else {
                        &rows[usize::from(code)]
                    };
                    sum.iter_mut().zip(row).for_each(|(sum, cost)| *sum += cost);
                    let to_come = (motions.len() - 1 - count) as f32 * least_each;
                    if count % 4 == 2 && sum.iter().all(|sum| sum + to_come > bound) {
                        *sum = [f32::INFINITY; _];
                        continue 'limits;
                    }
                }
            }
            is_alive |= sum.iter().any(|sum| *sum <= bound);
        }
        is_alive
    }

    /// The likeliest onward amount, and the median limit given that.
    fn settle(&self, limits: &[f32], rule: Rule, table: &[Row]) -> (f32, f32) {
        let column = |onward: usize| {
            let scales =
                move |row: &Row| marginal(row[onward..].iter().step_by(ONWARD.len()).copied());
            table.iter().map(scales).collect::<Vec<f32>>()
        };
        let costs: Vec<f32> =
            (0..ONWARD.len()).map(|at| marginal(column(at).into_iter())).collect();
        let best = (0..costs.len())
            .min_by(|one, other| costs[*one].total_cmp(&costs[*other]))
            .unwrap_or(0);
        // A wait ends as soon as the way is clearly freer than it was, however far it is free.
        let share = match (self.symbol, rule.is_below) {
            (Symbol::Wait, false) => 0.15,
            _ => 0.5,
        };
        let onward = if best == 0 { 0.0 } else { quantile(&ONWARD[1..], &costs[1..], 0.5) };
        (quantile(limits, &column(best), share), onward * self.symbol.spacing())
    }
}

fn lane_priors(catalogue: &Catalogue, rule: Rule, symbol: Symbol) -> Row {
    let bearing = catalogue.signals[rule.signal].bearing();
    let is_ahead = symbol.is_leg() && bearing.is_none_or(|bearing| bearing % 180 == 0);
    let none = if is_ahead { NO_ONWARD_AHEAD } else { NO_ONWARD };
    let some = (1.0 - none) / (ONWARD.len() - 1) as f32;
    let [none, some] = [none, some].map(|chance: f32| -chance.ln());
    std::array::from_fn(|lane| {
        SCALES[lane / ONWARD.len()].1 + if lane % ONWARD.len() == 0 { none } else { some }
    })
}
