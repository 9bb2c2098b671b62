//! Checking, copying and saving whole stores, whether or not a daemon has them open.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use serde::Serialize;

use super::catalog::{Catalog, Entry};
pub use super::disk::FILE_NAME;
use super::file::{self, Draft, Reader};
use super::record::{scan, unpack};
use super::{Fault, format1};

/// What a store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Contents {
    pub skills: usize,
    pub examples: usize,
    pub programs: usize,
}

/// What [`check`] found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// What is wrong with the file, if anything.
    pub damage: Option<String>,
    /// What can still be read.
    pub sound: Contents,
    /// The records that cannot, as far as they are known.
    pub lost: Vec<String>,
}

/// `path` is a store's file, or the folder that it lies in.
pub fn file_at(path: &Path) -> PathBuf {
    let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    if is_folder { path.join(FILE_NAME) } else { path.to_owned() }
}

/// Reads every record, and changes nothing. The sound ones go to a new store at `save_to`.
pub fn check(path: &Path, save_to: Option<&Path>) -> Result<Findings> {
    let catalog = file::inspect(path, |reader| read_all(reader, &mut |_, _, _| Ok(())));
    match catalog {
        Ok(catalog) => {
            save_to.map(|target| backup(path, target)).transpose()?;
            Ok(Findings { sound: Contents::of(&catalog), ..Findings::default() })
        }
        Err(fault) if fault.is_damage() => {
            let (catalog, lost) = survivors(path).map_err(|fault| fault.explain(path))?;
            if let Some(target) = save_to {
                salvage(path, &catalog, target)?;
            }
            Ok(Findings { damage: Some(fault.to_string()), sound: Contents::of(&catalog), lost })
        }
        Err(fault) => Err(fault.explain(path)),
    }
}

/// Copies a sound store, as it is at one moment.
pub fn backup(path: &Path, target: &Path) -> Result<Contents> {
    let (draft, catalog) = copy(path, beside(target), |_| {})?;
    draft.publish(target).map_err(|fault| fault.explain(target))?;
    Ok(Contents::of(&catalog))
}

/// Puts a copy of a sound `backup` at `path`; a running daemon takes it up with its next request.
/// Also returns where the replaced store now lies.
pub fn restore(backup: &Path, path: &Path) -> Result<(Contents, Option<PathBuf>)> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let place = format!("cannot restore into {}", folder.display());
    let owner = fs::create_dir_all(folder).and_then(|()| fs::metadata(folder));
    let owner = owner.or_fail(ErrorCode::Internal, &place)?;
    // Clients may still hold ids and versions of the store that is replaced, sound or not.
    let (newer, _) = survivors(path).unwrap_or_default();
    let (draft, catalog) = copy(backup, beside(path), |catalog| catalog.count_on_from(newer))?;
    // The daemon could not write a file that root had restored for it.
    if rustix::process::geteuid().is_root() {
        chown(draft.path(), Some(owner.uid()), Some(owner.gid()))
            .or_fail(ErrorCode::Internal, &place)?;
    }
    let mut names = (1..).map(|number| path.with_extension(format!("replaced-{number}.redb")));
    let replaced = names.find(|name| !name.exists()).filter(|_| path.exists());
    if let Some(replaced) = &replaced {
        fs::hard_link(path, replaced).or_fail(ErrorCode::Internal, &place)?;
    }
    draft.publish(path).map_err(|fault| fault.explain(path))?;
    Ok((Contents::of(&catalog), replaced))
}

/// Writes the records of a store of any format to a draft of the newest.
pub(super) fn copy(
    path: &Path,
    draft: PathBuf,
    amend: impl FnOnce(&mut Catalog),
) -> Result<(Draft, Catalog)> {
    let copied = file::inspect(path, |reader| {
        let of_draft = |fault: Fault| Fault::Refused(fault.explain(&draft));
        let mut unread = None;
        let written = Draft::write(draft.clone(), |writer| {
            let mut insert = |id, entry: &Entry, body: &[u8]| {
                writer.insert(id, entry.clone(), body).map_err(of_draft)
            };
            match read_all(reader, &mut insert) {
                Ok(catalog) => writer.catalog = catalog,
                Err(fault) => unread = Some(fault),
            }
            amend(&mut writer.catalog);
            Ok(())
        });
        unread.map_or_else(|| written.map_err(of_draft), Err)
    });
    copied.map_err(|fault| fault.explain(path))
}

fn read_all(
    reader: &Reader,
    found: &mut impl FnMut(u64, &Entry, &[u8]) -> Result<(), Fault>,
) -> Result<Catalog, Fault> {
    if reader.format()? == 1 {
        return format1::read(reader, found);
    }
    let catalog = reader.catalog()?;
    for (id, entry) in &catalog.entries {
        found(*id, entry, &reader.body(*id, entry)?)?;
    }
    Ok(catalog)
}

/// The catalog of a damaged file's sound records, and the names of those that are lost.
fn survivors(path: &Path) -> Result<(Catalog, Vec<String>), Fault> {
    let (mut catalog, mut found) = (Catalog::default(), Vec::new());
    scan(&File::open(path)?, |label, body| {
        match label {
            Some(labelled) => found.push(labelled),
            None => {
                let other: Catalog = unpack(body)?;
                if other.revision > catalog.revision {
                    catalog = other;
                }
            }
        }
        Ok(())
    })?;
    let sound: BTreeSet<_> = found.iter().map(|(id, entry)| (*id, entry.checksum)).collect();
    let lost = catalog.entries.extract_if(.., |id, entry| !sound.contains(&(*id, entry.checksum)));
    let mut lost: Vec<_> = lost.map(|(id, entry)| entry.describe(id)).collect();
    // The newest catalog may be what was lost. An older one does not know what came after it.
    found.retain(|(id, _)| *id > catalog.last_id);
    catalog.entries.extend(found);
    // An older one may also approve a version that has been replaced since.
    catalog.approved.clear();
    if catalog.entries.values().any(|entry| entry.version().is_some()) {
        lost.push("which versions were approved; approve them again".to_owned());
    }
    Ok((catalog, lost))
}

fn salvage(path: &Path, catalog: &Catalog, target: &Path) -> Result<()> {
    if catalog.entries.is_empty() {
        return Err(Error::internal(format!(
            "{}: no record in it is known to be sound, so nothing is saved; restore a backup",
            path.display()
        )));
    }
    let written = Draft::write(beside(target), |writer| {
        writer.catalog = catalog.clone();
        scan(&File::open(path)?, |label, body| {
            let kept = label.and_then(|(id, found)| {
                Some((id, catalog.entries.get(&id).filter(|it| it.checksum == found.checksum)?))
            });
            kept.map_or(Ok(()), |(id, entry)| writer.insert(id, entry.clone(), body))
        })
    });
    written.and_then(|(draft, _)| draft.publish(target)).map_err(|fault| fault.explain(target))
}

fn beside(target: &Path) -> PathBuf {
    target.with_added_extension(format!("{}.part", std::process::id()))
}

impl Contents {
    fn of(catalog: &Catalog) -> Self {
        let entries = || catalog.entries.values();
        let skills = entries().map(|entry| &entry.skill).filter(|skill| !skill.is_empty());
        Self {
            skills: skills.collect::<BTreeSet<_>>().len(),
            examples: entries().filter_map(Entry::steps).count(),
            programs: entries().filter(|entry| entry.is_program()).count(),
        }
    }
}
