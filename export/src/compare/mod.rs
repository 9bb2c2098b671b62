//! `compare`: trains and scores EVAPS, its ablations and the baselines over several seeds.

mod entrant;
mod record;
mod report;
mod spread;

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;
pub use entrant::Entrant;
use evaps_core::error::{Error, Result};
use evaps_core::example::Engine;
pub use record::{RateSearch, Terms, Trial};

use crate::baselines::Method;
use crate::dataset::{DataArgs, Dataset, Split, Symmetries};
use crate::eval::{Plan, TOP, Variant, Without, score, solver_of};
use crate::export::cpu_runtime;
use crate::run::{Preset, Progress, Run, Stage, replace};
use crate::train::{Budget, Setup, Trainer};

/// The learning rates that every method tries, as multiples of its preset's.
const RATE_FACTORS: [f64; 3] = [1.0 / 3.0, 1.0, 3.0];
/// Each gets one in so many of the samples, and a seed that no scored run has.
const SEARCH_DIVISOR: u64 = 10;
const SEARCH_SEED: u64 = 0;
/// A second network gets one in so many of its method's samples.
const REPAIR_DIVISOR: u64 = 4;
/// By stage.
const VALIDATIONS: [u32; 2] = [6, 1];

/// Train and score the five baselines, EVAPS and its ablations over several seeds, and write the
/// tables and plots. Run it again to resume.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The folder of results. What is there already is not run again.
    #[arg(long, default_value = "benchmark/comparison")]
    out: PathBuf,
    /// The folder for checkpoints.
    #[arg(long, default_value = "runs/comparison")]
    runs: PathBuf,
    #[arg(long, default_value_t = 5)]
    seeds: u64,
    /// Work on these alone, so that several programs can share the work. [default: all]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    method: Vec<Method>,
    #[command(flatten)]
    terms: Terms,
    /// Another preset for EVAPS and its ablations alone.
    #[arg(long)]
    evaps_preset: Option<String>,
    #[command(flatten)]
    setup: Setup,
    /// Run nothing; write the tables and plots of the results that are there.
    #[arg(long)]
    tables_only: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.tables_only {
        report::write(&args.out)
    } else {
        compare(args, &mut Dataset::open(&args.data)?)
    }
}

/// As [`run`], on a data set that is open already.
pub fn compare(args: &Args, dataset: &mut Dataset) -> Result<()> {
    let trainer = &mut Trainer::new(&args.setup, dataset.domain())?;
    let methods = if args.method.is_empty() { Method::value_variants() } else { &args.method };
    for seed in 1..=args.seeds {
        for &method in methods {
            let own = args.evaps_preset.clone().filter(|_| method == Method::Evaps);
            let (name, training) =
                (own.unwrap_or_else(|| args.terms.preset.clone()), args.setup.flags());
            let preset = Preset::load(&name)?;
            let terms = &Terms { preset: name, training, ..args.terms.clone() };
            let mut contest = Contest { args, terms, preset, dataset, trainer };
            for entrant in Entrant::of(method) {
                if Trial::load(&args.out, entrant, seed, terms)?.is_none() {
                    contest.enter(method, entrant, seed)?;
                }
            }
        }
    }
    report::write(&args.out)
}

/// One method's part in the comparison.
struct Contest<'a> {
    args: &'a Args,
    terms: &'a Terms,
    preset: Preset,
    dataset: &'a mut Dataset,
    trainer: &'a mut Trainer,
}

impl Contest<'_> {
    fn enter(&mut self, method: Method, entrant: Entrant, seed: u64) -> Result<()> {
        let (terms, rate, without) =
            (self.terms, self.search_rate(method)?.best(), entrant.without());
        eprintln!("{entrant}, seed {seed}, at a rate of {rate:.1e}");
        let second = if method.repairs() { terms.samples / REPAIR_DIVISOR } else { 0 };
        let mut run = self.open(&format!("{method}-{seed}"), (method, None), seed, rate)?;
        let mut stages = vec![self.train(&run, Stage::Synthesizer, terms.samples - second)?];
        // An ablation differs only in what repair reads, so it would train the very same synthesizer.
        if let Some(part) = without {
            let (name, trained) =
                (format!("{method}-{seed}-without-{part}"), run.path(Stage::Synthesizer));
            run = self.open(&name, (method, without), seed, rate)?;
            replace(&run.path(Stage::Synthesizer), |partial| {
                std::fs::copy(trained, partial).map(drop)
            })?;
        }
        if second > 0 {
            stages.push(self.train(&run, Stage::Repair, second)?);
        }
        let plan = Plan {
            split: Split::Test,
            per_bucket: terms.per_bucket,
            budget: vec![terms.budget],
            variant: Variant {
                engine: Engine::Evaps,
                without,
                beam: Some(TOP as u16),
                thorough: true,
                ..Variant::default()
            },
            symmetries: Symmetries::default(),
            skips_strict: true,
        };
        let mut solver = solver_of(&run, &cpu_runtime()?)?;
        let (began, rows) = (Instant::now(), score(&mut *solver, self.dataset, &plan));
        self.dataset.save()?;
        eprintln!("{entrant}, seed {seed}: scored in {:.0?}", began.elapsed());
        Trial::new(entrant, seed, terms, &stages, &rows?).save(&self.args.out)
    }

    fn train(&mut self, run: &Run, stage: Stage, samples: u64) -> Result<Progress> {
        let (budget, validations) = (Budget::Samples(samples), VALIDATIONS[stage as usize]);
        self.trainer.train(self.dataset, run, stage, budget, validations)
    }

    /// The synthesizer's rate, chosen on the validation split.
    fn search_rate(&mut self, method: Method) -> Result<RateSearch> {
        let (out, terms) = (&self.args.out, self.terms);
        if let Some(search) = RateSearch::load(out, method, terms)? {
            return Ok(search);
        }
        let (usual, mut losses) =
            (self.preset.schedule_mut(method, Stage::Synthesizer)?.rate, Vec::new());
        for (rate, number) in RATE_FACTORS.map(|factor| factor * usual).into_iter().zip(1..) {
            let run = self.open(
                &format!("{method}-rate-{number}"),
                (method, None),
                SEARCH_SEED,
                rate.min(1.0),
            )?;
            let budget = Budget::Samples(terms.samples / SEARCH_DIVISOR);
            let progress = self.trainer.train(self.dataset, &run, Stage::Synthesizer, budget, 1)?;
            losses.extend(progress.best().map(|best| (rate, best.loss)));
        }
        let search = RateSearch::new(method, terms, losses);
        search.save(out).map(|()| search)
    }

    fn open(
        &self,
        name: &str,
        (method, without): (Method, Option<Without>),
        seed: u64,
        rate: f64,
    ) -> Result<Run> {
        let (folder, mut preset) = (self.args.runs.join(name), self.preset);
        let schedule = preset.schedule_mut(method, Stage::Synthesizer)?;
        (schedule.rate, schedule.batch) =
            (rate, self.terms.batch.map_or(schedule.batch, usize::from));
        let mut run =
            Run::new(&folder, self.dataset.domain(), self.dataset.layout(), method, preset, seed);
        run.record.without = without;
        let Terms { samples, training, .. } = self.terms;
        run.record.commands.push(format!("evaps-train compare --samples {samples} {training}"));
        if Run::exists(&folder) && Run::open(&folder)?.record != run.record {
            return Err(Error::bad_input(format!(
                "{} holds a run with other settings; delete it, or choose another --runs",
                folder.display()
            )));
        }
        run.save().map(|()| run)
    }
}
