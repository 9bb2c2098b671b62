//! `train`: the synthesizer, and then the repair network on its failures.

mod atlas;
mod disguise;
mod fit;
mod lessons;
mod mutate;
mod render;
mod repair;
mod synthesizer;
mod tasks;

use std::path::PathBuf;

use disguise::Disguise;
use evaps::internals::error::{Error, Result};
use evaps::internals::model::Manifest;
use evaps::internals::runtime;
use fit::{Budget, Fit};
use lessons::Teacher;
use repair::RepairCourse;
use synthesizer::SynthesizerCourse;
use tasks::Tasks;
use tch::Device;

use crate::dataset::{DataArgs, Dataset, Split};
use crate::export::{Export, cpu_runtime};
use crate::nn::Pass;
use crate::run::{self, Checkpoint, Preset, Progress, Run, Stage};

/// Validation gets this many times fewer pictures than training.
const VALIDATION_DIVISOR: usize = 6;

/// Train the synthesizer, then the repair network. Run it again to resume.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The folder for the run's checkpoints.
    #[arg(long, default_value = "runs/default")]
    run: PathBuf,
    /// `cpu`, `paper` or a TOML file. [default: the run's or the bundle's, else cpu]
    #[arg(long)]
    preset: Option<String>,
    /// [default: the run's, else 1]
    #[arg(long)]
    seed: Option<u64>,
    /// A bundle whose weights a new run starts from.
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    /// Train just this network.
    #[arg(long)]
    only: Option<Stage>,
    /// The samples that each network sees in all. [default: the preset's]
    #[arg(long, num_args = 2, value_names = ["SYNTHESIZER", "REPAIR"])]
    samples: Option<Vec<u64>>,
    /// The time that each network trains in all, in place of --samples.
    #[arg(long, num_args = 2, value_names = ["SYNTHESIZER", "REPAIR"], conflicts_with = "samples")]
    minutes: Option<Vec<f64>>,
    /// Words of the percepts' names that stand for things which behave alike, and may be exchanged.
    #[arg(long, value_delimiter = ',', value_name = "WORD,WORD")]
    alike: Vec<String>,
    /// The world behaves the same in a mirror, with "left" and "right" exchanged in all names.
    #[arg(long)]
    mirrored: bool,
    /// How many steps to render with pictures for repair, the most visited first.
    #[arg(long, default_value_t = 20_000, value_name = "STEPS")]
    pictures: usize,
    #[arg(long, default_value = "auto")]
    device: runtime::Device,
    /// The threads that libtorch may use.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..=256))]
    threads: i32,
}

pub fn run(args: &Args) -> Result<()> {
    train(args, &mut Dataset::open(&args.data)?)
}

/// As [`run`], on a data set that is open already.
pub fn train(args: &Args, dataset: &mut Dataset) -> Result<()> {
    tch::set_num_threads(args.threads);
    if args.minutes.iter().flatten().any(|minutes| !(0.0..f64::INFINITY).contains(minutes)) {
        return Err(Error::bad_input("--minutes: give numbers of 0 or more"));
    }
    let disguises = Disguise::all(dataset.domain(), &args.alike, args.mirrored)?;
    let pass = Pass { device: device(args.device)?, train: true };
    let run = open_run(args, dataset)?;
    let mut trainer = Trainer { args, dataset, run, disguises, pass };
    for stage in [Stage::Synthesizer, Stage::Repair] {
        if args.only.is_none_or(|only| only == stage) {
            let progress = match stage {
                Stage::Synthesizer => trainer.synthesizer()?,
                Stage::Repair => trainer.repair()?,
            };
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
    }
    Ok(())
}

fn device(wanted: runtime::Device) -> Result<Device> {
    match (wanted, Device::cuda_if_available()) {
        (runtime::Device::Cpu, _) => Ok(Device::Cpu),
        (runtime::Device::Cuda, Device::Cpu) => Err(Error::not_found(
            "--device cuda: this libtorch finds no GPU; build with LIBTORCH naming a CUDA build, or use `cpu`",
        )),
        (_, device) => Ok(device),
    }
}

fn open_run(args: &Args, dataset: &Dataset) -> Result<Run> {
    let (folder, resumes) = (&args.run, Run::exists(&args.run));
    let preset = args.preset.as_deref().map(Preset::load).transpose()?;
    let mut run = match &args.from {
        _ if resumes => Run::open(folder)?,
        Some(bundle) => Run::from_bundle(folder, bundle)?,
        None => Run::new(
            folder,
            dataset.domain(),
            dataset.layout(),
            preset.map_or_else(|| Preset::load("cpu"), Ok)?,
            1,
        ),
    };
    let record = &mut run.record;
    let (preset, seed) = (preset.unwrap_or(record.preset), args.seed.unwrap_or(record.seed));
    if resumes && (preset != record.preset || seed != record.seed) {
        return Err(Error::bad_input(format!(
            "{} holds a run with another preset or seed; leave them out to resume it, or choose another --run",
            folder.display()
        )));
    }
    if (preset.synthesizer, preset.repair) != (record.preset.synthesizer, record.preset.repair) {
        return Err(Error::bad_input(
            "--preset: its networks have other shapes than the bundle's; leave it out, or make them agree",
        ));
    }
    (record.preset, record.seed) = (preset, seed);
    Manifest::new(&run.domain, record.layout.clone()).check_fits(dataset.domain())?;
    let command = run::this_command();
    if record.commands.last() != Some(&command) {
        record.commands.push(command);
    }
    run.save().map(|()| run)
}

struct Trainer<'a> {
    args: &'a Args,
    dataset: &'a mut Dataset,
    run: Run,
    disguises: Vec<Disguise>,
    pass: Pass,
}

impl Trainer<'_> {
    fn budget(&self, stage: Stage, preset_samples: u64) -> Budget {
        match (&self.args.minutes, &self.args.samples) {
            (Some(minutes), _) => Budget::Minutes(minutes[stage as usize]),
            (_, Some(samples)) => Budget::Samples(samples[stage as usize]),
            _ => Budget::Samples(preset_samples),
        }
    }

    /// The tasks for training and for validation.
    fn tasks(&mut self, pictured: usize) -> Result<[Tasks; 2]> {
        let layout = &self.run.record.layout;
        let training = Tasks::new(self.dataset, Split::Train, layout, &self.disguises, pictured)?;
        let validation = Tasks::new(
            self.dataset,
            Split::Validation,
            layout,
            &self.disguises,
            pictured.div_ceil(VALIDATION_DIVISOR),
        )?;
        eprintln!(
            "training on {:?}, from {} tasks and {} cached steps",
            self.pass.device,
            training.listed.len(),
            training.atlas.steps()
        );
        Ok([training, validation])
    }

    fn synthesizer(&mut self) -> Result<Progress> {
        let (stage, preset, seed) =
            (Stage::Synthesizer, self.run.record.preset, self.run.record.seed);
        let (schedule, model) =
            (preset.schedule.synthesizer, self.run.synthesizer(self.pass.device));
        let (budget, checkpoint) =
            (self.budget(stage, schedule.samples), self.run.checkpoint(stage)?.unwrap_or_default());
        if budget.is_used_up(&checkpoint.progress) {
            return Ok(checkpoint.progress);
        }
        let [training, validation] = &self.tasks(0)?;
        let (network, variety, batch) = (&model.network, preset.variety, schedule.batch);
        let mut course = SynthesizerCourse {
            network,
            training,
            validation,
            variety,
            batch,
            seed,
            pass: self.pass,
        };
        Fit {
            name: stage.name(),
            weights: &model.weights,
            schedule,
            budget,
            checkpoint,
            path: self.run.path(stage),
        }
        .run(&mut course)
    }

    fn repair(&mut self) -> Result<Progress> {
        let (stage, preset, seed) = (Stage::Repair, self.run.record.preset, self.run.record.seed);
        let (schedule, model) = (preset.schedule.repair, self.run.repair(self.pass.device));
        let (budget, mut checkpoint) =
            (self.budget(stage, schedule.samples), self.run.checkpoint(stage)?.unwrap_or_default());
        let (export, samples) = Export::of_synthesizer(&self.run)?;
        // Another synthesizer sums examples up differently, so only the weights carry over.
        if checkpoint.progress.teacher != Some(samples) {
            let progress = Progress { teacher: Some(samples), ..Progress::default() };
            checkpoint = Checkpoint { progress, best: checkpoint.best, ..Checkpoint::default() };
        }
        if budget.is_used_up(&checkpoint.progress) {
            return Ok(checkpoint.progress);
        }
        let teacher =
            Teacher { bundle: export.load(&cpu_runtime()?)?, network: export.synthesizer.network };
        let tasks = self.tasks(self.args.pictures)?;
        let mut course =
            RepairCourse::new(&model.network, teacher, tasks.each_ref(), &preset, seed, self.pass)?;
        Fit {
            name: stage.name(),
            weights: &model.weights,
            schedule,
            budget,
            checkpoint,
            path: self.run.path(stage),
        }
        .run(&mut course)
    }
}
