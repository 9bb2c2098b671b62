//! Training one stage of a run, whatever its method.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::world::World;
use evaps_neural::runtime;
use tch::Device;

use super::album::Album;
use super::debugger::DebuggerCourse;
use super::explore::{Coverage, while_exploring};
use super::fit::{Budget, Course, Fit, Session};
use super::lessons::Teacher;
use super::look_ahead::{LookAheadCourse, survey};
use super::perception::{PerceptionCourse, photograph};
use super::repair::RepairCourse;
use super::synthesizer::SynthesizerCourse;
use super::tasks::Tasks;
use crate::baselines::Method;
use crate::dataset::{Augmentation, Dataset, Split, Symmetries};
use crate::eval::Without;
use crate::export::{Export, cpu_runtime};
use crate::networks::Live;
use crate::nn::{Pass, Weights};
use crate::run::{Checkpoint, Model, Progress, Run, Stage, Variety};

/// Validation gets this many times fewer pictures than training.
const VALIDATION_DIVISOR: usize = 6;
/// Perception and look-ahead wait for their validation samples, so there are at most so many.
const VALIDATION_PHOTOGRAPHS: usize = 2000;
const VALIDATION_SURVEYS: usize = 300;

/// What training may assume of the world, and use of the machine.
#[derive(Clone, clap::Args)]
pub struct Setup {
    #[command(flatten)]
    symmetries: Symmetries,
    /// Train in this many scenes, which the worlds render meanwhile. [default: the data set's own]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    scenes: Option<u32>,
    /// How many steps to render in each of those scenes.
    #[arg(long, default_value_t = 1000, value_name = "STEPS", requires = "scenes")]
    steps_per_scene: usize,
    /// How many steps to render with pictures: for repair the most visited, for perception any,
    /// and for the look-ahead the starts of as many scenes.
    #[arg(long, default_value_t = 20_000, value_name = "STEPS")]
    pictures: usize,
    #[arg(long, default_value = "auto")]
    device: runtime::Device,
    /// The threads that libtorch may use.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..=256))]
    threads: i32,
    /// The threads that prepare batches. With one, they take turns with training.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    loaders: u8,
}

impl Setup {
    /// Those that change what is learned.
    pub fn flags(&self) -> String {
        let steps = self.steps_per_scene;
        let scenes = self.scenes.map(|scenes| format!("scenes {scenes} --steps-per-scene {steps}"));
        let pictures = format!("pictures {}", self.pictures);
        let flags: Vec<_> = self.symmetries.flags().chain(scenes).chain([pictures]).collect();
        format!("--{}", flags.join(" --"))
    }
}

/// Keeps the tasks from one stage to the next, and from one run to the next on the same data set.
pub struct Trainer {
    setup: Setup,
    augmentations: Vec<Augmentation>,
    pass: Pass,
    /// For training and for validation; without pictures, and with.
    tasks: [Option<[Arc<Tasks>; 2]>; 2],
}

impl Trainer {
    pub fn new(setup: &Setup, domain: &Domain) -> Result<Self> {
        tch::set_num_threads(setup.threads);
        Ok(Self {
            setup: setup.clone(),
            augmentations: setup.symmetries.augmentations(domain)?,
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
        let inputs = Without::ablation(run.record.without);
        if !inputs.pictures {
            preset.variety.pictured = 0.0;
        }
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
        let (name, path) = (stage.name(), run.path(stage));
        let (layout, batches) =
            (&run.record.layout, (schedule.batch, seed, self.setup.loaders.into()));
        if stage == Stage::Perception {
            let Model { network, weights } = &run.perception(pass.device)?;
            let fit = Fit { name, weights, schedule, budget, validations, checkpoint, path };
            let tasks = &Tasks::unexplored(dataset, layout, &self.augmentations, 0)?;
            let render = |world: &mut dyn World, seed| photograph(tasks, world, seed);
            return self.with_albums(dataset, VALIDATION_PHOTOGRAPHS, render, |albums| {
                fit.run(&mut PerceptionCourse::new(network, albums, batches, pass))
            });
        }
        if stage == Stage::LookAhead {
            let Model { network, weights } = &run.look_ahead(pass.device)?;
            let fit = Fit { name, weights, schedule, budget, validations, checkpoint, path };
            let domain = &dataset.domain().clone();
            if domain.map_bounds.is_none() {
                return Err(Error::bad_input(
                    "the look-ahead needs `map_bounds` in the data set's domain; add them, and generate it again in another --data",
                ));
            }
            let render = |world: &mut dyn World, seed| survey(domain, world, seed);
            return self.with_albums(dataset, VALIDATION_SURVEYS, render, |albums| {
                let ablated = if inputs.pictures { preset.variety.ablated } else { 1.0 };
                let subject = (domain, layout, Variety { ablated, ..preset.variety });
                fit.run(&mut LookAheadCourse::new(network, subject, albums, batches, pass))
            });
        }
        let has_pictures = (method, stage) == (Method::Evaps, Stage::Repair) && inputs.pictures;
        let pictured = if has_pictures { self.setup.pictures } else { 0 };
        let [training, validation] = self.tasks(dataset, run, pictured)?;
        let (variety, batch, loaders) = (preset.variety, schedule.batch, self.setup.loaders.into());
        let session =
            &Session { training, validation, variety, inputs, batch, seed, pass, loaders };
        let fit = |weights: &Weights, course: &mut dyn Course| {
            // A head that the bundle lacked starts with its random weights.
            let added =
                weights.snapshot().into_iter().filter(|(name, _)| name.contains(".appraiser."));
            for (name, tensor) in
                added.take(if checkpoint.best.is_empty() { 0 } else { usize::MAX })
            {
                checkpoint.best.entry(name).or_insert(tensor);
            }
            Fit { name, weights, schedule, budget, validations, checkpoint, path }.run(course)
        };
        let train = || match (stage, method) {
            (Stage::Synthesizer, _) => fit(
                &synthesizer.weights,
                &mut SynthesizerCourse::new(&*synthesizer.network, session),
            ),
            (_, Method::Sed) => {
                let (model, validation) = (run.debugger(pass.device)?, Vec::new());
                let synthesizer = Live::new(synthesizer.network, &run.record.layout, pass);
                let network = &model.network;
                fit(
                    &model.weights,
                    &mut DebuggerCourse { network, synthesizer, session, validation },
                )
            }
            _ => {
                let (model, (export, _)) = (run.repair(pass.device), Export::of_synthesizer(run)?);
                let (runtime, appraises) = (cpu_runtime()?, model.network.appraiser.is_some());
                let teacher = || Ok(Teacher { bundle: export.load(&runtime)?, appraises });
                fit(&model.weights, &mut RepairCourse::new(&model.network, session, teacher)?)
            }
        };
        let progress = match self.setup.scenes {
            None => train(),
            Some(scenes) => {
                let pictured = pictured.div_ceil(scenes as usize);
                let coverage = Coverage { steps: self.setup.steps_per_scene, pictured };
                while_exploring(&session.training, dataset.worlds(), coverage, train)
            }
        }?;
        let atlas = &session.training.atlas;
        let (steps, scenes) = (atlas.steps(), atlas.charted());
        eprintln!("trained on {:?}, from {steps} steps in {scenes} scenes", pass.device);
        Ok(progress)
    }

    /// Calls `train` with albums for training and for validation, which `render` fills.
    fn with_albums<T: Send + Sync>(
        &self,
        dataset: &mut Dataset,
        most_validated: usize,
        render: impl Fn(&mut dyn World, u32) -> Result<Vec<T>> + Sync,
        train: impl FnOnce(&[Arc<Album<T>>; 2]) -> Result<Progress>,
    ) -> Result<Progress> {
        let (albums, wanted) = (<[Arc<Album<T>>; 2]>::default(), self.setup.pictures.max(1));
        let (few, worlds) =
            (wanted.div_ceil(VALIDATION_DIVISOR).min(most_validated), dataset.worlds());
        albums[1].while_filling((Split::Validation, few), worlds, &render, || Ok(()))?;
        albums[0].while_filling((Split::Train, wanted), worlds, &render, || train(&albums))
    }

    /// Those for training and those for validation.
    fn tasks(
        &mut self,
        dataset: &mut Dataset,
        run: &Run,
        pictured: usize,
    ) -> Result<[Arc<Tasks>; 2]> {
        let kept = &mut self.tasks[usize::from(pictured > 0)];
        if let Some(tasks) = kept {
            return Ok(tasks.clone());
        }
        let (layout, augmentations) = (&run.record.layout, &self.augmentations);
        let training = match self.setup.scenes {
            Some(scenes) => Tasks::unexplored(dataset, layout, augmentations, scenes as usize)?,
            None => Tasks::as_listed(dataset, Split::Train, layout, augmentations, pictured)?,
        };
        let pictured = pictured.div_ceil(VALIDATION_DIVISOR);
        let validation =
            Tasks::as_listed(dataset, Split::Validation, layout, augmentations, pictured)?;
        Ok(kept.insert([training, validation].map(Arc::new)).clone())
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
