//! The search over traces as a step of the pipeline. In a demonstration, trials are free.

use super::questions::{CONSIDERED, act_alike};
use super::traces::{self, Judge};
use super::{Pool, Search, Settings, Source, Stop};
use crate::dsl::Code;
use crate::example::{Demonstration, Example};
use crate::world::Interrupt;

/// How many programs that fit a mixed task's demonstrations join the search over its outcomes.
const SEEDS: usize = 100;

fn demonstrations<'a>(pool: &Pool<'a>) -> Vec<&'a Demonstration> {
    pool.trials.examples().iter().filter_map(Example::as_demonstration).collect()
}

/// For demonstrations alone. Every candidate that fits gets this search's score.
pub struct TraceSearch;

impl Search for TraceSearch {
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt> {
        let (domain, demonstrations) = (pool.trials.domain(), demonstrations(pool));
        let expired = || pool.trials.is_expired();
        let judge = Judge::new(domain, &demonstrations, settings.tolerate).with(settings.traces);
        let mut found = traces::search(&judge, settings.top + CONSIDERED, &expired);
        if found.is_empty() {
            // What the examples that agree would teach still shows where the others depart.
            let agreeing = traces::agreeing(&demonstrations);
            if agreeing.len() < demonstrations.len() {
                let judge = Judge::new(domain, &agreeing, 0).with(settings.traces);
                found = traces::search(&judge, settings.top, &expired);
            }
        }
        let mut kept: Vec<Code> = Vec::new();
        for judged in found {
            let code = judged.program.compile();
            if !kept.iter().take(CONSIDERED).any(|better| act_alike(better, &code)) {
                kept.push(code);
                let id = pool.add(judged.program, Source::Searched);
                pool.candidates[id].score = judged.score;
            }
        }
        for candidate in &mut pool.candidates {
            if let Ok(judged) = judge.judge(candidate.program.clone(), &mut 0) {
                (candidate.score, candidate.set_aside) = (judged.score, judged.set_aside);
            }
        }
        Ok(if pool.trials.is_expired() { Stop::Deadline } else { Stop::Exhausted })
    }
}

/// For a task that has outcomes too: adds programs that fit its demonstrations, and tries none.
pub struct TraceSeeds;

impl Search for TraceSeeds {
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt> {
        let demonstrations = demonstrations(pool);
        if !demonstrations.is_empty() {
            let judge = Judge::new(pool.trials.domain(), &demonstrations, 0).with(settings.traces);
            let found = traces::search(&judge, SEEDS, &|| pool.trials.is_expired());
            for judged in found {
                pool.add(judged.program, Source::Searched);
            }
        }
        Ok(Stop::Exhausted)
    }
}
