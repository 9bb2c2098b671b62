//! A robot's vocabulary: what it can do and perceive, and what counts as reaching a goal.

mod file;
mod names;
mod prior;
pub mod robot;
mod state;

use std::path::Path;

pub use names::{Action, Names, Percept, Percepts};
pub use prior::{Kind, Prior, Weights};
pub use state::{Mismatch, Number, Pose, State};

use crate::error::{Error, Result};
use crate::text;

const SHIPPED: &[(&str, &str)] = &[
    ("vizdoom", include_str!("../../config/domains/vizdoom.toml")),
    ("rover", include_str!("../../config/domains/rover.toml")),
];

/// A checked domain file.
#[derive(Clone, Debug)]
pub struct Domain {
    pub name: String,
    pub actions: Names,
    pub percepts: Names,
    /// A run in a world fails past this many actions.
    pub max_actions: usize,
    /// The declared state numbers, sorted by name.
    pub numbers: Vec<Number>,
    pub pose: Option<Pose>,
    pub prior: Prior,
    /// Metres for each unit of a depth picture that has no unit of its own.
    pub depth_scale: Option<f32>,
    /// Whether `map` pictures are drawn rather than photographed, and so need no masking.
    pub map_rendered: bool,
    pub robot: robot::Robot,
    /// The text that this was read from.
    pub source: String,
}

impl Domain {
    /// The domain that commands and configs use when they name none.
    pub const DEFAULT: &str = "vizdoom";

    /// Loads a shipped domain by its name, or a file by its path.
    pub fn load(name_or_path: &str) -> Result<Self> {
        Self::load_from(Path::new(""), name_or_path)
    }

    /// As [`Self::load`], with a relative path counted from `folder`.
    pub fn load_from(folder: &Path, name_or_path: &str) -> Result<Self> {
        if let Some((_, source)) =
            SHIPPED.iter().find(|(name, _)| *name == text::fold(name_or_path))
        {
            return Self::parse(source);
        }
        let path = folder.join(name_or_path);
        if !path.exists() {
            let shipped: Vec<&str> = SHIPPED.iter().map(|(name, _)| *name).collect();
            return Err(Error::bad_input(format!(
                "there is no domain {:?}; name a TOML file, or one of {}",
                path.display(),
                shipped.join(", ")
            )));
        }
        Self::parse(&text::read(&path)?).map_err(|error| error.at(path.display()))
    }

    /// Reads the text of a domain file.
    pub fn parse(source: &str) -> Result<Self> {
        file::parse(source)
    }

    pub fn action(&self, name: &str) -> Result<Action> {
        self.actions.find(name).map(Action)
    }

    pub fn percept(&self, name: &str) -> Result<Percept> {
        self.percepts.find(name).map(Percept)
    }

    pub fn action_name(&self, action: Action) -> &str {
        &self.actions[action.index()]
    }

    pub fn percept_name(&self, percept: Percept) -> &str {
        &self.percepts[percept.index()]
    }

    pub fn all_actions(&self) -> impl Iterator<Item = Action> + Clone + use<> {
        (0..self.actions.len() as u8).map(Action)
    }

    pub fn all_percepts(&self) -> impl Iterator<Item = Percept> + Clone + use<> {
        (0..self.percepts.len() as u8).map(Percept)
    }

    /// The set in which just the named percepts hold.
    pub fn percepts_from(&self, names: &[impl AsRef<str>]) -> Result<Percepts> {
        names.iter().map(|name| self.percept(name.as_ref())).collect()
    }

    /// The names of the percepts that hold.
    pub fn percept_names(&self, percepts: Percepts) -> Vec<String> {
        let holding = self.all_percepts().filter(|percept| percepts.holds(*percept));
        holding.map(|percept| self.percept_name(percept).to_owned()).collect()
    }
}
