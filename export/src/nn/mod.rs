//! Layers over libtorch.

mod attention;
mod gat;
mod layers;
mod lstm;
mod optimizer;
mod rotation;
mod weights;

pub use attention::{LayerShape, TransformerLayer, UNSEEN, attend};
pub use gat::{ATTENTION_SLOPE, Gat};
pub use layers::{Conv, Embedding, Linear, NORM_EPSILON, Norm};
pub use lstm::{BiLstm, Lstm, LstmLayer};
pub use optimizer::{Optimizer, Rule};
use tch::{Device, Kind, Tensor};
pub use weights::{Param, Scope, Weights};

/// How a batch goes through a network.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub device: Device,
    pub train: bool,
}

impl Pass {
    /// Evaluation on the CPU.
    pub const EXACT: Self = Self { device: Device::Cpu, train: false };

    #[must_use]
    pub fn evaluating(self) -> Self {
        Self { train: false, ..self }
    }

    /// How many rows to compute at once. A CPU takes few of like length, to waste little on padding;
    /// a GPU pays for each call and hardly for its size.
    pub fn rows_at_once(self, on_cpu: usize) -> usize {
        if self.device == Device::Cpu { on_cpu } else { 4096 }
    }

    pub fn floats(self, values: &[f32], shape: &[i64]) -> Tensor {
        Tensor::from_slice(values).view(shape).to_device(self.device)
    }

    pub fn integers(self, values: &[i64], shape: &[i64]) -> Tensor {
        Tensor::from_slice(values).view(shape).to_device(self.device)
    }
}

/// A tensor's elements in row-major order.
pub fn values(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    let flat = tensor.detach().to_device(Device::Cpu).to_kind(Kind::Float).contiguous();
    flat.copy_data(&mut values, tensor.numel());
    values
}
