//! What synthesis asks of trained networks.

use super::{Foresight, NetworkSettings, Pool, Search};
use crate::error::Result;
use crate::example::Example;
use crate::picture::Picture;

/// Networks that were trained for one domain.
pub trait Model: Send {
    fn can_repair(&self) -> bool;

    /// The probability of each percept, as the perception network reads it from a camera picture.
    fn perceive(&mut self, picture: &Picture) -> Result<Vec<f32>>;

    /// Sets the networks to work on one task. `foresight` takes the place of their own appraisal.
    fn proposer<'a>(
        &'a mut self,
        examples: &[Example],
        settings: NetworkSettings,
        foresight: Option<Foresight<'a>>,
    ) -> Box<dyn Proposer + 'a>;
}

/// The networks at work on one task. Candidates are named by their ids in the pool.
///
/// As a [`Search`] they propose, try and repair until a candidate is verified or a limit is met.
pub trait Proposer: Search {
    /// Whether trials should fetch pictures.
    fn reads_pictures(&self) -> bool;

    /// Shows the networks a group of examples.
    fn read(&mut self, pool: &Pool<'_>, group: usize) -> Result<()>;

    /// Adds a beam to the pool, and returns it, best first.
    fn propose(&mut self, pool: &mut Pool<'_>, width: usize) -> Result<Vec<usize>>;

    /// Asks the synthesizer for the probability of those candidates that lack one.
    fn rate(&mut self, pool: &mut Pool<'_>, ids: &[usize]) -> Result<()>;

    /// One round of repair. Returns the corrections, with their probabilities.
    fn repair(&mut self, pool: &mut Pool<'_>, failed: &[usize]) -> Result<Vec<(usize, f64)>>;
}
