//! The Transformer (Vaswani et al., 2017): attention in place of recurrence and of max-pooling.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::{PairEncoder, PairShape};
use crate::networks::{Advanced, DecoderState, Syntax, SyntaxShape, Synthesizer};
use crate::nn::{Embedding, LayerShape, Linear, Scope, TransformerLayer};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransformerShape {
    /// Their width is that of every layer.
    pub pairs: PairShape,
    pub heads: i64,
    pub encoder_layers: i64,
    pub decoder_layers: i64,
    pub feed_forward: i64,
    pub dropout: f64,
    pub syntax: SyntaxShape,
    pub skips_forced: bool,
}

/// Its state is the prefix, and then the syntax term's.
pub struct Transformer {
    pairs: PairEncoder,
    encoder: Vec<TransformerLayer>,
    embedding: Embedding,
    decoder: Vec<TransformerLayer>,
    output: Linear,
    syntax: Syntax,
    skips_forced: bool,
    /// Without them, one layer cannot tell the order of the tokens before the last.
    pub has_positions: bool,
}

impl Transformer {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: TransformerShape) -> Self {
        let TransformerShape { heads, feed_forward, dropout, .. } = shape;
        let (width, tokens) = (shape.pairs.encoder.width, layout.vocabulary().size() as i64);
        let layer = LayerShape { width, heads, feed_forward, dropout };
        let mut layers = |name, count, has_source| {
            (0..count)
                .map(|n| TransformerLayer::new(scope.at(name).at(n), layer, has_source))
                .collect()
        };
        Self {
            encoder: layers("encoder", shape.encoder_layers, false),
            decoder: layers("decoder", shape.decoder_layers, true),
            pairs: PairEncoder::new(scope.at("pairs"), layout, shape.pairs),
            embedding: Embedding::new(scope.at("embedding"), tokens, width),
            output: Linear::new(scope.at("output"), width, tokens),
            syntax: Syntax::new(scope.at("syntax"), width, tokens, shape.syntax),
            skips_forced: shape.skips_forced,
            has_positions: true,
        }
    }
}

impl Synthesizer for Transformer {
    fn skips_forced(&self) -> bool {
        self.skips_forced
    }

    /// The examples have no order, and so get no positions.
    fn read(&self, examples: &Tensor, train: bool) -> DecoderState {
        let pairs = self.pairs.forward(examples, train);
        let source = self.encoder.iter().fold(pairs, |x, layer| layer.forward(&x, None, train));
        let prefix = Tensor::zeros([source.size()[0], 0], (Kind::Int64, source.device()));
        DecoderState { state: vec![prefix, self.syntax.lstm.rest(&source)], memory: vec![source] }
    }

    fn advance(
        &self,
        DecoderState { memory, state }: &DecoderState,
        tokens: &Tensor,
        train: bool,
    ) -> Advanced {
        let prefix = Tensor::cat(&[&state[0], tokens], 1);
        let embedded = self.embedding.forward(&prefix);
        let placed = &embedded + sinusoids(&embedded) * f64::from(self.has_positions);
        let decoded =
            self.decoder.iter().fold(placed, |x, layer| layer.forward(&x, Some(&memory[0]), train));
        let new = |all: &Tensor| all.slice(1, state[0].size()[1], None, 1);
        self.syntax.apply(
            &new(&embedded),
            &state[1],
            &self.output.forward(&new(&decoded)),
            vec![prefix],
        )
    }
}

/// `[steps, width]`, for `[rows, steps, width]`.
fn sinusoids(like: &Tensor) -> Tensor {
    let (steps, width, options) = (like.size()[1], like.size()[2], (like.kind(), like.device()));
    let rates =
        (Tensor::arange_start_step(0, width, 2, options) * (-(1e4_f64.ln()) / width as f64)).exp();
    let angles = Tensor::arange(steps, options).outer(&rates);
    Tensor::stack(&[angles.sin(), angles.cos()], 2).flatten(1, 2).narrow(1, 0, width)
}
