//! Finding faces of any size and rotation with a network that knows upright ones of 10 to 300 px.

use std::borrow::Cow;
use std::ops::Range;

use evaps_core::error::Result;
use evaps_neural::runtime::Graph;
use image::{RgbImage, imageops};

use super::region::Region;
use super::view::{exposures, resized, within};
use super::yunet::{Candidate, YuNet};
use super::{PrivacyOptions, Rotation};

/// A box under this many pixels needs only `SMALL_FACE_SHARE` of the threshold.
const SMALL_FACE: f32 = 32.0;
const SMALL_FACE_SHARE: f32 = 0.6;

/// At the mirrored edge any speck is symmetric, as a face is. So a box this small needs more there.
const SPECK: f32 = 14.0;

/// The box of a face that the frame cuts comes out too small.
const CUT_FACE_GROWTH: f32 = 1.3;

/// The pixels by which a small box may be off, which growing it would not make up for.
const SLACK: f32 = 4.0;

/// A picture no longer than this holds no face that is too large for the network.
const LARGEST_FACE: u32 = 256;

/// The longest side of one pass, which bounds the network's memory.
const TILE: usize = 2048;

/// A face that fits in no tile whole is larger than this, so the next pass finds it.
const TILE_OVERLAP: usize = 128;

/// No limit on the size at which a picture is searched.
pub(super) const FULL_SIZE: usize = usize::MAX;

pub(super) struct Detector {
    network: YuNet,
    threshold: f32,
    grow: f32,
    all_rotations: bool,
}

impl Detector {
    pub fn new(graph: Box<dyn Graph>, options: &PrivacyOptions) -> Self {
        let (threshold, grow) = (options.threshold as f32, options.grow as f32);
        let network = YuNet::new(graph, SMALL_FACE_SHARE * threshold);
        Self { network, threshold, grow, all_rotations: options.all_rotations }
    }

    /// The regions to cover, from one picture's views. They are searched with a longer side of
    /// `finest` at most.
    pub fn find(
        &mut self,
        views: &[RgbImage],
        mounting: Rotation,
        finest: usize,
    ) -> Result<Vec<Region>> {
        self.candidates(views, mounting, finest).map(|candidates| self.covering(candidates))
    }

    /// The score of the likeliest face, or 0 where none reaches the threshold.
    pub fn best_score(&mut self, views: &[RgbImage], mounting: Rotation) -> Result<f32> {
        let scores = self.candidates(views, mounting, FULL_SIZE)?.into_iter().map(|one| one.score);
        Ok(scores.filter(|score| *score >= self.threshold).fold(0.0, f32::max))
    }

    /// Every box that scores enough to be masked.
    fn candidates(
        &mut self,
        views: &[RgbImage],
        mounting: Rotation,
        finest: usize,
    ) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for exposure in views.iter().flat_map(exposures) {
            candidates.extend(self.at_every_size(&exposure, mounting, finest)?);
        }
        Ok(candidates)
    }

    fn at_every_size(
        &mut self,
        picture: &RgbImage,
        mounting: Rotation,
        finest: usize,
    ) -> Result<Vec<Candidate>> {
        let rotations = if self.all_rotations { &Rotation::ALL[..] } else { &[mounting] };
        let (width, height) = (picture.width() as f32, picture.height() as f32);
        let mut candidates = Vec::new();
        let mut search = |level: &RgbImage, rotations: &[Rotation]| -> Result<()> {
            let scale = (width / level.width() as f32, height / level.height() as f32);
            for &rotation in rotations {
                for Candidate { region, score } in self.scan(level, rotation)? {
                    let region = region.scaled(scale);
                    let is_cut = !region.is_inside((width, height));
                    if score
                        >= self.least_score(region, width * height, is_cut, rotation == mounting)
                    {
                        let region = region.grown(if is_cut { CUT_FACE_GROWTH } else { 1.0 });
                        candidates.push(Candidate { region, score });
                    }
                }
            }
            Ok(())
        };
        let mut level = within(picture, finest);
        search(&level, rotations)?;
        // The network's range spans a step of four. The size between is a second look at most faces.
        while level.width().max(level.height()) > LARGEST_FACE {
            for rotations in [&[mounting], rotations] {
                let (across, down) = level.dimensions();
                level = Cow::Owned(resized(&level, across.div_ceil(2), down.div_ceil(2)));
                search(&level, rotations)?;
            }
        }
        Ok(candidates)
    }

    /// A false mask costs its area, and a real face that is large scores high. So a box must score
    /// more the larger its share of the picture, the more so at an unexpected rotation. A face
    /// that the frame cuts scores low at any size.
    fn least_score(
        &self,
        region: Region,
        picture_area: f32,
        is_cut: bool,
        as_mounted: bool,
    ) -> f32 {
        let side = region.width.max(region.height);
        let caution = match (region.area() / picture_area, as_mounted) {
            _ if side < SPECK && is_cut => 0.4,
            (_, true) if side < SMALL_FACE => return SMALL_FACE_SHARE * self.threshold,
            (_, true) if is_cut => 0.0,
            (_, false) if is_cut => 0.6,
            (..0.02, true) => 0.0,
            (_, true) | (..0.02, false) => 0.2,
            (..0.1, false) => 0.4,
            (_, false) => 0.6,
        };
        self.threshold + caution * (1.0 - self.threshold)
    }

    fn scan(&mut self, picture: &RgbImage, rotation: Rotation) -> Result<Vec<Candidate>> {
        let turned = match rotation {
            Rotation::None => Cow::Borrowed(picture),
            Rotation::Quarter => Cow::Owned(imageops::rotate90(picture)),
            Rotation::Half => Cow::Owned(imageops::rotate180(picture)),
            Rotation::ThreeQuarters => Cow::Owned(imageops::rotate270(picture)),
        };
        let mut found = Vec::new();
        for rows in tiles(turned.height() as usize) {
            for columns in tiles(turned.width() as usize) {
                found.extend(self.network.scan(&turned, columns, rows.clone())?);
            }
        }
        let size = (picture.width() as f32, picture.height() as f32);
        found.iter_mut().for_each(|one| one.region = one.region.unturned(rotation, size));
        Ok(found)
    }

    /// Best first, a mask for each box that no mask covers yet. Suppressing by overlap, as is
    /// usual, would lose a face that stands close behind another.
    fn covering(&self, mut candidates: Vec<Candidate>) -> Vec<Region> {
        candidates.sort_by(|one, other| other.score.total_cmp(&one.score));
        let mut masks: Vec<Region> = Vec::new();
        for Candidate { region, .. } in candidates {
            if masks.iter().all(|mask| mask.overlap(region) < 0.9 * region.area()) {
                let square = region.squared();
                let slack = if square.width < SMALL_FACE { SLACK } else { 0.0 };
                masks.push(square.grown(self.grow).padded(slack));
            }
        }
        masks
    }
}

/// The fewest overlapping spans of about equal length that cover a side.
fn tiles(length: usize) -> impl Iterator<Item = Range<usize>> {
    let inner = length.saturating_sub(TILE_OVERLAP).max(1);
    let count = inner.div_ceil(TILE - TILE_OVERLAP);
    let step = inner.div_ceil(count);
    (0..count).map(move |index| index * step..((index + 1) * step + TILE_OVERLAP).min(length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_a_side_and_overlap() {
        for length in (1..20_000).step_by(7).chain([TILE, TILE + 1]) {
            let tiles: Vec<_> = tiles(length).collect();
            assert_eq!((tiles[0].start, tiles[tiles.len() - 1].end), (0, length));
            assert!(tiles.iter().all(|tile| (1..=TILE).contains(&tile.len())));
            assert!(tiles.windows(2).all(|pair| pair[0].end >= pair[1].start + TILE_OVERLAP));
        }
    }
}
