//! The gate's settings.

use std::path::PathBuf;

use evaps_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// What becomes of camera pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Cover faces with a solid mask
    #[default]
    Mask,
    /// Keep no camera picture at all
    Drop,
}

/// The clockwise turn that brings a camera's picture upright. Written in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub enum Rotation {
    #[default]
    None,
    Quarter,
    Half,
    ThreeQuarters,
}

impl Rotation {
    pub(super) const ALL: [Self; 4] = [Self::None, Self::Quarter, Self::Half, Self::ThreeQuarters];
}

impl TryFrom<i64> for Rotation {
    type Error = Error;

    fn try_from(degrees: i64) -> Result<Self> {
        if degrees % 90 != 0 {
            return Err(Error::bad_input(format!("{degrees} is not 0, 90, 180 or 270 degrees")));
        }
        Ok(Self::ALL[(degrees / 90).rem_euclid(4) as usize])
    }
}

impl From<Rotation> for i64 {
    fn from(rotation: Rotation) -> Self {
        rotation as Self * 90
    }
}

/// The config's `[privacy]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrivacyOptions {
    #[serde(deserialize_with = "evaps_core::text::choice")]
    pub mode: Mode,
    /// YuNet's weights, in place of those that would be found.
    pub model: Option<PathBuf>,
    /// The least score, from 0 to 1, that counts as a face; a small box needs less, and a large
    /// one more. Lower hides more.
    pub threshold: f64,
    /// The side of a face's square mask, over the face's longer side.
    pub grow: f64,
    /// How the camera is mounted. Faces are sought upright; the picture itself is not turned.
    pub rotation: Rotation,
    /// Seeks faces at all four rotations, at four times the cost.
    pub all_rotations: bool,
    /// For how many frames of a stream a mask outlasts its face's last sighting.
    pub hold_frames: u32,
}

impl Default for PrivacyOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Mask,
            model: None,
            threshold: 0.3,
            grow: 1.5,
            rotation: Rotation::None,
            all_rotations: false,
            hold_frames: 5,
        }
    }
}

impl PrivacyOptions {
    /// Refuses settings under which faces would show, without loading anything.
    pub fn check(&self) -> Result<()> {
        let ranges = [
            ("threshold", self.threshold, 0.05, 0.9),
            ("grow", self.grow, 1.0, 10.0),
            ("hold_frames", self.hold_frames.into(), 0.0, 300.0),
        ];
        match ranges.into_iter().find(|(_, value, low, high)| !(low..=high).contains(&value)) {
            None => Ok(()),
            Some((key, value, low, high)) => {
                Err(Error::bad_input(format!("`{key}` is {value}; give {low} to {high}")))
            }
        }
    }
}
