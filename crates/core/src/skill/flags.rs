//! A skill's conditions as booleans, for programs that cannot measure them themselves.

use super::{Skill, Test, Vocabulary, Watch};
use crate::dsl::Spelling;
use crate::senses::Senses;

/// How well a test must hold. `newly` needs the outer two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// It has not clearly failed.
    Nearly,
    Plainly,
    /// Its negation has clearly failed.
    Clearly,
}

impl Strictness {
    /// The margin that must be exceeded.
    pub fn margin(self) -> f32 {
        match self {
            Self::Nearly => Watch::CLEARLY_FAILED,
            Self::Plainly => 0.0,
            Self::Clearly => -Watch::CLEARLY_FAILED,
        }
    }

    /// `not x` holds nearly just where `x` does not hold clearly.
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Nearly => Self::Clearly,
            Self::Plainly => Self::Plainly,
            Self::Clearly => Self::Nearly,
        }
    }
}

/// One definition or percept, at one strictness.
#[derive(Clone, Debug)]
pub struct Flag<'a> {
    /// Fit for a ROS topic, such as `conditions/wall_ahead` or `conditions/wall_ahead/nearly`.
    pub name: String,
    pub test: &'a Test,
    pub strictness: Strictness,
}

impl Flag<'_> {
    /// `None` where its sensor has no reading.
    pub fn value(&self, vocabulary: &Vocabulary, senses: &Senses) -> Option<bool> {
        Some(Watch::new(self.test, vocabulary).margin(senses)? > self.strictness.margin())
    }
}

impl Skill {
    /// Three for each definition and percept that the program tests.
    pub fn flags(&self) -> Vec<Flag<'_>> {
        let mut flags: Vec<Flag<'_>> = Vec::new();
        for test in self.tested() {
            if flags.iter().any(|flag| flag.test == test) {
                continue;
            }
            let plain = format!("conditions/{}", ros_name(&self.vocabulary.condition_text(test)));
            let mut name = plain.clone();
            let mut numbers = 2..;
            while flags.iter().any(|flag| flag.name == name) {
                name = format!("{plain}_{}", numbers.next().unwrap_or_default());
            }
            let endings = [
                (Strictness::Plainly, ""),
                (Strictness::Nearly, "/nearly"),
                (Strictness::Clearly, "/clearly"),
            ];
            flags.extend(endings.map(|(strictness, ending)| Flag {
                name: format!("{name}{ending}"),
                test,
                strictness,
            }));
        }
        flags
    }
}

/// ROS allows ASCII letters, digits and single underscores, and no digit first.
fn ros_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.first().is_none_or(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
        words.insert(0, "condition");
    }
    words.join("_")
}
