//! A result file: how one variant did on every task, from which all figures are worked out.

use std::path::Path;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::synthesis::Source;
use evaps_core::text::{self, Version};
use evaps_host::files;
use serde::{Deserialize, Serialize};

use super::judge::Ranks;
use super::variant::spelled;
use super::{Plan, Variant};
use crate::dataset::{Split, Symmetries};

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Columns", into = "Columns")]
pub struct TaskScore {
    pub bucket: usize,
    /// No training task has its program, in any symmetric form.
    pub is_held_out: bool,
    pub ranks: Ranks,
    /// The first program generalizes, on fresh scenes too.
    pub is_strict: bool,
    pub actions: u64,
    /// Where the first program came from, if it is verified.
    pub verified: Option<Source>,
}

/// A [`TaskScore`] in few bytes: flags are 0 or 1, and a rank of 0 is none.
#[derive(Serialize, Deserialize)]
struct Columns(usize, u8, [usize; 3], u8, u64, Option<Source>);

impl From<TaskScore> for Columns {
    fn from(task: TaskScore) -> Self {
        let Ranks { exact, semantic, general } = task.ranks;
        let ranks = [exact, semantic, general].map(Option::unwrap_or_default);
        let (held_out, strict) = (task.is_held_out.into(), task.is_strict.into());
        Self(task.bucket, held_out, ranks, strict, task.actions, task.verified)
    }
}

impl From<Columns> for TaskScore {
    fn from(Columns(bucket, held_out, ranks, strict, actions, verified): Columns) -> Self {
        let [exact, semantic, general] = ranks.map(|rank| (rank > 0).then_some(rank));
        let ranks = Ranks { exact, semantic, general };
        Self { bucket, is_held_out: held_out > 0, ranks, is_strict: strict > 0, actions, verified }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// `None` for the beam's own order, in which nothing is tried.
    pub budget: Option<u64>,
    pub tasks: Vec<TaskScore>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    format: u32,
    pub split: Split,
    pub per_bucket: Option<usize>,
    pub variant: Variant,
    #[serde(default)]
    pub symmetries: Symmetries,
    pub bundle: Option<String>,
    pub rows: Vec<Row>,
}

impl Run {
    pub fn new(plan: &Plan, bundle: Option<String>, rows: Vec<Row>) -> Self {
        let Plan { split, per_bucket, variant, .. } = *plan;
        let symmetries = plan.symmetries.clone();
        Self { format: FORMAT, split, per_bucket, variant, symmetries, bundle, rows }
    }

    pub fn row(&self, budget: Option<u64>) -> Option<&Row> {
        self.rows.iter().find(|row| row.budget == budget)
    }

    /// The flags of `eval` that repeat this run.
    pub fn flags(&self) -> String {
        let budgets = self.rows.iter().filter_map(|row| Some(row.budget?.to_string()));
        let mut flags = vec![format!("engine {}", spelled(self.variant.engine))];
        flags.extend(self.variant.flags());
        flags.push(format!("budget {}", budgets.collect::<Vec<_>>().join(",")));
        flags.extend((self.split != Split::Test).then(|| format!("split {}", spelled(self.split))));
        flags.extend(self.per_bucket.map(|count| format!("per-bucket {count}")));
        flags.extend(self.symmetries.flags());
        format!("--{}", flags.join(" --"))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let name = self.variant.name().replace(',', "").replace(' ', "-");
        let path = folder.join(format!("{}-{name}.json", spelled(self.split)));
        let write = || {
            std::fs::create_dir_all(folder)?;
            std::fs::write(&path, serde_json::to_string(self)? + "\n")
        };
        write().or_fail(ErrorCode::Internal, format_args!("cannot write {}", path.display()))
    }

    /// Every result in `folder`, in the order of the tables.
    pub fn load_all(folder: &Path) -> Result<Vec<Self>> {
        let mut runs = Vec::new();
        for entry in folder.read_dir().or_fail(ErrorCode::NotFound, folder.display())? {
            let path = entry.or_fail(ErrorCode::NotFound, folder.display())?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                let run = Self::parse(&files::read_bytes(&path)?);
                runs.push(run.map_err(|error| error.at(path.display()))?);
            }
        }
        runs.sort_by_key(|Self { split, variant, .. }| {
            let noise = (variant.state_noise, variant.percept_noise, variant.pixel_noise);
            (
                *split as u8,
                variant.engine as u8,
                noise,
                variant.without.map(|part| part as u8),
                (variant.is_trained_so, variant.thorough),
            )
        });
        Ok(runs)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        text::check_format("result", text::from_json::<Version>(bytes)?.format, FORMAT)?;
        text::from_json(bytes)
    }
}
