//! The five methods that the paper compares EVAPS with. `docs/baselines.md` says how each was
//! adapted.

mod decoder;
mod inferred_trace;
mod latent_execution;
mod lgrl;
mod pairs;
pub mod sed;
mod transformer;

use std::fmt;

use clap::ValueEnum;
pub use decoder::{DecoderShape, ExampleDecoder};
pub use inferred_trace::{InferredTrace, InferredTraceShape};
pub use latent_execution::{LatentExecution, LatentExecutionShape};
pub use lgrl::{Lgrl, LgrlShape};
pub use pairs::{PairEncoder, PairShape};
use serde::{Deserialize, Serialize};
pub use transformer::{Transformer, TransformerShape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Lgrl,
    Sed,
    InferredTrace,
    LatentExecution,
    Transformer,
    #[default]
    Evaps,
}

impl Method {
    /// Whether a second network corrects the synthesizer's failures.
    pub fn repairs(self) -> bool {
        matches!(self, Self::Sed | Self::Evaps)
    }
}

/// As `--method` spells it.
impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| out.write_str(value.get_name()))
    }
}
