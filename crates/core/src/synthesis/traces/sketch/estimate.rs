//! How promising a sketch is.

use std::hash::{Hash, Hasher};

use super::{Hole, PartialProgram, Record};
use crate::domain::Kind;

#[derive(Clone, Copy)]
pub struct Estimate {
    /// No completion costs less.
    pub bound: f32,
    /// How much of the demonstrations is explained. It ranks sketches of one bound.
    pub progress: f32,
}

impl PartialProgram {
    pub fn estimate(&self, record: &Record) -> Estimate {
        let costs = &record.costs;
        let (mut explained, mut total, mut wanted) = (0.0, 0.0, 0);
        for thread in &self.threads {
            let step = &record.steps[thread.step as usize];
            explained += step.explained;
            total += step.total;
            wanted |= step.actions_ahead;
        }
        // Each empty body needs an action, and each action to come needs a statement.
        let is_empty = |hole: &&Hole| hole.length == 0 && hole.depth > 0;
        let empty = self.holes.iter().filter(is_empty).count() as u32;
        let filling = costs.bodies.grow(0) + costs.in_body[Kind::Actions as usize];
        let certain = empty as f32 * (filling + costs.cheapest_action);
        let missing = wanted & !self.looped_actions;
        let priced =
            costs.actions.iter().enumerate().filter(|(index, _)| missing >> index & 1 == 1);
        let mut likely = priced.map(|(_, cost)| cost).sum::<f32>()
            - missing.count_ones().min(empty) as f32 * costs.cheapest_action;
        // Threads that cannot leave a hole and disagree need a test, each such hole its own.
        let holes = self.holes.iter().filter(|hole| hole.length == 0 || hole.depth == 0);
        likely +=
            holes.filter(|hole| self.disagree(hole, record)).count() as f32 * costs.cheapest_test;
        if self.spare > 0 {
            likely = likely.min(record.penalty);
        }
        Estimate { bound: self.cost + certain + likely, progress: explained / total.max(1e-9) }
    }

    fn disagree(&self, hole: &Hole, record: &Record) -> bool {
        let waiting = self.threads.iter().filter(|thread| thread.at == hole.at);
        let mut actions = waiting.map(|thread| record.steps[thread.step as usize].action);
        actions.next().is_some_and(|first| actions.any(|action| action != first))
    }

    /// Between top-level statements, a hash of all that the rest of the program depends on.
    pub fn dominance_key(&self) -> Option<u64> {
        (self.holes.len() == 1).then(|| {
            let mut hasher = rustc_hash::FxHasher::default();
            (self.run > 0).hash(&mut hasher);
            self.threads.iter().for_each(|thread| thread.step.hash(&mut hasher));
            hasher.finish()
        })
    }
}
