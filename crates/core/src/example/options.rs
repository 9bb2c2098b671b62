//! What a task may ask of the synthesis.

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};

/// The most programs that one result may list.
pub const MAX_TOP: usize = 1000;

/// Where candidates come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// The networks together with search.
    #[default]
    Full,
    /// The networks alone: the paper's method.
    Evaps,
    /// Search with no network.
    Search,
    /// Programs in order of prior probability.
    Prior,
}

impl<'de> Deserialize<'de> for Engine {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        crate::text::choice(reader)
    }
}

/// Each is `None` where the task leaves it to the default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskOptions {
    pub top: Option<usize>,
    pub budget: Option<u64>,
    pub deadline_ms: Option<u64>,
    pub engine: Option<Engine>,
    pub tolerate: Option<usize>,
    pub explain: Option<bool>,
    pub perceive: Option<bool>,
}

impl TaskOptions {
    /// These options, with `fallback` filling their gaps.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            top: self.top.or(fallback.top),
            budget: self.budget.or(fallback.budget),
            deadline_ms: self.deadline_ms.or(fallback.deadline_ms),
            engine: self.engine.or(fallback.engine),
            tolerate: self.tolerate.or(fallback.tolerate),
            explain: self.explain.or(fallback.explain),
            perceive: self.perceive.or(fallback.perceive),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.top {
            Some(0) => Err(Error::bad_input("top: ask for one program or more")),
            Some(top) if top > MAX_TOP => {
                Err(Error::too_large(format!("top: {top} is over the limit of {MAX_TOP} programs")))
            }
            _ => Ok(()),
        }
    }
}
