//! The list of a store's records. Each commit writes it anew, as a record of its own.

use std::collections::BTreeMap;

use evaps_core::domain::Domain;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Catalog {
    /// Counts the commits, so that the newest catalog can be told in a damaged file.
    pub revision: u64,
    /// No id is given twice.
    pub last_id: u64,
    pub entries: BTreeMap<u64, Entry>,
    /// Each skill's highest version, which may have made way. No number is given twice.
    pub last_version: BTreeMap<String, u64>,
    /// Each skill's approved version.
    pub approved: BTreeMap<String, u64>,
    /// The domain files that examples were taught with, by their hash.
    pub domains: BTreeMap<u64, String>,
}

/// What is known of a record without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Empty for the program of a task that came with no skill.
    pub skill: String,
    pub kind: Kind,
    /// Seconds since 1970.
    pub time: i64,
    pub bytes: u64,
    pub checksum: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    /// An example that came as percepts and actions, without its pictures.
    Steps { steps: usize, domain: Option<u64> },
    /// Such an example again, whole.
    Pictures { example: u64 },
    /// An example that was driven.
    Recording { steps: usize },
    /// A job's result. It is a version of the skill if it has a program.
    Result { version: Option<u64> },
    /// A version that a person wrote.
    Edited { version: u64 },
}

impl Catalog {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Oldest first.
    pub fn of<'a>(&'a self, skill: &'a str) -> impl Iterator<Item = (u64, &'a Entry)> {
        self.entries.iter().filter(move |(_, entry)| entry.skill == skill).map(|(id, it)| (*id, it))
    }

    pub fn examples<'a>(&'a self, skill: &'a str) -> impl Iterator<Item = (u64, &'a Entry)> {
        self.of(skill).filter(|(_, entry)| entry.steps().is_some())
    }

    /// What counts against the quota.
    pub fn used_bytes(&self) -> u64 {
        self.entries.values().map(|entry| footprint(entry.bytes)).sum()
    }

    /// Notes that the steps whose domain is not known were taught with this one.
    pub fn adopt(&mut self, domain: &Domain) {
        let hash = xxh3_64(domain.source.as_bytes());
        self.domains.insert(hash, domain.source.clone());
        for entry in self.entries.values_mut() {
            if let Kind::Steps { domain, .. } = &mut entry.kind {
                domain.get_or_insert(hash);
            }
        }
    }

    /// Gives out none of the ids and versions that `other` has.
    pub fn count_on_from(&mut self, mut other: Self) {
        other.tidy();
        self.last_id = self.last_id.max(other.last_id);
        for (skill, version) in other.last_version {
            let last = self.last_version.entry(skill).or_default();
            *last = version.max(*last);
        }
    }

    /// Brings the rest in line with the entries.
    pub fn tidy(&mut self) {
        let entries = || self.entries.values();
        self.last_id = self.entries.keys().copied().fold(self.last_id, u64::max);
        for (skill, version) in entries().filter_map(|entry| Some((&entry.skill, entry.version()?)))
        {
            let last = self.last_version.entry(skill.clone()).or_default();
            *last = version.max(*last);
        }
        self.domains.retain(|hash, _| {
            entries()
                .any(|it| matches!(it.kind, Kind::Steps { domain, .. } if domain == Some(*hash)))
        });
        self.approved.retain(|skill, version| {
            entries().any(|entry| entry.skill == *skill && entry.version() == Some(*version))
        });
    }
}

impl Entry {
    pub fn new(skill: &str, kind: Kind, time: i64, body: &[u8]) -> Self {
        let (bytes, checksum) = (body.len() as u64, xxh3_64(body));
        Self { skill: skill.to_owned(), kind, time, bytes, checksum }
    }

    /// Its length, if it is an example.
    pub fn steps(&self) -> Option<usize> {
        match self.kind {
            Kind::Steps { steps, .. } | Kind::Recording { steps } => Some(steps),
            Kind::Pictures { .. } | Kind::Result { .. } | Kind::Edited { .. } => None,
        }
    }

    pub fn is_program(&self) -> bool {
        matches!(self.kind, Kind::Result { .. } | Kind::Edited { .. })
    }

    pub fn version(&self) -> Option<u64> {
        match self.kind {
            Kind::Result { version } => version,
            Kind::Edited { version } => Some(version),
            Kind::Steps { .. } | Kind::Pictures { .. } | Kind::Recording { .. } => None,
        }
    }

    /// Such as `the example with id 7 of "dock"`.
    pub fn describe(&self, id: u64) -> String {
        let what = match (self.kind, self.version()) {
            (Kind::Pictures { example }, _) => {
                format!("the pictures of the example with id {example}")
            }
            (Kind::Steps { .. } | Kind::Recording { .. }, _) => format!("the example with id {id}"),
            (_, Some(version)) => format!("version {version}"),
            (_, None) => "a result".to_owned(),
        };
        if self.skill.is_empty() { what } else { format!("{what} of {:?}", self.skill) }
    }
}

/// The most that a body takes in the file: pages may be half empty, and come in powers of two.
pub(super) fn footprint(bytes: u64) -> u64 {
    let entry = bytes + 512;
    if entry < 2048 { 2 * entry } else { entry.next_power_of_two() }
}
