//! What the examples leave open, and where they contradict each other.

mod document;
mod situation;
mod words;

pub use document::{OpenDocument, SetAsideDocument};
pub use situation::{Situation, act_alike};

use self::situation::Experience;
use super::traces::{self, Clash};
use super::{Candidate, Pool};
use crate::domain::{Action, Domain, Percept};
use crate::dsl::Program;
use crate::example::Example;
use crate::world::Episode;

/// How many runners-up are compared with the best program.
pub const CONSIDERED: usize = 24;
const MAX_RIVALS: usize = 3;
const MAX_CLASHES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Open {
    pub untaken: Vec<Untaken>,
    /// The percepts that had one value wherever they were known, with that value.
    pub unvaried: Vec<(Percept, bool)>,
    /// First the one whose situation is best to show next.
    pub rivals: Vec<Rival>,
    /// Each with what the two examples do at that step; `None` is to stop.
    pub clashes: Vec<(Clash, [Option<Action>; 2])>,
    /// The best program only lists what was done, so it is not verified.
    pub is_transcript: bool,
}

/// A condition of the best program that never came out one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Untaken {
    /// In [`Program::lines`].
    pub line: usize,
    pub never: bool,
}

/// A program that fits as well as the best, and a situation in which it acts differently.
#[derive(Clone, Debug)]
pub struct Rival {
    pub program: Program,
    pub situation: Situation,
}

impl Open {
    /// `fitting` are the ids of the programs that fit, best first, and `episodes` the best's.
    pub(super) fn new(pool: &Pool<'_>, fitting: &[usize], episodes: &[Episode]) -> Self {
        let (domain, clashes) = (pool.trials.domain(), clashes(pool.trials.examples()));
        let fitting: Vec<&Candidate> = fitting.iter().map(|id| &pool.candidates[*id]).collect();
        let Some((best, others)) = fitting.split_first() else {
            return Self { clashes, ..Self::default() };
        };
        Self {
            untaken: untaken(best, episodes, domain),
            unvaried: unvaried(episodes, domain),
            rivals: rivals(best, others, &Experience::new(episodes)),
            clashes,
            is_transcript: false,
        }
    }
}

fn clashes(examples: &[Example]) -> Vec<(Clash, [Option<Action>; 2])> {
    let numbered = examples.iter().enumerate();
    let (numbers, demonstrations): (Vec<usize>, Vec<_>) = numbered
        .filter_map(|(number, example)| Some((number, example.as_demonstration()?)))
        .unzip();
    let described = traces::clashes(&demonstrations).into_iter().map(|Clash { between, step }| {
        let actions =
            between.map(|index| demonstrations[index].steps.get(step).map(|(_, action)| *action));
        (Clash { between: between.map(|index| numbers[index]), step }, actions)
    });
    described.take(MAX_CLASHES).collect()
}

fn untaken(best: &Candidate, episodes: &[Episode], domain: &Domain) -> Vec<Untaken> {
    let visits = episodes.iter().flat_map(|episode| &episode.trace.visits);
    let taken: rustc_hash::FxHashSet<_> = visits.map(|visit| (visit.token, visit.held)).collect();
    let lines = best.program.lines(domain);
    let one_way = lines.iter().enumerate().filter_map(|(line, printed)| {
        let [failed, held] =
            [false, true].map(|way| taken.contains(&(printed.tokens.start, Some(way))));
        // A condition that was never reached lies in a branch that is already named.
        (failed != held).then_some(Untaken { line, never: failed })
    });
    one_way.collect()
}

fn unvaried(episodes: &[Episode], domain: &Domain) -> Vec<(Percept, bool)> {
    let constant = domain.all_percepts().filter_map(|percept| {
        let seen = episodes.iter().flat_map(|episode| &episode.observations);
        let mut values = seen.filter_map(|seen| seen.percepts.get(percept));
        let first = values.next()?;
        values.all(|value| value == first).then_some((percept, first))
    });
    constant.collect()
}

fn rivals(best: &Candidate, others: &[&Candidate], experience: &Experience) -> Vec<Rival> {
    let as_well = others.iter().filter(|other| other.set_aside.len() <= best.set_aside.len());
    let parted = as_well.take(CONSIDERED).filter_map(|other| {
        Some((Situation::between(&best.code, &other.code, experience)?, *other))
    });
    let mut parted: Vec<(Situation, &Candidate)> = parted.collect();
    // A rival matters as much as it is probable and would be noticed. What is unlikely may
    // also be impossible to show, so it counts twice.
    let weight =
        |(situation, other): &(Situation, &Candidate)| other.score - 2.0 * situation.surprise;
    parted.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let mut rivals: Vec<Rival> = Vec::new();
    for (situation, other) in parted {
        let is_asked = |known: &Rival| {
            known.situation.steps == situation.steps && known.situation.parting == situation.parting
        };
        if rivals.len() < MAX_RIVALS && !rivals.iter().any(is_asked) {
            rivals.push(Rival { program: other.program.clone(), situation });
        }
    }
    rivals
}
