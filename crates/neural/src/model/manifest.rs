//! `manifest.json`: what a bundle holds, what it is for, and how it was made.

use std::collections::BTreeMap;
use std::fmt::Write;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::text::{self, Version};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::context::Layout;

/// In format 1 the decoder has no `parents`, and gets each row's state from the host. Format 3
/// may have a perception network and a look-ahead network.
const FORMAT: u32 = 3;

/// The graphs of a bundle. `docs/networks.md` lists their inputs and outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Encoder,
    Decoder,
    Frames,
    Repair,
    Appraisal,
    Perception,
    Map,
    LookAhead,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GraphFile {
    pub file: String,
    pub sha256: String,
}

impl GraphFile {
    pub fn new(file: &str, bytes: &[u8]) -> Self {
        Self { file: file.to_owned(), sha256: sha256(bytes) }
    }
}

/// The names that the networks were trained on, in the order of their tensors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainedDomain {
    pub name: String,
    pub actions: Vec<String>,
    pub percepts: Vec<String>,
    pub numbers: Vec<String>,
    pub has_pose: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub domain: TrainedDomain,
    pub layout: Layout,
    /// Whether the decoder's output and state ignore the tokens that the grammar forces.
    #[serde(default)]
    pub skips_forced: bool,
    pub graphs: BTreeMap<Part, GraphFile>,
    /// The commands that made the bundle.
    pub commands: Vec<String>,
    /// The trainer's own record, from which it resumes.
    pub training: serde_json::Value,
}

impl TrainedDomain {
    fn of(domain: &Domain) -> Self {
        Self {
            name: domain.name.clone(),
            actions: domain.actions.to_vec(),
            percepts: domain.percepts.to_vec(),
            numbers: domain.numbers.iter().map(|number| number.name.clone()).collect(),
            has_pose: domain.pose.is_some(),
        }
    }
}

impl Manifest {
    pub const FILE: &str = "manifest.json";

    /// A manifest that lists no graph yet.
    pub fn new(domain: &Domain, layout: Layout) -> Self {
        let (graphs, commands, training) = Default::default();
        Self {
            format: FORMAT,
            domain: TrainedDomain::of(domain),
            layout,
            skips_forced: false,
            graphs,
            commands,
            training,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        text::check_format("bundle", text::from_json::<Version>(bytes)?.format, FORMAT)?;
        let manifest: Self = text::from_json(bytes)?;
        let (domain, layout) = (&manifest.domain, &manifest.layout);
        let counts = [domain.actions.len(), domain.percepts.len(), domain.numbers.len()];
        if !layout.is_sound_for(counts) {
            return Err(Error::bad_input(
                "`layout` does not match `domain`; export the bundle again",
            ));
        }
        Ok(manifest)
    }

    /// A short name for exactly these weights.
    pub fn id(&self) -> String {
        let sums: String = self.graphs.values().map(|graph| graph.sha256.as_str()).collect();
        format!("{}-{}", self.domain.name, &sha256(sums.as_bytes())[..12])
    }

    /// Refuses a domain whose tensors would mean something else than in training.
    pub fn check_fits(&self, domain: &Domain) -> Result<()> {
        let (trained, given) = (&self.domain, TrainedDomain::of(domain));
        let differ = |one: &[String], other: &[String]| {
            !one.iter().map(|name| text::fold(name)).eq(other.iter().map(|name| text::fold(name)))
        };
        let what = if differ(&trained.actions, &given.actions) {
            "actions"
        } else if differ(&trained.percepts, &given.percepts) {
            "percepts"
        } else if differ(&trained.numbers, &given.numbers) || trained.has_pose != given.has_pose {
            "state numbers"
        } else {
            return Ok(());
        };
        Err(Error::bad_input(format!(
            "the bundle was trained for the domain {:?}, whose {what} are not those of {:?}; \
             train one with evaps-train, or use the engine `search`",
            trained.name, given.name
        )))
    }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
