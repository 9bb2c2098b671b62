//! The part of the decoder that runs once for each example, and is pooled at every token.
//!
//! Whether a token may come next depends on what the prefix has done in each example, which a
//! summary of all five has lost. The prefix itself is the same for all, so one LSTM reads it.

use evaps_neural::context::EXAMPLES;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::nn::{Linear, Norm, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerExampleShape {
    /// The width of the layer in which an example meets the summary of all, once for a task.
    pub hidden: i64,
    /// The width of the layers that run at every token.
    pub width: i64,
}

pub struct PerExample {
    pub norm: Norm,
    /// With `summary`, the hidden layer.
    pub example: Linear,
    pub summary: Linear,
    /// An example's factor and term, which meet those that `query` makes of the prefix.
    pub key: Linear,
    pub query: Linear,
    pub layers: [Linear; 2],
    /// From the prefix, and the examples' maximum and mean.
    pub join: Linear,
    pub width: i64,
}

impl PerExample {
    /// `encoded` is the width of the encoder's output, and `prefix` that of the LSTM's.
    pub fn new(mut scope: Scope<'_>, encoded: i64, prefix: i64, shape: PerExampleShape) -> Self {
        let PerExampleShape { hidden, width } = shape;
        let norm = Norm::new(scope.at("norm"), encoded);
        let mut linear = |name, inputs, outputs| Linear::new(scope.at(name), inputs, outputs);
        Self {
            norm,
            example: linear("example", encoded, hidden),
            summary: linear("summary", encoded, hidden),
            key: linear("key", hidden, 2 * width),
            query: linear("query", prefix, 2 * width),
            layers: [linear("first", width, width), linear("second", width, width)],
            join: linear("join", prefix + 2 * width, prefix),
            width,
        }
    }

    /// `[tasks, EXAMPLES, 2 × width]`, from the encoder's output and its summary.
    pub fn keys(&self, encoded: &Tensor, summary: &Tensor, train: bool) -> Tensor {
        let each = self.norm.forward(&encoded.flatten(0, 1), train).view_as(encoded);
        let hidden = self.example.forward(&each) + self.summary.forward(summary).unsqueeze(1);
        self.key.forward(&hidden.leaky_relu())
    }

    /// The LSTM's `[rows, steps, prefix]` outputs, with what the examples say of each added.
    pub fn forward(&self, prefixes: &Tensor, keys: &Tensor) -> Tensor {
        let query = self.query.forward(prefixes).unsqueeze(2).split(self.width, 3);
        let key = keys.unsqueeze(1).split(self.width, 3);
        let met = (&query[0] * &key[0] + &query[1] + &key[1]).leaky_relu();
        let deeper = self.layers[0].forward(&met).leaky_relu() + met;
        let each = self.layers[1].forward(&deeper).leaky_relu();
        let mean = each.sum_dim_intlist(2, false, None) / EXAMPLES as f64;
        let joined = Tensor::cat(&[prefixes, &each.amax(2, false), &mean], 2);
        self.join.forward(&joined).leaky_relu() + prefixes
    }
}
