//! The programs that best explain some videos: by their prior, and by the chance of the readings
//! that they need.

use super::video::{Explanation, LEAST_CHANCE, Video};
use crate::domain::Domain;
use crate::dsl::{Code, Condition, Program};
use crate::synthesis::sketches::{Sketch, best_condition};

/// How far below the best program its rivals are looked for, in nats.
const MARGIN: f64 = 5.0;
/// A program may overrule one reading that the network is sure of, and one more for so many frames,
/// or as many doubtful ones as cost the same. One that needs more is explaining the videos away.
const FRAMES_PER_MISREADING: usize = 20;

pub struct Explained {
    pub program: Program,
    /// The sum over the videos.
    pub log_chance: f64,
    pub explanations: Vec<Explanation>,
}

pub struct Ranking<'a> {
    domain: &'a Domain,
    videos: &'a [Video],
    /// Each with its log prior plus its log chance.
    found: Vec<(f64, Explained)>,
    /// The score that a program must beat to be kept.
    floor: f64,
}

impl<'a> Ranking<'a> {
    pub fn new(domain: &'a Domain, videos: &'a [Video]) -> Self {
        Self { domain, videos, found: Vec::new(), floor: f64::NEG_INFINITY }
    }

    pub fn best_score(&self) -> f64 {
        self.floor + MARGIN
    }

    /// The best `count`, best first.
    pub fn best(mut self, count: usize) -> Vec<Explained> {
        self.found.sort_by(|one, other| other.0.total_cmp(&one.0));
        let near = self.found.into_iter().take_while(|(score, _)| *score > self.floor);
        near.take(count).map(|(_, explained)| explained).collect()
    }

    /// Branch and bound over the conditions of each sketch that has just the videos' actions.
    pub fn offer_sketches(&mut self, sketches: &[Sketch], expired: &dyn Fn() -> bool) {
        let actions = self.videos.iter().flat_map(|video| &video.actions);
        let shown = actions.fold(0, |bits, action| bits | 1 << action.0);
        for sketch in sketches.iter().filter(|sketch| sketch.actions == shown) {
            if sketch.log <= self.floor || expired() {
                break;
            }
            self.fill(sketch, &mut Vec::new(), sketch.log);
        }
    }

    pub fn offer(&mut self, program: Program) {
        let log_prior = program.log_prior(self.domain);
        let Some(explanations) = self.explain(&program.compile(), &Some, log_prior) else { return };
        if self.found.iter().all(|(_, known)| known.program != program) {
            let log_chance: f64 = explanations.iter().map(|one| one.log_chance).sum();
            let score = log_prior + log_chance;
            self.floor = self.floor.max(score - MARGIN);
            self.found.push((score, Explained { program, log_chance, explanations }));
        }
    }

    fn fill(&mut self, sketch: &Sketch, filled: &mut Vec<Condition>, log_prior: f64) {
        let condition = |open: Condition| filled.get(open.percept.index()).copied();
        if self.explain(&sketch.code, &condition, log_prior).is_none() {
            return;
        }
        if filled.len() == sketch.conditions {
            return sketch.fill(filled).into_iter().for_each(|program| self.offer(program));
        }
        let assumed = best_condition(self.domain);
        for condition in Condition::all(self.domain) {
            filled.push(condition);
            self.fill(sketch, filled, log_prior + condition.log_prior(self.domain) - assumed);
            filled.pop();
        }
    }

    /// One explanation for each video, unless they come to less than the floor or overrule too much.
    fn explain(
        &self,
        code: &Code,
        condition: &dyn Fn(Condition) -> Option<Condition>,
        log_prior: f64,
    ) -> Option<Vec<Explanation>> {
        let frames: usize = self.videos.iter().map(|video| video.chances.len()).sum();
        let misreadings = (1 + frames / FRAMES_PER_MISREADING) as f64;
        let (mut score, mut spare) = (log_prior, -LEAST_CHANCE.ln() * misreadings + 1e-9);
        let explain = |video: &Video| {
            let explanation = video.explain(code, condition, self.floor - score)?;
            score += explanation.log_chance;
            spare -= explanation.surprise;
            (spare >= 0.0).then_some(explanation)
        };
        self.videos.iter().map(explain).collect()
    }
}
