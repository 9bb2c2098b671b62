//! `[sense.<percept>]`: a percept as a threshold on one number from one topic.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::{Role, Topic, duration};
use crate::domain::Percept;
use crate::domain::file::require;
use crate::error::{Error, Result};
use crate::text;

#[derive(Clone, Debug)]
pub struct Rule {
    pub percept: Percept,
    pub topic: Topic,
    pub measure: Measure,
    /// The percept is unknown when the last message is older than this.
    pub max_age: Duration,
}

#[derive(Clone, Debug)]
pub enum Measure {
    /// `x` and `y` are fractions of the picture, from its left and its top.
    Depth {
        x: [f32; 2],
        y: [f32; 2],
        range: Range,
    },
    /// Degrees, anticlockwise from the first to the second.
    Scan {
        angles: [f32; 2],
        /// `None` is the laser's, by default and not by choice.
        frame: Option<Frame>,
        no_return: Option<NoReturn>,
        /// Whether a scan with no echo at all means free space, and not a dead laser.
        open_ground: bool,
        range: Range,
    },
    Detections {
        class: String,
        min_score: f32,
        hysteresis: f32,
    },
    Bool,
}

/// Whose forward axis a sector's angles count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Frame {
    Laser,
    Base,
}

impl<'de> Deserialize<'de> for Frame {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        text::choice(reader)
    }
}

/// What a laser's driver sends for a beam that met nothing. +∞ always means that too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum NoReturn {
    Infinity,
    Zero,
    NotANumber,
    PastMaximum,
}

impl std::str::FromStr for NoReturn {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        match &*text::fold(word) {
            "inf" | "+inf" | "infinity" => Ok(Self::Infinity),
            "0" | "0.0" | "zero" => Ok(Self::Zero),
            "nan" => Ok(Self::NotANumber),
            "max" => Ok(Self::PastMaximum),
            _ => Err(Error::bad_input(format!(
                "{word:?}: give inf, 0, nan, or max for a number past the laser's maximum"
            ))),
        }
    }
}

impl TryFrom<toml::Value> for NoReturn {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl std::fmt::Display for NoReturn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Infinity => "inf",
            Self::Zero => "0",
            Self::NotANumber => "nan",
            Self::PastMaximum => "max",
        })
    }
}

/// How many distances become near or far.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// At this many metres or fewer, it is near.
    pub limit: f32,
    /// It becomes far only this much beyond the limit.
    pub hysteresis: f32,
    pub holds_when_far: bool,
    /// Which distance counts: 0 is the nearest, 50 the median.
    pub percentile: f32,
    /// The share of pixels or beams that must have a reading for it to be far.
    pub min_valid: f32,
}

impl Measure {
    pub fn role(&self) -> Role {
        match self {
            Self::Depth { .. } => Role::Depth,
            Self::Scan { .. } => Role::Scan,
            Self::Detections { .. } => Role::Detections,
            Self::Bool => Role::Bool,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::domain) struct RuleTable {
    depth: Option<Topic>,
    scan: Option<Topic>,
    detections: Option<Topic>,
    bool: Option<Topic>,
    x: Option<[f32; 2]>,
    y: Option<[f32; 2]>,
    angles: Option<[f32; 2]>,
    frame: Option<Frame>,
    no_return: Option<NoReturn>,
    open_ground: Option<bool>,
    farther_than: Option<f32>,
    nearer_than: Option<f32>,
    percentile: Option<f32>,
    min_valid: Option<f32>,
    class: Option<String>,
    min_score: Option<f32>,
    hysteresis: Option<f32>,
    max_age: Option<f64>,
}

impl RuleTable {
    pub(super) fn check(mut self, percept: Percept) -> Result<Rule> {
        let topics =
            (self.depth.take(), self.scan.take(), self.detections.take(), self.bool.take());
        let (topic, measure) = match topics {
            (Some(topic), None, None, None) => {
                let (x, y) = (span("x", self.x.take())?, span("y", self.y.take())?);
                (topic, Measure::Depth { x, y, range: self.range(5.0)? })
            }
            (None, Some(topic), None, None) => {
                let (angles, range) = (self.sector()?, self.range(0.0)?);
                let (frame, no_return) = (self.frame.take(), self.no_return.take());
                let open_ground = self.open_ground.take().unwrap_or_default();
                (topic, Measure::Scan { angles, frame, no_return, open_ground, range })
            }
            (None, None, Some(topic), None) => (topic, self.class()?),
            (None, None, None, Some(topic)) => (topic, Measure::Bool),
            _ => {
                return Err(Error::bad_input(
                    "name its topic in one of `depth`, `scan`, `detections` and `bool`",
                ));
            }
        };
        if let Some(key) = self.unused_key() {
            return Err(Error::bad_input(format!(
                "`{key}` does not apply to this sensor; remove it"
            )));
        }
        Ok(Rule {
            percept,
            topic,
            measure,
            max_age: duration("max_age", self.max_age.unwrap_or(1.0))?,
        })
    }

    fn range(&mut self, percentile: f32) -> Result<Range> {
        let (key, limit, holds_when_far) = match (self.farther_than.take(), self.nearer_than.take())
        {
            (Some(limit), None) => ("farther_than", limit, true),
            (None, Some(limit)) => ("nearer_than", limit, false),
            _ => return Err(Error::bad_input("give one of `farther_than` and `nearer_than`")),
        };
        require(limit > 0.0 && limit.is_finite(), format!("{key}: give metres, above zero"))?;
        Ok(Range {
            limit,
            holds_when_far,
            hysteresis: up_to("hysteresis", self.hysteresis.take().unwrap_or(0.05), 100.0)?,
            percentile: up_to("percentile", self.percentile.take().unwrap_or(percentile), 100.0)?,
            min_valid: up_to("min_valid", self.min_valid.take().unwrap_or(0.6), 1.0)?,
        })
    }

    fn sector(&mut self) -> Result<[f32; 2]> {
        let fits = |[from, to]: &[f32; 2]| from < to && to - from <= 360.0;
        self.angles.take().filter(fits).ok_or_else(|| {
            Error::bad_input(
                "angles: give degrees anticlockwise from straight ahead, the smaller first, \
                 such as [-20, 20] or [160, 200]",
            )
        })
    }

    fn class(&mut self) -> Result<Measure> {
        let class = self.class.take().filter(|class| !class.trim().is_empty());
        let class =
            class.ok_or_else(|| Error::bad_input("class: give the detector's `class_id`"))?;
        let min_score = up_to("min_score", self.min_score.take().unwrap_or(0.5), 1.0)?;
        let hysteresis = self.hysteresis.take().unwrap_or(min_score.min(0.1));
        Ok(Measure::Detections {
            class,
            min_score,
            hysteresis: up_to("hysteresis", hysteresis, min_score)?,
        })
    }

    /// Each sensor takes the keys that it uses, so any that is left belongs to another.
    fn unused_key(&self) -> Option<&'static str> {
        let left = [
            ("x", self.x.is_some()),
            ("y", self.y.is_some()),
            ("angles", self.angles.is_some()),
            ("frame", self.frame.is_some()),
            ("no_return", self.no_return.is_some()),
            ("open_ground", self.open_ground.is_some()),
            ("farther_than", self.farther_than.is_some()),
            ("nearer_than", self.nearer_than.is_some()),
            ("percentile", self.percentile.is_some()),
            ("min_valid", self.min_valid.is_some()),
            ("class", self.class.is_some()),
            ("min_score", self.min_score.is_some()),
            ("hysteresis", self.hysteresis.is_some()),
        ];
        left.into_iter().find_map(|(key, given)| given.then_some(key))
    }
}

fn span(key: &str, given: Option<[f32; 2]>) -> Result<[f32; 2]> {
    let [from, to] = given.unwrap_or([0.0, 1.0]);
    require(
        0.0 <= from && from < to && to <= 1.0,
        format!("{key}: give two fractions of the picture, the smaller first, such as [0.3, 0.7]"),
    )?;
    Ok([from, to])
}

fn up_to(key: &str, value: f32, most: f32) -> Result<f32> {
    require((0.0..=most).contains(&value), format!("{key}: give a number from 0 to {most}"))?;
    Ok(value)
}
