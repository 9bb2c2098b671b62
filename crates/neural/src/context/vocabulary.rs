//! Tokens as the networks number them.

use std::ops::RangeInclusive;

use evaps_core::domain::{Action, Percept};
use evaps_core::dsl::{Bracket, Program, Token};

/// The counts of `REPEAT` that the networks know.
const COUNTS: RangeInclusive<u32> = 2..=5;

#[derive(Clone, Debug, PartialEq)]
pub struct Vocabulary(Vec<Token>);

impl Vocabulary {
    pub(super) fn new(actions: usize, percepts: usize) -> Self {
        let brackets = Bracket::ALL
            .into_iter()
            .flat_map(|bracket| [Token::Open(bracket), Token::Close(bracket)]);
        let tokens = brackets
            .chain([Token::If, Token::IfElse, Token::Else, Token::While, Token::Repeat, Token::Not])
            .chain(COUNTS.map(Token::Count))
            .chain((0..actions as u8).map(|index| Token::Action(Action(index))))
            .chain((0..percepts as u8).map(|index| Token::Percept(Percept(index))));
        Self(tokens.collect())
    }

    /// In the order of their ids.
    pub fn tokens(&self) -> &[Token] {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn id(&self, token: Token) -> Option<i64> {
        self.0.iter().position(|known| *known == token).map(|id| id as i64)
    }

    /// From `DEF run m(` to `m)`; `None` if the program has a count that the networks do not know.
    pub fn encode(&self, program: &Program) -> Option<Vec<i64>> {
        program.tokens().into_iter().map(|token| self.id(token)).collect()
    }

    /// The class of an edit that keeps a token, or inserts nothing. Lower classes are tokens.
    pub fn keep(&self) -> usize {
        self.size()
    }

    /// The class of an edit that deletes a token.
    pub fn delete(&self) -> usize {
        self.size() + 1
    }

    pub fn edit_classes(&self) -> usize {
        self.size() + 2
    }
}
