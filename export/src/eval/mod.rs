//! `eval`: scores an engine through the product's own pipeline, and writes the tables and plots.

mod figure;
mod judge;
mod plots;
mod record;
mod score;
mod tables;
mod variant;

use std::path::{Path, PathBuf};

use evaps::internals::error::{Code, OrFail, Result};
use evaps::internals::model::{Bundle, Networks};
use evaps::internals::runtime::{Runtime, RuntimeOptions};
use evaps::internals::synthesis::Pipeline;
pub use figure::{Figure, Metric};
pub use record::{Row, Run, TaskScore};
pub use score::{Plan, score};
pub use variant::Variant;

use crate::dataset::{DataArgs, Dataset};

/// Score an engine on a data set, and write the tables and plots of all results in a folder.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The bundle's folder.
    #[arg(long, default_value = "models")]
    models: PathBuf,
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
    let (mut networks, mut bundle_id) = (None, None);
    if args.plan.variant.uses_networks() {
        let bundle = Bundle::load(&args.models, &Runtime::open(&RuntimeOptions::default())?)?;
        bundle.manifest().check_fits(dataset.domain())?;
        bundle_id = Some(bundle.manifest().id());
        networks = Some(Box::new(bundle) as Box<dyn Networks>);
    }
    let mut pipeline = Pipeline::new(dataset.domain().clone(), networks);
    let rows = score(&mut pipeline, &mut dataset, &args.plan);
    // What was rendered is kept even if the world failed on the way.
    dataset.save()?;
    Ok(Run::new(&args.plan, bundle_id, rows?))
}

fn write_tables_and_plots(out: &Path) -> Result<()> {
    let runs = Run::load_all(out)?;
    let write = |name: &str, text: String| {
        let path = out.join(name);
        std::fs::write(&path, text).or_fail(Code::Internal, path.display())
    };
    write("README.md", tables::markdown(&runs))?;
    plots::all(&runs)?.into_iter().try_for_each(|(name, svg)| write(name, svg))
}
