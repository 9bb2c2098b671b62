//! Reversing the readings that a good program doubts, so that the search can follow the rest of
//! their demonstrations.

use super::judge::{Judge, Judged, ReadingId, doubt};
use crate::example::{Demonstration, Observation};

/// Readings, each with its example.
pub type Mending = Vec<(usize, ReadingId)>;

/// What the best program doubts, of those whose doubts have not been `tried`.
pub fn next(judge: &Judge<'_>, programs: &[Judged], tried: &[Mending]) -> Option<Mending> {
    let doubts = |judged: &Judged| {
        let code = judged.program.compile();
        let doubted = |example: usize| {
            Some((example, doubt(&code, judge.demonstrations[example], &mut 0)?.0))
        };
        judged.set_aside.iter().filter_map(|aside| doubted(aside.example)).collect::<Mending>()
    };
    programs.iter().map(doubts).find(|mending| !mending.is_empty() && !tried.contains(mending))
}

/// Copies that hold the percepts alone.
pub fn apply(demonstrations: &[&Demonstration], mending: &Mending) -> Vec<Demonstration> {
    let copy = |(example, demonstration): (usize, &&Demonstration)| {
        let seen = |step: usize| {
            let reversed = mending.iter().filter(|(of, (at, _))| (*of, *at) == (example, step));
            let percepts = reversed
                .fold(demonstration.observation(step).percepts, |percepts, (_, (_, percept))| {
                    percepts.with(*percept, !percepts.holds(*percept))
                });
            Observation { percepts, ..Observation::default() }
        };
        let steps =
            demonstration.steps.iter().enumerate().map(|(step, (_, action))| (seen(step), *action));
        Demonstration { steps: steps.collect(), end: seen(demonstration.steps.len()) }
    };
    demonstrations.iter().enumerate().map(copy).collect()
}
