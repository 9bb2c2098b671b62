//! The training loop, whatever the network.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use evaps_core::error::{Error, Result};
use evaps_core::synthesis::Ablation;
use indicatif::{ProgressBar, ProgressStyle};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tch::Tensor;

use super::tasks::Tasks;
use crate::nn::{Optimizer, Pass, Weights};
use crate::run::{Checkpoint, Progress, Schedule, Validation, Variety};

/// A checkpoint is written at each validation, and at least this often.
const MOST_SECONDS_UNSAVED: f64 = 300.0;
/// This many steps in a row without a finite gradient end the run.
const MOST_BAD_STEPS: u32 = 20;
const BAR_LENGTH: u64 = 1000;

/// What every course is given.
pub struct Session {
    pub training: Arc<Tasks>,
    pub validation: Arc<Tasks>,
    pub variety: Variety,
    /// The inputs that repair is given.
    pub inputs: Ablation,
    /// The samples of one step.
    pub batch: usize,
    pub seed: u64,
    pub pass: Pass,
    /// How many workers prepare batches.
    pub loaders: usize,
}

/// What a network is taught.
pub trait Course {
    /// The loss of step number `step`, from 1, whose batch depends on nothing but that number and
    /// the seed. So a resumed run goes on as if it had never stopped. `spent` is the share of the
    /// budget that is used.
    fn loss(&mut self, step: u64, spent: f64) -> Result<Tensor>;

    /// `samples` is left for the caller to fill. Costly figures wait for the last validation.
    fn validate(&mut self, is_last: bool) -> Result<Validation>;
}

/// The random numbers of one step.
pub fn rng_for(seed: u64, step: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(step);
    rng
}

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Samples(u64),
    Minutes(f64),
}

impl Budget {
    /// Whether there is nothing left to do, not even a first validation.
    pub fn is_used_up(self, progress: &Progress) -> bool {
        self.spent(progress) >= 1.0 && progress.best().is_some()
    }

    /// From 0, and 1 or more at the end.
    fn spent(self, progress: &Progress) -> f64 {
        let (used, all) = match self {
            Self::Samples(samples) => (progress.samples as f64, samples as f64),
            Self::Minutes(minutes) => (progress.seconds, 60.0 * minutes),
        };
        if all > 0.0 { used / all } else { 1.0 }
    }
}

/// One network's training, from a checkpoint to the end of a budget.
pub struct Fit<'a> {
    pub name: &'a str,
    pub weights: &'a Weights,
    pub schedule: Schedule,
    pub budget: Budget,
    /// How many, spread evenly over the budget.
    pub validations: u32,
    pub checkpoint: Checkpoint,
    pub path: PathBuf,
}

impl Fit<'_> {
    pub fn run(mut self, course: &mut dyn Course) -> Result<Progress> {
        let mut optimizer = Optimizer::new(self.weights, self.schedule.optimizer);
        self.restore(&mut optimizer).map_err(|error| error.at(self.path.display()))?;
        let style =
            ProgressStyle::with_template("{prefix} {wide_bar} {percent}%, {eta} left, {msg}");
        let bar = ProgressBar::new(BAR_LENGTH)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_prefix(self.name.to_owned())
            .with_position((self.spent() * BAR_LENGTH as f64) as u64);
        if self.checkpoint.progress.validations.is_empty() {
            self.validate(course, &optimizer, None, &bar)?;
        }
        while self.spent() < 1.0 {
            let loss = self.stretch(course, &mut optimizer, &bar)?;
            self.validate(course, &optimizer, Some(loss), &bar)?;
        }
        bar.finish_and_clear();
        Ok(self.checkpoint.progress)
    }

    fn spent(&self) -> f64 {
        self.budget.spent(&self.checkpoint.progress)
    }

    fn restore(&self, optimizer: &mut Optimizer) -> Result<()> {
        let Checkpoint { best, latest, optimizer: state, .. } = &self.checkpoint;
        if !latest.is_empty() {
            return self.weights.fill(latest).and_then(|()| optimizer.restore(state));
        }
        if best.is_empty() { Ok(()) } else { self.weights.fill(best) }
    }

    /// Trains up to the next validation, and returns the mean loss on the way.
    fn stretch(
        &mut self,
        course: &mut dyn Course,
        optimizer: &mut Optimizer,
        bar: &ProgressBar,
    ) -> Result<f64> {
        let validations = f64::from(self.validations);
        let goal = ((self.spent() * validations + 1e-9).floor() + 1.0) / validations;
        let (began, seconds_before) = (Instant::now(), self.checkpoint.progress.seconds);
        let (mut total, mut steps, mut bad_steps) = (0.0, 0.0, 0);
        while self.spent() < goal.min(1.0) && began.elapsed().as_secs_f64() < MOST_SECONDS_UNSAVED {
            let step = self.checkpoint.progress.steps + 1;
            let loss = course.loss(step, self.spent())?;
            if optimizer.descend(&loss, self.schedule.rate_at(step, self.spent()), step) {
                (total, steps, bad_steps) = (total + loss.double_value(&[]), steps + 1.0, 0);
            } else if bad_steps == MOST_BAD_STEPS {
                return Err(Error::internal(format!(
                    "the {}'s training has diverged; use a preset with a lower `rate`",
                    self.name
                )));
            } else {
                bad_steps += 1;
            }
            let progress = &mut self.checkpoint.progress;
            (progress.steps, progress.seconds) =
                (step, seconds_before + began.elapsed().as_secs_f64());
            progress.samples += self.schedule.batch as u64;
            bar.set_position((self.spent() * BAR_LENGTH as f64) as u64);
            bar.set_message(format!("loss {:.3}", total / steps));
        }
        Ok(total / steps)
    }

    fn validate(
        &mut self,
        course: &mut dyn Course,
        optimizer: &Optimizer,
        loss: Option<f64>,
        bar: &ProgressBar,
    ) -> Result<()> {
        let is_last = self.spent() >= 1.0;
        let Checkpoint { progress, best, latest, optimizer: state } = &mut self.checkpoint;
        let mut validation =
            Validation { samples: progress.samples, ..tch::no_grad(|| course.validate(is_last))? };
        validation.others.extend(loss.map(|loss| ("training".to_owned(), loss)));
        let others: String =
            validation.others.iter().map(|(name, value)| format!(", {name} {value:.3}")).collect();
        bar.suspend(|| {
            eprintln!(
                "{}: {} samples in {:.0} s: validation {:.3}{others}",
                self.name, progress.samples, progress.seconds, validation.loss
            );
        });
        if !validation.loss.is_finite() {
            return Err(Error::internal(format!(
                "the {}'s validation loss is not finite; use a preset with a lower `rate`",
                self.name
            )));
        }
        if progress.best().is_none_or(|so_far| validation.loss < so_far.loss) {
            *best = self.weights.snapshot();
        }
        progress.validations.push(validation);
        *latest = self.weights.snapshot();
        *state = optimizer.state().map(|(name, tensor)| (name, tensor.shallow_clone())).collect();
        self.checkpoint.write(&self.path)
    }
}
