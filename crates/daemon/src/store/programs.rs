//! The results of jobs, a skill's versions, and which of them is approved.

use evaps_core::error::{Error, Result};
use evaps_core::synthesis::ResultDocument;
use evaps_robot::sensing::SkillName;
use evaps_vision::document::ExampleDocument;
use evaps_wire::Stamp;
use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Entry, Kind, footprint};
use super::file::{Reader, Writer};
use super::record::{pack, unpack};
use super::steps::without_pictures;
use super::{Fault, Store};
use crate::Answer;

/// How many programs of each skill are kept, besides the approved one. Tasks with no skill count
/// as one more skill.
const KEPT_PROGRAMS: usize = 20;

/// One stored program of a skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    /// Counted from 1 in each skill.
    pub number: u64,
    /// The skill's file, or for examples that were not driven the program's listing.
    pub text: String,
    /// Seconds since 1970.
    pub time: i64,
    pub is_edited: bool,
    pub is_approved: bool,
    pub is_verified: bool,
    /// The ids of the examples that it was learned from, or checked against.
    pub examples: Vec<u64>,
    /// How many demonstrations fitted when each was left out in turn, and of how many.
    pub held_out: Option<(usize, usize)>,
    pub set_aside: Vec<String>,
    pub warnings: Vec<String>,
    pub show_next: Vec<String>,
}

/// A result as it was answered, and the examples that it came from, without their pictures.
pub struct ProgramRecord {
    pub answer: String,
    pub examples: Vec<ExampleDocument>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ProgramBody {
    pub answer: Option<String>,
    pub examples: Vec<ExampleDocument>,
    pub version: Option<Version>,
}

impl Version {
    /// The best program of a result, if it has one.
    pub(crate) fn of(result: &ResultDocument) -> Option<Self> {
        let best = result.programs.first()?;
        Some(Self {
            text: best.file.as_ref().unwrap_or(&best.indented).clone(),
            is_verified: best.verified,
            held_out: best.held_out.map(|it| (it.fits, it.of)),
            warnings: result.warnings.clone(),
            ..Self::default()
        })
    }
}

impl Store {
    /// Keeps a job's result. With `version`, that is the next of the answer's skill, and the
    /// answer is given its number.
    pub fn add_result(
        &self,
        answer: &mut Answer,
        examples: Vec<ExampleDocument>,
        version: Option<Version>,
    ) -> Result<()> {
        let examples = examples.into_iter().map(without_pictures).collect();
        let skill = answer.skill.as_ref().map_or("", SkillName::as_str);
        answer.skill_version = self.write(|writer| {
            let version = version.map(|version| numbered(&writer.catalog, skill, version));
            let number = version.as_ref().map(|version| version.number);
            let json = serde_json::to_string(&Answer { skill_version: number, ..answer.clone() });
            let answer = Some(json.map_err(|cause| Fault::Refused(Error::internal(cause)))?);
            let body = ProgramBody { answer, examples, version };
            self.add_program(writer, skill, Kind::Result { version: number }, &body)?;
            Ok(number)
        })?;
        Ok(())
    }

    /// Keeps a version that a person wrote, and returns it with its number.
    pub fn add_edited(&self, skill: &SkillName, version: Version) -> Result<Version> {
        self.write(|writer| {
            let version =
                numbered(&writer.catalog, skill.as_str(), Version { is_edited: true, ..version });
            let body =
                ProgramBody { answer: None, examples: Vec::new(), version: Some(version.clone()) };
            self.add_program(
                writer,
                skill.as_str(),
                Kind::Edited { version: version.number },
                &body,
            )?;
            Ok(version)
        })
    }

    /// The skill's oldest programs make way, if it has too many or room is short.
    fn add_program(
        &self,
        writer: &mut Writer,
        skill: &str,
        kind: Kind,
        body: &ProgramBody,
    ) -> Result<(), Fault> {
        let body = pack(body).map_err(Fault::Refused)?;
        let bytes = footprint(body.len() as u64);
        self.disk.make_room(bytes)?;
        let approved = writer.catalog.approved.get(skill).copied();
        let old = writer.catalog.of(skill).filter(|(_, entry)| {
            entry.is_program() && (approved.is_none() || entry.version() != approved)
        });
        let old: Vec<u64> = old.map(|(id, _)| id).collect();
        let room = |writer: &Writer| self.check_quota(writer.catalog.used_bytes() + bytes);
        for (index, id) in old.iter().enumerate() {
            if old.len() - index >= KEPT_PROGRAMS || room(writer).is_err() {
                writer.remove(*id)?;
            }
        }
        room(writer)?;
        let id = writer.catalog.next_id();
        writer.insert(id, Entry::new(skill, kind, Stamp::now().sec.into(), &body), &body)
    }

    /// The latest result for a skill, or of all.
    pub fn latest_result(&self, skill: Option<&SkillName>) -> Result<Option<ProgramRecord>> {
        self.read(|reader, catalog| {
            let latest = catalog.entries.iter().rfind(|(_, entry)| {
                matches!(entry.kind, Kind::Result { .. })
                    && skill.is_none_or(|skill| entry.skill == skill.as_str())
            });
            let Some((id, entry)) = latest else { return Ok(None) };
            let ProgramBody { answer, examples, .. } = unpack(&reader.body(*id, entry)?)?;
            Ok(answer.map(|answer| ProgramRecord { answer, examples }))
        })
    }

    /// Oldest first.
    pub fn versions(&self, skill: &SkillName) -> Result<Vec<Version>> {
        self.read(|reader, catalog| {
            let entries = catalog.of(skill.as_str()).filter(|(_, entry)| entry.version().is_some());
            entries.map(|(id, entry)| read_version(reader, catalog, id, entry)).collect()
        })
    }

    pub fn version(&self, skill: &SkillName, number: u64) -> Result<Version> {
        self.read(|reader, catalog| {
            let (id, entry) = find_version(catalog, skill, number)?;
            read_version(reader, catalog, id, entry)
        })
    }

    pub fn approve(&self, skill: &SkillName, number: u64) -> Result<()> {
        self.write(|writer| {
            find_version(&writer.catalog, skill, number)?;
            writer.catalog.approved.insert(skill.as_str().to_owned(), number);
            Ok(())
        })
    }

    pub fn approved(&self, skill: &SkillName) -> Result<Version> {
        let number = self.read(|_, catalog| Ok(catalog.approved.get(skill.as_str()).copied()))?;
        let unapproved = || {
            Error::not_found(format!("the skill {skill} has no approved version; `approve` one"))
        };
        self.version(skill, number.ok_or_else(unapproved)?)
    }
}

fn numbered(catalog: &Catalog, skill: &str, version: Version) -> Version {
    let number = catalog.last_version.get(skill).map_or(1, |last| last + 1);
    Version { number, time: Stamp::now().sec.into(), ..version }
}

fn find_version<'a>(
    catalog: &'a Catalog,
    skill: &'a SkillName,
    number: u64,
) -> Result<(u64, &'a Entry), Fault> {
    let entries = || catalog.of(skill.as_str());
    entries().find(|(_, entry)| entry.version() == Some(number)).ok_or_else(|| {
        let known = entries().filter_map(|(_, entry)| Some(entry.version()?.to_string()));
        let remedy = match known.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "`synthesize` makes one".to_owned(),
            known => format!("it has {known}"),
        };
        Fault::Refused(Error::not_found(format!(
            "the skill {skill} has no version {number}; {remedy}"
        )))
    })
}

fn read_version(
    reader: &Reader,
    catalog: &Catalog,
    id: u64,
    entry: &Entry,
) -> Result<Version, Fault> {
    /// A [`ProgramBody`], less what is costly to read.
    #[derive(Deserialize)]
    struct Body {
        version: Version,
    }
    let Body { version } = unpack(&reader.body(id, entry)?)?;
    Ok(Version {
        is_approved: catalog.approved.get(&entry.skill) == Some(&version.number),
        ..version
    })
}
