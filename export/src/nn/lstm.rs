//! Recurrent layers.

use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::{Param, Scope};

/// Rows are the input, forget, cell and output gates, in that order.
pub struct LstmLayer {
    pub input: Param,
    pub recurrent: Param,
    pub bias: Param,
}

impl LstmLayer {
    fn new(mut scope: Scope<'_>, inputs: i64, width: i64) -> Self {
        let bias = Tensor::zeros([4 * width], FLOAT_CPU);
        let _ = bias.narrow(0, width, width).fill_(1.0);
        Self {
            input: scope.uniform("input", &[4 * width, inputs], (3.0 / inputs as f64).sqrt()),
            recurrent: scope.uniform("recurrent", &[4 * width, width], (width as f64).powf(-0.5)),
            bias: scope.learned("bias", &bias),
        }
    }
}

pub struct Lstm {
    pub layers: Vec<LstmLayer>,
    pub width: i64,
}

impl Lstm {
    pub fn new(mut scope: Scope<'_>, inputs: i64, width: i64, depth: i64) -> Self {
        let layer = |n| LstmLayer::new(scope.at(n), if n == 0 { inputs } else { width }, width);
        Self { layers: (0..depth).map(layer).collect(), width }
    }

    pub fn depth(&self) -> i64 {
        self.layers.len() as i64
    }

    /// A state holds each layer's output and then its cell.
    pub fn state_width(&self) -> i64 {
        2 * self.depth() * self.width
    }

    /// The state before any input, with the rows and device of `like`.
    pub fn rest(&self, like: &Tensor) -> Tensor {
        Tensor::zeros([like.size()[0], self.state_width()], (like.kind(), like.device()))
    }

    /// From `[rows, steps, inputs]` and a state, the last layer's outputs and the next state.
    pub fn forward(&self, input: &Tensor, state: &Tensor) -> (Tensor, Tensor) {
        let weights = self.layers.iter().flat_map(|layer| {
            let [input, recurrent, bias] = [&layer.input, &layer.recurrent, &layer.bias]
                .map(|param| param.tensor.shallow_clone());
            [input, recurrent, bias.zeros_like(), bias]
        });
        let weights: Vec<Tensor> = weights.collect();
        let state = state.reshape([-1, self.depth(), 2, self.width]).permute([2, 1, 0, 3]);
        let state = state.contiguous().unbind(0);
        let train = weights[0].requires_grad();
        let (outputs, last, cell) =
            input.lstm(&state, &weights, true, self.depth(), 0.0, train, false, true);
        (outputs, Tensor::stack(&[last, cell], 2).transpose(0, 1).flatten(1, -1))
    }
}

/// Layers of one forward and one backward LSTM.
pub struct BiLstm {
    pub layers: Vec<[Lstm; 2]>,
}

impl BiLstm {
    /// `width` is that of one direction.
    pub fn new(mut scope: Scope<'_>, inputs: i64, width: i64, depth: i64) -> Self {
        let layer = |n| {
            let inputs = if n == 0 { inputs } else { 2 * width };
            ["forward", "backward"].map(|way| Lstm::new(scope.at(n).at(way), inputs, width, 1))
        };
        Self { layers: (0..depth).map(layer).collect() }
    }

    /// `[rows, steps, 2 × width]`. What lies past a row's length has no effect on the rest.
    pub fn forward(&self, input: &Tensor, lengths: &[i64]) -> Tensor {
        let (rows, steps) = (input.size()[0], input.size()[1]);
        let mirrored = lengths.iter().zip(0..).flat_map(|(&length, row)| {
            (0..steps).map(move |n| row * steps + if n < length { length - 1 - n } else { n })
        });
        let mirrored = Tensor::from_slice(&mirrored.collect::<Vec<_>>()).to_device(input.device());
        let mirror =
            |x: &Tensor| x.flatten(0, 1).index_select(0, &mirrored).view([rows, steps, -1]);
        self.layers.iter().fold(input.shallow_clone(), |input, [forward, backward]| {
            let rest = forward.rest(&input);
            let back = backward.forward(&mirror(&input), &rest).0;
            Tensor::cat(&[forward.forward(&input, &rest).0, mirror(&back)], 2)
        })
    }
}

#[cfg(test)]
mod tests {
    use tch::Device;

    use super::*;
    use crate::nn::Weights;

    #[test]
    fn padding_does_not_reach_either_direction() {
        let mut weights = Weights::new(1, Device::Cpu);
        let lstm = BiLstm::new(weights.scope("lstm"), 3, 4, 2);
        let input = weights.scope("test").uniform("input", &[2, 5, 3], 1.0).tensor;
        let padded = lstm.forward(&input, &[5, 3]).get(1).narrow(0, 0, 3);
        let alone = lstm.forward(&input.narrow(0, 1, 1).narrow(1, 0, 3), &[3]).get(0);
        assert!(padded.allclose(&alone, 0.0, 1e-6, false));
    }
}
