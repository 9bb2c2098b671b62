//! The best programs found so far.

use super::Effort;
use super::judge::{Judge, Judged};
use crate::dsl::Program;

pub struct Shortlist<'a> {
    judge: &'a Judge<'a>,
    capacity: usize,
    /// Best first.
    pub programs: Vec<Judged>,
    /// Demonstrations that refuted the first program to fit those that were followed.
    pub counterexamples: Vec<usize>,
    ceiling: f32,
}

impl<'a> Shortlist<'a> {
    pub fn new(judge: &'a Judge<'a>, capacity: usize) -> Self {
        let (programs, counterexamples) = Default::default();
        Self { judge, capacity, programs, counterexamples, ceiling: f32::INFINITY }
    }

    /// The cost from which a sketch is of no interest.
    pub fn ceiling(&self) -> f32 {
        self.ceiling
    }

    /// The least that a program must cost to be no better than the best.
    pub fn best_cost(&self) -> f32 {
        self.programs.first().map_or(f32::INFINITY, |best| -best.score as f32)
    }

    /// A pass counts the prior alone, which a rival's bonus may make up for.
    fn ceiling_of_best(&self) -> f32 {
        self.best_cost() + self.judge.settings.loop_bonus as f32 + self.judge.settings.margin
    }

    /// Forgets what the last pass saw of programs that fit only the followed demonstrations.
    pub fn begin_pass(&mut self) {
        self.counterexamples.clear();
        self.ceiling = self.ceiling_of_best();
    }

    /// Takes a program that fits the followed demonstrations.
    pub fn offer_followed(&mut self, program: Program, effort: &mut Effort<'_>) {
        let cost = -program.log_prior(self.judge.domain) as f32;
        match self.offer(program, effort) {
            Ok(()) => {
                let ceiling = self.ceiling_of_best();
                self.ceiling = self.ceiling.min(ceiling);
            }
            // The pass is to be run again with them, so it need not go much further.
            Err(refuting) if self.counterexamples.is_empty() => {
                self.counterexamples = refuting;
                self.ceiling = self.ceiling.min(cost + self.judge.settings.margin);
            }
            Err(_) => {}
        }
    }

    /// Takes any program, and returns the demonstrations that refute it.
    pub fn offer(&mut self, program: Program, effort: &mut Effort<'_>) -> Result<(), Vec<usize>> {
        effort.work += Effort::PER_PROGRAM;
        if self.programs.iter().any(|known| known.program == program) {
            return Ok(());
        }
        let judged = self.judge.judge(program, &mut effort.work)?;
        if !judged.has_dead_code {
            let place = self.programs.partition_point(|known| known.score >= judged.score);
            self.programs.insert(place, judged);
            self.programs.truncate(self.capacity);
        }
        Ok(())
    }
}
