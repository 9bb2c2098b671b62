//! The rows of the comparison.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::baselines::Method;
use crate::eval::Without;

/// The three of EVAPS share a synthesizer, and each trains a repair network on its own inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entrant {
    Lgrl,
    Sed,
    InferredTrace,
    LatentExecution,
    Transformer,
    Evaps,
    EvapsO,
    EvapsS,
}

impl Entrant {
    pub fn of(method: Method) -> Vec<Self> {
        match method {
            Method::Lgrl => vec![Self::Lgrl],
            Method::Sed => vec![Self::Sed],
            Method::InferredTrace => vec![Self::InferredTrace],
            Method::LatentExecution => vec![Self::LatentExecution],
            Method::Transformer => vec![Self::Transformer],
            Method::Evaps => vec![Self::Evaps, Self::EvapsO, Self::EvapsS],
        }
    }

    pub fn without(self) -> Option<Without> {
        match self {
            Self::EvapsO => Some(Without::Alignment),
            Self::EvapsS => Some(Without::Observations),
            _ => None,
        }
    }

    /// From the supplement's Table 4, as means of its buckets: generalization at top-1, and exact
    /// match and generalization at top-20. `None` where it has none that we could read.
    pub fn in_paper(self) -> [Option<f64>; 3] {
        match self {
            Self::Lgrl => [36.4, 22.0, 67.5].map(Some),
            Self::Sed => [43.1, 65.1, 73.2].map(Some),
            Self::InferredTrace => [41.4, 46.4, 66.5].map(Some),
            Self::LatentExecution => [None, Some(21.0), Some(57.7)],
            Self::Transformer => [None, Some(55.5), Some(66.5)],
            Self::Evaps => [54.0, 74.1, 77.4].map(Some),
            Self::EvapsO | Self::EvapsS => [None; 3],
        }
    }
}

/// As the paper names it.
impl fmt::Display for Entrant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Lgrl => "LGRL",
            Self::Sed => "SED",
            Self::InferredTrace => "Inferred Trace",
            Self::LatentExecution => "Latent Execution",
            Self::Transformer => "Transformer",
            Self::Evaps => "EVAPS",
            Self::EvapsO => "EVAPS+O",
            Self::EvapsS => "EVAPS+S",
        })
    }
}
