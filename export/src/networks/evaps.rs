//! The synthesizer of EVAPS: one LSTM reads the prefix and a summary of the examples, and then each
//! example may have its own say on the next token.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{
    Advanced, DecoderState, Encoder, EncoderShape, PerExample, PerExampleShape, Syntax,
    SyntaxShape, Synthesizer,
};
use crate::nn::{Embedding, Linear, Lstm, Norm, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvapsShape {
    pub encoder: EncoderShape,
    /// Whether the pooled examples are batch-normalized, which allows a far higher learning rate.
    pub normalized: bool,
    /// The width of a layer between the summary and the decoder, if there is one.
    pub bridge: Option<i64>,
    pub embedding: i64,
    pub width: i64,
    pub depth: i64,
    /// Without it the decoder knows the examples by their summary alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_example: Option<PerExampleShape>,
    pub syntax: SyntaxShape,
    /// Whether the decoder passes over the tokens that the grammar forces.
    pub skips_forced: bool,
}

pub struct Evaps {
    pub encoder: Encoder,
    pub norm: Option<Norm>,
    pub bridge: Option<Linear>,
    pub embedding: Embedding,
    /// Reads a token's embedding followed by the task's context.
    pub decoder: Lstm,
    pub per_example: Option<PerExample>,
    pub output: Linear,
    pub syntax: Syntax,
    pub skips_forced: bool,
}

impl Evaps {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: EvapsShape) -> Self {
        let (tokens, summary) = (layout.vocabulary().size() as i64, shape.encoder.width);
        let inputs = shape.embedding + shape.bridge.unwrap_or(summary);
        Self {
            encoder: Encoder::new(scope.at("encoder"), layout.example_channels(), shape.encoder),
            norm: shape.normalized.then(|| Norm::new(scope.at("norm"), summary)),
            bridge: shape.bridge.map(|width| Linear::new(scope.at("bridge"), summary, width)),
            embedding: Embedding::new(scope.at("embedding"), tokens, shape.embedding),
            decoder: Lstm::new(scope.at("decoder"), inputs, shape.width, shape.depth),
            per_example: (shape.per_example)
                .map(|own| PerExample::new(scope.at("per_example"), summary, shape.width, own)),
            output: Linear::new(scope.at("output"), shape.width, tokens),
            syntax: Syntax::new(scope.at("syntax"), shape.embedding, tokens, shape.syntax),
            skips_forced: shape.skips_forced,
        }
    }

    /// `[tasks, encoder width]`, which the repair network reads too.
    pub fn summarize(&self, examples: &Tensor, train: bool) -> Tensor {
        self.pool(&self.encoder.forward(examples, train), train)
    }

    fn pool(&self, encoded: &Tensor, train: bool) -> Tensor {
        self.norm.iter().fold(encoded.amax(1, false), |pooled, norm| norm.forward(&pooled, train))
    }
}

impl Synthesizer for Evaps {
    fn skips_forced(&self) -> bool {
        self.skips_forced
    }

    fn read(&self, examples: &Tensor, train: bool) -> DecoderState {
        let encoded = self.encoder.forward(examples, train);
        let summary = self.pool(&encoded, train);
        let keys = self.per_example.as_ref().map(|part| part.keys(&encoded, &summary, train));
        let state = vec![self.decoder.rest(&summary), self.syntax.lstm.rest(&summary)];
        let context = self.bridge.iter().fold(summary, |x, bridge| bridge.forward(&x).leaky_relu());
        DecoderState { memory: [context].into_iter().chain(keys).collect(), state }
    }

    fn advance(
        &self,
        DecoderState { memory, state }: &DecoderState,
        tokens: &Tensor,
        _: bool,
    ) -> Advanced {
        let embedded = self.embedding.forward(tokens);
        let context = memory[0].unsqueeze(1).expand([-1, tokens.size()[1], -1], false);
        let (outputs, next) =
            self.decoder.forward(&Tensor::cat(&[&embedded, &context], 2), &state[0]);
        let outputs = self.per_example.iter().fold(outputs, |x, part| part.forward(&x, &memory[1]));
        self.syntax.apply(&embedded, &state[1], &self.output.forward(&outputs), vec![next])
    }
}
