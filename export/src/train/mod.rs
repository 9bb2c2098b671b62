//! `train`: the synthesizer, and then the repair network on its failures.

mod album;
mod atlas;
mod debugger;
mod explore;
mod fit;
mod lessons;
mod loader;
mod look_ahead;
mod losses;
mod mutate;
mod perception;
mod render;
mod repair;
mod synthesizer;
mod tasks;
mod trainer;

use std::path::PathBuf;

use evaps_core::error::{Error, Result};
use evaps_core::synthesis::Ablation;
use evaps_neural::model::Manifest;
pub use fit::Budget;
pub use trainer::{Setup, Trainer};

use crate::baselines::Method;
use crate::dataset::{DataArgs, Dataset};
use crate::eval::Without;
use crate::networks::RepairShape;
use crate::run::{self, Preset, Run, Stage};

const VALIDATIONS: u32 = 10;

/// Train the synthesizer, then the repair network. Run it again to resume.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The folder for the run's checkpoints.
    #[arg(long, default_value = "runs/default")]
    run: PathBuf,
    /// EVAPS, or one of the paper's baselines. [default: the run's, else evaps]
    #[arg(long, value_enum, ignore_case = true)]
    method: Option<Method>,
    /// `cpu`, `small`, `large`, `shipped`, `paper` or a TOML file. [default: the run's or the bundle's, else cpu]
    #[arg(long)]
    preset: Option<String>,
    /// [default: the run's, else 1]
    #[arg(long)]
    seed: Option<u64>,
    /// A bundle whose weights a new run starts from.
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    /// Train just this network. Perception and look-ahead are trained only when they are named here.
    #[arg(long)]
    only: Option<Stage>,
    /// Train with no `frames`, `readings`, `observations` or `alignment`, to measure what that input
    /// is worth. Repair reads them all, and the look-ahead frames. [default: the run's]
    #[arg(long, value_enum, value_name = "INPUT", hide_possible_values = true)]
    without: Option<Without>,
    /// The samples that each network sees in all; the last number serves those that follow.
    /// [default: the preset's]
    #[arg(long, num_args = 1..=2, value_names = ["SYNTHESIZER", "OTHERS"])]
    samples: Option<Vec<u64>>,
    /// The time that each network trains in all, in place of --samples.
    #[arg(long, num_args = 1..=2, value_names = ["SYNTHESIZER", "OTHERS"], conflicts_with = "samples")]
    minutes: Option<Vec<f64>>,
    #[command(flatten)]
    setup: Setup,
}

pub fn run(args: &Args) -> Result<()> {
    let open = if args.only == Some(Stage::Perception) {
        Dataset::open_with_cameras
    } else {
        Dataset::open
    };
    train(args, &mut open(&args.data)?)
}

/// As [`run()`], on a data set that is open already.
pub fn train(args: &Args, dataset: &mut Dataset) -> Result<()> {
    if args.minutes.iter().flatten().any(|minutes| !(0.0..f64::INFINITY).contains(minutes)) {
        return Err(Error::bad_input("--minutes: give numbers of 0 or more"));
    }
    if args.without.is_some() && Without::ablation(args.without) == Ablation::default() {
        return Err(Error::bad_input(
            "--without: give `frames`, `readings`, `observations` or `alignment`; `eval` leaves out the rest",
        ));
    }
    let mut trainer = Trainer::new(&args.setup, dataset.domain())?;
    let mut run = open_run(args, dataset)?;
    let method = run.record.method;
    let all = [Stage::Synthesizer].into_iter().chain(method.repairs().then_some(Stage::Repair));
    for stage in args.only.map_or_else(|| all.collect(), |only| vec![only]) {
        let minutes = args.minutes.iter().flatten().take(1 + stage as usize).last();
        let budget = match (minutes, args.samples.iter().flatten().take(1 + stage as usize).last())
        {
            (Some(minutes), _) => Budget::Minutes(*minutes),
            (_, Some(samples)) => Budget::Samples(*samples),
            _ => Budget::Samples(run.record.preset.schedule_mut(method, stage)?.samples),
        };
        let progress = trainer.train(dataset, &run, stage, budget, VALIDATIONS)?;
        if let Some(best) = progress.best() {
            println!(
                "{}: best validation loss {:.3}, after {} of {} samples",
                stage.name(),
                best.loss,
                best.samples,
                progress.samples
            );
        }
    }
    Ok(())
}

fn open_run(args: &Args, dataset: &Dataset) -> Result<Run> {
    let (folder, resumes) = (&args.run, Run::exists(&args.run));
    let preset = args.preset.as_deref().map(Preset::load).transpose()?;
    let mut run = match &args.from {
        _ if resumes => Run::open(folder)?,
        Some(bundle) => Run::from_bundle(folder, bundle, args.without)?,
        None => Run::new(
            folder,
            dataset.domain(),
            dataset.layout(),
            args.method.unwrap_or_default(),
            preset.map_or_else(|| Preset::load("cpu"), Ok)?,
            1,
        ),
    };
    let record = &mut run.record;
    if args.method.is_some_and(|method| method != record.method) {
        return Err(Error::bad_input(format!(
            "--method: the weights to go on from are those of {}; leave it out, or start another --run without --from",
            record.method
        )));
    }
    if resumes && args.without.is_some_and(|part| Some(part) != record.without) {
        return Err(Error::bad_input(format!(
            "--without: the run in {} began with other inputs; leave it out, or choose another --run",
            folder.display()
        )));
    }
    if args.without.is_some() && record.method != Method::Evaps {
        return Err(Error::bad_input(format!(
            "--without: {} has no such input; leave it out",
            record.method
        )));
    }
    record.without = args.without.or(record.without);
    let mut preset = preset.map_or(record.preset, |preset| preset.narrowed_to(record.method));
    let seed = args.seed.unwrap_or(record.seed);
    // Either may lack a perception or a look-ahead network, and then gains the other's.
    let filled = |own: Preset, other: Preset| Preset {
        perception: own.perception.or(other.perception),
        look_ahead: own.look_ahead.or(other.look_ahead),
        ..own
    };
    (record.preset, preset) = (filled(record.preset, preset), filled(preset, record.preset));
    preset.repair.appraisal = preset.repair.appraisal.or(record.preset.repair.appraisal);
    if resumes && (preset != record.preset || seed != record.seed) {
        return Err(Error::bad_input(format!(
            "{} holds a run with another preset or seed; leave them out to resume it, or choose another --run",
            folder.display()
        )));
    }
    // A bundle that does not appraise may gain that head.
    let had = record.preset.repair;
    let repair = RepairShape { appraisal: had.appraisal.or(preset.repair.appraisal), ..had };
    let others = |preset: Preset| {
        (preset.perception.map(|one| one.shape), preset.look_ahead.map(|one| one.shape))
    };
    let sees_alike = others(record.preset) == others(preset);
    if (preset.synthesizer, preset.repair) != (record.preset.synthesizer, repair) || !sees_alike {
        return Err(Error::bad_input(
            "--preset: its networks have other shapes than the bundle's; leave it out, or make them agree",
        ));
    }
    preset.schedule_mut(record.method, Stage::Synthesizer)?;
    (record.preset, record.seed) = (preset, seed);
    Manifest::new(&run.domain, record.layout.clone()).check_fits(dataset.domain())?;
    let command = run::this_command();
    if record.commands.last() != Some(&command) {
        record.commands.push(command);
    }
    run.save().map(|()| run)
}
