//! `eval`: scores an engine through the product's own pipeline, and writes the tables and plots.

pub mod chart;
mod figure;
mod judge;
mod plots;
mod record;
mod score;
mod solver;
mod tables;
mod variant;
pub mod videos;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::Engine;
use evaps_core::synthesis::Pipeline;
use evaps_neural::model::{Bundle, Manifest};
use evaps_neural::runtime::{Device, Runtime, RuntimeOptions};
pub use figure::{Figure, Metric};
pub use record::{Row, Run, TaskScore};
pub use score::{Plan, TOP, score, score_in_parallel};
pub use solver::{Solver, solver_of};
pub use tables::table;
pub use variant::{Variant, Without};

use crate::baselines::Method;
use crate::dataset::{DataArgs, Dataset};
use crate::run::Stage;

/// Score an engine on a data set, and write the tables and plots of all results in a folder.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The bundle's folder.
    #[arg(long, default_value = "models")]
    models: PathBuf,
    /// Score a training run in place of a bundle. A baseline needs `--engine evaps`.
    #[arg(long, conflicts_with = "models")]
    run: Option<PathBuf>,
    #[command(flatten)]
    plan: Plan,
    /// The folder of results. Without it the tables are only printed.
    #[arg(long)]
    out: Option<PathBuf>,
    /// Score nothing; write the tables and plots of the results that are there.
    #[arg(long, requires = "out")]
    tables_only: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if !args.tables_only {
        let run = score_bundle(args)?;
        if let Some(out) = &args.out {
            run.save(out)?;
        }
        print!("{}", tables::markdown(&[run]));
    }
    args.out.as_deref().map_or(Ok(()), write_tables_and_plots)
}

fn score_bundle(args: &Args) -> Result<Run> {
    let mut dataset = Dataset::open(&args.data)?;
    let domain = dataset.domain().clone();
    let (_, name) = open_solver(args, domain.clone())?;
    let open = || Ok(open_solver(args, domain.clone())?.0);
    let rows = score_in_parallel(open, &mut dataset, &args.plan);
    // What was rendered is kept even if the world failed on the way.
    dataset.save()?;
    let mut scored = Run::new(&args.plan, name, rows?);
    let trained = args.run.as_deref().map(crate::run::Run::open).transpose()?;
    scored.variant.is_trained_so = trained.is_some_and(|run| run.record.without.is_some());
    Ok(scored)
}

/// With the name of its weights, if it has any.
fn open_solver(args: &Args, domain: Arc<Domain>) -> Result<(Box<dyn Solver>, Option<String>)> {
    if !args.plan.variant.uses_networks() {
        return Ok((Box::new(Pipeline::new(domain, None)), None));
    }
    let int8 = !args.plan.variant.thorough;
    let device = if args.run.is_some() { Device::Cpu } else { Device::Auto };
    let runtime = Runtime::open(&RuntimeOptions { device, int8, ..RuntimeOptions::default() })?;
    if let Some(folder) = &args.run {
        tch::set_num_threads(1);
        let run = crate::run::Run::open(folder)?;
        Manifest::new(&run.domain, run.record.layout.clone()).check_fits(&domain)?;
        let (method, seed) = (run.record.method, run.record.seed);
        if method != Method::Evaps && args.plan.variant.engine != Engine::Evaps {
            return Err(Error::bad_input(format!(
                "--run: {method} is a baseline; add `--engine evaps`"
            )));
        }
        if method != Method::Evaps && args.out.is_some() {
            return Err(Error::bad_input(format!(
                "--out: the results there are those of EVAPS; leave it out for {method}, or use `compare`"
            )));
        }
        if let Some(part) =
            run.record.without.filter(|part| args.plan.variant.without != Some(*part))
        {
            return Err(Error::bad_input(format!(
                "--run: it was trained without {part}; add `--without {part}`"
            )));
        }
        let stages = Stage::value_variants().iter().filter(|stage| run.path(**stage).exists());
        let networks = stages.map(|stage| stage.name()).collect::<Vec<_>>().join(", ");
        let name = format!("{method}, seed {seed}: {networks}");
        return Ok((solver_of(&run, &runtime)?, Some(name)));
    }
    let bundle = Bundle::load(&args.models, &runtime)?;
    bundle.manifest().check_fits(&domain)?;
    let id = bundle.manifest().id();
    Ok((Box::new(evaps_neural::pipeline(domain, Some(Box::new(bundle)))), Some(id)))
}

fn write_tables_and_plots(out: &Path) -> Result<()> {
    let runs = Run::load_all(out)?;
    let write = |name: &str, text: String| {
        let path = out.join(name);
        std::fs::write(&path, text).or_fail(ErrorCode::Internal, path.display())
    };
    write("README.md", tables::markdown(&runs))?;
    plots::all(&runs)?.into_iter().try_for_each(|(name, svg)| write(name, svg))
}
