//! Examples by skill, and programs, in one redb file. A call that returns has reached the disk.

mod disk;
mod examples;
mod tables;

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use disk::Disk;
use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{MAX_EXAMPLES, MAX_STEPS};
use evaps_core::text;
use evaps_robot::sensing::SkillName;
use evaps_vision::document::ExampleDocument;
use examples::{adapt, without_pictures};
use parking_lot::Mutex;
use redb::{Database, ReadTransaction, ReadableDatabase, ReadableTable};
use tables::{EXAMPLES, PICTURED, PROGRAMS, Tables, footprint, of_skill, pack, unpack};

/// How many programs of each skill are kept. Tasks with no skill count as one more.
const KEPT_PROGRAMS: usize = 20;

pub struct Store {
    /// `None` after a failed write, which redb only recovers from by opening the file again.
    database: Mutex<Option<Database>>,
    disk: Disk,
    quota: AtomicU64,
    used: AtomicU64,
    /// The domain's. Each example is kept with those that it was taught with.
    percepts: Mutex<Vec<String>>,
}

/// A program as it was answered, and the examples that it came from, without their pictures.
pub struct ProgramRecord {
    pub answer: Vec<u8>,
    pub examples: Vec<ExampleDocument>,
}

/// A request that cannot be met, or a database that failed.
enum Fault {
    Refused(Error),
    Database(redb::Error),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self::Database(cause.into())
    }
}

impl Store {
    /// Makes the folder and the store if there are none. `quota` is in bytes.
    pub fn open(folder: &Path, quota: u64, domain: &Domain) -> Result<Self> {
        let disk = Disk::lock(folder)?;
        let store = Self {
            database: Mutex::new(None),
            disk,
            quota: quota.into(),
            used: 0.into(),
            percepts: Mutex::new(domain.percepts.to_vec()),
        };
        store.read(|_| Ok(()))?;
        Ok(store)
    }

    pub fn configure(&self, quota: u64, domain: &Domain) {
        self.quota.store(quota, Ordering::Relaxed);
        *self.percepts.lock() = domain.percepts.to_vec();
    }

    /// What counts against the quota.
    pub fn used_bytes(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Returns how many examples the skill has now.
    pub fn add(&self, skill: &SkillName, example: &ExampleDocument) -> Result<usize> {
        let percepts = self.percepts.lock().clone();
        let plain = pack(&(&percepts, without_pictures(example.clone())))?;
        let whole = pack(&(&percepts, example))?;
        let entries = [Some((EXAMPLES, &plain)), (whole != plain).then_some((PICTURED, &whole))];
        let bytes = entries.iter().flatten().map(|(_, value)| footprint(value.len())).sum();
        self.disk.make_room(bytes)?;
        self.write(|tables| {
            let count = tables.numbers(EXAMPLES, skill.as_str())?.len();
            if count >= MAX_EXAMPLES {
                return Err(Fault::Refused(Error::too_large(format!(
                    "the skill {skill} is at the limit of {MAX_EXAMPLES} examples; remove some"
                ))));
            }
            self.check_quota(tables.used + bytes)?;
            let key = (skill.as_str(), tables.next_number());
            for (table, value) in entries.into_iter().flatten() {
                tables.insert(table, key, value)?;
            }
            Ok(count + 1)
        })
    }

    pub fn count(&self, skill: &SkillName) -> Result<usize> {
        self.read(|store| Ok(store.open_table(EXAMPLES)?.range(of_skill(skill.as_str()))?.count()))
    }

    /// The skills in order of name, and how many examples each has.
    pub fn skills(&self) -> Result<Vec<(String, usize)>> {
        self.read(|store| {
            let mut skills: Vec<(String, usize)> = Vec::new();
            for entry in store.open_table(EXAMPLES)?.range(..)? {
                let key = entry?.0;
                match skills.last_mut() {
                    Some((name, count)) if name == key.value().0 => *count += 1,
                    _ => skills.push((key.value().0.to_owned(), 1)),
                }
            }
            Ok(skills)
        })
    }

    /// Oldest first, with their pictures for as long as `picture_bytes` last.
    pub fn examples(
        &self,
        skill: &SkillName,
        picture_bytes: usize,
    ) -> Result<Vec<ExampleDocument>> {
        self.read(|store| {
            let (plain, pictured) = (store.open_table(EXAMPLES)?, store.open_table(PICTURED)?);
            let (mut examples, mut steps, mut left) = (Vec::new(), 0, picture_bytes);
            for entry in plain.range(of_skill(skill.as_str()))? {
                let (key, value) = entry?;
                let whole = if left > 0 { pictured.get(key.value())? } else { None };
                let size = whole.as_ref().map_or(0, |whole| whole.value().len());
                let packed = whole.filter(|_| size <= left).unwrap_or(value);
                left = left.saturating_sub(size);
                let (taught_with, mut example): (Vec<String>, _) = unpack(packed.value())?;
                adapt(&mut example, &taught_with, &self.percepts.lock());
                steps += example.steps.as_ref().map_or(0, Vec::len);
                if steps > MAX_STEPS {
                    return Err(Fault::Refused(Error::too_large(format!(
                        "the skill {skill} is over the limit of {MAX_STEPS} steps; remove examples"
                    ))));
                }
                examples.push(example);
            }
            Ok(examples)
        })
    }

    /// Removes one example, counted from 1, or all. Returns how many are left.
    pub fn remove(&self, skill: &SkillName, example: Option<usize>) -> Result<usize> {
        self.disk.release_reserve_if_full();
        self.write(|tables| {
            let numbers = tables.numbers(EXAMPLES, skill.as_str())?;
            let chosen = match example {
                Some(example) => numbers.get(example.wrapping_sub(1)..example).unwrap_or_default(),
                None => &numbers,
            };
            if chosen.is_empty() {
                let remedy = match numbers.len() {
                    0 => "has no examples".to_owned(),
                    count => format!("has the examples 1 to {count}; name one of those"),
                };
                return Err(Fault::Refused(Error::not_found(format!(
                    "the skill {skill} {remedy}"
                ))));
            }
            for number in chosen {
                tables.remove(EXAMPLES, (skill.as_str(), *number))?;
                tables.remove(PICTURED, (skill.as_str(), *number))?;
            }
            Ok(numbers.len() - chosen.len())
        })
    }

    /// `answer` is JSON. The skill's oldest programs make way, if it has too many or room is short.
    pub fn add_program(
        &self,
        skill: Option<&SkillName>,
        answer: &[u8],
        examples: Vec<ExampleDocument>,
    ) -> Result<()> {
        let examples: Vec<ExampleDocument> = examples.into_iter().map(without_pictures).collect();
        let record = pack(&(String::from_utf8_lossy(answer), examples))?;
        let (skill, bytes) = (skill.map_or("", SkillName::as_str), footprint(record.len()));
        self.disk.make_room(bytes)?;
        self.write(|tables| {
            let numbers = tables.numbers(PROGRAMS, skill)?;
            for (index, number) in numbers.iter().enumerate() {
                let is_surplus = numbers.len() - index >= KEPT_PROGRAMS;
                if is_surplus || self.check_quota(tables.used + bytes).is_err() {
                    tables.remove(PROGRAMS, (skill, *number))?;
                }
            }
            self.check_quota(tables.used + bytes)?;
            let key = (skill, tables.next_number());
            tables.insert(PROGRAMS, key, &record)
        })
    }

    /// The latest program of a skill, or of all.
    pub fn latest_program(&self, skill: Option<&SkillName>) -> Result<Option<ProgramRecord>> {
        self.read(|store| {
            let programs = store.open_table(PROGRAMS)?;
            let entries = match skill {
                Some(skill) => programs.range(of_skill(skill.as_str()))?,
                None => programs.range(..)?,
            };
            let mut latest = None;
            for entry in entries {
                let (key, value) = entry?;
                if latest.as_ref().is_none_or(|(number, _)| key.value().1 > *number) {
                    latest = Some((key.value().1, value));
                }
            }
            let Some((_, packed)) = latest else { return Ok(None) };
            let (answer, examples): (String, _) = unpack(packed.value())?;
            Ok(Some(ProgramRecord { answer: answer.into_bytes(), examples }))
        })
    }

    fn check_quota(&self, bytes: u64) -> Result<(), Fault> {
        let quota = self.quota.load(Ordering::Relaxed);
        if bytes <= quota {
            return Ok(());
        }
        Err(Fault::Refused(Error::too_large(format!(
            "the store is at its quota of {} MiB; remove examples, or raise `limits.store_mib`",
            quota >> 20
        ))))
    }

    fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, Fault>) -> Result<T> {
        self.with_database(|database| read(&database.begin_read()?))
    }

    fn write<T>(&self, write: impl FnOnce(&mut Tables) -> Result<T, Fault>) -> Result<T> {
        self.with_database(|database| {
            let mut tables = Tables::begin(database)?;
            let value = write(&mut tables)?;
            self.used.store(tables.commit()?, Ordering::Relaxed);
            Ok(value)
        })
    }

    fn with_database<T>(&self, work: impl FnOnce(&Database) -> Result<T, Fault>) -> Result<T> {
        let mut slot = self.database.lock();
        let database = slot.take().map_or_else(|| self.open_database(), Ok);
        let outcome = database.and_then(|database| {
            let outcome = work(&database);
            *slot = Some(database).filter(|_| !matches!(outcome, Err(Fault::Database(_))));
            outcome
        });
        outcome.map_err(|fault| self.explain(fault))
    }

    fn open_database(&self) -> Result<Database, Fault> {
        let database = self.disk.open()?;
        let (format, used) = tables::prepare(&database)?;
        text::check_format("store", format, tables::FORMAT).map_err(|error| {
            Fault::Refused(Error::internal(error.at(self.disk.file().display())))
        })?;
        self.used.store(used, Ordering::Relaxed);
        Ok(database)
    }

    fn explain(&self, fault: Fault) -> Error {
        let (cause, file) = match fault {
            Fault::Refused(error) => return error,
            Fault::Database(cause) => (cause, self.disk.file()),
        };
        let kind = if let redb::Error::Io(cause) = &cause { Some(cause.kind()) } else { None };
        let remedy = match kind {
            Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge) => {
                return self.disk.full();
            }
            None | Some(ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                "it may be damaged: restore a copy, or move it away to start afresh"
            }
            Some(_) => "check the disk and the folder's permissions",
        };
        Error::internal(format!("{}: {cause}; {remedy}", file.display()))
    }
}
