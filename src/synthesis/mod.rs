//! The one pipeline: propose, try, repair, search, verify and rank.
//!
//! Nothing here does I/O or reads a clock. Worlds, networks and the deadline are passed in.

mod demonstrated;
pub mod follow;
mod neural;
mod pool;
pub mod questions;
mod result;
mod settings;

use std::sync::Arc;

pub use neural::Proposer;
pub use pool::{Candidate, Pool, Source};
pub use result::{Counts, Found, ProgramDocument, ResultDocument, Stop, Synthesis};
pub use settings::{NetworkSettings, Settings};

use crate::domain::Domain;
use crate::error::{Error, Result};
use crate::example::{Engine, Example};
use crate::model::Networks;
use crate::world::{Pictures, Trials, World};

/// Synthesis for one domain.
pub struct Pipeline {
    domain: Arc<Domain>,
    networks: Option<Box<dyn Networks>>,
}

impl Pipeline {
    /// `networks` must have been trained for `domain`.
    pub fn new(domain: Arc<Domain>, networks: Option<Box<dyn Networks>>) -> Self {
        Self { domain, networks }
    }

    pub fn domain(&self) -> &Arc<Domain> {
        &self.domain
    }

    pub fn has_networks(&self) -> bool {
        self.networks.is_some()
    }

    /// Finds programs that fit `examples`. `expired` is asked between small pieces of work, so it
    /// also serves for cancelling and as a sign of progress.
    pub fn synthesize(
        &mut self,
        examples: &[Example],
        settings: &Settings,
        world: Option<&mut dyn World>,
        expired: &dyn Fn() -> bool,
    ) -> Result<Synthesis> {
        if examples.is_empty() {
            return Err(Error::bad_input("there is no example; give at least one"));
        }
        let networks = match (settings.engine, self.networks.as_deref_mut()) {
            (Engine::Evaps, None) => {
                return Err(Error::not_found(format!(
                    "the engine `evaps` needs a bundle trained for the domain {:?}; \
                     name one, or use the engine `full`",
                    self.domain.name
                )));
            }
            (Engine::Evaps | Engine::Full, networks) => networks,
            (Engine::Search | Engine::Prior, _) => None,
        };
        let mut proposer =
            networks.map(|networks| Proposer::new(networks, examples, settings.networks));
        let mut trials = Trials::new(&self.domain, examples, expired);
        if let Some(world) = world {
            let wants_pictures = proposer.as_ref().is_some_and(Proposer::reads_pictures);
            let pictures = settings.pictures.max(if wants_pictures {
                Pictures::Context
            } else {
                Pictures::None
            });
            trials = trials.in_world(world, settings.budget, pictures);
        }
        let mut pool = Pool::new(trials);
        let stop = match &mut proposer {
            Some(proposer) => proposer.run(&mut pool, settings.top)?,
            None => Stop::Exhausted,
        };
        let shown: Option<Vec<_>> = examples.iter().map(Example::as_demonstration).collect();
        let stop = match shown.filter(|_| settings.engine != Engine::Evaps) {
            Some(shown) => demonstrated::search(&mut pool, &self.domain, &shown, settings, expired),
            None => stop,
        };
        Ok(pool.finish(stop, settings))
    }
}
