//! Embedding each example on its own.

use evaps_neural::context::{GRID, Layout};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::networks::{Encoder, EncoderShape, channels_last, flatten_cells};
use crate::nn::{Conv, Linear, Norm, Scope};

pub(super) const CELLS: i64 = (GRID[0] * GRID[1]) as i64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PairShape {
    pub encoder: EncoderShape,
    /// Bunel's encoder, which convolves input and output apart. Otherwise the paper's Table 1.
    pub apart: bool,
    /// Whether the embeddings are batch-normalized, which allows a far higher learning rate.
    pub normalized: bool,
}

/// Parts an example's grid into its input and its output.
pub(super) struct Sides {
    percept_channels: i64,
    pub channels: i64,
}

impl Sides {
    pub fn new(layout: &Layout) -> Self {
        let percept_channels = layout.percept_channels() as i64;
        Self { percept_channels, channels: layout.example_channels() as i64 - percept_channels / 2 }
    }

    /// From `[rows, channels, 5, 3]`. States are seen from the start, so the input's are zero.
    pub fn split(&self, grids: &Tensor) -> [Tensor; 2] {
        let percepts = |side| grids.slice(1, side, self.percept_channels, 2);
        let change = grids.slice(1, self.percept_channels, None, 1);
        [
            Tensor::cat(&[percepts(0), change.zeros_like()], 1),
            Tensor::cat(&[percepts(1), change], 1),
        ]
    }
}

enum Body {
    Apart { sides: Sides, stems: [Conv; 2], blocks: [[Conv; 3]; 2], output: Linear },
    Together(Encoder),
}

pub struct PairEncoder {
    body: Body,
    norm: Option<Norm>,
    pub width: i64,
}

impl PairEncoder {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: PairShape) -> Self {
        let EncoderShape { stem, channels, width } = shape.encoder;
        let body = if shape.apart {
            let sides = Sides::new(layout);
            let stems =
                ["input", "goal"].map(|side| Conv::new(scope.at(side), sides.channels, stem, 1));
            let mut conv = |block: usize, layer: usize| {
                let inputs = if layer == 0 { 2 * stem } else { channels };
                let outputs = if layer == 2 { 2 * stem } else { channels };
                Conv::new(scope.at(block).at(layer), inputs, outputs, 1)
            };
            let blocks = [0, 1].map(|block| [0, 1, 2].map(|layer| conv(block, layer)));
            let output = Linear::new(scope.at("output"), CELLS * 2 * stem, width);
            Body::Apart { sides, stems, blocks, output }
        } else {
            Body::Together(Encoder::new(
                scope.at("encoder"),
                layout.example_channels(),
                shape.encoder,
            ))
        };
        Self { body, norm: shape.normalized.then(|| Norm::new(scope.at("norm"), width)), width }
    }

    /// `[tasks, examples, width]`, from `[tasks, examples, channels, 5, 3]`.
    pub fn forward(&self, examples: &Tensor, train: bool) -> Tensor {
        let pairs = match &self.body {
            Body::Together(encoder) => encoder.forward(examples, train).flatten(0, 1),
            Body::Apart { sides, stems, blocks, output } => {
                let apply = |grid: Tensor, conv: &Conv| conv.forward(&grid, train).relu();
                let sides = sides.split(&examples.flatten(0, 1));
                let sides = [0, 1].map(|side| apply(channels_last(&sides[side]), &stems[side]));
                let block = |grid: Tensor, convs: &[Conv; 3]| {
                    convs.iter().fold(grid.shallow_clone(), apply) + grid
                };
                output.forward(&flatten_cells(&blocks.iter().fold(Tensor::cat(&sides, 1), block)))
            }
        };
        let pairs = self.norm.iter().fold(pairs, |pairs, norm| norm.forward(&pairs, train));
        pairs.unflatten(0, &examples.size()[..2])
    }
}
