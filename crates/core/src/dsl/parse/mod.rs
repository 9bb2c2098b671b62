//! Reading either printed form. Letter case does not count, and `#` starts a comment.

mod flat;
mod indented;

use super::{Condition, MAX_COUNT, Program};
use crate::domain::{Action, Domain};
use crate::error::{Error, Result};

const MAX_WORDS: usize = 100_000;
const MAX_NEGATIONS: usize = 16;
const TAB_WIDTH: usize = 4;
const EMPTY: &str = "the program is empty; write at least one action";

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub text: &'a str,
    line: usize,
    column: usize,
    /// The column with tabs expanded, counted from zero.
    indent: usize,
}

impl Word<'_> {
    pub fn shares_line(&self, other: &Self) -> bool {
        self.line == other.line
    }

    /// The words without `sign` at their very end, whether it stands alone or not.
    pub fn without_last(words: &[Self], sign: char) -> Vec<Self> {
        let mut words = words.to_vec();
        if let Some(last) = words.last_mut() {
            last.text = last.text.strip_suffix(sign).unwrap_or(last.text);
        }
        words.pop_if(|last| last.text.is_empty());
        words
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    pub fn place(&self, error: Error) -> Error {
        error.at(format_args!("line {}, column {}", self.line, self.column))
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        self.place(Error::bad_input(message))
    }

    /// The word as an error shows it.
    pub fn quoted(&self) -> String {
        format!("{:?}", self.text.chars().take(40).collect::<String>())
    }

    /// Reads `digits`, which lie in this word or the next, as the count of a `REPEAT`.
    fn count(&self, digits: &str) -> Result<u32> {
        let count = digits.parse().ok().filter(|count| *count <= MAX_COUNT);
        count.ok_or_else(|| self.error(format!("expected a whole number from 0 to {MAX_COUNT}")))
    }

    pub fn check_negations(&self, count: usize) -> Result<()> {
        if count > MAX_NEGATIONS {
            let message = format!("`not` is repeated past the limit of {MAX_NEGATIONS}");
            return Err(self.place(Error::too_large(message)));
        }
        Ok(())
    }
}

/// How actions and conditions are read in the indented form.
pub(crate) trait Dialect<A, C> {
    fn read_action(&self, line: &[Word<'_>]) -> Result<A>;

    /// Reads the `words` after `keyword`. After `UNTIL`, the result is what keeps the loop turning.
    fn read_condition(&self, keyword: &Word<'_>, words: &[Word<'_>]) -> Result<C>;
}

impl Dialect<Action, Condition> for Domain {
    fn read_action(&self, line: &[Word<'_>]) -> Result<Action> {
        let action = self.action(line[0].text).map_err(|error| line[0].place(error))?;
        line.get(1)
            .map_or(Ok(action), |extra| Err(extra.error("put each action on a line of its own")))
    }

    fn read_condition(&self, keyword: &Word<'_>, words: &[Word<'_>]) -> Result<Condition> {
        let negations = words.iter().take_while(|word| word.is("not")).count();
        keyword.check_negations(negations)?;
        let name = &words[negations..];
        let first = name.first().ok_or_else(|| keyword.error("expected a percept on this line"))?;
        let percept = self.percept(&join(name)).map_err(|error| first.place(error))?;
        Ok(Condition { percept, negations: negations as u8 + u8::from(keyword.is("UNTIL")) })
    }
}

impl Program {
    /// Reads either printed form. An error gives its line and column.
    pub fn parse(source: &str, domain: &Domain) -> Result<Self> {
        let words = split(source)?;
        if words[0].is("DEF") {
            flat::parse(&words, domain)
        } else {
            Self::from_lines(&words, domain)
        }
    }
}

/// The words of a program, of which there is at least one.
pub(crate) fn split(source: &str) -> Result<Vec<Word<'_>>> {
    let mut words = Vec::new();
    let lines = source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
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
    match words.first() {
        None => Err(Error::bad_input(EMPTY)),
        Some(first) if first.text == "{" || first.text.starts_with("{\"") => Err(Error::bad_input(
            "this is JSON, not a program; from a result, save `programs[0].text`",
        )),
        Some(_) => Ok(words),
    }
}

pub(crate) fn join(words: &[Word<'_>]) -> String {
    words.iter().map(|word| word.text).collect::<Vec<_>>().join(" ")
}
