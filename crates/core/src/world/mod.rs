//! Worlds in which programs are tried, and the record of what was tried.

mod trials;

use serde_json::Value;
pub use trials::{Interrupt, Limit, Node, NodeId, Run, Trials, Verdict};

use crate::domain::Action;
use crate::dsl::{Code, Trace};
use crate::error::Result;
use crate::example::Observation;

/// Which pictures a world should send with an observation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pictures {
    #[default]
    None,
    /// Depth and map, which the repair network reads.
    Context,
    All,
}

/// A simulator, or a robot that can be put back to a start.
pub trait World {
    /// Begins an episode in `scene`.
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation>;

    /// Takes an action in the latest episode.
    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation>;

    /// Whether the same actions in the same scene give the same observations, as far as is known.
    fn is_deterministic(&self) -> bool {
        true
    }
}

/// One run of a program in a world.
#[derive(Clone, Debug)]
pub struct Episode {
    pub trace: Trace,
    /// The start, and what was seen after each action.
    pub observations: Vec<Observation>,
}

impl Episode {
    /// Runs `code` in `scene`, for at most `max_actions`.
    pub fn play(
        world: &mut dyn World,
        scene: &Value,
        code: &Code,
        max_actions: usize,
        pictures: Pictures,
    ) -> Result<Self> {
        let mut observations = vec![world.reset(scene, pictures)?];
        let trace = code.run(observations[0].percepts, max_actions, |action| {
            let seen = world.step(action, pictures)?;
            let percepts = seen.percepts;
            observations.push(seen);
            Ok(Some(percepts))
        })?;
        Ok(Self { trace, observations })
    }

    pub fn end(&self) -> &Observation {
        &self.observations[self.observations.len() - 1]
    }
}
