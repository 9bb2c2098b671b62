//! What a synthesis found, and its JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Source;
use super::questions::{Open, OpenDocument, SetAsideDocument};
use super::traces::SetAside;
use crate::domain::Domain;
use crate::dsl::Program;
use crate::world::{Episode, Limit};

const FORMAT: u32 = 1;

/// Why a synthesis ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The first program is verified.
    Solved,
    Budget,
    Deadline,
    /// The engine has no more candidates.
    Exhausted,
    /// There are outcomes, and no world to try them in.
    Untried,
    /// Only the daemon says this, of a job that a client called off.
    Cancelled,
}

impl From<Limit> for Stop {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Budget => Self::Budget,
            Limit::Deadline => Self::Deadline,
            Limit::NoWorld => Self::Untried,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Found {
    pub program: Program,
    /// The interpreter ran it on every example, and it fitted.
    pub verified: bool,
    /// The examples that it is known to fit.
    pub fits: usize,
    /// What `tolerate` disregarded for it to fit the rest.
    pub set_aside: Vec<SetAside>,
    pub source: Source,
    pub repaired_from: Option<Program>,
}

impl Found {
    /// Whether it fits all that was not set aside.
    pub fn is_accepted(&self) -> bool {
        self.verified || !self.set_aside.is_empty()
    }
}

/// The work that a synthesis did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub repair_rounds: usize,
}

#[derive(Clone, Debug)]
pub struct Synthesis {
    /// Best first.
    pub programs: Vec<Found>,
    pub stop: Stop,
    pub world_actions: u64,
    pub examples: usize,
    /// With `explain`, the candidates in the order tried.
    pub tried: Vec<Found>,
    /// The first program's way through each example, as far as it is known.
    pub episodes: Vec<Episode>,
    pub open: Open,
    pub counts: Counts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResultDocument {
    pub format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub world_actions: u64,
    pub stop: Stop,
    pub programs: Vec<ProgramDocument>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<ProgramDocument>,
    #[serde(default, skip_serializing_if = "OpenDocument::is_empty")]
    pub open: OpenDocument,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramDocument {
    pub text: String,
    #[serde(default)]
    pub indented: String,
    pub verified: bool,
    pub fits: usize,
    pub examples: usize,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repaired_from: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<SetAsideDocument>,
}

impl ResultDocument {
    /// A result with no program.
    pub fn empty(id: Option<Value>, stop: Stop) -> Self {
        let (programs, tried, open) = Default::default();
        Self { format: FORMAT, id, world_actions: 0, stop, programs, tried, open }
    }
}

impl Synthesis {
    pub fn document(&self, id: Option<Value>, domain: &Domain) -> ResultDocument {
        let document = |found: &Found| ProgramDocument {
            text: found.program.text(domain),
            indented: found.program.indented(domain),
            verified: found.verified,
            fits: found.fits,
            examples: self.examples,
            source: found.source,
            set_aside: found
                .set_aside
                .iter()
                .map(|aside| SetAsideDocument::new(aside, domain))
                .collect(),
            repaired_from: found.repaired_from.as_ref().map(|program| program.text(domain)),
        };
        ResultDocument {
            format: FORMAT,
            id,
            world_actions: self.world_actions,
            stop: self.stop,
            programs: self.programs.iter().map(document).collect(),
            tried: self.tried.iter().map(document).collect(),
            open: self.open.document(self.programs.first().map(|best| &best.program), domain),
        }
    }
}
