//! The one pipeline: propose, try, repair, search, verify and rank.
//!
//! Nothing here does I/O or reads a clock. Worlds, networks and the deadline are passed in.

mod by_prior;
mod demonstrated;
mod look_ahead;
mod outcomes;
mod perceive;
mod pool;
mod proposer;
pub mod questions;
mod result;
mod settings;
mod sketches;
pub mod traces;

use std::sync::Arc;

use by_prior::PriorSearch;
use demonstrated::{TraceSearch, TraceSeeds};
use look_ahead::Predictions;
pub use look_ahead::{Change, LookAhead, Prediction};
pub use outcomes::Foresight;
use outcomes::OutcomeSearch;
use perceive::{Perceived, perceive};
pub use pool::{Candidate, Pool, Source};
pub use proposer::{Model, Proposer};
pub use result::{Counts, Found, ProgramDocument, ResultDocument, Stop, Synthesis};
pub use settings::{
    Ablation, LookAheadSettings, NetworkSettings, OutcomeSettings, ScanSettings, Settings,
    TraceSettings, WorldModel,
};
use sketches::Sketches;

use crate::domain::Domain;
use crate::dsl::Program;
use crate::error::{Error, Result};
use crate::example::{Engine, Example};
use crate::world::{Interrupt, Pictures, Trials, World};

/// One way to find programs. An engine is one or two of these, run in turn on one pool.
pub trait Search {
    /// Adds candidates to `pool`, tries them, and leaves each with its score.
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt>;
}

/// Synthesis for one domain.
pub struct Pipeline {
    domain: Arc<Domain>,
    networks: Option<Box<dyn Model>>,
    look_ahead: Option<Predictions>,
    sketches: Sketches,
}

impl Pipeline {
    /// `networks` must have been trained for `domain`.
    pub fn new(domain: Arc<Domain>, networks: Option<Box<dyn Model>>) -> Self {
        Self { domain, networks, look_ahead: None, sketches: Sketches::default() }
    }

    /// Gives the engines `full` and `evaps` a look-ahead network that was trained for the domain.
    #[must_use]
    pub fn with_look_ahead(self, network: Option<Box<dyn LookAhead>>) -> Self {
        Self { look_ahead: network.map(Predictions::new), ..self }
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

    pub fn looks_ahead(&self) -> bool {
        self.look_ahead.is_some()
    }

    /// The synthesizer's `width` likeliest programs, of which none has been tried.
    pub fn beam(&mut self, examples: &[Example], width: usize) -> Result<Vec<Program>> {
        let networks =
            self.networks.as_deref_mut().ok_or_else(|| no_bundle_for_evaps(&self.domain))?;
        let mut pool = Pool::new(Trials::new(&self.domain, examples, &|| false));
        let mut proposer = networks.proposer(examples, NetworkSettings::default(), None);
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
        mut world: Option<&mut dyn World>,
        expired: &dyn Fn() -> bool,
    ) -> Result<Synthesis> {
        if examples.is_empty() {
            return Err(Error::bad_input("there is no example; give at least one"));
        }
        let Self { domain, networks, look_ahead, sketches } = self;
        let perceived = match networks.as_deref_mut() {
            _ if !settings.perceive => None,
            None => return Err(no_bundle("`perceive`", domain, "give the percepts")),
            Some(model) => {
                Some(perceive(domain, examples, (model, sketches), &mut world, settings, expired)?)
            }
        };
        let (read, explained) =
            perceived.map(|Perceived { examples, programs }| (examples, programs)).unzip();
        let examples = read.as_deref().unwrap_or(examples);

        let uses_networks = matches!(settings.engine, Engine::Full | Engine::Evaps);
        let wanted = settings.outcomes.look_ahead.filter(|_| uses_networks);
        let foresight = look_ahead.as_mut().zip(wanted).map(|(predictions, wanted)| {
            predictions.begin(settings.networks.ablation.pictures, wanted.max_predictions);
            Foresight::new(predictions, wanted, settings.outcomes.model)
        });
        let proposer = proposer(domain, (networks, foresight), examples, settings)?;
        let reads_pictures = proposer.as_ref().is_some_and(|proposer| proposer.reads_pictures());
        let pictures = if reads_pictures { Pictures::Context } else { Pictures::None };
        let mut trials = Trials::new(domain, examples, expired);
        if let Some(world) = world {
            trials = trials.in_world(world, settings.budget, pictures.max(settings.pictures));
        }

        let (mut pool, mut stop) = (Pool::new(trials), Stop::Exhausted);
        let networks = (proposer, foresight);
        for mut search in searches(settings.engine, examples, networks, explained, sketches) {
            stop = search.run(&mut pool, settings).or_else(Interrupt::into_stop)?;
        }
        Ok(pool.finish(stop, settings))
    }
}

fn are_demonstrations(examples: &[Example]) -> bool {
    examples.iter().all(|example| example.as_demonstration().is_some())
}

/// The networks, if the engine uses them.
fn proposer<'a>(
    domain: &Domain,
    (networks, foresight): (&'a mut Option<Box<dyn Model>>, Option<Foresight<'a>>),
    examples: &[Example],
    settings: &Settings,
) -> Result<Option<Box<dyn Proposer + 'a>>> {
    let limits = match settings.engine {
        Engine::Evaps if networks.is_none() => return Err(no_bundle_for_evaps(domain)),
        Engine::Search | Engine::Prior => return Ok(None),
        Engine::Full if are_demonstrations(examples) => settings.networks.for_replay().brief(),
        Engine::Evaps if are_demonstrations(examples) => settings.networks.for_replay(),
        Engine::Full | Engine::Evaps => settings.networks,
    };
    Ok(networks.as_mut().map(|model| model.proposer(examples, limits, foresight)))
}

/// What an engine runs, in order. `explained` are the programs that were found along with percepts
/// read from pictures.
fn searches<'a>(
    engine: Engine,
    examples: &[Example],
    (proposer, foresight): (Option<Box<dyn Proposer + 'a>>, Option<Foresight<'a>>),
    explained: Option<perceive::Programs>,
    sketches: &'a mut Sketches,
) -> Vec<Box<dyn Search + 'a>> {
    let explained = explained.filter(|programs| !programs.is_empty());
    match (engine, proposer, explained, are_demonstrations(examples)) {
        (Engine::Evaps, Some(networks), ..) => vec![networks],
        (_, _, Some(programs), true) => vec![Box::new(programs)],
        (_, Some(networks), None, true) => vec![networks, Box::new(TraceSearch)],
        (_, None, None, true) => vec![Box::new(TraceSearch)],
        (Engine::Prior, ..) => vec![Box::new(PriorSearch { sketches })],
        (_, proposer, ..) => {
            vec![Box::new(TraceSeeds), Box::new(OutcomeSearch { proposer, foresight, sketches })]
        }
    }
}

fn no_bundle_for_evaps(domain: &Domain) -> Error {
    no_bundle("the engine `evaps`", domain, "use the engine `full`")
}

fn no_bundle(what: &str, domain: &Domain, remedy: &str) -> Error {
    Error::not_found(format!(
        "{what} needs a bundle trained for the domain {:?}; name one, or {remedy}",
        domain.name
    ))
}
