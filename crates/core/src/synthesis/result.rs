//! What a synthesis found, and its JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Source;
use super::questions::{Open, OpenDocument, SetAsideDocument};
use super::traces::SetAside;
use crate::domain::Domain;
use crate::dsl::Program;
use crate::error::Result;
use crate::learn::{HeldOut, Learned};
use crate::world::{Episode, Interrupt, Limit};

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

impl Interrupt {
    /// A limit is a reason to stop, and an error stays one.
    pub fn into_stop(self) -> Result<Stop> {
        match self {
            Self::Limit(Limit::Budget) => Ok(Stop::Budget),
            Self::Limit(Limit::Deadline) => Ok(Stop::Deadline),
            Self::Limit(Limit::NoWorld) => Ok(Stop::Untried),
            Self::Error(error) => Err(error),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Found {
    pub program: Program,
    /// The interpreter ran it on every example, it fitted, and it is no mere list of what was done.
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
    /// The first program's path through each example, as far as it is known.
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
    /// Reasons to doubt the first program, or what it was learned from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For a program that was learned from driving: how far to trust it, and what to show next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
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
    /// For a program that was learned from driving: the whole skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
}

impl ResultDocument {
    /// A result with no program.
    pub fn empty(id: Option<Value>, stop: Stop) -> Self {
        let (programs, tried, open, warnings, remarks) = Default::default();
        Self {
            format: FORMAT,
            id,
            world_actions: 0,
            stop,
            programs,
            tried,
            open,
            warnings,
            remarks,
        }
    }

    /// The learner's result. `others` are examples with no recording, all of which it fits. Up to
    /// `tolerate` drives that it does not fit are set aside, if it is verified on the rest.
    pub fn learned(learned: &Learned, others: usize, tolerate: usize, is_late: bool) -> Self {
        let Learned { skill, stepped, replays, .. } = learned;
        let misfits = (0..replays.len()).filter(|drive| !replays[*drive].fits);
        let misfits =
            misfits.map(|it| SetAsideDocument { example: others + it, step: None, percept: None });
        let misfits: Vec<_> = misfits.collect();
        let is_tolerated = skill.unverified && misfits.len() <= tolerate.min(replays.len() / 2);
        let indented = skill.program.indented(&skill.vocabulary);
        let flat = stepped.as_ref().zip(skill.vocabulary.domain.as_ref());
        let program = ProgramDocument {
            text: flat.map_or_else(|| indented.clone(), |(program, domain)| program.text(domain)),
            indented,
            verified: !skill.unverified,
            fits: others + replays.len() - misfits.len(),
            examples: others + replays.len(),
            source: Source::Searched,
            repaired_from: None,
            set_aside: if is_tolerated { misfits } else { Vec::new() },
            file: Some(skill.file()),
            held_out: learned.held_out,
        };
        let stop = match (skill.unverified, is_late) {
            (false, _) => Stop::Solved,
            (true, true) => Stop::Deadline,
            (true, false) => Stop::Exhausted,
        };
        let (warnings, remarks) = (learned.warnings.clone(), learned.remarks());
        Self { programs: vec![program], warnings, remarks, ..Self::empty(None, stop) }
    }

    /// The first program, if it fits all that was not set aside.
    pub fn accepted(&self) -> Option<&ProgramDocument> {
        self.programs.first().filter(|best| best.verified || !best.set_aside.is_empty())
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
            file: None,
            held_out: None,
        };
        ResultDocument {
            world_actions: self.world_actions,
            programs: self.programs.iter().map(document).collect(),
            tried: self.tried.iter().map(document).collect(),
            open: self.open.document(self.programs.first().map(|best| &best.program), domain),
            ..ResultDocument::empty(id, self.stop)
        }
    }
}
