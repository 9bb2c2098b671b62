//! Training one stage of a run, whatever its method.

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_neural::runtime;
use tch::Device;

use super::augmentation::Augmentation;
use super::debugger::DebuggerCourse;
use super::fit::{Budget, Course, Fit};
use super::lessons::Teacher;
use super::repair::RepairCourse;
use super::synthesizer::SynthesizerCourse;
use super::tasks::Tasks;
use crate::baselines::Method;
use crate::dataset::{Dataset, Split};
use crate::export::{Export, cpu_runtime};
use crate::networks::Live;
use crate::nn::{Pass, Weights};
use crate::run::{Checkpoint, Progress, Run, Stage};

/// Validation gets this many times fewer pictures than training.
const VALIDATION_DIVISOR: usize = 6;

/// What training may assume of the world, and use of the machine.
#[derive(clap::Args)]
pub struct Setup {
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

impl Setup {
    /// Those that change what is learned.
    pub fn flags(&self) -> String {
        let alike = (!self.alike.is_empty()).then(|| format!("--alike {} ", self.alike.join(",")));
        let mirrored = if self.mirrored { "--mirrored " } else { "" };
        format!("{}{mirrored}--pictures {}", alike.unwrap_or_default(), self.pictures)
    }
}

/// Keeps the tasks from one stage to the next, and from one run to the next on the same data set.
pub struct Trainer {
    augmentations: Vec<Augmentation>,
    pictures: usize,
    pass: Pass,
    /// For training and for validation; without pictures, and with.
    tasks: [Option<[Tasks; 2]>; 2],
}

impl Trainer {
    pub fn new(setup: &Setup, domain: &Domain) -> Result<Self> {
        tch::set_num_threads(setup.threads);
        Ok(Self {
            augmentations: Augmentation::all(domain, &setup.alike, setup.mirrored)?,
            pictures: setup.pictures,
            pass: Pass { device: device(setup.device)?, train: true },
            tasks: Default::default(),
        })
    }

    /// Goes on from the stage's checkpoint to the end of `budget`.
    pub fn train(
        &mut self,
        dataset: &mut Dataset,
        run: &Run,
        stage: Stage,
        budget: Budget,
        validations: u32,
    ) -> Result<Progress> {
        let (method, mut preset, seed, pass) =
            (run.record.method, run.record.preset, run.record.seed, self.pass);
        let schedule = *preset.schedule_mut(method, stage)?;
        let (mut checkpoint, synthesizer) =
            (run.checkpoint(stage)?.unwrap_or_default(), run.proposer(pass.device)?);
        if stage == Stage::Repair {
            let teacher =
                Some(run.load_best(Stage::Synthesizer, &synthesizer.weights)?.best_samples());
            // Another synthesizer sums examples up differently, so only the weights carry over.
            if checkpoint.progress.teacher != teacher {
                let progress = Progress { teacher, ..Progress::default() };
                checkpoint =
                    Checkpoint { progress, best: checkpoint.best, ..Checkpoint::default() };
            }
        }
        if budget.is_used_up(&checkpoint.progress) {
            return Ok(checkpoint.progress);
        }
        let tasks = self.tasks(dataset, run, (method, stage) == (Method::Evaps, Stage::Repair))?;
        let fit = |weights: &Weights, course: &mut dyn Course| {
            // A head that the bundle lacked starts with its random weights.
            let added =
                weights.snapshot().into_iter().filter(|(name, _)| name.contains(".appraiser."));
            for (name, tensor) in
                added.take(if checkpoint.best.is_empty() { 0 } else { usize::MAX })
            {
                checkpoint.best.entry(name).or_insert(tensor);
            }
            let (name, path) = (stage.name(), run.path(stage));
            Fit { name, weights, schedule, budget, validations, checkpoint, path }.run(course)
        };
        let (variety, batch) = (preset.variety, schedule.batch);
        match (stage, method) {
            (Stage::Synthesizer, _) => {
                let (network, [training, validation]) = (&*synthesizer.network, tasks);
                let mut course =
                    SynthesizerCourse { network, training, validation, variety, batch, seed, pass };
                fit(&synthesizer.weights, &mut course)
            }
            (Stage::Repair, Method::Sed) => {
                let (model, validation) = (run.debugger(pass.device)?, Vec::new());
                let synthesizer = Live::new(synthesizer.network, &run.record.layout, pass);
                let network = &model.network;
                fit(
                    &model.weights,
                    &mut DebuggerCourse {
                        network,
                        synthesizer,
                        tasks,
                        variety,
                        batch,
                        seed,
                        pass,
                        validation,
                    },
                )
            }
            (Stage::Repair, _) => {
                let (model, (export, _)) = (run.repair(pass.device), Export::of_synthesizer(run)?);
                let teacher = Teacher {
                    bundle: export.load(&cpu_runtime()?)?,
                    network: export.synthesizer.network,
                    appraises: model.network.appraiser.is_some(),
                };
                let mut course =
                    RepairCourse::new(&model.network, teacher, tasks, &preset, seed, pass)?;
                fit(&model.weights, &mut course)
            }
        }
    }

    fn tasks(
        &mut self,
        dataset: &mut Dataset,
        run: &Run,
        has_pictures: bool,
    ) -> Result<&[Tasks; 2]> {
        let pictured = if has_pictures { self.pictures } else { 0 };
        let mut load = |split, pictured| {
            Tasks::new(dataset, split, &run.record.layout, &self.augmentations, pictured)
        };
        Ok(match &mut self.tasks[usize::from(has_pictures)] {
            Some(tasks) => tasks,
            place => {
                let training = load(Split::Train, pictured)?;
                let (tasks, steps) = (training.listed.len(), training.atlas.steps());
                eprintln!(
                    "training on {:?}, from {tasks} tasks and {steps} cached steps",
                    self.pass.device
                );
                place.insert([
                    training,
                    load(Split::Validation, pictured.div_ceil(VALIDATION_DIVISOR))?,
                ])
            }
        })
    }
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
