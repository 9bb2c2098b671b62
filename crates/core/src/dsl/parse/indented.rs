//! The form for people: a statement a line, and bodies indented under their headers.

use std::iter::Peekable;

use super::{Word, join};
use crate::domain::Domain;
use crate::dsl::{Condition, Program, Statement, check_nesting};
use crate::error::Result;

type Line<'a> = &'a [Word<'a>];

struct Parser<'a> {
    lines: Peekable<std::vec::IntoIter<Line<'a>>>,
    domain: &'a Domain,
}

pub(super) fn parse<'a>(words: &'a [Word<'a>], domain: &'a Domain) -> Result<Program> {
    let lines: Vec<Line<'a>> = words.chunk_by(|one, next| one.line == next.line).collect();
    let mut parser = Parser { lines: lines.into_iter().peekable(), domain };
    let statements = parser.body(words[0].indent, 0)?;
    match parser.lines.next() {
        Some(line) => Err(line[0].error(MISALIGNED)),
        None => Program::new(statements),
    }
}

const MISALIGNED: &str = "this line lines up with no block above; correct its indentation";

impl<'a> Parser<'a> {
    fn body(&mut self, indent: usize, depth: usize) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        while let Some(line) = self.lines.next_if(|line| line[0].indent >= indent) {
            if line[0].indent > indent {
                return Err(line[0].error(MISALIGNED));
            }
            body.push(self.statement(line, depth)?);
        }
        Ok(body)
    }

    fn statement(&mut self, line: Line<'a>, depth: usize) -> Result<Statement> {
        let first = &line[0];
        if first.is("IF") {
            let (condition, then) = (self.condition(line)?, self.body_under(first, depth)?);
            let beside = |next: &Line<'_>| is_else(next) && next[0].indent == first.indent;
            Ok(match self.lines.next_if(beside) {
                Some(other) => {
                    Statement::IfElse(condition, then, self.body_under(&other[0], depth)?)
                }
                None => Statement::If(condition, then),
            })
        } else if first.is("WHILE") {
            Ok(Statement::While(self.condition(line)?, self.body_under(first, depth)?))
        } else if first.is("REPEAT") {
            let count = line.get(1).unwrap_or(first).count(without_colon(&join(&line[1..])))?;
            Ok(Statement::Repeat(count, self.body_under(first, depth)?))
        } else if is_else(line) {
            Err(first.error("this ELSE has no IF above it at the same indentation"))
        } else {
            let action = self.domain.action(first.text).map_err(|error| first.place(error))?;
            match line.get(1) {
                Some(extra) => Err(extra.error("put each action on a line of its own")),
                None => Ok(Statement::Act(action)),
            }
        }
    }

    fn body_under(&mut self, header: &Word<'_>, depth: usize) -> Result<Vec<Statement>> {
        check_nesting(depth + 1).map_err(|error| header.place(error))?;
        match self.lines.peek().map(|line| line[0].indent).filter(|indent| *indent > header.indent)
        {
            Some(indent) => self.body(indent, depth + 1),
            None => Err(header.error("this needs a body; indent a statement under it")),
        }
    }

    fn condition(&self, line: Line<'_>) -> Result<Condition> {
        let negations = line[1..].iter().take_while(|word| word.is("not")).count();
        line[0].check_negations(negations)?;
        let name = &line[1 + negations..];
        let first = name.first().ok_or_else(|| line[0].error("expected a percept on this line"))?;
        let percept = self.domain.percept(without_colon(&join(name)));
        Ok(Condition {
            percept: percept.map_err(|error| first.place(error))?,
            negations: negations as u8,
        })
    }
}

fn is_else(line: Line<'_>) -> bool {
    without_colon(&join(line)).eq_ignore_ascii_case("ELSE")
}

fn without_colon(text: &str) -> &str {
    text.strip_suffix(':').unwrap_or(text).trim_end()
}
