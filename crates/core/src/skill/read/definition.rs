//! A line under `WHERE:`: a name, and the comparison that it stands for.

use super::motion::CLAUSES;
use super::{Unit, quantity};
use crate::error::{Error, Result};
use crate::senses::{RangeSensor, Sector, Statistic};
use crate::skill::{Comparison, Definition, Distance};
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
    Err(Error::bad_input(format!("rename the condition {name:?}: {problem}")))
}

pub(in crate::skill) fn definition(name: &str, meaning: &str) -> Result<Definition> {
    check_name(name)?;
    let meaning = text::fold(meaning);
    let (left, right) = meaning.split_once(['<', '>']).ok_or_else(|| {
        Error::bad_input(format!("expected a comparison, such as `{EXAMPLE} < 0.5 m`"))
    })?;
    let (measured, is_below) = (distance(left)?, meaning[left.len()..].starts_with('<'));
    let comparison = match (right.contains("from"), is_below) {
        (true, true) => Comparison::Exceeds(distance(right)?, measured),
        (true, false) => Comparison::Exceeds(measured, distance(right)?),
        (false, true) => Comparison::Below(measured, quantity(right.trim(), Unit::LENGTH)?),
        (false, false) => Comparison::Above(measured, quantity(right.trim(), Unit::LENGTH)?),
    };
    Ok(Definition { name: name.to_owned(), comparison })
}

fn distance(words: &str) -> Result<Distance> {
    let malformed = || {
        Error::bad_input(format!(
            "expected `nearest` or `median`, `laser` or `depth`, and a sector, such as `{EXAMPLE}`"
        ))
    };
    let words = words.replace(['\u{2212}', '\u{2013}'], "-").replace("degrees", "deg");
    let words = words.replace('°', "deg").replace("deg", " deg ");
    let words: Vec<_> = words.split_whitespace().collect();
    let ([statistic, sensor, "from", from, "to", to, "deg"]
    | [statistic, sensor, "from", from, "deg", "to", to, "deg"]) = words[..]
    else {
        return Err(malformed());
    };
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
    let degrees = |word: &str| word.parse::<i16>().ok().filter(|it| (-360..=360).contains(it));
    match (degrees(from), degrees(to)) {
        (Some(from), Some(to)) if (1..=360).contains(&(to - from)) => {
            Ok(Distance { sensor, statistic, sector: Sector { from, to } })
        }
        _ => Err(Error::bad_input(
            "give whole degrees anticlockwise from straight ahead, the smaller first, \
             such as `from -20 to 20` or `from 160 to 200`",
        )),
    }
}
