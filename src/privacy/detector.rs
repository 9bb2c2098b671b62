//! Finding faces of any size and rotation with a network that knows upright ones of 10 to 300 px.

use std::borrow::Cow;
use std::ops::Range;

use image::{RgbImage, imageops};

use super::region::Region;
use super::yunet::{Candidate, YuNet};
use super::{PrivacyOptions, Rotation};
use crate::error::Result;
use crate::runtime::Graph;

/// Each pass for nearer faces is this many times smaller than the one before.
const REDUCTION: usize = 4;

/// A picture no longer than this holds no face that is too large for the network.
const LARGEST_FACE: u32 = 256;

/// The longest side of one pass, which bounds the network's memory.
const TILE: usize = 2048;

/// A face that fits in no tile whole is larger than this, so the next pass finds it.
const TILE_OVERLAP: usize = 128;

pub(super) struct Detector {
    network: YuNet,
    grow: f32,
    all_rotations: bool,
}

impl Detector {
    pub fn new(graph: Box<dyn Graph>, options: &PrivacyOptions) -> Self {
        let network = YuNet::new(graph, options.threshold as f32);
        Self { network, grow: options.grow as f32, all_rotations: options.all_rotations }
    }

    /// The regions to cover.
    pub fn find(&mut self, picture: &RgbImage, mounting: Rotation) -> Result<Vec<Region>> {
        let rotations = if self.all_rotations { &Rotation::ALL[..] } else { &[mounting] };
        let mut candidates = Vec::new();
        let (mut level, mut scale) = (Cow::Borrowed(picture), 1.0);
        loop {
            for &rotation in rotations {
                let found = self.scan(&level, rotation)?.into_iter();
                candidates
                    .extend(found.map(|one| Candidate { region: one.region.scaled(scale), ..one }));
            }
            if level.width().max(level.height()) <= LARGEST_FACE {
                break;
            }
            (level, scale) = (Cow::Owned(reduced(&level)), scale * REDUCTION as f32);
        }
        Ok(distinct(candidates).into_iter().map(|face| face.grown(self.grow)).collect())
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
}

/// The fewest overlapping spans of about equal length that cover a side.
fn tiles(length: usize) -> impl Iterator<Item = Range<usize>> {
    let inner = length.saturating_sub(TILE_OVERLAP).max(1);
    let count = inner.div_ceil(TILE - TILE_OVERLAP);
    let step = inner.div_ceil(count);
    (0..count).map(move |index| index * step..((index + 1) * step + TILE_OVERLAP).min(length))
}

/// Each pixel the mean of a square of the picture's. A ragged edge repeats its last pixel.
fn reduced(picture: &RgbImage) -> RgbImage {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let (across, down) = (width.div_ceil(REDUCTION), height.div_ceil(REDUCTION));
    let mut small = RgbImage::new(across as u32, down as u32);
    let mut sums = vec![0_u16; 3 * width];
    for (y, target) in small.chunks_exact_mut(3 * across).enumerate() {
        sums.fill(0);
        for row in (0..REDUCTION).map(|row| (y * REDUCTION + row).min(height - 1)) {
            let source = &picture.as_raw()[3 * width * row..];
            sums.iter_mut().zip(source).for_each(|(sum, &sample)| *sum += u16::from(sample));
        }
        let columns = sums.as_chunks::<3>().0;
        for (x, pixel) in target.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let mut total = [0; 3];
            for column in (0..REDUCTION).map(|at| columns[(x * REDUCTION + at).min(width - 1)]) {
                total = [total[0] + column[0], total[1] + column[1], total[2] + column[2]];
            }
            *pixel = total.map(|sum| (sum / (REDUCTION * REDUCTION) as u16) as u8);
        }
    }
    small
}

/// One region for each face: the best-scoring of those that overlap much.
fn distinct(mut candidates: Vec<Candidate>) -> Vec<Region> {
    candidates.sort_by(|one, other| other.score.total_cmp(&one.score));
    let mut faces: Vec<Region> = Vec::new();
    for Candidate { region, .. } in candidates {
        let same = |face: &Region| {
            let shared = face.overlap(region);
            shared > 0.3 * (face.area() + region.area() - shared)
        };
        if !faces.iter().any(same) {
            faces.push(region);
        }
    }
    faces
}
