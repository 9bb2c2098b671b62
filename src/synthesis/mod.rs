//! The one pipeline: propose, try, repair, search, verify and rank.
//!
//! Nothing here does I/O or reads a clock. Worlds, networks and the deadline are passed in.

mod demonstrated;
pub mod follow;
mod guided;
mod neural;
mod pool;
pub mod questions;
mod queue;
mod result;
mod settings;

use std::sync::Arc;

use guided::{Search, Sketches};
pub use neural::{APPRAISED, Proposer};
pub use pool::{Candidate, Pool, Source};
pub use result::{Counts, Found, ProgramDocument, ResultDocument, Stop, Synthesis};
pub use settings::{NetworkSettings, Settings};

use crate::domain::Domain;
use crate::dsl::Program;
use crate::error::{Error, Result};
use crate::example::{Engine, Example};
use crate::model::Networks;
use crate::world::{Pictures, Trials, World};

/// How many programs that fit a mixed task's demonstrations join the search over its outcomes.
const FOLLOWED_PROGRAMS: usize = 100;

/// Synthesis for one domain.
pub struct Pipeline {
    domain: Arc<Domain>,
    networks: Option<Box<dyn Networks>>,
    sketches: Sketches,
}

impl Pipeline {
    /// `networks` must have been trained for `domain`.
    pub fn new(domain: Arc<Domain>, networks: Option<Box<dyn Networks>>) -> Self {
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
        let mut proposer = Proposer::new(networks, examples, NetworkSettings::default());
        proposer.read(&pool, 0)?;
        let places = proposer.propose(&mut pool, width)?;
        Ok(places.into_iter().map(|place| pool.candidates[place].program.clone()).collect())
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
        let shown: Vec<_> = examples.iter().filter_map(Example::as_demonstration).collect();
        let all_shown = shown.len() == examples.len();
        let effort = match settings.engine {
            Engine::Full if all_shown => settings.networks.brief(),
            _ => settings.networks,
        };
        let mut proposer = networks.map(|networks| Proposer::new(networks, examples, effort));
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
        let stop = match (settings.engine, proposer.as_mut()) {
            (Engine::Evaps, Some(proposer)) => proposer.run(&mut pool, settings.top)?,
            (_, proposer) if all_shown => {
                if let Some(proposer) = proposer {
                    proposer.run(&mut pool, settings.top)?;
                }
                demonstrated::search(&mut pool, &self.domain, &shown, settings, expired)
            }
            (Engine::Prior, _) => guided::by_prior::run(&mut pool, &mut self.sketches)?,
            (_, proposer) => {
                if !shown.is_empty() {
                    for program in
                        follow::programs(&self.domain, &shown, FOLLOWED_PROGRAMS, expired)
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
