//! Numbers with units.

use crate::error::{Error, Result};
use crate::text;

#[derive(Clone, Copy)]
pub(in crate::skill) struct Unit {
    /// Each spelling with its size, the usual one first.
    spellings: &'static [(&'static str, f32)],
    example: &'static str,
    /// Anything outside is a slip of the hand.
    range: [f32; 2],
}

impl Unit {
    pub const LENGTH: Self = Self {
        spellings: &[("m", 1.0), ("cm", 0.01), ("mm", 0.001), ("metres", 1.0), ("meters", 1.0)],
        example: "0.5 m",
        range: [0.0, 1000.0],
    };
    pub const ANGLE: Self = Self {
        spellings: &[("deg", 1.0), ("degrees", 1.0), ("°", 1.0)],
        example: "90 deg",
        range: [0.0, 3600.0],
    };
    pub const TIME: Self = Self {
        spellings: &[("s", 1.0), ("seconds", 1.0), ("min", 60.0)],
        example: "2 s",
        range: [0.0, 86_400.0],
    };
    pub const SHARE: Self = Self { spellings: &[("%", 1.0)], example: "50 %", range: [0.0, 100.0] };
    pub const PIXELS: Self =
        Self { spellings: &[("px", 1.0)], example: "640 px", range: [16.0, 16_384.0] };
    pub const SPEED: Self =
        Self { spellings: &[("m/s", 1.0)], example: "0.3 m/s", range: [0.01, 3.0] };
    pub const TURN_SPEED: Self = Self {
        spellings: &[("deg/s", 1.0), ("°/s", 1.0)],
        example: "45 deg/s",
        range: [1.0, 360.0],
    };
}

/// Reads a number and its unit, and gives it in the usual unit.
pub(in crate::skill) fn quantity(words: &str, unit: Unit) -> Result<f32> {
    let folded = text::fold(words);
    let value = unit.spellings.iter().find_map(|(spelling, size)| {
        let number: f64 = folded.strip_suffix(spelling)?.trim_end().parse().ok()?;
        Some((number * f64::from(*size)) as f32)
    });
    let (Unit { example, range: [least, most], .. }, usual) = (unit, unit.spellings[0].0);
    let found: String = words.chars().take(40).collect();
    match value {
        Some(value) if (least..=most).contains(&value) => Ok(value),
        Some(_) => Err(Error::bad_input(format!("{found:?}: give {least} to {most} {usual}"))),
        None => Err(Error::bad_input(format!(
            "expected a number and its unit, such as `{example}`, found {found:?}"
        ))),
    }
}
