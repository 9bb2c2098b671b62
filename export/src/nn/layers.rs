//! Linear, embedding, normalizing and convolving layers.

use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::{Param, Scope};

pub const NORM_EPSILON: f64 = 1e-5;
const NORM_MOMENTUM: f64 = 0.1;

pub struct Linear {
    /// `[outputs, inputs]`
    pub weight: Param,
    pub bias: Param,
}

impl Linear {
    pub fn new(mut scope: Scope<'_>, inputs: i64, outputs: i64) -> Self {
        let weight = scope.uniform("weight", &[outputs, inputs], (1.0 / inputs as f64).sqrt());
        Self { weight, bias: scope.learned("bias", &Tensor::zeros([outputs], FLOAT_CPU)) }
    }

    pub fn forward(&self, input: &Tensor) -> Tensor {
        input.contiguous().linear(&self.weight.tensor, Some(&self.bias.tensor))
    }
}

pub struct Embedding {
    pub table: Param,
}

impl Embedding {
    pub fn new(mut scope: Scope<'_>, count: i64, width: i64) -> Self {
        Self { table: scope.uniform("table", &[count, width], 3_f64.sqrt()) }
    }

    pub fn forward(&self, ids: &Tensor) -> Tensor {
        Tensor::embedding(&self.table.tensor, ids, -1, false, false)
    }
}

/// Batch normalization of the second dimension.
pub struct Norm {
    pub gain: Param,
    pub bias: Param,
    pub mean: Param,
    pub variance: Param,
}

impl Norm {
    pub fn new(mut scope: Scope<'_>, channels: i64) -> Self {
        let zeros = Tensor::zeros([channels], FLOAT_CPU);
        let ones = zeros.ones_like();
        Self {
            gain: scope.learned("gain", &ones),
            bias: scope.learned("bias", &zeros),
            mean: scope.statistic("mean", &zeros),
            variance: scope.statistic("variance", &ones),
        }
    }

    pub fn forward(&self, input: &Tensor, train: bool) -> Tensor {
        let [gain, bias, mean, variance] =
            [&self.gain, &self.bias, &self.mean, &self.variance].map(|param| Some(&param.tensor));
        input.batch_norm(gain, bias, mean, variance, train, NORM_MOMENTUM, NORM_EPSILON, false)
    }
}

/// A padded 3×3 convolution and its batch normalization.
pub struct Conv {
    pub kernel: Param,
    pub norm: Norm,
    pub stride: i64,
}

impl Conv {
    pub fn new(mut scope: Scope<'_>, inputs: i64, outputs: i64, stride: i64) -> Self {
        let kernel = scope.uniform("kernel", &[outputs, inputs, 3, 3], (inputs as f64).powf(-0.5));
        Self { kernel, norm: Norm::new(scope, outputs), stride }
    }

    pub fn forward(&self, input: &Tensor, train: bool) -> Tensor {
        let (kernel, stride) = (&self.kernel.tensor, [self.stride; 2]);
        self.norm.forward(&input.conv2d(kernel, None::<Tensor>, stride, [1, 1], [1, 1], 1), train)
    }
}
