//! Dot-product attention, and the Transformer's layers (Vaswani et al., 2017).

use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::{Linear, NORM_EPSILON, Param, Scope};

/// Added to the score of what may not be attended to.
pub const UNSEEN: f64 = -1e9;

/// The mean of `[.., keys, width]` values for each of `[.., queries, width]`, with `barred` added
/// to the scores.
pub fn attend(queries: &Tensor, keys: &Tensor, values: &Tensor, barred: Option<&Tensor>) -> Tensor {
    let width = queries.size()[queries.dim() - 1] as f64;
    let scores = queries.matmul(&keys.transpose(-1, -2)) / width.sqrt();
    barred.iter().fold(scores, |scores, barred| scores + *barred).softmax(-1, None).matmul(values)
}

struct MultiHead {
    /// Of queries, keys, values and the output.
    projections: [Linear; 4],
    heads: i64,
}

impl MultiHead {
    fn new(mut scope: Scope<'_>, width: i64, heads: i64) -> Self {
        Self { projections: [0, 1, 2, 3].map(|n| Linear::new(scope.at(n), width, width)), heads }
    }

    fn forward(&self, own: &Tensor, other: &Tensor, barred: Option<&Tensor>) -> Tensor {
        let [queries, keys, values] = [(0, own), (1, other), (2, other)].map(|(n, input)| {
            self.projections[n].forward(input).unflatten(2, [self.heads, -1]).transpose(1, 2)
        });
        let attended = attend(&queries, &keys, &values, barred);
        self.projections[3].forward(&attended.transpose(1, 2).flatten(2, 3))
    }
}

/// Adds a sublayer's output to its input, and normalizes the sum.
struct Residual {
    gain: Param,
    bias: Param,
    dropout: f64,
}

impl Residual {
    fn new(mut scope: Scope<'_>, width: i64, dropout: f64) -> Self {
        let zeros = Tensor::zeros([width], FLOAT_CPU);
        let (gain, bias) =
            (scope.learned("gain", &zeros.ones_like()), scope.learned("bias", &zeros));
        Self { gain, bias, dropout }
    }

    fn forward(&self, input: &Tensor, change: &Tensor, train: bool) -> Tensor {
        let [gain, bias] = [&self.gain, &self.bias].map(|param| Some(&param.tensor));
        let sum = input + change.dropout(self.dropout, train);
        sum.layer_norm(self.gain.tensor.size(), gain, bias, NORM_EPSILON, false)
    }
}

#[derive(Clone, Copy)]
pub struct LayerShape {
    pub width: i64,
    pub heads: i64,
    pub feed_forward: i64,
    pub dropout: f64,
}

pub struct TransformerLayer {
    /// Over its own sequence and, in a decoder, over the source.
    attentions: Vec<(MultiHead, Residual)>,
    feed_forward: ([Linear; 2], Residual),
}

impl TransformerLayer {
    pub fn new(mut scope: Scope<'_>, shape: LayerShape, has_source: bool) -> Self {
        let LayerShape { width, heads, feed_forward, dropout } = shape;
        let attention = |n| {
            let attention = MultiHead::new(scope.at(n), width, heads);
            (attention, Residual::new(scope.at(n), width, dropout))
        };
        let attentions = (0..=usize::from(has_source)).map(attention).collect();
        let linears = [("widen", width, feed_forward), ("narrow", feed_forward, width)]
            .map(|(name, inputs, outputs)| Linear::new(scope.at(name), inputs, outputs));
        Self { attentions, feed_forward: (linears, Residual::new(scope, width, dropout)) }
    }

    /// From and to `[rows, steps, width]`. With a `source`, each step sees only those before it.
    pub fn forward(&self, input: &Tensor, source: Option<&Tensor>, train: bool) -> Tensor {
        let (steps, options) = (input.size()[1], (input.kind(), input.device()));
        let later = source.map(|_| Tensor::full([steps, steps], UNSEEN, options).triu(1));
        let (attention, residual) = &self.attentions[0];
        let mut x =
            residual.forward(input, &attention.forward(input, input, later.as_ref()), train);
        if let Some(((attention, residual), source)) = self.attentions.get(1).zip(source) {
            x = residual.forward(&x, &attention.forward(&x, source, None), train);
        }
        let ([widen, narrow], residual) = &self.feed_forward;
        residual.forward(&x, &narrow.forward(&widen.forward(&x).relu()), train)
    }
}
