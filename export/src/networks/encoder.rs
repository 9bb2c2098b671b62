//! The I/O encoder: the paper's Table 1.

use evaps_neural::context::GRID;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::nn::{Conv, Linear, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderShape {
    /// The channels of the first two convolutions.
    pub stem: i64,
    /// The channels of the residual blocks.
    pub channels: i64,
    pub width: i64,
}

pub struct Encoder {
    pub stem: [Conv; 2],
    pub blocks: [[Conv; 3]; 2],
    pub output: Linear,
}

impl Encoder {
    /// For grids of `inputs` channels.
    pub fn new(mut scope: Scope<'_>, inputs: usize, shape: EncoderShape) -> Self {
        let EncoderShape { stem, channels, width } = shape;
        let (mut inputs, mut numbers) = (inputs as i64, 0..);
        let mut conv = |outputs: i64| {
            let scope = scope.at(numbers.next().unwrap_or(0));
            Conv::new(scope, std::mem::replace(&mut inputs, outputs), outputs, 1)
        };
        let stem = [stem; 2].map(&mut conv);
        let blocks = [[channels; 3]; 2].map(|block| block.map(&mut conv));
        let cells = (GRID[0] * GRID[1]) as i64;
        Self { stem, blocks, output: Linear::new(scope.at("output"), cells * channels, width) }
    }

    /// `[tasks, EXAMPLES, width]`, from `[tasks, EXAMPLES, channels, 5, 3]`.
    pub fn forward(&self, examples: &Tensor, train: bool) -> Tensor {
        let through = |convs: &[Conv], grid: &Tensor| {
            let apply = |grid: Tensor, conv: &Conv| conv.forward(&grid, train).leaky_relu();
            convs.iter().fold(grid.shallow_clone(), apply)
        };
        let stem = through(&self.stem, &channels_last(&examples.flatten(0, 1)));
        // The first block widens its input, so its shortcut starts after the widening.
        let widened = through(&self.blocks[0][..1], &stem);
        let first = through(&self.blocks[0][1..], &widened) + widened;
        let second = through(&self.blocks[1], &first) + first;
        self.output.forward(&flatten_cells(&second)).unflatten(0, &examples.size()[..2])
    }
}

/// The same `[rows, channels, height, width]`, laid out as the CPU's kernels run fastest.
pub fn channels_last(grids: &Tensor) -> Tensor {
    grids.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2])
}

/// `[rows, cells × channels]`, each cell's channels together.
pub fn flatten_cells(grids: &Tensor) -> Tensor {
    grids.permute([0, 2, 3, 1]).flatten(1, -1)
}
