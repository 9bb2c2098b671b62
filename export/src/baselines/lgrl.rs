//! LGRL (Bunel et al., 2018): a decoder state for each example, pooled at every token, and a
//! learned model of the syntax.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{DecoderShape, ExampleDecoder, PairEncoder, PairShape};
use crate::networks::{Advanced, DecoderState, Synthesizer};
use crate::nn::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LgrlShape {
    pub pairs: PairShape,
    pub decoder: DecoderShape,
}

pub struct Lgrl {
    pub pairs: PairEncoder,
    pub decoder: ExampleDecoder,
}

impl Lgrl {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: LgrlShape) -> Self {
        let pairs = PairEncoder::new(scope.at("pairs"), layout, shape.pairs);
        let decoder = ExampleDecoder::new(scope.at("decoder"), layout, pairs.width, shape.decoder);
        Self { pairs, decoder }
    }
}

impl Synthesizer for Lgrl {
    fn skips_forced(&self) -> bool {
        self.decoder.skips_forced
    }

    fn read(&self, examples: &Tensor, train: bool) -> DecoderState {
        let pairs = self.pairs.forward(examples, train);
        DecoderState { state: self.decoder.begin(&pairs), memory: vec![pairs] }
    }

    fn advance(
        &self,
        DecoderState { memory, state }: &DecoderState,
        tokens: &Tensor,
        _: bool,
    ) -> Advanced {
        let (outputs, next) = self.decoder.decode(&memory[0], state, tokens);
        self.decoder.pool(&outputs, next, state, tokens)
    }
}
