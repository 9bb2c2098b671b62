//! Drawing programs from the domain's prior.

use rand::{Rng, RngExt};

use super::{Condition, Program, Statement};
use crate::domain::{Action, Domain, Kind, Percept, Weights};

impl Program {
    /// A random program whose bodies lie at most `max_depth` deep; 1 is no nesting.
    pub fn sample(domain: &Domain, max_depth: usize, rng: &mut impl Rng) -> Self {
        let mut sampler = Sampler { domain, max_depth: max_depth.min(super::MAX_NESTING), rng };
        let mut statements = Vec::new();
        for _ in 0..=sampler.pick(&domain.prior.program_lengths) {
            match sampler.kind() {
                Kind::Actions => {
                    let length = 1 + sampler.pick(&domain.prior.run_lengths);
                    statements.extend((0..length).map(|_| sampler.statement(Kind::Actions, 0)));
                }
                kind => statements.push(sampler.statement(kind, 0)),
            }
        }
        Self(statements)
    }
}

struct Sampler<'a, R> {
    domain: &'a Domain,
    max_depth: usize,
    rng: &'a mut R,
}

impl<R: Rng> Sampler<'_, R> {
    fn pick(&mut self, weights: &Weights) -> usize {
        let mut left: f64 = self.rng.random();
        let chances = weights.probabilities();
        let passed = chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        passed.unwrap_or(chances.len() - 1)
    }

    fn kind(&mut self) -> Kind {
        Kind::ALL[self.pick(&self.domain.prior.statements)]
    }

    fn statement(&mut self, kind: Kind, depth: usize) -> Statement {
        let prior = &self.domain.prior;
        let possible =
            depth < self.max_depth && (kind == Kind::Repeat || !self.domain.percepts.is_empty());
        match kind {
            Kind::If if possible => Statement::If(self.condition(), self.body(depth + 1)),
            Kind::IfElse if possible => {
                Statement::IfElse(self.condition(), self.body(depth + 1), self.body(depth + 1))
            }
            Kind::While if possible => Statement::While(self.condition(), self.body(depth + 1)),
            Kind::Repeat if possible => {
                Statement::Repeat(1 + self.pick(&prior.repeat_counts) as u32, self.body(depth + 1))
            }
            _ => Statement::Act(Action(self.pick(&prior.actions) as u8)),
        }
    }

    fn body(&mut self, depth: usize) -> Vec<Statement> {
        let prior = &self.domain.prior;
        let has_compound = prior.statements.probabilities()[Kind::Actions as usize] < 0.999;
        let statements = (0..=self.pick(&prior.body_lengths)).map(|_| {
            let nests = has_compound && self.pick(&prior.nested) == 1;
            let mut kind = Kind::Actions;
            while nests && kind == Kind::Actions {
                kind = self.kind();
            }
            self.statement(kind, depth)
        });
        statements.collect()
    }

    fn condition(&mut self) -> Condition {
        let percept = Percept(self.rng.random_range(0..self.domain.percepts.len() as u8));
        Condition::new(percept, self.pick(&self.domain.prior.negated) == 1)
    }
}
