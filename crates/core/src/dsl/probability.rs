//! A program's probability under the domain's prior.

use super::{Condition, Program, Statement};
use crate::domain::{Domain, Kind};

impl Program {
    /// Finite for every program.
    pub fn log_prior(&self, domain: &Domain) -> f64 {
        let prior = &domain.prior;
        let both_act = |one: &Statement, next: &Statement| {
            one.kind() == Kind::Actions && next.kind() == Kind::Actions
        };
        let (mut log, mut parts) = (0.0, 0);
        for part in self.0.chunk_by(both_act) {
            let kind = part[0].kind();
            parts += 1;
            log += prior.log_top_level(kind);
            if kind == Kind::Actions {
                log += prior.run_lengths.log(part.len() - 1);
            }
            log += part.iter().map(|statement| statement.log_given_kind(domain)).sum::<f64>();
        }
        log + prior.program_lengths.log(parts - 1)
    }
}

impl Condition {
    pub fn log_prior(self, domain: &Domain) -> f64 {
        domain.prior.negated.log(self.negations.into()) - (domain.percepts.len() as f64).ln()
    }
}

impl Statement {
    fn log_given_kind(&self, domain: &Domain) -> f64 {
        let prior = &domain.prior;
        let header = match self {
            Self::Act(action) => prior.actions.log(action.index()),
            Self::Repeat(count, _) => prior.repeat_counts.log(count.saturating_sub(1) as usize),
            Self::If(condition, _) | Self::IfElse(condition, ..) | Self::While(condition, _) => {
                condition.log_prior(domain)
            }
        };
        let inner = |inner: &Self| prior.log_in_body(inner.kind()) + inner.log_given_kind(domain);
        let body = |body: &[Self]| {
            prior.body_lengths.log(body.len() - 1) + body.iter().map(inner).sum::<f64>()
        };
        header + self.bodies().map(body).sum::<f64>()
    }
}
