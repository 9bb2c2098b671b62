//! Examples and programs by skill, in one file. A call that returns has reached the disk.

mod catalog;
mod disk;
mod examples;
mod fault;
mod file;
mod format1;
mod overlay;
mod programs;
mod record;
mod steps;
pub mod upkeep;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use catalog::Catalog;
use disk::Disk;
use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_robot::sensing::SkillName;
pub use examples::{Content, Removed, StoredExample, Which};
use fault::Fault;
use file::{Draft, Reader, Writer};
use parking_lot::Mutex;
pub use programs::{ProgramRecord, Version};
use redb::Database;

pub struct Store {
    /// `None` after a failed write, which redb only recovers from by opening the file again.
    open: Mutex<Option<Open>>,
    /// What was found wrong with the file of this identity, which is then not touched again.
    damage: Mutex<Option<(u64, Error)>>,
    disk: Disk,
    domain: Mutex<Arc<Domain>>,
    quota: AtomicU64,
    used: AtomicU64,
    changes: AtomicU64,
}

struct Open {
    database: Database,
    catalog: Catalog,
    identity: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkillSummary {
    pub name: SkillName,
    pub examples: usize,
    /// The number of its newest version.
    pub latest: Option<u64>,
    pub approved: Option<u64>,
}

impl Store {
    /// Makes the folder and the store if there are none, and migrates an older store. `quota` is
    /// in bytes.
    pub fn open(folder: &Path, quota: u64, domain: &Domain) -> Result<Self> {
        let disk = Disk::lock(folder)?;
        let file = disk.file();
        let create = || match file.try_exists()? {
            true => Ok(()),
            false => Draft::write(disk.draft(), |_| Ok(()))?.0.publish(&file),
        };
        create().map_err(|fault| fault.explain(&file))?;
        let store = Self {
            open: Mutex::default(),
            damage: Mutex::default(),
            disk,
            domain: Mutex::new(Arc::new(domain.clone())),
            quota: quota.into(),
            used: 0.into(),
            changes: 0.into(),
        };
        store.read(|_, _| Ok(()))?;
        Ok(store)
    }

    pub fn configure(&self, quota: u64, domain: &Domain) {
        self.quota.store(quota, Ordering::Relaxed);
        *self.domain.lock() = Arc::new(domain.clone());
        // What is derived from the recordings changes with the domain.
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// What counts against the quota.
    pub fn used_bytes(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Rises whenever a reader might get another answer.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Fails if the file is gone or known to be damaged. It does not wait for a write.
    pub fn check(&self) -> Result<u64> {
        let identity = self.disk.identity()?;
        match &*self.damage.lock() {
            Some((damaged, error)) if *damaged == identity => Err(error.clone()),
            _ => Ok(identity),
        }
    }

    /// The skills that have an example or a version, in order of name.
    pub fn skills(&self) -> Result<Vec<SkillSummary>> {
        self.read(|_, catalog| {
            let mut skills = BTreeMap::<&str, (usize, Option<u64>)>::new();
            for entry in catalog.entries.values().filter(|entry| !entry.skill.is_empty()) {
                let (examples, latest) = skills.entry(&entry.skill).or_default();
                *examples += entry.steps().iter().count();
                *latest = entry.version().max(*latest);
            }
            skills.retain(|_, (examples, latest)| *examples > 0 || latest.is_some());
            let summary = |(name, (examples, latest)): (&str, _)| {
                let approved = catalog.approved.get(name).copied();
                Ok(SkillSummary {
                    name: name.parse().map_err(Fault::damage)?,
                    examples,
                    latest,
                    approved,
                })
            };
            skills.into_iter().map(summary).collect()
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

    fn read<T>(&self, read: impl FnOnce(&Reader, &Catalog) -> Result<T, Fault>) -> Result<T> {
        self.with_file(|open| read(&Reader::begin(&open.database)?, &open.catalog))
    }

    fn write<T>(&self, write: impl FnOnce(&mut Writer) -> Result<T, Fault>) -> Result<T> {
        self.with_file(|open| {
            let mut writer = Writer::begin(&open.database, open.catalog.clone())?;
            let value = write(&mut writer)?;
            open.catalog = writer.commit()?;
            self.changed(&open.catalog);
            Ok(value)
        })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut Open) -> Result<T, Fault>) -> Result<T> {
        let mut slot = self.open.lock();
        let identity = self.check()?;
        slot.take_if(|open| open.identity != identity);
        let outcome = file::guarded(|| match &mut *slot {
            Some(open) => work(open),
            None => work(slot.insert(self.open_file()?)),
        });
        outcome.map_err(|fault| {
            let is_damage = fault.is_damage();
            let failed = slot.take_if(|_| matches!(fault, Fault::Database(_)));
            let error = fault.explain(&self.disk.file());
            if is_damage {
                // Closing the database would write to it.
                std::mem::forget(failed);
                *self.damage.lock() = Some((identity, error.clone()));
            }
            error
        })
    }

    fn open_file(&self) -> Result<Open, Fault> {
        let path = self.disk.file();
        self.disk.release_reserve_if_full();
        let format = file::inspect(&path, Reader::format)?;
        if format < file::FORMAT {
            let domain = self.domain.lock().clone();
            let copied = upkeep::copy(&path, self.disk.draft(), |catalog| catalog.adopt(&domain));
            copied.map_err(Fault::Refused)?.0.publish(&path)?;
            tracing::info!("{} is migrated from format {format}", path.display());
        }
        let identity = self.disk.identity().map_err(Fault::Refused)?;
        let database = file::open(&path)?;
        let catalog = Reader::begin(&database)?.catalog()?;
        self.changed(&catalog);
        Ok(Open { database, catalog, identity })
    }

    fn changed(&self, catalog: &Catalog) {
        self.used.store(catalog.used_bytes(), Ordering::Relaxed);
        self.changes.fetch_add(1, Ordering::Relaxed);
    }
}
