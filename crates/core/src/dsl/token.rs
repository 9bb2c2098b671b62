//! Programs as token sequences. A percept is one token, and so is the opening `DEF run m(`.

use super::{Condition, Program, Statement};
use crate::domain::{Action, Percept};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bracket {
    Main,
    Condition,
    Then,
    Else,
    While,
    Repeat,
}

impl Bracket {
    pub const ALL: [Self; 6] =
        [Self::Main, Self::Condition, Self::Then, Self::Else, Self::While, Self::Repeat];

    pub(super) fn letter(self) -> char {
        ['m', 'c', 'i', 'e', 'w', 'r'][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    Open(Bracket),
    Close(Bracket),
    If,
    IfElse,
    Else,
    While,
    Repeat,
    Not,
    Count(u32),
    Action(Action),
    Percept(Percept),
}

impl Token {
    pub const BEGIN: Self = Self::Open(Bracket::Main);
    pub const END: Self = Self::Close(Bracket::Main);

    /// Whether the grammar leaves no choice wherever this token stands, so that reading it tells
    /// a decoder nothing. These are two in five of all tokens.
    pub fn is_forced(self) -> bool {
        self != Self::BEGIN
            && matches!(self, Self::Open(_) | Self::Close(Bracket::Condition) | Self::Else)
    }
}

/// How many tokens a condition takes, with the keyword before it.
pub trait Width {
    fn header_tokens(&self) -> usize;
}

impl<C: Width> Width for &C {
    fn header_tokens(&self) -> usize {
        C::header_tokens(self)
    }
}

impl Width for Condition {
    fn header_tokens(&self) -> usize {
        4 + 3 * usize::from(self.negations)
    }
}

impl<A, C: Width> Statement<A, C> {
    /// The tokens before the first body's bracket: the keyword, and the condition or count.
    pub(super) fn header_len(&self) -> usize {
        match (self, self.test()) {
            (_, Some(condition)) => condition.header_tokens(),
            (Self::Repeat(..), _) => 2,
            _ => 1,
        }
    }
}

impl Program {
    pub fn tokens(&self) -> Vec<Token> {
        let mut tokens = Vec::with_capacity(24);
        push_body(&mut tokens, Bracket::Main, &self.0);
        tokens
    }

    /// The inverse of [`Self::tokens`]; `None` if the tokens are not one whole program.
    pub fn from_tokens(tokens: &[Token]) -> Option<Self> {
        let mut grammar = super::Grammar::default();
        let legal = tokens.iter().all(|token| grammar.push(*token));
        if !legal || !grammar.is_complete() {
            return None;
        }
        Self::new(read_body(&mut tokens.iter().copied())?).ok()
    }
}

fn push_body(tokens: &mut Vec<Token>, bracket: Bracket, body: &[Statement]) {
    tokens.push(Token::Open(bracket));
    for statement in body {
        match statement {
            Statement::Act(action) => tokens.push(Token::Action(*action)),
            Statement::If(condition, then) => {
                push_header(tokens, Token::If, *condition);
                push_body(tokens, Bracket::Then, then);
            }
            Statement::IfElse(condition, then, otherwise) => {
                push_header(tokens, Token::IfElse, *condition);
                push_body(tokens, Bracket::Then, then);
                tokens.push(Token::Else);
                push_body(tokens, Bracket::Else, otherwise);
            }
            Statement::While(condition, body) => {
                push_header(tokens, Token::While, *condition);
                push_body(tokens, Bracket::While, body);
            }
            Statement::Repeat(count, body) => {
                tokens.extend([Token::Repeat, Token::Count(*count)]);
                push_body(tokens, Bracket::Repeat, body);
            }
        }
    }
    tokens.push(Token::Close(bracket));
}

fn push_header(tokens: &mut Vec<Token>, keyword: Token, condition: Condition) {
    tokens.extend([keyword, Token::Open(Bracket::Condition)]);
    for _ in 0..condition.negations {
        tokens.extend([Token::Not, Token::Open(Bracket::Condition)]);
    }
    tokens.push(Token::Percept(condition.percept));
    tokens.extend((0..=condition.negations).map(|_| Token::Close(Bracket::Condition)));
}

/// Reads up to the closing bracket. The grammar has accepted the tokens, so the rest is skipped.
fn read_body(tokens: &mut impl Iterator<Item = Token>) -> Option<Vec<Statement>> {
    let mut body = Vec::new();
    loop {
        body.push(match tokens.next()? {
            Token::Action(action) => Statement::Act(action),
            Token::If => Statement::If(read_condition(tokens)?, read_body(tokens)?),
            Token::IfElse => {
                Statement::IfElse(read_condition(tokens)?, read_body(tokens)?, read_body(tokens)?)
            }
            Token::While => Statement::While(read_condition(tokens)?, read_body(tokens)?),
            Token::Count(count) => Statement::Repeat(count, read_body(tokens)?),
            Token::Close(bracket) if bracket != Bracket::Condition => return Some(body),
            _ => continue,
        });
    }
}

fn read_condition(tokens: &mut impl Iterator<Item = Token>) -> Option<Condition> {
    let mut negations = 0u8;
    loop {
        match tokens.next()? {
            Token::Not => negations = negations.checked_add(1)?,
            Token::Percept(percept) => return Some(Condition { percept, negations }),
            _ => {}
        }
    }
}
