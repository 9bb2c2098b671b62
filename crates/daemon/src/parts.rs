//! Loading all that a config names, and trying it, before any of it is put to use.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::synthesis::Pipeline;
use evaps_neural::model::Networks;
use evaps_neural::runtime::Runtime;
use evaps_vision::privacy::Gate;

use super::Config;

pub struct Parts {
    pub(super) config: Arc<Config>,
    pub(super) domain: Arc<Domain>,
    pub(super) runtime: Runtime,
    pub(super) bundle: Option<String>,
    pub(super) tools: Tools,
}

/// What the worker owns.
pub(super) struct Tools {
    pub pipeline: Pipeline,
    pub gate: Gate,
}

impl Parts {
    /// Every network has run once by the time that this returns.
    pub fn load(config: Config) -> Result<Self> {
        let domain = Arc::new(config.load_domain()?);
        let runtime = Runtime::open(&config.inference)?;
        let gate = Gate::open(&runtime, &config.privacy)?;
        let choice = config.find_bundle(&domain)?;
        let bundle = choice.as_ref().map(|choice| choice.load(&runtime)).transpose()?;
        match &choice {
            Some(choice) => tracing::info!("the bundle is {choice}"),
            None => tracing::info!(
                "no bundle is for the domain {:?}, so search runs alone",
                domain.name
            ),
        }
        let networks = bundle.map(|bundle| Box::new(bundle) as Box<dyn Networks>);
        let tools = Tools { pipeline: evaps_neural::pipeline(domain.clone(), networks), gate };
        let bundle = choice.map(|choice| choice.id);
        Ok(Self { config: Arc::new(config), domain, runtime, bundle, tools })
    }
}
