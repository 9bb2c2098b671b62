//! The one pipeline: propose, try, repair, search, verify and rank.
//!
//! Nothing here does I/O or reads a clock. Worlds, networks and the deadline are passed in.

mod demonstrated;
mod outcomes;
mod pool;
mod proposer;
pub mod questions;
mod result;
mod settings;
pub mod traces;

use std::sync::Arc;

use outcomes::{Search, Sketches};
pub use pool::{Candidate, Pool, Source};
pub use proposer::{Model, Proposer};
pub use result::{Counts, Found, ProgramDocument, ResultDocument, Stop, Synthesis};
pub use settings::{Ablation, NetworkSettings, Settings};

use crate::domain::Domain;
use crate::dsl::Program;
use crate::error::{Error, Result};
use crate::example::{Engine, Example};
use crate::world::{Pictures, Trials, World};

/// How many programs that fit a mixed task's demonstrations join the search over its outcomes.
const FOLLOWED_PROGRAMS: usize = 100;

/// Synthesis for one domain.
pub struct Pipeline {
    domain: Arc<Domain>,
    networks: Option<Box<dyn Model>>,
    sketches: Sketches,
}

impl Pipeline {
    /// `networks` must have been trained for `domain`.
    pub fn new(domain: Arc<Domain>, networks: Option<Box<dyn Model>>) -> Self {
        Self { domain, networks, sketches: Sketches::default() }
    }

    pub fn domain(&self) -> &Arc<Domain> {
        &self.domain
    }

    pub fn has_networks(&self) -> bool {
        self.networks.is_some()
    }

    pub fn can_repair(&self) -> bool {
        self.networks.as_ref().is_some_and(|networks| networks.can_repair())
    }

    /// The synthesizer's `width` likeliest programs, of which none has been tried.
    pub fn beam(&mut self, examples: &[Example], width: usize) -> Result<Vec<Program>> {
        let networks = self.networks.as_deref_mut().ok_or_else(|| no_bundle(&self.domain))?;
        let mut pool = Pool::new(Trials::new(&self.domain, examples, &|| false));
        let mut proposer = networks.proposer(examples, NetworkSettings::default());
        proposer.read(&pool, 0)?;
        let ids = proposer.propose(&mut pool, width)?;
        Ok(ids.into_iter().map(|id| pool.candidates[id].program.clone()).collect())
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
            (Engine::Evaps, None) => return Err(no_bundle(&self.domain)),
            (Engine::Evaps | Engine::Full, networks) => networks,
            (Engine::Search | Engine::Prior, _) => None,
        };
        let demonstrations: Vec<_> =
            examples.iter().filter_map(Example::as_demonstration).collect();
        let only_demonstrations = demonstrations.len() == examples.len();
        let effort = match settings.engine {
            Engine::Full if only_demonstrations => settings.networks.brief(),
            _ => settings.networks,
        };
        let mut proposer = networks.map(|networks| networks.proposer(examples, effort));
        let mut trials = Trials::new(&self.domain, examples, expired);
        if let Some(world) = world {
            let wants_pictures =
                proposer.as_ref().is_some_and(|proposer| proposer.reads_pictures());
            let pictures = settings.pictures.max(if wants_pictures {
                Pictures::Context
            } else {
                Pictures::None
            });
            trials = trials.in_world(world, settings.budget, pictures);
        }
        let mut pool = Pool::new(trials);
        let stop = match (settings.engine, proposer.as_deref_mut()) {
            (Engine::Evaps, Some(proposer)) => proposer.run(&mut pool, settings.top)?,
            (_, proposer) if only_demonstrations => {
                if let Some(proposer) = proposer {
                    proposer.run(&mut pool, settings.top)?;
                }
                demonstrated::search(&mut pool, &self.domain, &demonstrations, settings, expired)
            }
            (Engine::Prior, _) => outcomes::by_prior::run(&mut pool, &mut self.sketches)?,
            (_, proposer) => {
                if !demonstrations.is_empty() {
                    for program in
                        traces::programs(&self.domain, &demonstrations, FOLLOWED_PROGRAMS, expired)
                    {
                        pool.add(program, Source::Searched);
                    }
                }
                Search::new(&mut pool, proposer, &mut self.sketches).run(settings)?
            }
        };
        Ok(pool.finish(stop, settings))
    }
}

fn no_bundle(domain: &Domain) -> Error {
    Error::not_found(format!(
        "the engine `evaps` needs a bundle trained for the domain {:?}; \
         name one, or use the engine `full`",
        domain.name
    ))
}
