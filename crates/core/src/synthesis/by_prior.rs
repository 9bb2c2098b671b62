//! The engine `prior`: programs in order of prior probability, the yardstick for all the others.

use super::sketches::{Sketches, best_condition};
use super::{Pool, Search, Settings, Source, Stop};
use crate::dsl::Condition;
use crate::world::{Interrupt, Verdict};

/// Programs are listed and sorted in bands of log prior that are this wide.
const BAND: f64 = 0.5;
/// Bounds the memory of one band.
const MAX_BAND_SIZE: usize = 200_000;

pub struct PriorSearch<'a> {
    pub sketches: &'a mut Sketches,
}

impl Search for PriorSearch<'_> {
    fn run(&mut self, pool: &mut Pool<'_>, _: &Settings) -> Result<Stop, Interrupt> {
        try_in_order(pool, self.sketches)
    }
}

fn try_in_order(pool: &mut Pool<'_>, sketches: &mut Sketches) -> Result<Stop, Interrupt> {
    let domain = pool.trials.domain();
    let best = best_condition(domain);
    let conditions: Vec<_> = Condition::all(domain)
        .map(|condition| (condition, condition.log_prior(domain) - best))
        .collect();
    let mut order: Vec<usize> = (0..pool.example_count()).collect();
    for band in 0.. {
        let (above, floor) = (-BAND * f64::from(band), -BAND * f64::from(band + 1));
        if sketches.list().last().is_none_or(|last| last.log > floor)
            && !sketches.lengthen(domain, &|| pool.trials.is_expired())
        {
            break;
        }
        let mut programs = Vec::new();
        for sketch in sketches.list().iter().take_while(|sketch| sketch.log > floor) {
            if pool.trials.is_expired() {
                return Ok(Stop::Deadline);
            }
            let mut partial = vec![(Vec::new(), sketch.log)];
            while let Some((filled, log)) = partial.pop().filter(|_| programs.len() < MAX_BAND_SIZE)
            {
                if filled.len() < sketch.conditions {
                    let likely = conditions.iter().filter(|(_, cost)| log + cost > floor);
                    partial.extend(
                        likely.map(|(next, cost)| ([&filled[..], &[*next]].concat(), log + cost)),
                    );
                } else if log <= above {
                    programs.push((log, sketch, filled));
                }
            }
        }
        programs.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (log, sketch, filled) in programs {
            if pool.trials.is_expired() {
                return Ok(Stop::Deadline);
            }
            let Some(program) = sketch.fill(&filled) else { continue };
            let (code, trials) = (program.compile(), &pool.trials);
            if order.iter().any(|&example| {
                trials.repeats_itself(example) && trials.verdict(&code, example) == Verdict::Fails
            }) {
                continue;
            }
            let id = pool.add(program, Source::Searched);
            pool.candidates[id].score = log;
            if pool.settle(id, &mut order)? == Verdict::Fits {
                return Ok(Stop::Solved);
            }
        }
    }
    Ok(if pool.trials.is_expired() { Stop::Deadline } else { Stop::Exhausted })
}
