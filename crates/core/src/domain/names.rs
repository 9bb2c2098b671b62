//! Actions and percepts as small numbers, and the names behind them.

use crate::error::{Error, Result};
use crate::text;

/// The most actions, and the most percepts, that a domain may have.
const MAX_NAMES: usize = 64;
const MAX_NAME_BYTES: usize = 200;
const BRACKETS: [&str; 12] =
    ["m(", "m)", "c(", "c)", "i(", "i)", "e(", "e)", "w(", "w)", "r(", "r)"];
const KEYWORDS: [&str; 7] = ["def", "if", "ifelse", "else", "else:", "while", "repeat"];

/// A place in the domain's list of actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Action(pub u8);

/// A place in the domain's list of percepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Percept(pub u8);

impl Action {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl Percept {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// What is perceived at one moment, a bit for each percept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Percepts {
    pub holding: u64,
    /// Those whose sensor was stale or silent. None of them holds, and none may be tested.
    pub unknown: u64,
}

impl Percepts {
    pub fn holds(self, percept: Percept) -> bool {
        self.holding >> percept.0 & 1 == 1
    }

    /// Whether the percept holds, if that is known.
    pub fn get(self, percept: Percept) -> Option<bool> {
        (self.unknown >> percept.0 & 1 == 0).then_some(self.holds(percept))
    }

    #[must_use]
    pub fn with_unknown(self, percept: Percept) -> Self {
        Self { unknown: self.unknown | 1 << percept.0, ..self.with(percept, false) }
    }

    #[must_use]
    pub fn with(self, percept: Percept, holds: bool) -> Self {
        let others = !(1 << percept.0);
        Self {
            holding: self.holding & others | u64::from(holds) << percept.0,
            unknown: self.unknown & others,
        }
    }
}

impl FromIterator<Percept> for Percepts {
    fn from_iter<I: IntoIterator<Item = Percept>>(percepts: I) -> Self {
        percepts.into_iter().fold(Self::default(), |set, percept| set.with(percept, true))
    }
}

/// A list of names that can stand in a program, no two alike.
#[derive(Clone, Debug)]
pub struct Names {
    noun: &'static str,
    spelled: Vec<String>,
    folded: Vec<String>,
}

impl Names {
    pub(super) fn actions(names: &[String]) -> Result<Self> {
        Self::new("action", names, |words| match words {
            [word] if KEYWORDS.contains(word) => Some("it is a word of the language"),
            [_] => None,
            _ => Some("an action is one word"),
        })
    }

    pub(super) fn percepts(names: &[String]) -> Result<Self> {
        Self::new("percept", names, |words| {
            (words[0] == "not").then_some("`not` is a word of the language")
        })
    }

    fn new(
        noun: &'static str,
        names: &[String],
        objection: impl Fn(&[&str]) -> Option<&'static str>,
    ) -> Result<Self> {
        if names.len() > MAX_NAMES {
            let count = names.len();
            return Err(Error::too_large(format!(
                "{count} {noun}s are over the limit of {MAX_NAMES}"
            )));
        }
        let mut list = Self { noun, spelled: Vec::new(), folded: Vec::new() };
        for name in names {
            let folded = text::fold(name);
            let words: Vec<&str> = folded.split(' ').collect();
            let problem = if folded.is_empty() {
                Some("it is empty")
            } else if name.len() > MAX_NAME_BYTES {
                Some("it is over 200 bytes long")
            } else if folded.chars().any(char::is_control) {
                Some("it holds a control character")
            } else if words.iter().any(|word| BRACKETS.contains(word) || word.starts_with('#')) {
                Some("it holds a bracket or comment sign of the language")
            } else if list.folded.contains(&folded) {
                Some("it is listed twice, letter case aside")
            } else {
                objection(&words)
            };
            if let Some(problem) = problem {
                return Err(Error::bad_input(format!("rename the {noun} {name:?}: {problem}")));
            }
            list.spelled.push(name.split_whitespace().collect::<Vec<_>>().join(" "));
            list.folded.push(folded);
        }
        Ok(list)
    }

    pub(super) fn find(&self, name: &str) -> Result<u8> {
        let exact = self.spelled.iter().position(|known| known == name);
        let index = exact.or_else(|| {
            let folded = text::fold(name);
            self.folded.iter().position(|known| *known == folded)
        });
        index.map(|index| index as u8).ok_or_else(|| {
            let name: String = name.chars().take(MAX_NAME_BYTES).collect();
            let remedy = text::suggest(&name, &self.spelled);
            Error::bad_input(format!("unknown {} {name:?}; {remedy}", self.noun))
        })
    }
}

impl std::ops::Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.spelled
    }
}
