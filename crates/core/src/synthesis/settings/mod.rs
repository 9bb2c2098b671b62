//! What one synthesis is asked to do, and may spend.

mod outcomes;
mod traces;

pub use outcomes::{LookAheadSettings, OutcomeSettings, ScanSettings, WorldModel};
use serde::{Deserialize, Serialize};
pub use traces::TraceSettings;

use crate::example::{Engine, TaskOptions};
use crate::world::Pictures;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub engine: Engine,
    /// How many programs to return.
    pub top: usize,
    /// World actions.
    pub budget: u64,
    /// How many examples or readings may be set aside.
    pub tolerate: usize,
    /// Whether to list the candidates that were tried.
    pub explain: bool,
    /// The pictures to fetch in trials, beyond those that the networks read.
    pub pictures: Pictures,
    /// Whether percepts are read from the examples' camera pictures.
    pub perceive: bool,
    pub networks: NetworkSettings,
    pub outcomes: OutcomeSettings,
    pub traces: TraceSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkSettings {
    /// The width of the first beam.
    pub beam: usize,
    /// The width of the beam that is decoded once the first is used up. If there is one, a last of
    /// `max_candidates` follows when nothing else is left to try.
    pub wide_beam: usize,
    /// How many failed candidates go to repair together.
    pub repair_batch: usize,
    /// How many corrections are taken of each.
    pub repair_width: usize,
    /// How often at most failed candidates are edited,
    pub repair_rounds: usize,
    /// and open ones are appraised. Both at 0 leave just the beams.
    pub appraisals: usize,
    /// A candidate to which the synthesizer gives this probability is tried with no appraisal.
    pub sure: f64,
    /// The most candidates that the networks may put to the test.
    pub max_candidates: usize,
    pub ablation: Ablation,
}

/// Which inputs of the repair network are left in. The default is all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ablation {
    /// The depth and map pictures.
    pub pictures: bool,
    /// The percepts, states and verdicts met while the candidate ran.
    pub readings: bool,
    /// The edges of the program graph.
    pub alignment: bool,
}

impl Default for Ablation {
    fn default() -> Self {
        Self { pictures: true, readings: true, alignment: true }
    }
}

impl NetworkSettings {
    /// Without the limits that are there only to save time. The benchmarks measure what those cost.
    pub fn thorough() -> Self {
        Self {
            beam: 24,
            wide_beam: 200,
            repair_rounds: 25,
            appraisals: 40,
            sure: 1.0,
            max_candidates: 1000,
            ..Self::default()
        }
    }

    /// For demonstrations, which judge a candidate at no cost, so that wide beams are worth their time.
    pub(super) fn for_replay(self) -> Self {
        Self { ablation: self.ablation, ..Self::thorough() }
    }

    /// One beam and a little repair, which leaves the deadline to a search that follows.
    pub(super) fn brief(self) -> Self {
        Self { wide_beam: 0, repair_rounds: self.repair_rounds.min(4), ..self }
    }
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            beam: 8,
            wide_beam: 80,
            repair_batch: 3,
            repair_width: 8,
            repair_rounds: 5,
            appraisals: 14,
            sure: 0.3,
            max_candidates: 300,
            ablation: Ablation::default(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        TaskOptions::default().into()
    }
}

impl From<TaskOptions> for Settings {
    fn from(options: TaskOptions) -> Self {
        Self {
            engine: options.engine.unwrap_or_default(),
            top: options.top.unwrap_or(5),
            budget: options.budget.unwrap_or(200),
            tolerate: options.tolerate.unwrap_or(0),
            explain: options.explain.unwrap_or(false),
            pictures: Pictures::None,
            perceive: options.perceive.unwrap_or(false),
            networks: NetworkSettings::default(),
            outcomes: OutcomeSettings::default(),
            traces: TraceSettings::default(),
        }
    }
}
