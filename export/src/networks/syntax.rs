//! The learned syntax term (Bunel et al., 2018): an LSTM that sees only the prefix, and can only
//! lower logits.

use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::Advanced;
use crate::nn::{Linear, Lstm, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyntaxShape {
    pub width: i64,
    pub depth: i64,
}

pub struct Syntax {
    pub lstm: Lstm,
    pub output: Linear,
}

impl Syntax {
    /// The weight in the loss of the term at each true token.
    pub const PENALTY: f64 = 1e-5;

    pub fn new(mut scope: Scope<'_>, embedding: i64, tokens: i64, shape: SyntaxShape) -> Self {
        Self {
            lstm: Lstm::new(scope.at("lstm"), embedding, shape.width, shape.depth),
            output: Linear::new(scope.at("output"), shape.width, tokens),
        }
    }

    /// Takes the term for `embedded` tokens off a decoder's `logits`, and puts the term's next
    /// state after the decoder's.
    pub fn apply(
        &self,
        embedded: &Tensor,
        state: &Tensor,
        logits: &Tensor,
        mut next: Vec<Tensor>,
    ) -> Advanced {
        let (outputs, state) = self.lstm.forward(embedded, state);
        let term = self.output.forward(&outputs).exp();
        next.push(state);
        Advanced { logits: logits - &term, syntax: Some(term), ending_loss: None, state: next }
    }
}
