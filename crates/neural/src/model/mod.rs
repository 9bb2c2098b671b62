//! The networks: what synthesis asks of them, and the bundle of ONNX graphs that answers.

mod beam;
mod bundle;
mod choice;
mod feed;
mod look_ahead;
mod manifest;

pub use beam::{beam_search, score_programs};
pub use bundle::Bundle;
pub use choice::Choice;
use evaps_core::error::{Error, Result};
pub use look_ahead::{CHANGE_OUTPUTS, LEAST_VARIANCE, LookAheadGraphs};
pub use manifest::{GraphFile, Manifest, Part, TrainedDomain};

use crate::context::{Frames, Layout, RepairContext, Scored};

/// A synthesizer and, perhaps, a repair network, working on one group of examples at a time.
pub trait Networks: Send {
    fn layout(&self) -> &Layout;

    /// Turns to the examples that [`Layout::encode_examples`] encoded.
    fn read_examples(&mut self, examples: &[f32]) -> Result<()>;

    /// One decoder step for many prefixes: `[tokens.len(), vocabulary]` logits. Row `n` continues
    /// row `parents[n]` of the step before with `tokens[n]`; with no parents, all begin anew.
    fn decode(&mut self, parents: &[usize], tokens: &[i64]) -> Result<Vec<f32>>;

    /// Whether forced tokens may be left out of decoding.
    fn skips_forced(&self) -> bool;

    fn can_repair(&self) -> bool;

    /// Up to `width` corrections of each candidate, best first. Between two calls of
    /// [`Self::read_examples`], `frames` only grows.
    fn repair(
        &mut self,
        frames: &Frames,
        contexts: &[RepairContext],
        width: usize,
    ) -> Result<Vec<Vec<Scored>>>;

    fn can_appraise(&self) -> bool;

    /// For each candidate that is not yet refuted, what its context adds to its log-probability.
    fn appraise(&mut self, frames: &Frames, contexts: &[RepairContext]) -> Result<Vec<f32>>;

    /// The logit of each percept, from [`camera_pixels`](crate::context::camera_pixels).
    fn perceive(&mut self, _pixels: &[u8]) -> Result<Vec<f32>> {
        Err(no_perception())
    }

    /// Hands over the look-ahead network, which the search asks while the others are at work.
    fn take_look_ahead(&mut self) -> Option<LookAheadGraphs> {
        None
    }
}

fn no_perception() -> Error {
    Error::not_found(
        "`perceive` needs a bundle with a perception network; add one with \
         `evaps-train train --only perception`, or give the percepts",
    )
}
