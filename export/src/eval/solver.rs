//! What is scored: the product's pipeline, or a search that a baseline brings with it.

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_core::example::Example;
use evaps_core::synthesis::{Pipeline, Pool, Search, Settings, Synthesis};
use evaps_core::world::{Interrupt, Pictures, Trials, World};
use evaps_neural::model::{Networks, beam_search};
use evaps_neural::runtime::Runtime;
use tch::Device;

use crate::baselines::Method;
use crate::baselines::sed::Sed;
use crate::export::Export;
use crate::networks::Live;
use crate::nn::Pass;
use crate::run::{Run, Stage};

pub trait Solver {
    fn reads_pictures(&self) -> bool;

    /// The synthesizer's likeliest programs, of which none has been tried.
    fn beam(&mut self, domain: &Domain, examples: &[Example], width: usize)
    -> Result<Vec<Program>>;

    fn solve(
        &mut self,
        domain: &Domain,
        examples: &[Example],
        settings: &Settings,
        world: &mut dyn World,
    ) -> Result<Synthesis>;
}

/// A training run's best weights: those of EVAPS on `runtime`, and a baseline's on libtorch's CPU.
pub fn solver_of(run: &Run, runtime: &Runtime) -> Result<Box<dyn Solver>> {
    let pipeline = |networks: Box<dyn Networks>| -> Result<Box<dyn Solver>> {
        Ok(Box::new(evaps_neural::pipeline(run.domain.clone().into(), Some(networks))))
    };
    if run.record.method == Method::Evaps {
        return pipeline(Box::new(Export::of(run)?.load(runtime)?));
    }
    let model = run.proposer(Device::Cpu)?;
    run.load_best(Stage::Synthesizer, &model.weights)?;
    let synthesizer = Live::new(model.network, &run.record.layout, Pass::EXACT);
    if run.record.method != Method::Sed {
        return pipeline(Box::new(synthesizer));
    }
    let model = run.debugger(Device::Cpu)?;
    run.load_best(Stage::Repair, &model.weights)?;
    Ok(Box::new(Sed { synthesizer, debugger: model.network, pass: Pass::EXACT }))
}

impl Solver for Pipeline {
    fn reads_pictures(&self) -> bool {
        self.can_repair() || self.looks_ahead()
    }

    fn beam(&mut self, _: &Domain, examples: &[Example], width: usize) -> Result<Vec<Program>> {
        Pipeline::beam(self, examples, width)
    }

    fn solve(
        &mut self,
        _: &Domain,
        examples: &[Example],
        settings: &Settings,
        world: &mut dyn World,
    ) -> Result<Synthesis> {
        self.synthesize(examples, settings, Some(world), &|| false)
    }
}

impl Solver for Sed {
    fn reads_pictures(&self) -> bool {
        false
    }

    fn beam(
        &mut self,
        domain: &Domain,
        examples: &[Example],
        width: usize,
    ) -> Result<Vec<Program>> {
        let networks = &mut self.synthesizer;
        networks
            .read_examples(&networks.layout().encode_examples(domain, &Vec::from_iter(examples)))?;
        Ok(beam_search(networks, width, &|| false)?
            .into_iter()
            .map(|scored| scored.program)
            .collect())
    }

    fn solve(
        &mut self,
        domain: &Domain,
        examples: &[Example],
        settings: &Settings,
        world: &mut dyn World,
    ) -> Result<Synthesis> {
        let trials = Trials::new(domain, examples, &|| false);
        let mut pool = Pool::new(trials.in_world(world, settings.budget, Pictures::None));
        let stop = self.run(&mut pool, settings).or_else(Interrupt::into_stop)?;
        Ok(pool.finish(stop, settings))
    }
}
