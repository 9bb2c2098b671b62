//! Running the pipeline over a split.

use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_core::example::{Engine, Example};
use evaps_core::synthesis::Source;
use evaps_core::world::Pictures;
use indicatif::ProgressBar;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::judge::Judge;
use super::{Row, Solver, TaskScore, Variant};
use crate::dataset::{BUCKETS, Dataset, Entry, HeldOut, Noisy, Split, Symmetries, bucket_of};

/// The longest list of programs that any figure looks at.
pub const TOP: usize = 20;
const SAVE_EVERY: usize = 100;

#[derive(Clone, Debug, clap::Args)]
pub struct Plan {
    #[arg(long, value_enum, default_value = "test")]
    pub split: Split,
    /// Score only the first so many tasks of each bucket.
    #[arg(long)]
    pub per_bucket: Option<usize>,
    /// The world actions that a task may take; a row is scored for each.
    #[arg(long, value_delimiter = ',', default_value = "200")]
    pub budget: Vec<u64>,
    #[command(flatten)]
    pub variant: Variant,
    /// Those that training was given, which decide the programs that it held out.
    #[command(flatten)]
    pub symmetries: Symmetries,
    /// Leaves strict generalization at 0, which saves most of the judge's world actions.
    #[arg(skip)]
    pub skips_strict: bool,
}

/// A row for each budget, rising, after one in beam order for the engine `evaps`.
pub fn score(solver: &mut dyn Solver, dataset: &mut Dataset, plan: &Plan) -> Result<Vec<Row>> {
    let tasks = dataset.tasks(plan.split);
    let (exam, chosen) = Exam::new(dataset, plan, &tasks)?;
    let scores = exam.score(solver, dataset, Vec::from_iter(&chosen))?;
    Ok(exam.rows(&scores))
}

/// As [`score`], with a thread and a solver for each of the data set's worlds.
pub fn score_in_parallel(
    open_solver: impl Fn() -> Result<Box<dyn Solver>> + Sync,
    dataset: &mut Dataset,
    plan: &Plan,
) -> Result<Vec<Row>> {
    let tasks = dataset.tasks(plan.split);
    let (exam, chosen) = Exam::new(dataset, plan, &tasks)?;
    let scores =
        dataset.share_out(&chosen, |part, share| exam.score(&mut *open_solver()?, part, share))?;
    Ok(exam.rows(&scores))
}

/// A task, and its place in the split.
type Numbered<'a> = (u64, &'a Entry);

/// What the scoring of all tasks has in common.
struct Exam<'a> {
    plan: &'a Plan,
    budgets: Vec<Option<u64>>,
    held_out: HeldOut,
    bar: ProgressBar,
}

impl<'a> Exam<'a> {
    fn new(
        dataset: &Dataset,
        plan: &'a Plan,
        tasks: &'a [Entry],
    ) -> Result<(Self, Vec<Numbered<'a>>)> {
        let mut budgets: Vec<Option<u64>> = plan.budget.iter().copied().map(Some).collect();
        budgets.extend((plan.variant.engine == Engine::Evaps).then_some(None));
        budgets.sort_unstable();
        budgets.dedup();
        let held_out = HeldOut::of(dataset, &plan.symmetries.augmentations(dataset.domain())?);
        let chosen = first_of_each_bucket(tasks, plan.per_bucket.unwrap_or(usize::MAX));
        Ok((Self { plan, budgets, held_out, bar: ProgressBar::new(chosen.len() as u64) }, chosen))
    }

    /// For each task, its score at each budget.
    fn score(
        &self,
        solver: &mut dyn Solver,
        dataset: &mut Dataset,
        tasks: Vec<&Numbered<'_>>,
    ) -> Result<Vec<Vec<TaskScore>>> {
        let (plan, mut all) = (self.plan, Vec::new());
        for &(number, entry) in tasks {
            let is_held_out = self.held_out.contains(&entry.program);
            let mut task = Task { solver, dataset, entry, plan, number, is_held_out };
            let (examples, mut scores) = (task.examples()?, Vec::<TaskScore>::new());
            for budget in self.budgets.iter().rev() {
                scores.push(match (*budget, scores.last()) {
                    // A run that stayed within the smaller budget would have gone the same way.
                    (Some(budget), Some(last)) if last.actions < budget => *last,
                    (Some(budget), _) => task.in_verified_order(&examples, budget)?,
                    (None, _) => task.in_beam_order(&examples)?,
                });
            }
            scores.reverse();
            all.push(scores);
            self.bar.inc(1);
            if all.len().is_multiple_of(SAVE_EVERY) {
                dataset.save()?;
            }
        }
        Ok(all)
    }

    fn rows(self, scores: &[Vec<TaskScore>]) -> Vec<Row> {
        self.bar.finish_and_clear();
        let row = |(index, budget)| Row {
            budget,
            tasks: scores.iter().map(|it: &Vec<_>| it[index]).collect(),
        };
        self.budgets.into_iter().enumerate().map(row).collect()
    }
}

fn first_of_each_bucket(tasks: &[Entry], most: usize) -> Vec<Numbered<'_>> {
    let mut counts = [0; BUCKETS];
    let has_room = |(_, entry): &(u64, &Entry)| {
        counts[bucket_of(entry.steps)] += 1;
        counts[bucket_of(entry.steps)] <= most
    };
    (0..).zip(tasks).filter(has_room).collect()
}

struct Task<'a> {
    solver: &'a mut dyn Solver,
    dataset: &'a mut Dataset,
    entry: &'a Entry,
    plan: &'a Plan,
    /// Its place in the split, which seeds its noise.
    number: u64,
    is_held_out: bool,
}

impl Task<'_> {
    fn examples(&mut self) -> Result<Vec<Example>> {
        let pictures =
            if self.solver.reads_pictures() { Pictures::Context } else { Pictures::None };
        let mut examples = self.dataset.examples(self.entry, pictures)?;
        let mut rng = ChaCha8Rng::seed_from_u64(2 * self.number);
        self.plan.variant.noise().apply_to_outcomes(
            &mut examples,
            self.dataset.domain(),
            &mut rng,
        )?;
        Ok(examples)
    }

    fn in_verified_order(&mut self, examples: &[Example], budget: u64) -> Result<TaskScore> {
        let settings = self.plan.variant.settings(TOP, budget);
        let domain = self.dataset.domain().clone();
        let mut world =
            Noisy::new(self.dataset.world(), self.plan.variant.noise(), 2 * self.number + 1);
        let synthesis = self.solver.solve(&domain, examples, &settings, &mut world)?;
        let verified = synthesis.programs.first().filter(|best| best.verified);
        let verified = verified.map(|best| best.source);
        let programs: Vec<_> = synthesis.programs.into_iter().map(|found| found.program).collect();
        self.judge(&programs, synthesis.world_actions, verified)
    }

    fn in_beam_order(&mut self, examples: &[Example]) -> Result<TaskScore> {
        let programs = self.solver.beam(self.dataset.domain(), examples, TOP)?;
        self.judge(&programs, 0, None)
    }

    fn judge(
        &mut self,
        programs: &[Program],
        actions: u64,
        verified: Option<Source>,
    ) -> Result<TaskScore> {
        let mut judge = Judge::new(self.dataset, self.entry);
        let ranks = judge.ranks(programs)?;
        let is_strict = !self.plan.skips_strict
            && ranks.general == Some(1)
            && judge.is_strictly_right(&programs[0])?;
        let (bucket, is_held_out) = (bucket_of(self.entry.steps), self.is_held_out);
        Ok(TaskScore { bucket, is_held_out, ranks, is_strict, actions, verified })
    }
}
