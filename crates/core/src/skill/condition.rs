//! A skill's conditions, and how they are judged on the senses.

use std::sync::Arc;

use super::{Appearance, Sighting, Thing, Vocabulary};
use crate::domain::Percept;
use crate::dsl::Width;
use crate::senses::{RangeSensor, Sector, Senses, Statistic};

/// Nothing in range counts as this many metres, so that two open sides compare as equal.
const OUT_OF_RANGE: f32 = 20.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// Never holds: a person ends the run. It stands only in `UNTIL STOPPED:`.
    Stopped,
    /// One of the vocabulary's definitions, by its index.
    Defined(usize),
    Percept(Percept),
    Not(Box<Test>),
    /// Holds once the test has clearly failed during this motion, and then holds.
    Newly(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// A named condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub comparison: Comparison,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Comparison {
    Below(Distance, f32),
    Above(Distance, f32),
    /// The first is the larger.
    Exceeds(Distance, Distance),
    /// A thing's number is above so many percent.
    Sees(Arc<Thing>, Gauge, f32),
}

/// One number of a thing, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gauge {
    /// How well the best of a sector matches it.
    Match(Sector),
    /// How much of the picture's width it takes up ahead, which grows as the robot nears it.
    Size,
}

impl Gauge {
    pub fn measure(self, appearance: &Appearance, senses: &Senses) -> Option<f32> {
        Some(match self {
            Self::Match(sector) => appearance.find(senses, sector)?.matches,
            Self::Size => {
                let sighting = appearance.find(senses, Appearance::AHEAD)?;
                if sighting.matches > Sighting::FOLLOWED { sighting.size } else { 0.0 }
            }
        })
    }
}

/// One number of a range sensor, in metres.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distance {
    pub sensor: RangeSensor,
    pub statistic: Statistic,
    pub sector: Sector,
}

impl Distance {
    pub fn measure(self, senses: &Senses) -> Option<f32> {
        let metres = senses.ranges(self.sensor)?.measure(self.sector, self.statistic)?;
        Some(metres.min(OUT_OF_RANGE))
    }
}

impl Comparison {
    /// The number that is measured, and the limit that it is compared with.
    pub fn measure(&self, senses: &Senses) -> Option<[f32; 2]> {
        Some(match *self {
            Self::Below(distance, limit) | Self::Above(distance, limit) => {
                [distance.measure(senses)?, limit]
            }
            Self::Exceeds(one, other) => [one.measure(senses)?, other.measure(senses)?],
            Self::Sees(ref thing, gauge, limit) => {
                [100.0 * gauge.measure(&thing.appearance, senses)?, limit]
            }
        })
    }

    /// How far the number is past its limit. The comparison holds where this is above zero.
    pub fn margin(&self, senses: &Senses) -> Option<f32> {
        let [number, limit] = self.measure(senses)?;
        Some(match self {
            Self::Below(..) => limit - number,
            Self::Sees(..) => (number - limit) / 100.0,
            _ => number - limit,
        })
    }

    /// Of the number and its limit.
    pub fn unit(&self) -> &'static str {
        if self.thing().is_some() { "%" } else { "m" }
    }

    pub fn thing(&self) -> Option<&Thing> {
        if let Self::Sees(thing, ..) = self { Some(thing) } else { None }
    }

    pub fn sensors(&self) -> Vec<RangeSensor> {
        match self {
            Self::Below(distance, _) | Self::Above(distance, _) => vec![distance.sensor],
            Self::Exceeds(one, other) => vec![one.sensor, other.sensor],
            Self::Sees(..) => Vec::new(),
        }
    }
}

impl Test {
    /// `None` where a sensor that it needs has no reading.
    pub fn holds(&self, vocabulary: &Vocabulary, senses: &Senses) -> Option<bool> {
        Watch::new(self, vocabulary).margin(senses).map(|margin| margin > 0.0)
    }

    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Not(test) => *test,
            test => Self::Not(Box::new(test)),
        }
    }

    /// The definitions and percepts in it.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Stopped => Vec::new(),
            Self::Defined(_) | Self::Percept(_) => vec![self],
            Self::Not(test) | Self::Newly(test) => test.leaves(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::leaves).collect(),
        }
    }
}

impl Width for Test {
    fn header_tokens(&self) -> usize {
        1
    }
}

/// A test that is followed through one motion, which `newly` needs.
#[derive(Clone, Debug)]
pub struct Watch<'a> {
    test: &'a Test,
    vocabulary: &'a Vocabulary,
    /// A bit for each `newly`, in the order of the text: whether its test has clearly failed.
    armed: u64,
}

impl<'a> Watch<'a> {
    /// A test has clearly failed at this margin, which a sensor's noise does not reach.
    pub const CLEARLY_FAILED: f32 = -0.1;

    pub fn new(test: &'a Test, vocabulary: &'a Vocabulary) -> Self {
        Self { test, vocabulary, armed: 0 }
    }

    /// Above zero where the test holds, and in metres where it compares distances. A percept gives
    /// 1 or −1. `None` where a sensor that it needs has no reading.
    pub fn margin(&mut self, senses: &Senses) -> Option<f32> {
        self.judge(self.test, senses, &mut 1)
    }

    fn judge(&mut self, test: &Test, senses: &Senses, bit: &mut u64) -> Option<f32> {
        match test {
            Test::Stopped => Some(-1.0),
            Test::Defined(index) => {
                let margin = self.vocabulary.definitions.get(*index)?.comparison.margin(senses)?;
                // On the limit it fails, so its negation has to hold.
                Some(if margin == 0.0 { -f32::MIN_POSITIVE } else { margin })
            }
            Test::Percept(percept) => Some(if senses.percepts.get(*percept)? { 1.0 } else { -1.0 }),
            Test::Not(test) => Some(-self.judge(test, senses, bit)?),
            Test::Newly(test) => {
                let own = std::mem::replace(bit, bit.rotate_left(1));
                let margin = self.judge(test, senses, bit)?;
                if margin <= Self::CLEARLY_FAILED {
                    self.armed |= own;
                }
                Some(if self.armed & own == 0 { -1.0 } else { margin })
            }
            Test::All(tests) | Test::Any(tests) => {
                // All are judged before any unknown one counts, so that each `newly` keeps its bit.
                let margins: Vec<_> =
                    tests.iter().map(|one| self.judge(one, senses, bit)).collect();
                let combine = if matches!(test, Test::All(_)) { f32::min } else { f32::max };
                margins.into_iter().reduce(|one, other| Some(combine(one?, other?)))?
            }
        }
    }
}
