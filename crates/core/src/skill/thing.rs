//! Things that a skill looks for, and how they are found in what the camera shows.

use std::fmt;

use crate::senses::{Features, Patches, Sector, Senses, Sight};
use crate::text;

/// A look's score for a picture is the mean of this many patches, which one stray patch cannot carry.
pub(crate) const BEST_PATCHES: usize = 3;
/// Degrees. A sector that is narrower than a column of patches gets the nearest column.
const HALF_COLUMN: f32 = 2.6;
/// Scores this far from the limit are e times likelier to be the thing, or not to be.
const SCORE_BLUR: f32 = 0.075;
/// A patch beside the thing's best is part of it from this share of its score.
const PART_OF_IT: f32 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    pub name: String,
    pub appearance: Appearance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Appearance {
    Look(Box<Look>),
    /// What a detector calls it.
    Class(String),
}

/// A linear score of a patch: about 0 for the background, and 1 where the thing begins to count.
#[derive(Clone, Debug, PartialEq)]
pub struct Look {
    pub weights: [i8; Patches::CHANNELS],
    pub scale: f32,
    pub bias: f32,
}

/// What is most like a thing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sighting {
    /// From 0 to 1. Above [`Self::FOUND`], it is the thing.
    pub matches: f32,
    /// Degrees anticlockwise from straight ahead.
    pub bearing: f32,
    /// The root of its area, as a share of the picture's width.
    pub size: f32,
    /// Left, top, right and bottom, as shares of the picture. Only a look has one.
    pub region: [f32; 4],
}

impl Sighting {
    pub const FOUND: f32 = 0.5;
    /// A thing that has been found is followed down to this, as its look changes with distance.
    pub const FOLLOWED: f32 = 0.02;
}

impl Appearance {
    pub const AHEAD: Sector = Sector { from: -20, to: 20 };
    /// Where it lies once a person, or a lagging camera, has turned to it.
    pub const FACED: Sector = Sector { from: -25, to: 25 };
    pub const ANYWHERE: Sector = Sector { from: -180, to: 180 };

    /// `None` where the camera or the detector shows nothing of the sector.
    pub fn find(&self, senses: &Senses, sector: Sector) -> Option<Sighting> {
        match self {
            Self::Look(look) => look.find(senses.sight.as_ref()?, sector),
            Self::Class(class) => {
                let class = text::fold(class);
                let own = (senses.detections.as_ref()?.iter())
                    .filter(|it| sector.contains(it.bearing) && text::fold(&it.class) == class);
                let best = own.max_by(|one, other| one.score.total_cmp(&other.score));
                Some(best.map_or_else(Sighting::default, |it| Sighting {
                    matches: it.score,
                    bearing: it.bearing,
                    size: it.size,
                    region: [0.0; 4],
                }))
            }
        }
    }
}

impl Look {
    /// `weights` apply to features from 0 to 1.
    pub fn new(weights: &[f32], bias: f32) -> Self {
        let step = weights.iter().fold(f32::MIN_POSITIVE, |most, it| it.abs().max(most)) / 127.0;
        Self {
            weights: std::array::from_fn(|at| (weights[at] / step).round() as i8),
            scale: step,
            bias,
        }
    }

    fn score(&self, features: &Features) -> f32 {
        let products =
            self.weights.iter().zip(features).map(|(w, x)| i32::from(*w) * i32::from(*x));
        self.scale * products.sum::<i32>() as f32 / 255.0 + self.bias
    }

    fn find(&self, sight: &Sight, sector: Sector) -> Option<Sighting> {
        let scores: Vec<f32> =
            sight.patches().ok()?.features().iter().map(|it| self.score(it)).collect();
        let mut ranked = patches_within(sight, sector);
        ranked.sort_by(|one, other| scores[*other].total_cmp(&scores[*one]));
        let best = ranked.get(..BEST_PATCHES)?;
        let score = best.iter().map(|at| scores[*at]).sum::<f32>() / BEST_PATCHES as f32;
        let whole = connected(best[0], |at| scores[at] > PART_OF_IT * score);
        let (columns, rows) = (Patches::COLUMNS as f32, Patches::ROWS as f32);
        let corners = whole.iter().map(|at| (at % Patches::COLUMNS, at / Patches::COLUMNS));
        let corners = corners.map(|(column, row)| (column as f32 / columns, row as f32 / rows));
        let across = corners.clone().map(|(x, _)| x).sum::<f32>() / whole.len() as f32;
        Some(Sighting {
            matches: 1.0 / (1.0 + ((1.0 - score) / SCORE_BLUR).exp()),
            bearing: sight.bearing(across + 0.5 / columns),
            size: (whole.len() as f32).sqrt() / columns,
            region: corners.fold([1.0, 1.0, 0.0, 0.0], |[left, top, right, bottom], (x, y)| {
                [x.min(left), y.min(top), right.max(x + 1.0 / columns), bottom.max(y + 1.0 / rows)]
            }),
        })
    }
}

pub(crate) fn patches_within(sight: &Sight, sector: Sector) -> Vec<usize> {
    let is_within: [bool; Patches::COLUMNS] = std::array::from_fn(|column| {
        let bearing = sight.bearing((column as f32 + 0.5) / Patches::COLUMNS as f32);
        sector.contains(bearing) || (bearing - f32::from(sector.bearing())).abs() < HALF_COLUMN
    });
    (0..Patches::COUNT).filter(|at| is_within[at % Patches::COLUMNS]).collect()
}

/// The patches that touch `first`, or one another, and `belong`.
fn connected(first: usize, belongs: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut found, mut next) = (vec![first], 0);
    while let Some(&at) = found.get(next) {
        let column = at % Patches::COLUMNS;
        let neighbours = [
            (column > 0).then(|| at - 1),
            (column + 1 < Patches::COLUMNS).then_some(at + 1),
            at.checked_sub(Patches::COLUMNS),
            Some(at + Patches::COLUMNS).filter(|below| *below < Patches::COUNT),
        ];
        for neighbour in neighbours.into_iter().flatten() {
            if belongs(neighbour) && !found.contains(&neighbour) {
                found.push(neighbour);
            }
        }
        next += 1;
    }
    found
}

/// As it stands under `THINGS:`. The 1 names the encoder, since a look means nothing to another.
impl fmt::Display for Appearance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(class) => write!(formatter, "class {}", serde_json::Value::from(&**class)),
            Self::Look(look) => {
                write!(formatter, "look 1 {} {} ", look.scale, look.bias)?;
                look.weights.iter().try_for_each(|weight| write!(formatter, "{weight:02x}"))
            }
        }
    }
}
