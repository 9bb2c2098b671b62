//! A tiny data set of the grid world, and the commands that train on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use clap::Parser;
use evaps_core::domain::{Action, Domain};
use evaps_core::error::Result;
use evaps_core::example::Observation;
use evaps_core::picture::Depth;
use evaps_core::world::{Pictures, World};
use evaps_testkit::grid::{self, Grid};
use evaps_train::dataset::{Dataset, LiveWorld, Recipe};
use evaps_train::run::{Checkpoint, Run, Stage, Tensors};
use evaps_train::{generate, train};
use evaps_vision::privacy::Gate;
use serde_json::Value;
use tempfile::TempDir;

pub const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/trainer/tiny.toml");

/// A prior that a tiny network learns in a hundred steps.
const SHORT_PROGRAMS: &str = "
[prior]
statements = { actions = 0.4, if = 0.2, ifelse = 0.0, while = 0.4, repeat = 0.0 }
program_lengths = [1.0]
run_lengths = [0.3, 0.4, 0.3]
body_lengths = [1.0]
nested = 0.0
";

/// The grid, with a depth picture that shows each percept as a near or a far column, and a camera
/// picture that shows it as a white or a black one. A start may have that picture as its map too.
struct Sighted {
    grid: Grid,
    has_map: bool,
}

fn pictured(seen: Observation, pictures: Pictures) -> Observation {
    let metres: Vec<f32> =
        (0..5).map(|bit| 1.0 + 4.0 * (seen.percepts.holding >> bit & 1) as f32).collect();
    let columns = (0..15).map(|value| 255 * (seen.percepts.holding >> (value / 3) & 1) as u8);
    let file: Vec<u8> = b"P6 5 1 255\n".iter().copied().chain(columns).collect();
    let camera = (pictures == Pictures::All).then(|| Gate::dropping().admit_map(&file, true));
    let depth = Depth::new(5, 1, metres).filter(|_| pictures != Pictures::None);
    Observation { depth, camera: camera.and_then(Result::unwrap), ..seen }
}

impl World for Sighted {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        let seen = self.grid.reset(scene, pictures)?;
        let is_mapped = self.has_map && pictures != Pictures::None;
        let map = is_mapped.then(|| pictured(seen.clone(), Pictures::All).camera).flatten();
        Ok(Observation { map, ..pictured(seen, pictures) })
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        self.grid.step(action, pictures).map(|seen| pictured(seen, pictures))
    }
}

fn worlds(has_map: bool) -> Vec<LiveWorld> {
    (0..2).map(|_| Box::new(Sighted { grid: Grid::default(), has_map }) as LiveWorld).collect()
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    args: train::Args,
}

pub struct Bench {
    folder: TempDir,
    pub dataset: Dataset,
}

impl Bench {
    pub fn new(training_tasks: usize) -> Self {
        Self::with_map(training_tasks, false)
    }

    pub fn with_map(training_tasks: usize, has_map: bool) -> Self {
        let bounds = if has_map { "map_bounds = { x = [-1, 8], y = [-1, 8] }" } else { "" };
        let folder = tempfile::tempdir().unwrap();
        let source = grid::DOMAIN
            .replace("max_actions = 50", &format!("max_actions = 8\n{bounds}"))
            + SHORT_PROGRAMS;
        let domain = Arc::new(Domain::parse(&source).unwrap());
        let recipe = Recipe {
            seed: 1,
            tasks: [training_tasks, 18, 18],
            scenes: [24, 12, 12],
            max_words: 12,
            max_depth: 1,
        };
        let data = folder.path().join("data");
        generate::generate(&data, domain, recipe, worlds(has_map)).unwrap();
        Self { dataset: Dataset::with_worlds(&data, worlds(has_map)).unwrap(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A copy of the tiny preset, with some of its text replaced.
    pub fn preset(&self, name: &str, changes: &[(&str, &str)]) -> PathBuf {
        let change = |text: String, (old, new): &(&str, &str)| {
            assert!(text.contains(old), "{old}");
            text.replace(old, new)
        };
        let path = self.path(&format!("{name}.toml"));
        let source = changes.iter().fold(std::fs::read_to_string(TINY).unwrap(), change);
        std::fs::write(&path, source).unwrap();
        path
    }

    /// Trains the run called `name`.
    pub fn train(&mut self, name: &str, flags: &[&str]) -> Result<Run> {
        let folder = self.path(name);
        let common = ["train", "--run", text(&folder), "--device", "cpu", "--pictures", "60"];
        train::train(&Flags::parse_from(common.iter().chain(flags)).args, &mut self.dataset)?;
        Run::open(&folder)
    }

    /// Runs the program's `export`.
    pub fn export(&self, run: &str, out: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evaps-train"));
        command.args(["export", "--run", text(&self.path(run)), "--out", text(&self.path(out))]);
        command.output().unwrap()
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn checkpoint(run: &Run, stage: Stage) -> Checkpoint {
    run.checkpoint(stage).unwrap().unwrap()
}

pub fn same(one: &Tensors, other: &Tensors) -> bool {
    !one.is_empty()
        && one.keys().eq(other.keys())
        && one.iter().all(|(name, tensor)| tensor.equal(&other[name]))
}
