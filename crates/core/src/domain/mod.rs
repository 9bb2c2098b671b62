//! A robot's vocabulary: what it can do and perceive, and what counts as reaching a goal.

mod file;
mod names;
mod prior;
pub mod robot;
mod state;

pub use names::{Action, Names, Percept, Percepts};
pub use prior::{Kind, Prior, Weights};
pub use state::{MapBounds, Mismatch, Number, Pose, State};

use crate::error::{Error, Result};
use crate::text;

const SHIPPED: &[(&str, &str)] = &[
    ("vizdoom", include_str!("../../../../config/domains/vizdoom.toml")),
    ("rover", include_str!("../../../../config/domains/rover.toml")),
    ("rover-world", include_str!("../../../../config/domains/rover-world.toml")),
    (Domain::AUTO, include_str!("../../../../config/domains/auto.toml")),
];

/// A checked domain file.
#[derive(Clone, Debug)]
pub struct Domain {
    pub name: String,
    /// Whether topics are found by their types, and conditions and amounts are learned.
    pub auto: bool,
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
    /// Where the `map` picture lies in the world, if it is fixed there.
    pub map_bounds: Option<MapBounds>,
    pub robot: robot::Robot,
    /// The text that this was read from.
    pub source: String,
}

impl Domain {
    /// The domain that commands and configs use when they name none.
    pub const DEFAULT: &str = "vizdoom";
    /// The domain with no rule written by hand.
    pub const AUTO: &str = "auto";

    /// A domain that comes with evaps.
    pub fn shipped(name: &str) -> Result<Self> {
        let found = SHIPPED.iter().find(|(shipped, _)| *shipped == text::fold(name));
        let (_, source) =
            found.ok_or_else(|| Error::not_found(format!("no domain {name:?} is shipped")))?;
        Self::parse(source)
    }

    pub fn shipped_names() -> Vec<&'static str> {
        SHIPPED.iter().map(|(name, _)| *name).collect()
    }

    /// Reads the text of a domain file.
    pub fn parse(source: &str) -> Result<Self> {
        file::parse(source, None)
    }

    /// As [`Self::parse`], where the calls' types may come from files. They join its `source`.
    pub fn parse_with(source: &str, files: &dyn robot::TypeFiles) -> Result<Self> {
        file::parse(source, Some(files))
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
