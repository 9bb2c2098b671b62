//! Fitting what makes a person stand still within a leg, and then go on with it.

use super::cut::{Cutting, Symbol, Waits, is_paused_leg};
use super::evidence::{Ends, Evidence, Instance};
use super::trigger::Trigger;
use crate::senses::{Sector, Statistic};
use crate::skill::{Comparison, Distance};

/// Someone in the way fills less than half of this sector, and a wall all of it.
const SURROUNDINGS: Sector = Sector { from: -45, to: 45 };
/// The metres by which most of that sector lies behind them. A wall's lies a third as far behind.
const BEHIND: f32 = 0.25;
/// In nats: telling them from a wall at all, and each place where that fails.
const TELLING_COST: f32 = 1.5;
const MISTAKE_COST: f32 = 4.0;

#[derive(Clone)]
pub(super) struct Pause {
    /// Of the waits' beginnings and ends.
    pub cost: f32,
    pub trigger: Trigger,
    /// Holds too, where a wall ahead is not waited for.
    pub stands_free: Option<Comparison>,
}

pub(super) fn fit(
    evidence: &Evidence<'_>,
    cutting: Cutting,
    includes: &dyn Fn(usize) -> bool,
) -> Option<Pause> {
    let (mut legs, mut waits) = (Ends::default(), Ends::default());
    let drives = evidence.motions(Cutting { waits: Waits::ForChange, ..cutting });
    for (_, motions) in drives.iter().enumerate().filter(|(drive, _)| includes(*drive)) {
        let runs: Vec<_> = motions.iter().map(|motion| motion.course.run.clone()).collect();
        let is_paused = |at: usize| runs.get(at..at + 3).is_some_and(is_paused_leg);
        for at in (0..runs.len()).filter(|at| is_paused(*at)) {
            legs.stopped.push(motions[at].clone());
            waits.stopped.push(motions[at + 1].clone());
            legs.passed.extend((!is_paused(at + 2)).then(|| motions[at + 2].clone()));
        }
    }
    let symbol = legs.stopped.first()?.span.symbol;
    let fit = |legs: &Ends| {
        let trigger = evidence.trigger(symbol, legs, None)?;
        let end = evidence.trigger(Symbol::Wait, &waits, Some(trigger.rule.signal))?;
        Some(Pause { cost: trigger.cost + end.cost, trigger, stands_free: None })
    };
    let stopped = Ends { stopped: legs.stopped.clone(), passed: Vec::new() };
    let telling = fit(&stopped).and_then(|pause| telling_from_walls(evidence, pause, &legs));
    // A wall that ends a leg would be waited for for ever.
    let plain = fit(&legs).map(|pause| {
        let stuck = legs.passed.iter().filter(|leg| holds_at_end(evidence, pause.trigger, leg));
        Pause { cost: pause.cost + MISTAKE_COST * stuck.count() as f32, ..pause }
    });
    plain.into_iter().chain(telling).min_by(|one, other| one.cost.total_cmp(&other.cost))
}

/// Whether `trigger` holds two stations (10 cm) past the end of `leg`, where the robot would wait
/// for ever.
fn holds_at_end(evidence: &Evidence<'_>, trigger: Trigger, leg: &Instance) -> bool {
    let (catalogue, senses) = (&evidence.catalogue, leg.span.at(leg.span.length + 2.0));
    let value =
        catalogue.signals[trigger.rule.signal].measure(&catalogue.things, leg.drive, senses);
    (value < trigger.limit) == trigger.rule.is_below
}

fn telling_from_walls(evidence: &Evidence<'_>, pause: Pause, legs: &Ends) -> Option<Pause> {
    let Trigger { rule, limit, .. } = pause.trigger;
    let own = evidence.catalogue.signals[rule.signal].distance()?;
    (rule.is_below && own.sector.bearing() == 0).then_some(())?;
    let distance = Distance { statistic: Statistic::Median, sector: SURROUNDINGS, ..own };
    let stands_free = Comparison::Above(distance, (100.0 * (limit + BEHIND)).round() / 100.0);
    let is_free = |leg: &Instance| stands_free.margin(leg.span.at(leg.span.length)) > Some(0.0);
    let missed = legs.stopped.iter().filter(|leg| !is_free(leg)).count();
    let stuck = (legs.passed.iter())
        .filter(|leg| is_free(leg) && holds_at_end(evidence, pause.trigger, leg))
        .count();
    let cost = pause.cost + TELLING_COST + MISTAKE_COST * (missed + stuck) as f32;
    Some(Pause { cost, stands_free: Some(stands_free), ..pause })
}
