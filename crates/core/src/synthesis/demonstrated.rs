//! Synthesis from demonstrations alone, where trials are free and search can follow the record.

use super::questions::{CONSIDERED, act_alike};
use super::traces::{self, Judge};
use super::{Pool, Settings, Source, Stop};
use crate::domain::Domain;
use crate::dsl::Code;
use crate::example::Demonstration;

/// Adds the search's programs to the pool, and gives every candidate that fits the search's score.
pub fn search(
    pool: &mut Pool<'_>,
    domain: &Domain,
    demonstrations: &[&Demonstration],
    settings: &Settings,
    expired: &dyn Fn() -> bool,
) -> Stop {
    let judge = Judge::new(domain, demonstrations, settings.tolerate);
    let mut found = traces::search(&judge, settings.top + CONSIDERED, expired);
    if found.is_empty() {
        // What the examples that agree would teach still shows where the others depart.
        let agreeing = traces::agreeing(demonstrations);
        if agreeing.len() < demonstrations.len() {
            found = traces::search(&Judge::new(domain, &agreeing, 0), settings.top, expired);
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
    if expired() { Stop::Deadline } else { Stop::Exhausted }
}
