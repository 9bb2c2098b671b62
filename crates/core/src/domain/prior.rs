//! Which programs are likely before any example is seen.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Names;
use crate::error::{Error, Result};

/// What a choice of weight zero still gets when programs are scored, so that none is impossible.
const FLOOR: f64 = 0.002;
/// How much less likely each length is than the one before, past the listed ones.
const TAIL: f64 = 0.1;

/// The kinds of statement, in the order of [`Prior::statements`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Actions,
    If,
    IfElse,
    While,
    Repeat,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Actions, Self::If, Self::IfElse, Self::While, Self::Repeat];
}

/// Probabilities that sum to one.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights(Vec<f64>);

impl Weights {
    fn new(key: &str, weights: Vec<f64>) -> Result<Self> {
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|weight| *weight < 0.0) {
            return Err(Error::bad_input(format!(
                "prior.{key}: give finite weights of zero or more, at least one above zero"
            )));
        }
        Ok(Self(weights.into_iter().map(|weight| weight / total).collect()))
    }

    pub fn probabilities(&self) -> &[f64] {
        &self.0
    }

    /// The log-probability of a choice. It is finite for any index, and falls past the list's end.
    pub fn log(&self, index: usize) -> f64 {
        let listed = index.min(self.0.len() - 1);
        self.0[listed].max(FLOOR).ln() + (index - listed) as f64 * TAIL.ln()
    }
}

/// A probabilistic grammar. Lists of lengths and counts start at one.
#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    /// By [`Kind`].
    pub statements: Weights,
    pub actions: Weights,
    /// Statements in a program, a run of actions counting as one.
    pub program_lengths: Weights,
    /// Actions in such a run.
    pub run_lengths: Weights,
    /// Statements in a body.
    pub body_lengths: Weights,
    pub repeat_counts: Weights,
    /// A condition is plain, or negated.
    pub negated: Weights,
    /// A statement in a body is an action, or has a body of its own.
    pub nested: Weights,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PriorTable {
    statements: StatementTable,
    actions: BTreeMap<String, f64>,
    program_lengths: Vec<f64>,
    run_lengths: Vec<f64>,
    body_lengths: Vec<f64>,
    repeat_counts: Vec<f64>,
    negated: f64,
    nested: f64,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StatementTable {
    actions: f64,
    r#if: f64,
    ifelse: f64,
    r#while: f64,
    repeat: f64,
}

impl Default for StatementTable {
    fn default() -> Self {
        Self { actions: 0.3, r#if: 0.2, ifelse: 0.15, r#while: 0.3, repeat: 0.05 }
    }
}

impl Default for PriorTable {
    fn default() -> Self {
        Self {
            statements: StatementTable::default(),
            actions: BTreeMap::new(),
            program_lengths: vec![0.4, 0.3, 0.2, 0.1],
            run_lengths: vec![0.6, 0.25, 0.1, 0.05],
            body_lengths: vec![0.55, 0.3, 0.15],
            repeat_counts: vec![0.0, 0.35, 0.3, 0.2, 0.15],
            negated: 0.3,
            nested: 0.2,
        }
    }
}

impl PriorTable {
    pub(super) fn check(self, actions: &Names) -> Result<Prior> {
        let mut action_weights = vec![1.0; actions.len()];
        for (name, weight) in self.actions {
            let index = actions.find(&name).map_err(|error| error.at("prior.actions"))?;
            action_weights[usize::from(index)] = weight;
        }
        // Under `auto` there may be none, and the prior is then not used.
        action_weights.resize(actions.len().max(1), 1.0);
        let chance = |key: &str, chance: f64| {
            if !(0.0..=1.0).contains(&chance) {
                return Err(Error::bad_input(format!("prior.{key}: give a number from 0 to 1")));
            }
            Weights::new(key, vec![1.0 - chance, chance])
        };
        let kinds = self.statements;
        let kinds = vec![kinds.actions, kinds.r#if, kinds.ifelse, kinds.r#while, kinds.repeat];
        Ok(Prior {
            statements: Weights::new("statements", kinds)?,
            actions: Weights::new("actions", action_weights)?,
            program_lengths: Weights::new("program_lengths", self.program_lengths)?,
            run_lengths: Weights::new("run_lengths", self.run_lengths)?,
            body_lengths: Weights::new("body_lengths", self.body_lengths)?,
            repeat_counts: Weights::new("repeat_counts", self.repeat_counts)?,
            negated: chance("negated", self.negated)?,
            nested: chance("nested", self.nested)?,
        })
    }
}

impl Prior {
    /// The log-probability that a top-level statement is of this kind.
    pub fn log_top_level(&self, kind: Kind) -> f64 {
        self.statements.log(kind as usize)
    }

    /// The log-probability that a statement in a body is of this kind.
    pub fn log_in_body(&self, kind: Kind) -> f64 {
        if kind == Kind::Actions {
            return self.nested.log(0);
        }
        let compound = 1.0 - self.statements.probabilities()[Kind::Actions as usize];
        self.nested.log(1) + self.log_top_level(kind) - compound.max(4.0 * FLOOR).ln()
    }
}
