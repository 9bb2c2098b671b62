//! What the demonstrations show of a program.

use smallvec::SmallVec;

use super::judge::ReadingId;
use crate::dsl::{Program, Statement, Token, Visit};

#[derive(Clone, Copy, Default)]
struct Covered {
    ran: bool,
    /// Whether its condition failed, and whether it held, on a reading that nobody doubts.
    ways: [bool; 2],
    /// Whether it is a `WHILE` that turned twice running.
    looped: bool,
}

pub struct Coverage<'a> {
    tokens: &'a [Token],
    /// By token.
    covered: Vec<Covered>,
    /// The tests of reversed readings, and how each came out.
    doubted: SmallVec<[(usize, bool); 2]>,
}

impl<'a> Coverage<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self { tokens, covered: vec![Covered::default(); tokens.len()], doubted: SmallVec::new() }
    }

    /// Takes in a run that fits, with one reading `reversed` or none.
    pub fn add(&mut self, visits: &[Visit], reversed: Option<ReadingId>) {
        let mut turning = Vec::new();
        for &Visit { token, step, held } in visits {
            self.covered[token].ran = true;
            let Some(held) = held else { continue };
            let tested =
                || self.tokens[token..].iter().find(|one| matches!(one, Token::Percept(_)));
            if reversed.is_some_and(|(at, percept)| {
                at == step && tested() == Some(&Token::Percept(percept))
            }) {
                self.doubted.push((token, held));
            } else {
                self.covered[token].ways[usize::from(held)] = true;
            }
            if self.tokens[token] == Token::While {
                let was_turning = turning.pop_if(|latest| *latest == token).is_some();
                turning.extend(held.then_some(token));
                self.covered[token].looped |= held && was_turning;
            }
        }
    }

    pub fn shown_loops(&self) -> usize {
        self.covered.iter().filter(|covered| covered.looped).count()
    }

    /// A way that only a reversed reading takes counts as dead: any stray example could be
    /// explained by a branch of its own and a reading that was never made.
    pub fn has_dead_code(&self, program: &Program) -> bool {
        self.covered.iter().filter(|covered| covered.ran).count() < count(program.statements())
            || self
                .doubted
                .iter()
                .any(|(token, held)| !self.covered[*token].ways[usize::from(*held)])
    }
}

/// The statements that a run can visit: all but `REPEAT`.
fn count(body: &[Statement]) -> usize {
    let own = body.iter().filter(|statement| !matches!(statement, Statement::Repeat(..))).count();
    own + body.iter().flat_map(Statement::bodies).map(count).sum::<usize>()
}
