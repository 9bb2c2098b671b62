//! One pass of YuNet (Wu, Peng and Yu, 2023): its input layout and the meaning of its outputs.

use std::ops::Range;

use evaps_core::error::{Error, Result};
use evaps_neural::runtime::{Graph, Input, Values};
use image::RgbImage;

use super::region::Region;

const STRIDES: [usize; 3] = [8, 16, 32];
const OUTPUTS: [&str; 9] =
    ["cls_8", "obj_8", "bbox_8", "cls_16", "obj_16", "bbox_16", "cls_32", "obj_32", "bbox_32"];

/// The picture is mirrored this far past each edge, which completes a face that the edge cuts.
const MARGIN: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub region: Region,
    pub score: f32,
}

pub(super) struct YuNet {
    graph: Box<dyn Graph>,
    threshold: f32,
    /// Kept between frames to spare an allocation of megabytes.
    input: Vec<f32>,
}

impl YuNet {
    pub fn new(graph: Box<dyn Graph>, threshold: f32) -> Self {
        Self { graph, threshold, input: Vec::new() }
    }

    /// Every box that reaches the threshold in a part of a picture, in the picture's coordinates.
    pub fn scan(
        &mut self,
        picture: &RgbImage,
        columns: Range<usize>,
        rows: Range<usize>,
    ) -> Result<Vec<Candidate>> {
        // The network adds feature maps whose sizes agree only for multiples of its last stride.
        let [width, height] =
            [&columns, &rows].map(|side| (side.len() + 2 * MARGIN).next_multiple_of(32));
        let corner = (columns.start as f32 - MARGIN as f32, rows.start as f32 - MARGIN as f32);
        self.fill(picture, columns, rows, (width, height));
        let shape = [1, 3, height, width];
        let values = Values::F32(&self.input[..3 * width * height]);
        let input = Input { name: "input", shape: &shape, values };
        let outputs = self.graph.run(&[input], &OUTPUTS)?;

        let mut candidates = Vec::new();
        for (level, stride) in STRIDES.into_iter().enumerate() {
            let (across, cells) = (width / stride, width / stride * (height / stride));
            // NaN would compare as "no face".
            let output = |index: usize, each: usize| {
                (outputs.get(3 * level + index).map(|tensor| &tensor.values[..]))
                    .filter(|values| values.len() == each * cells)
                    .filter(|values| values.iter().fold(true, |all, value| all & value.is_finite()))
                    .ok_or_else(|| Error::internal("the face detector's output makes no sense"))
            };
            let (class, object, boxes) = (output(0, 1)?, output(1, 1)?, output(2, 4)?);
            for (cell, &[right, down, wide, tall]) in boxes.as_chunks().0.iter().enumerate() {
                let squared_score = class[cell] * object[cell];
                if squared_score >= self.threshold * self.threshold {
                    let (x, y) = ((cell % across) as f32 + right, (cell / across) as f32 + down);
                    let (width, height) = (wide.min(10.0).exp(), tall.min(10.0).exp());
                    let region = Region { x, y, width, height }
                        .scaled((stride as f32, stride as f32))
                        .moved(corner);
                    candidates.push(Candidate { region, score: squared_score.sqrt() });
                }
            }
        }
        Ok(candidates)
    }

    /// Planes of blue, green and red, from 0 to 255. Past the margin they are black.
    fn fill(
        &mut self,
        picture: &RgbImage,
        columns: Range<usize>,
        rows: Range<usize>,
        (width, height): (usize, usize),
    ) {
        // The buffer only grows: passes of two sizes take turns, and each writes all of its part.
        self.input.resize(self.input.len().max(3 * width * height), 0.0);
        let pixels = picture.as_raw().as_chunks::<3>().0;
        // Pixels widened to words first let the compiler convert several at once.
        let mut words = vec![0; width];
        for index in 0..height {
            if index < rows.len() + 2 * MARGIN {
                let row = rows.start + mirrored(index, rows.len());
                let source = &pixels[row * picture.width() as usize..][columns.clone()];
                widen(source, &mut words[MARGIN..]);
                for at in (0..MARGIN).chain(MARGIN + source.len()..2 * MARGIN + source.len()) {
                    words[at] = words[MARGIN + mirrored(at, source.len())];
                }
            } else {
                words.fill(0);
            }
            for (plane, shift) in [16, 8, 0].into_iter().enumerate() {
                let target = &mut self.input[(plane * height + index) * width..];
                for (value, word) in target.iter_mut().zip(&words) {
                    *value = (word >> shift & 0xff) as f32;
                }
            }
        }
    }
}

/// The pixel that shows at `index` of a side with its margins.
fn mirrored(index: usize, length: usize) -> usize {
    let from_start = index.checked_sub(MARGIN).unwrap_or_else(|| MARGIN - 1 - index);
    from_start.min((2 * length - 1).saturating_sub(from_start))
}

/// Each pixel into the low three bytes of a word. Four at a time take four loads, not twelve.
fn widen(pixels: &[[u8; 3]], words: &mut [u32]) {
    let (fours, rest) = pixels.as_chunks::<4>();
    for (words, four) in words.as_chunks_mut().0.iter_mut().zip(fours) {
        let bytes = four.as_flattened();
        let word = |at: usize| {
            u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
        };
        *words = [word(0), word(3), word(6), word(8) >> 8];
    }
    for (word, &[red, green, blue]) in words[4 * fours.len()..].iter_mut().zip(rest) {
        *word = u32::from_le_bytes([red, green, blue, 0]);
    }
}
