//! The depth and map encoders of the paper's Table 2.

use evaps_neural::context::{FRAME_HEIGHT, FRAME_WIDTH, FRAMES_PER_EXAMPLE, Frames};
use tch::Tensor;

use super::{RepairShape, channels_last, flatten_cells};
use crate::nn::{Conv, Linear, Pass, Scope};

const CHANNELS: i64 = 8;

pub struct PictureEncoder {
    pub convs: [Conv; 2],
    pub output: Linear,
}

impl PictureEncoder {
    fn new(mut scope: Scope<'_>, columns: usize, shape: &RepairShape) -> Self {
        let reduced = |size: usize| size.div_ceil(shape.stride.pow(2) as usize) as i64;
        let features = CHANNELS * reduced(FRAME_HEIGHT) * reduced(columns);
        let conv = |(n, inputs)| Conv::new(scope.at(n), inputs, CHANNELS, shape.stride);
        Self {
            convs: [(0, 1), (1, CHANNELS)].map(conv),
            output: Linear::new(scope.at("output"), features, shape.picture),
        }
    }

    fn forward(&self, pictures: &Tensor, train: bool) -> Tensor {
        let apply = |x: Tensor, conv: &Conv| conv.forward(&channels_last(&x), train).leaky_relu();
        self.output
            .forward(&flatten_cells(&self.convs.iter().fold(pictures.shallow_clone(), apply)))
    }
}

pub struct FrameEncoder {
    pub depth: PictureEncoder,
    pub map: PictureEncoder,
    /// What a frame adds to a token's evidence as its before, its after and its goal.
    pub roles: Linear,
}

impl FrameEncoder {
    pub fn new(mut scope: Scope<'_>, shape: &RepairShape) -> Self {
        let roles = FRAMES_PER_EXAMPLE as i64 * shape.evidence;
        let roles = Linear::new(scope.at("roles"), 2 * shape.picture, roles);
        // Pictures start with no say, so that they cannot drown the readings before they are learned.
        let _ = roles.weight.tensor.detach().g_mul_scalar_(0.1);
        Self {
            depth: PictureEncoder::new(scope.at("depth"), FRAME_WIDTH, shape),
            map: PictureEncoder::new(scope.at("map"), 3 * FRAME_WIDTH, shape),
            roles,
        }
    }

    /// `[frames, FRAMES_PER_EXAMPLE × evidence]`
    pub fn forward(&self, frames: &Frames, pass: Pass) -> Tensor {
        let shape = [frames.count() as i64, 1, FRAME_HEIGHT as i64, -1];
        let both = [(&self.depth, &frames.depth), (&self.map, &frames.map)]
            .map(|(encoder, pixels)| encoder.forward(&pass.floats(pixels, &shape), pass.train));
        self.roles.forward(&Tensor::cat(&both, 1).tanh())
    }
}
