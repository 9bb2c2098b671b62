//! The form for people: a statement a line, and bodies indented under their headers.

use std::iter::Peekable;

use super::{Dialect, EMPTY, Word, join};
use crate::dsl::{Program, Statement, check_nesting};
use crate::error::{Error, Result};

type Line<'a> = &'a [Word<'a>];

struct Parser<'a, A, C> {
    lines: Peekable<std::vec::IntoIter<Line<'a>>>,
    dialect: &'a dyn Dialect<A, C>,
}

impl<A, C> Program<A, C> {
    pub(crate) fn from_lines(words: &[Word<'_>], dialect: &dyn Dialect<A, C>) -> Result<Self> {
        let first = words.first().ok_or_else(|| Error::bad_input(EMPTY))?;
        let lines: Vec<Line<'_>> = words.chunk_by(Word::shares_line).collect();
        let mut parser = Parser { lines: lines.into_iter().peekable(), dialect };
        let statements = parser.body(first.indent, 0)?;
        match parser.lines.next() {
            Some(line) => Err(line[0].error(MISALIGNED)),
            None => Self::new(statements),
        }
    }
}

const MISALIGNED: &str = "this line lines up with no block above; correct its indentation";

impl<'a, A, C> Parser<'a, A, C> {
    fn body(&mut self, indent: usize, depth: usize) -> Result<Vec<Statement<A, C>>> {
        let mut body = Vec::new();
        while let Some(line) = self.lines.next_if(|line| line[0].indent >= indent) {
            if line[0].indent > indent {
                return Err(line[0].error(MISALIGNED));
            }
            body.push(self.statement(line, depth)?);
        }
        Ok(body)
    }

    fn statement(&mut self, line: Line<'a>, depth: usize) -> Result<Statement<A, C>> {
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
        } else if first.is("WHILE") || (first.is("UNTIL") && line.len() > 1) {
            Ok(Statement::While(self.condition(line)?, self.body_under(first, depth)?))
        } else if first.is("REPEAT") {
            let count = line.get(1).unwrap_or(first).count(without_colon(&join(&line[1..])))?;
            Ok(Statement::Repeat(count, self.body_under(first, depth)?))
        } else if is_else(line) {
            Err(first.error("this ELSE has no IF above it at the same indentation"))
        } else {
            self.dialect.read_action(line).map(Statement::Act)
        }
    }

    fn body_under(&mut self, header: &Word<'_>, depth: usize) -> Result<Vec<Statement<A, C>>> {
        check_nesting(depth + 1).map_err(|error| header.place(error))?;
        match self.lines.peek().map(|line| line[0].indent).filter(|indent| *indent > header.indent)
        {
            Some(indent) => self.body(indent, depth + 1),
            None => Err(header.error("this needs a body; indent a statement under it")),
        }
    }

    fn condition(&self, line: Line<'_>) -> Result<C> {
        self.dialect.read_condition(&line[0], &Word::without_last(&line[1..], ':'))
    }
}

fn is_else(line: Line<'_>) -> bool {
    without_colon(&join(line)).eq_ignore_ascii_case("ELSE")
}

fn without_colon(text: &str) -> &str {
    text.strip_suffix(':').unwrap_or(text).trim_end()
}
