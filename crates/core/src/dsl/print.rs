//! The two printed forms: one line of tokens for programs, and indented lines for people.

use std::ops::Range;

use super::{Condition, Program, Statement, Token, Width};
use crate::domain::{Action, Domain};

/// One line of the indented form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub depth: usize,
    pub text: String,
    /// The tokens of [`Program::tokens`] that the line shows.
    pub tokens: Range<usize>,
}

/// How actions and conditions are written in the indented form.
pub trait Spelling<A, C> {
    fn action_text(&self, action: &A) -> String;

    fn condition_text(&self, condition: &C) -> String;

    /// The header of a loop that turns while `condition` holds.
    fn loop_text(&self, condition: &C) -> String {
        format!("WHILE {}", self.condition_text(condition))
    }
}

impl Spelling<Action, Condition> for Domain {
    fn action_text(&self, action: &Action) -> String {
        self.action_name(*action).to_owned()
    }

    fn condition_text(&self, condition: &Condition) -> String {
        condition.text(self)
    }
}

impl<A, C, S: Spelling<A, C>> Spelling<A, C> for std::sync::Arc<S> {
    fn action_text(&self, action: &A) -> String {
        S::action_text(self, action)
    }

    fn condition_text(&self, condition: &C) -> String {
        S::condition_text(self, condition)
    }

    fn loop_text(&self, condition: &C) -> String {
        S::loop_text(self, condition)
    }
}

impl Token {
    pub fn text(self, domain: &Domain) -> String {
        match self {
            Self::BEGIN => "DEF run m(".to_owned(),
            Self::Open(bracket) => format!("{}(", bracket.letter()),
            Self::Close(bracket) => format!("{})", bracket.letter()),
            Self::If => "IF".to_owned(),
            Self::IfElse => "IFELSE".to_owned(),
            Self::Else => "ELSE".to_owned(),
            Self::While => "WHILE".to_owned(),
            Self::Repeat => "REPEAT".to_owned(),
            Self::Not => "not".to_owned(),
            Self::Count(count) => format!("R={count}"),
            Self::Action(action) => domain.action_name(action).to_owned(),
            Self::Percept(percept) => domain.percept_name(percept).to_owned(),
        }
    }
}

impl Condition {
    /// As the indented form shows it.
    pub fn text(self, domain: &Domain) -> String {
        "not ".repeat(self.negations.into()) + domain.percept_name(self.percept)
    }
}

impl Program {
    /// `DEF run m( … m)`.
    pub fn text(&self, domain: &Domain) -> String {
        let words: Vec<String> =
            self.tokens().into_iter().map(|token| token.text(domain)).collect();
        words.join(" ")
    }

    /// The length as the paper counts it: the words of [`Self::text`].
    pub fn word_count(&self, domain: &Domain) -> usize {
        let words = |token| match token {
            Token::BEGIN => 3,
            Token::Percept(percept) => domain.percept_name(percept).split(' ').count(),
            _ => 1,
        };
        self.tokens().into_iter().map(words).sum()
    }
}

impl<A, C: Width> Program<A, C> {
    /// One statement a line, each line ended.
    pub fn indented(&self, names: &impl Spelling<A, C>) -> String {
        let lines = self.lines(names).into_iter();
        lines.map(|line| "    ".repeat(line.depth) + &line.text + "\n").collect()
    }

    pub fn lines(&self, names: &impl Spelling<A, C>) -> Vec<Line> {
        let mut printer = Printer { names, lines: Vec::new(), token: 0 };
        printer.body(&self.0, 0);
        printer.lines
    }
}

struct Printer<'a, A, C> {
    names: &'a dyn Spelling<A, C>,
    lines: Vec<Line>,
    token: usize,
}

impl<A, C: Width> Printer<'_, A, C> {
    fn body(&mut self, body: &[Statement<A, C>], depth: usize) {
        self.token += 1;
        for statement in body {
            let text = match statement {
                Statement::Act(action) => self.names.action_text(action),
                Statement::If(condition, _) | Statement::IfElse(condition, ..) => {
                    format!("IF {}:", self.names.condition_text(condition))
                }
                Statement::While(condition, _) => format!("{}:", self.names.loop_text(condition)),
                Statement::Repeat(count, _) => format!("REPEAT {count}:"),
            };
            self.line(depth, text, statement.header_len());
            for (index, inner) in statement.bodies().enumerate() {
                if index == 1 {
                    self.line(depth, "ELSE:".to_owned(), 1);
                }
                self.body(inner, depth + 1);
            }
        }
        self.token += 1;
    }

    fn line(&mut self, depth: usize, text: String, tokens: usize) {
        self.lines.push(Line { depth, text, tokens: self.token..self.token + tokens });
        self.token += tokens;
    }
}
