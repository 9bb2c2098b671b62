//! Reading either printed form. Letter case does not count, and `#` starts a comment.

mod flat;
mod indented;

use super::{MAX_COUNT, Program};
use crate::domain::Domain;
use crate::error::{Error, Result};

const MAX_WORDS: usize = 100_000;
const MAX_NEGATIONS: usize = 16;
const TAB_WIDTH: usize = 4;

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    line: usize,
    column: usize,
    /// The column with tabs expanded, counted from zero.
    indent: usize,
}

impl Word<'_> {
    fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    fn place(&self, error: Error) -> Error {
        error.at(format_args!("line {}, column {}", self.line, self.column))
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        self.place(Error::bad_input(message))
    }

    /// The word as an error shows it.
    fn quoted(&self) -> String {
        format!("{:?}", self.text.chars().take(40).collect::<String>())
    }

    /// Reads `digits`, which lie in this word or the next, as the count of a `REPEAT`.
    fn count(&self, digits: &str) -> Result<u32> {
        let count = digits.parse().ok().filter(|count| *count <= MAX_COUNT);
        count.ok_or_else(|| self.error(format!("expected a whole number from 0 to {MAX_COUNT}")))
    }

    fn check_negations(&self, count: usize) -> Result<()> {
        if count > MAX_NEGATIONS {
            let message = format!("`not` is repeated past the limit of {MAX_NEGATIONS}");
            return Err(self.place(Error::too_large(message)));
        }
        Ok(())
    }
}

impl Program {
    /// Reads either printed form. An error gives its line and column.
    pub fn parse(source: &str, domain: &Domain) -> Result<Self> {
        let words = split(source.trim_start_matches('\u{feff}'))?;
        match words.first() {
            None => Err(Error::bad_input("the program is empty; write at least one action")),
            Some(first) if first.text == "{" || first.text.starts_with("{\"") => {
                Err(Error::bad_input(
                    "this is JSON, not a program; from a result, save `programs[0].text`",
                ))
            }
            Some(first) if first.is("DEF") => flat::parse(&words, domain),
            Some(_) => indented::parse(&words, domain),
        }
    }
}

fn split(source: &str) -> Result<Vec<Word<'_>>> {
    let mut words = Vec::new();
    let lines = source.lines().flat_map(|line| line.split('\r'));
    for (index, line) in lines.enumerate() {
        let (mut column, mut indent) = (1, 0);
        for piece in line.split_inclusive(char::is_whitespace) {
            let text = piece.trim_end();
            if text.starts_with('#') {
                break;
            }
            if !text.is_empty() {
                words.push(Word { text, line: index + 1, column, indent });
            }
            if words.len() > MAX_WORDS {
                return Err(Error::too_large(format!(
                    "the program is over {MAX_WORDS} words long"
                )));
            }
            let width = piece.chars().count();
            column += width;
            indent += width;
            if piece.ends_with('\t') {
                indent = indent.next_multiple_of(TAB_WIDTH);
            }
        }
    }
    Ok(words)
}

fn join(words: &[Word<'_>]) -> String {
    words.iter().map(|word| word.text).collect::<Vec<_>>().join(" ")
}
