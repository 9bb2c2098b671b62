//! Adding, reading and removing a skill's examples.

use std::collections::BTreeMap;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{MAX_EXAMPLES, MAX_STEPS};
use evaps_robot::sensing::SkillName;
use evaps_vision::document::ExampleDocument;
use evaps_wire::Stamp;

use super::catalog::{Catalog, Entry, Kind, footprint};
use super::file::Writer;
use super::record::{inflate, pack, parse, unpack};
use super::steps::{TaughtSteps, adapt, changed_percepts, without_pictures};
use super::{Fault, Store};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "one is made for each demonstration")]
pub enum Content {
    /// Percepts and actions that came by name.
    Steps(ExampleDocument),
    /// A recording's stored form, and how many of a skill's steps it counts as.
    Recording(Vec<u8>, usize),
}

#[derive(Clone, Debug)]
pub struct StoredExample {
    pub id: u64,
    /// Seconds since 1970, or 0 if it is from a store of format 1.
    pub time: i64,
    /// `None` for a recording, which may be large and is read by [`Store::recording`].
    pub steps: Option<ExampleDocument>,
    /// The percepts that the domain has gained or changed since, and that it cannot tell anew.
    pub stale: Vec<String>,
}

/// Some of a skill's examples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Which {
    /// Counted from 1.
    Position(usize),
    Id(u64),
    All,
}

/// An example's records, for [`Store::put_back`].
pub struct Removed(Vec<(u64, Entry, Vec<u8>)>);

impl Removed {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(.., body)| body.len()).sum()
    }
}

impl Store {
    /// Keeps all of `examples` or none. Returns their ids, and how many the skill has now.
    pub fn add(&self, skill: &SkillName, examples: &[Content]) -> Result<(Vec<u64>, usize)> {
        let (domain, time) = (self.domain.lock().clone(), Stamp::now().sec.into());
        let packed = examples.iter().map(|example| example.pack(&domain));
        let packed = packed.collect::<Result<Vec<_>>>()?;
        self.write(|writer| {
            let (mut ids, mut records) = (Vec::new(), Vec::new());
            for Packed { kind, body, whole } in packed {
                let example = writer.catalog.next_id();
                let whole =
                    whole.map(|it| (writer.catalog.next_id(), Kind::Pictures { example }, it));
                for (id, kind, body) in [(example, kind, body)].into_iter().chain(whole) {
                    records.push((id, Entry::new(skill.as_str(), kind, time, &body), body));
                }
                ids.push(example);
            }
            Ok((ids, self.insert(writer, skill, &records)?))
        })
    }

    pub fn put_back(&self, skill: &SkillName, Removed(records): &Removed) -> Result<usize> {
        self.write(|writer| {
            if records.iter().any(|(id, ..)| writer.catalog.entries.contains_key(id)) {
                return Err(Fault::Refused(Error::bad_input("that id is in use again")));
            }
            self.insert(writer, skill, records)
        })
    }

    fn insert(
        &self,
        writer: &mut Writer,
        skill: &SkillName,
        records: &[(u64, Entry, Vec<u8>)],
    ) -> Result<usize, Fault> {
        let new = records.iter().map(|(_, entry, _)| entry);
        let all = writer.catalog.of(skill.as_str()).map(|(_, entry)| entry).chain(new.clone());
        let lengths: Vec<usize> = all.filter_map(Entry::steps).collect();
        for (count, limit, what) in
            [(lengths.len(), MAX_EXAMPLES, "examples"), (lengths.iter().sum(), MAX_STEPS, "steps")]
        {
            if count > limit {
                return Err(Fault::Refused(Error::too_large(format!(
                    "the skill {skill} would be over the limit of {limit} {what}; remove some examples"
                ))));
            }
        }
        let bytes = new.map(|entry| footprint(entry.bytes)).sum();
        self.disk.make_room(bytes)?;
        self.check_quota(writer.catalog.used_bytes() + bytes)?;
        for (id, entry, body) in records {
            writer.insert(*id, entry.clone(), body)?;
        }
        writer.catalog.adopt(&self.domain.lock());
        Ok(lengths.len())
    }

    /// Oldest first.
    pub fn ids(&self, skill: &SkillName) -> Result<Vec<u64>> {
        self.read(|_, catalog| Ok(catalog.examples(skill.as_str()).map(|(id, _)| id).collect()))
    }

    /// Oldest first. Steps have their pictures for as long as `picture_bytes` of JSON last.
    pub fn examples(&self, skill: &SkillName, picture_bytes: usize) -> Result<Vec<StoredExample>> {
        let domain = self.domain.lock().clone();
        self.read(|reader, catalog| {
            let (pictures, changed) =
                (pictures_of(catalog, skill), changed_since(catalog, &domain));
            let (mut examples, mut left) = (Vec::new(), picture_bytes);
            for (id, entry) in catalog.examples(skill.as_str()) {
                let time = entry.time;
                let Kind::Steps { domain: taught_with, .. } = entry.kind else {
                    examples.push(StoredExample { id, time, steps: None, stale: Vec::new() });
                    continue;
                };
                let whole = pictures.get(&id).filter(|_| left > 0);
                let whole = whole.map(|id| inflate(&reader.body(*id, &catalog.entries[id])?, left));
                let whole = whole.transpose()?;
                left -= whole.as_ref().map_or(0, Vec::len);
                let (names, mut example): TaughtSteps = match whole {
                    Some(json) if left > 0 => parse(&json)?,
                    _ => unpack(&reader.body(id, entry)?)?,
                };
                let mut stale = adapt(&mut example, &names, &domain.percepts);
                stale.extend(
                    taught_with.and_then(|hash| changed.get(&hash)).into_iter().flatten().cloned(),
                );
                examples.push(StoredExample { id, time, steps: Some(example), stale });
            }
            Ok(examples)
        })
    }

    /// The examples that came as percepts and actions.
    pub fn steps(&self, skill: &SkillName, picture_bytes: usize) -> Result<Vec<ExampleDocument>> {
        Ok(self.examples(skill, picture_bytes)?.into_iter().filter_map(|it| it.steps).collect())
    }

    /// A recording's stored form, unless it has been removed.
    pub fn recording(&self, id: u64) -> Result<Option<Vec<u8>>> {
        self.read(|reader, catalog| {
            catalog.entries.get(&id).map(|entry| reader.body(id, entry)).transpose()
        })
    }

    /// Returns how many are left.
    pub fn remove(&self, skill: &SkillName, which: Which) -> Result<usize> {
        self.disk.release_reserve_if_full();
        self.write(|writer| {
            for id in records_of(&writer.catalog, skill, which)? {
                writer.remove(id)?;
            }
            Ok(writer.catalog.examples(skill.as_str()).count())
        })
    }

    /// What it takes to undo the removal of an example.
    pub fn copy_out(&self, skill: &SkillName, id: u64) -> Result<Removed> {
        self.read(|reader, catalog| {
            let record = |id| {
                Ok((id, catalog.entries[&id].clone(), reader.body(id, &catalog.entries[&id])?))
            };
            let records = records_of(catalog, skill, Which::Id(id))?.into_iter().map(record);
            records.collect::<Result<_, Fault>>().map(Removed)
        })
    }
}

struct Packed {
    kind: Kind,
    body: Vec<u8>,
    /// The steps again with their pictures, if they have any.
    whole: Option<Vec<u8>>,
}

impl Content {
    fn pack(&self, domain: &Domain) -> Result<Packed> {
        Ok(match self {
            &Self::Recording(ref bytes, steps) => {
                Packed { kind: Kind::Recording { steps }, body: bytes.clone(), whole: None }
            }
            Self::Steps(example) => {
                let names = domain.percepts.to_vec();
                let body = pack(&(&names, without_pictures(example.clone())))?;
                let whole = Some(pack(&(&names, example))?).filter(|whole| *whole != body);
                let steps = example.steps.as_ref().map_or(0, Vec::len);
                Packed { kind: Kind::Steps { steps, domain: None }, body, whole }
            }
        })
    }
}

/// From an example's id to that of its pictures.
fn pictures_of(catalog: &Catalog, skill: &SkillName) -> BTreeMap<u64, u64> {
    let pair = |(id, entry): (u64, &Entry)| match entry.kind {
        Kind::Pictures { example } => Some((example, id)),
        _ => None,
    };
    catalog.of(skill.as_str()).filter_map(pair).collect()
}

/// For each domain that examples were taught with, the percepts that `current` reads otherwise.
fn changed_since(catalog: &Catalog, current: &Domain) -> BTreeMap<u64, Vec<String>> {
    let others = catalog.domains.iter().filter(|(_, source)| **source != current.source);
    let others = others.filter_map(|(hash, source)| Some((*hash, Domain::parse(source).ok()?)));
    others.map(|(hash, old)| (hash, changed_percepts(&old, current))).collect()
}

/// The ids of the chosen examples, and of their pictures.
fn records_of(catalog: &Catalog, skill: &SkillName, which: Which) -> Result<Vec<u64>, Fault> {
    let all: Vec<u64> = catalog.examples(skill.as_str()).map(|(id, _)| id).collect();
    let is_meant =
        |position, id| [Which::All, Which::Position(position), Which::Id(id)].contains(&which);
    let chosen = (1..).zip(&all).filter(|(position, id)| is_meant(*position, **id));
    let pictures = pictures_of(catalog, skill);
    let records: Vec<u64> =
        chosen.flat_map(|(_, id)| [Some(id), pictures.get(id)]).flatten().copied().collect();
    let lack = match (all.len(), which) {
        _ if !records.is_empty() => return Ok(records),
        (0, _) => "has no examples".to_owned(),
        (_, Which::Id(id)) => format!("has no example with the id {id}; `list` gives the ids"),
        (count, _) => format!("has the examples 1 to {count}; name one of those"),
    };
    Err(Fault::Refused(Error::not_found(format!("the skill {skill} {lack}"))))
}
