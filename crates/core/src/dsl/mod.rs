//! The language: programs, their two printed forms, their tokens and how they run.
//!
//! A program is generic over its actions and conditions. The defaults are a domain's actions and
//! percepts, which the searches and the networks know; a [skill](crate::skill) has richer ones.

mod grammar;
mod interpreter;
mod parse;
mod print;
mod probability;
mod sample;
mod token;

pub use grammar::{Grammar, Outlook};
pub use interpreter::{Code, Ending, Machine, Need, Trace, Visit};
pub(crate) use parse::{Dialect, Word, join, split};
pub use print::{Line, Spelling};
pub use token::{Bracket, Token, Width};

use crate::domain::{Action, Domain, Kind, Percept, Percepts};
use crate::error::{Error, Result};

/// How deep bodies may lie inside each other.
pub const MAX_NESTING: usize = 32;
/// The largest count of a `REPEAT`.
pub const MAX_COUNT: u32 = 100_000;

/// A percept, under any number of `not`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Condition {
    pub percept: Percept,
    pub negations: u8,
}

impl Condition {
    pub fn new(percept: Percept, negated: bool) -> Self {
        Self { percept, negations: negated.into() }
    }

    /// Each percept of the domain, plain and then negated.
    pub fn all(domain: &Domain) -> impl Iterator<Item = Self> + use<> {
        domain
            .all_percepts()
            .flat_map(|percept| [false, true].map(|negated| Self::new(percept, negated)))
    }

    pub fn is_negated(self) -> bool {
        self.negations % 2 == 1
    }

    pub fn holds(self, percepts: Percepts) -> bool {
        percepts.holds(self.percept) != self.is_negated()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Statement<A = Action, C = Condition> {
    Act(A),
    If(C, Vec<Self>),
    IfElse(C, Vec<Self>, Vec<Self>),
    While(C, Vec<Self>),
    Repeat(u32, Vec<Self>),
}

impl Statement {
    pub fn condition(&self) -> Option<Condition> {
        self.test().copied()
    }
}

impl<A, C> Statement<A, C> {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Act(_) => Kind::Actions,
            Self::If(..) => Kind::If,
            Self::IfElse(..) => Kind::IfElse,
            Self::While(..) => Kind::While,
            Self::Repeat(..) => Kind::Repeat,
        }
    }

    pub fn test(&self) -> Option<&C> {
        match self {
            Self::If(condition, _) | Self::IfElse(condition, ..) | Self::While(condition, _) => {
                Some(condition)
            }
            Self::Act(_) | Self::Repeat(..) => None,
        }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &[Self]> {
        let bodies = match self {
            Self::Act(_) => [None, None],
            Self::If(_, body) | Self::While(_, body) | Self::Repeat(_, body) => [Some(body), None],
            Self::IfElse(_, then, otherwise) => [Some(then), Some(otherwise)],
        };
        bodies.into_iter().flatten().map(Vec::as_slice)
    }
}

/// A program of the grammar: no body is empty, and nesting and counts are within their limits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Program<A = Action, C = Condition>(Vec<Statement<A, C>>);

impl<A, C> Program<A, C> {
    pub fn new(statements: Vec<Statement<A, C>>) -> Result<Self> {
        check(&statements, 0).map(|()| Self(statements))
    }

    pub fn statements(&self) -> &[Statement<A, C>] {
        &self.0
    }

    /// The nested ones too, in the order of the text.
    pub fn all_statements(&self) -> Vec<&Statement<A, C>> {
        let (mut all, mut pending) = (Vec::new(), Vec::from_iter(self.0.iter().rev()));
        while let Some(statement) = pending.pop() {
            all.push(statement);
            let inner: Vec<_> = statement.bodies().flatten().collect();
            pending.extend(inner.into_iter().rev());
        }
        all
    }

    /// The same structure with other actions and conditions.
    pub fn map<'a, B, D>(
        &'a self,
        action: &dyn Fn(&'a A) -> B,
        test: &dyn Fn(&'a C) -> D,
    ) -> Program<B, D> {
        Program(map_body(&self.0, action, test))
    }
}

fn map_body<'a, A, B, C, D>(
    body: &'a [Statement<A, C>],
    action: &dyn Fn(&'a A) -> B,
    test: &dyn Fn(&'a C) -> D,
) -> Vec<Statement<B, D>> {
    let inner = |body| map_body(body, action, test);
    let mapped = body.iter().map(|statement| match statement {
        Statement::Act(act) => Statement::Act(action(act)),
        Statement::If(condition, then) => Statement::If(test(condition), inner(then)),
        Statement::IfElse(condition, then, otherwise) => {
            Statement::IfElse(test(condition), inner(then), inner(otherwise))
        }
        Statement::While(condition, body) => Statement::While(test(condition), inner(body)),
        Statement::Repeat(count, body) => Statement::Repeat(*count, inner(body)),
    });
    mapped.collect()
}

fn check<A, C>(body: &[Statement<A, C>], depth: usize) -> Result<()> {
    if body.is_empty() {
        return Err(Error::bad_input("a body is empty; give it a statement"));
    }
    check_nesting(depth)?;
    body.iter().try_for_each(|statement| match statement {
        Statement::Repeat(count, _) if *count > MAX_COUNT => {
            Err(Error::too_large(format!("a count of {count} is over the limit of {MAX_COUNT}")))
        }
        _ => statement.bodies().try_for_each(|inner| check(inner, depth + 1)),
    })
}

fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(Error::too_large(format!("nesting is over the limit of {MAX_NESTING} levels")));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
