//! The comparison's result files, which are all that it needs to go on elsewhere.

use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text::{self, Version};
use evaps_host::files;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Entrant;
use crate::baselines::Method;
use crate::dataset::BUCKETS;
use crate::eval::{Metric, Row, TOP};
use crate::run::{Progress, replace};

const FORMAT: u32 = 1;
const RATES: &str = "rates";
const TRIALS: &str = "seeds";

/// Exact match, semantic match and generalization.
pub const METRICS: [fn(usize) -> Metric; 3] = [Metric::Exact, Metric::Semantic, Metric::General];

/// What is the same for every method, but that EVAPS may have a preset of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Terms {
    /// A shipped preset's name, or a TOML file.
    #[arg(long, default_value = "cpu")]
    pub preset: String,
    /// The training samples of each method, all its networks together.
    #[arg(long, default_value_t = 40_960, value_parser = clap::value_parser!(u64).range(10..))]
    pub samples: u64,
    /// One batch size for all synthesizers. [default: the preset's]
    #[arg(long, value_parser = clap::value_parser!(u16).range(2..))]
    pub batch: Option<u16>,
    /// The world actions that verifying a task may take.
    #[arg(long, default_value_t = 100)]
    pub budget: u64,
    /// Score only the first so many test tasks of each bucket.
    #[arg(long)]
    pub per_bucket: Option<usize>,
    /// The flags that `compare` shares with `train`.
    #[arg(skip)]
    pub training: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateSearch {
    format: u32,
    pub method: Method,
    terms: Terms,
    /// Each rate, and its validation loss.
    pub losses: Vec<(f64, f64)>,
}

/// One entrant with one seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    format: u32,
    pub entrant: Entrant,
    pub seed: u64,
    pub terms: Terms,
    /// For an ablation, whether it was trained as such, and not only scored so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_trained_so: bool,
    /// By stage.
    pub samples: Vec<u64>,
    /// Of training, by the clock.
    pub seconds: f64,
    /// The synthesizer's samples, and its validation loss.
    pub curve: Vec<(u64, f64)>,
    /// In beam order, and in verified order.
    pub orders: [[Counts; BUCKETS]; 2],
}

/// The tasks of one bucket.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub tasks: usize,
    /// By metric, those that meet it at top-1 to top-20.
    pub hits: [[usize; TOP]; 3],
}

impl RateSearch {
    pub fn new(method: Method, terms: &Terms, losses: Vec<(f64, f64)>) -> Self {
        Self { format: FORMAT, method, terms: terms.clone(), losses }
    }

    pub fn best(&self) -> f64 {
        let best = self.losses.iter().min_by(|one, other| one.1.total_cmp(&other.1));
        best.map_or(0.0, |(rate, _)| *rate)
    }

    fn path(out: &Path, method: Method) -> PathBuf {
        out.join(RATES).join(format!("{method}.json"))
    }

    pub fn load(out: &Path, method: Method, terms: &Terms) -> Result<Option<Self>> {
        load_under(&Self::path(out, method), terms, |search: &Self| &search.terms)
    }

    pub fn load_all(out: &Path) -> Result<Vec<Self>> {
        load_all(&out.join(RATES))
    }

    pub fn save(&self, out: &Path) -> Result<()> {
        save(&Self::path(out, self.method), self)
    }
}

impl Trial {
    /// `rows` are in beam order and in verified order.
    pub fn new(
        entrant: Entrant,
        seed: u64,
        terms: &Terms,
        stages: &[Progress],
        rows: &[Row],
    ) -> Self {
        let counts = |order: usize, bucket| {
            let tasks = || rows[order].tasks.iter().filter(move |task| task.bucket == bucket);
            let hits = |metric: Metric| tasks().filter(|task| metric.holds(task)).count();
            let hits = METRICS.map(|metric| std::array::from_fn(|top| hits(metric(top + 1))));
            Counts { tasks: tasks().count(), hits }
        };
        Self {
            format: FORMAT,
            entrant,
            seed,
            terms: terms.clone(),
            is_trained_so: entrant.without().is_some(),
            samples: stages.iter().map(|stage| stage.samples).collect(),
            seconds: stages.iter().map(|stage| stage.seconds).sum::<f64>().round(),
            curve: stages[0].validations.iter().map(|one| (one.samples, one.loss)).collect(),
            orders: [0, 1].map(|order| std::array::from_fn(|bucket| counts(order, bucket))),
        }
    }

    /// The mean of those of `buckets` that have tasks.
    pub fn percent(&self, order: usize, buckets: &[usize], metric: usize, top: usize) -> f64 {
        let filled =
            buckets.iter().map(|bucket| self.orders[order][*bucket]).filter(|one| one.tasks > 0);
        let shares = filled.clone().map(|one| one.hits[metric][top - 1] as f64 / one.tasks as f64);
        100.0 * shares.sum::<f64>() / filled.count().max(1) as f64
    }

    fn path(out: &Path, entrant: Entrant, seed: u64) -> PathBuf {
        let name = entrant.to_string().to_lowercase().replace([' ', '+'], "-");
        out.join(TRIALS).join(format!("{name}-{seed}.json"))
    }

    /// `None` also for an ablation that was not trained as such, so that it is run again.
    pub fn load(out: &Path, entrant: Entrant, seed: u64, terms: &Terms) -> Result<Option<Self>> {
        let found =
            load_under(&Self::path(out, entrant, seed), terms, |trial: &Self| &trial.terms)?;
        Ok(found.filter(|trial| trial.is_trained_so || entrant.without().is_none()))
    }

    pub fn load_all(out: &Path) -> Result<Vec<Self>> {
        let mut trials: Vec<Self> = load_all(&out.join(TRIALS))?;
        trials.sort_by_key(|trial| (trial.entrant, trial.seed));
        let is_evaps = |trial: &Self| Entrant::of(Method::Evaps).contains(&trial.entrant);
        let is_odd = |trial: &&Self| {
            let own =
                trials.iter().find(|first| is_evaps(first) == is_evaps(trial)).unwrap_or(trial);
            trial.terms != Terms { preset: own.terms.preset.clone(), ..trials[0].terms.clone() }
        };
        if let Some(odd) = trials.iter().find(is_odd) {
            return Err(other_terms(&Self::path(out, odd.entrant, odd.seed)));
        }
        Ok(trials)
    }

    pub fn save(&self, out: &Path) -> Result<()> {
        save(&Self::path(out, self.entrant, self.seed), self)
    }
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = files::read_bytes(path)?;
    let version = text::from_json::<Version>(&bytes);
    let checked = version.and_then(|version| text::check_format("result", version.format, FORMAT));
    checked.and_then(|()| text::from_json(&bytes)).map_err(|error| error.at(path.display()))
}

fn load_under<T: DeserializeOwned>(
    path: &Path,
    terms: &Terms,
    own: impl Fn(&T) -> &Terms,
) -> Result<Option<T>> {
    let found = path.exists().then(|| load(path)).transpose()?;
    if found.as_ref().is_some_and(|found| own(found) != terms) {
        Err(other_terms(path))
    } else {
        Ok(found)
    }
}

fn other_terms(path: &Path) -> Error {
    Error::bad_input(format!(
        "{} was made with other flags, which its `terms` list; give those, or choose another --out",
        path.display()
    ))
}

fn load_all<T: DeserializeOwned>(folder: &Path) -> Result<Vec<T>> {
    let entries =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.or_fail(ErrorCode::NotFound, folder.display())?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.iter().map(|path| load(path)).collect()
}

fn save(path: &Path, result: &impl Serialize) -> Result<()> {
    replace(path, |partial| std::fs::write(partial, serde_json::to_string(result)? + "\n"))
}
