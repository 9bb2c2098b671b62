//! The perception network: the logit of each percept, from one camera picture.

use evaps_neural::context::CAMERA;
use serde::{Deserialize, Serialize};
use tch::kind::FLOAT_CPU;
use tch::{Kind, Tensor};

use crate::nn::{Conv, Linear, Param, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerceptionShape {
    /// The channels at half the picture's size. There are twice as many at a quarter, and four times
    /// as many at an eighth.
    pub channels: i64,
}

pub struct Perception {
    pub stem: [Conv; 2],
    /// Added to the stem's output, since a percept may depend on where in the picture a thing is.
    pub position: Param,
    pub body: [Conv; 3],
    pub hidden: Linear,
    pub output: Linear,
}

impl Perception {
    pub const BRIGHTEST: f64 = 255.0;

    pub fn new(mut scope: Scope<'_>, percepts: usize, shape: PerceptionShape) -> Self {
        let [half, quarter, eighth] = [1, 2, 4].map(|times| times * shape.channels);
        let mut conv = |number: u8, inputs, outputs, stride| {
            Conv::new(scope.at(number), inputs, outputs, stride)
        };
        let stem = [conv(0, 3, half, 2), conv(1, half, quarter, 2)];
        let body =
            [conv(2, quarter, quarter, 1), conv(3, quarter, eighth, 2), conv(4, eighth, eighth, 1)];
        // The same in every row, so that what is learned of a column holds near and far.
        let columns = Tensor::zeros([quarter, 1, CAMERA[1] as i64 / 4], FLOAT_CPU);
        Self {
            stem,
            body,
            position: scope.learned("position", &columns),
            hidden: Linear::new(scope.at("hidden"), eighth, eighth),
            output: Linear::new(scope.at("output"), eighth, percepts as i64),
        }
    }

    /// `[pictures, percepts]`, from `[pictures, rows, columns, 3]` values from 0 to 255.
    pub fn forward(&self, pictures: &Tensor, train: bool) -> Tensor {
        let through = |convs: &[Conv], input: Tensor| {
            convs.iter().fold(input, |x, conv| conv.forward(&x, train).leaky_relu())
        };
        let input = pictures.permute([0, 3, 1, 2]).to_kind(Kind::Float) / Self::BRIGHTEST;
        let features = through(&self.body, through(&self.stem, input) + &self.position.tensor);
        // A thing counts wherever it is, however few pixels it covers.
        self.output.forward(&self.hidden.forward(&features.amax([2, 3], false)).leaky_relu())
    }
}
