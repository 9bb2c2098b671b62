//! One LSTM for each example, with shared weights, whose outputs are pooled at every token.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::kind::FLOAT_CPU;

use crate::networks::{Advanced, Syntax, SyntaxShape};
use crate::nn::{Embedding, Linear, Lstm, Param, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecoderShape {
    pub embedding: i64,
    pub width: i64,
    pub depth: i64,
    pub syntax: SyntaxShape,
    pub skips_forced: bool,
}

pub struct ExampleDecoder {
    pub embedding: Embedding,
    lstm: Lstm,
    first_state: Param,
    pub output: Linear,
    pub syntax: Syntax,
    pub skips_forced: bool,
}

impl ExampleDecoder {
    /// `pair` is the width of an example's embedding.
    pub fn new(mut scope: Scope<'_>, layout: &Layout, pair: i64, shape: DecoderShape) -> Self {
        let DecoderShape { embedding, width, depth, syntax, skips_forced } = shape;
        let tokens = layout.vocabulary().size() as i64;
        let lstm = Lstm::new(scope.at("lstm"), embedding + pair, width, depth);
        Self {
            embedding: Embedding::new(scope.at("embedding"), tokens, embedding),
            first_state: scope
                .learned("first_state", &Tensor::zeros([lstm.state_width()], FLOAT_CPU)),
            output: Linear::new(scope.at("output"), width, tokens),
            syntax: Syntax::new(scope.at("syntax"), embedding, tokens, syntax),
            lstm,
            skips_forced,
        }
    }

    /// The state for `[rows, examples, width]` pairs, before any token.
    pub fn begin(&self, pairs: &Tensor) -> Vec<Tensor> {
        let each = self.first_state.tensor.expand([pairs.size()[0], pairs.size()[1], -1], false);
        vec![each, self.syntax.lstm.rest(pairs)]
    }

    /// Each example's `[rows, examples, steps, width]` outputs, and its LSTM's next state.
    pub fn decode(&self, pairs: &Tensor, state: &[Tensor], tokens: &Tensor) -> (Tensor, Tensor) {
        each_example(&self.lstm, &self.embedding.forward(tokens), pairs, &state[0])
    }

    /// Pools the examples' `outputs`, and takes the syntax term off.
    pub fn pool(
        &self,
        outputs: &Tensor,
        next: Tensor,
        state: &[Tensor],
        tokens: &Tensor,
    ) -> Advanced {
        let logits = self.output.forward(&outputs.amax(1, false));
        self.syntax.apply(&self.embedding.forward(tokens), &state[1], &logits, vec![next])
    }
}

/// Runs `lstm` once for each example, on the `[rows, steps, width]` inputs that all share, each
/// joined to the example's own `[rows, examples, width]` or `[rows, examples, steps, width]`.
pub(super) fn each_example(
    lstm: &Lstm,
    shared: &Tensor,
    own: &Tensor,
    state: &Tensor,
) -> (Tensor, Tensor) {
    let size = [own.size()[0], own.size()[1], shared.size()[1], -1];
    let own = if own.dim() == 3 { own.unsqueeze(2) } else { own.shallow_clone() };
    let inputs = Tensor::cat(&[shared.unsqueeze(1), own].map(|part| part.expand(size, false)), 3);
    let (outputs, next) = lstm.forward(&inputs.flatten(0, 1), &state.flatten(0, 1));
    (outputs.unflatten(0, &size[..2]), next.unflatten(0, &size[..2]))
}
