//! A line under `WHERE:`: a name, and the comparison that it stands for.

use super::motion::CLAUSES;
use super::{Unit, quantity};
use crate::error::{Error, Result};
use crate::senses::{RangeSensor, Sector, Statistic, bearing_across};
use crate::skill::{Appearance, Comparison, Definition, Distance, Gauge, Vocabulary};
use crate::text;

const KEYWORDS: [&str; 5] = ["and", "or", "not", "newly", "stopped"];
const MAX_NAME_BYTES: usize = 200;
const EXAMPLE: &str = "nearest laser from -15 to 15 deg";

/// Refuses a name that a program could not be read with.
pub fn check_name(name: &str) -> Result<()> {
    let is_keyword = |word: &&str| {
        KEYWORDS.iter().chain(&CLAUSES).any(|keyword| keyword.eq_ignore_ascii_case(word))
    };
    let is_reserved = |sign: &char| sign.is_control() || "=,:#".contains(*sign);
    let problem = if name.trim().is_empty() || name.len() > MAX_NAME_BYTES {
        format!("give it 1 to {MAX_NAME_BYTES} bytes")
    } else if let Some(word) = name.split_whitespace().find(is_keyword) {
        format!("{word:?} is a word of the language")
    } else if let Some(sign) = name.chars().find(is_reserved) {
        format!("a name cannot hold {sign:?}")
    } else {
        return Ok(());
    };
    let name: String = name.chars().take(MAX_NAME_BYTES).collect();
    Err(Error::bad_input(format!("rename {name:?}: {problem}")))
}

impl Vocabulary {
    pub(in crate::skill) fn definition(&self, name: &str, meaning: &str) -> Result<Definition> {
        check_name(name)?;
        let meaning = text::fold(meaning);
        // The last, since a thing's name may have one too.
        let (left, right) = meaning.rsplit_once(['<', '>']).ok_or_else(|| {
            Error::bad_input(format!("expected a comparison, such as `{EXAMPLE} < 0.5 m`"))
        })?;
        let (is_below, right) = (meaning[left.len()..].starts_with('<'), right.trim());
        let comparison = match (left.trim().split_once(" of "), right.contains("from"), is_below) {
            (Some(("match" | "size", _)), _, true) => {
                return Err(Error::bad_input(
                    "write `>` here, and `not` where the program tests it",
                ));
            }
            (Some(("size", thing)), ..) => {
                Comparison::Sees(self.thing(thing)?, Gauge::Size, quantity(right, Unit::SHARE)?)
            }
            (Some(("match", words)), ..) => self.matching(words, quantity(right, Unit::SHARE)?)?,
            (_, true, true) => Comparison::Exceeds(distance(right)?, distance(left)?),
            (_, true, false) => Comparison::Exceeds(distance(left)?, distance(right)?),
            (_, false, true) => Comparison::Below(distance(left)?, quantity(right, Unit::LENGTH)?),
            (_, false, false) => Comparison::Above(distance(left)?, quantity(right, Unit::LENGTH)?),
        };
        Ok(Definition { name: name.to_owned(), comparison })
    }

    /// `words` are a thing's name, and perhaps a sector.
    fn matching(&self, words: &str, limit: f32) -> Result<Comparison> {
        let (thing, sector) = match (self.thing(words), words.rsplit_once(" from ")) {
            (Err(_), Some((name, degrees))) => (self.thing(name)?, sector(degrees)?),
            (thing, _) => (thing?, Appearance::ANYWHERE),
        };
        let edge = bearing_across(0.0).round() as i16;
        if !(2 - edge..edge - 1).any(|bearing| sector.contains(f32::from(bearing))) {
            return Err(Error::bad_input(format!(
                "the camera sees only from -{edge} to {edge} deg; give a sector within that"
            )));
        }
        Ok(Comparison::Sees(thing, Gauge::Match(sector), limit))
    }
}

fn distance(words: &str) -> Result<Distance> {
    let malformed = || {
        Error::bad_input(format!(
            "expected `nearest` or `median`, `laser` or `depth`, and a sector, such as `{EXAMPLE}`"
        ))
    };
    let (measure, degrees) = words.trim().split_once(" from ").ok_or_else(malformed)?;
    let (statistic, sensor) = measure.split_once(' ').ok_or_else(malformed)?;
    let statistic = match statistic {
        "nearest" => Statistic::Nearest,
        "median" => Statistic::Median,
        _ => return Err(malformed()),
    };
    let sensor = match sensor {
        "laser" => RangeSensor::Laser,
        "depth" => RangeSensor::Depth,
        _ => return Err(malformed()),
    };
    Ok(Distance { sensor, statistic, sector: sector(degrees)? })
}

/// `words` follow `from`.
fn sector(words: &str) -> Result<Sector> {
    let words = words.replace(['\u{2212}', '\u{2013}'], "-").replace("degrees", "deg");
    let words = words.replace('°', "deg").replace("deg", " deg ");
    let (from, to) = match words.split_whitespace().collect::<Vec<_>>()[..] {
        [from, "to", to, "deg"] | [from, "deg", "to", to, "deg"] => (from, to),
        _ => ("", ""),
    };
    let degrees = |word: &str| word.parse::<i16>().ok().filter(|it| (-360..=360).contains(it));
    match (degrees(from), degrees(to)) {
        (Some(from), Some(to)) if (1..=360).contains(&(to - from)) => Ok(Sector { from, to }),
        _ => Err(Error::bad_input(
            "give whole degrees anticlockwise from straight ahead, the smaller first, \
             such as `from -20 to 20 deg` or `from 160 to 200 deg`",
        )),
    }
}
