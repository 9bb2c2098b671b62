//! Finding the `.msg`, `.srv` and `.action` files that a domain's calls need.

use std::path::{Path, PathBuf};

use evaps_core::domain::robot::{Definition, TypeFiles};
use evaps_core::error::{Error, Result};

use crate::files;

/// The folder of a domain's file, from which its `interfaces` are counted.
pub(crate) struct Beside<'a>(pub &'a Path);

impl TypeFiles for Beside<'_> {
    fn in_folders(&self, folders: &[String], name: &str) -> Result<Option<Definition>> {
        let folders: Vec<PathBuf> = folders.iter().map(|folder| self.0.join(folder)).collect();
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            let missing = missing.display();
            return Err(Error::bad_input(format!(
                "`interfaces` names {missing}, which is no folder"
            )));
        }
        find(folders, name)
    }

    fn installed(&self, name: &str) -> Result<Option<Definition>> {
        let prefixes = std::env::var_os("AMENT_PREFIX_PATH").unwrap_or_default();
        find(std::env::split_paths(&prefixes).filter(|it| it.is_absolute()).collect(), name)
    }
}

/// `name` is `pkg/kind/Type`. A folder may be the package, hold it, or be where it is installed.
fn find(folders: Vec<PathBuf>, name: &str) -> Result<Option<Definition>> {
    let lowercase = name.to_lowercase();
    let [package, kind, own] = lowercase.split('/').collect::<Vec<_>>()[..] else {
        return Ok(None);
    };
    let file = format!("{own}.{kind}");
    let packages = folders.iter().flat_map(|folder| {
        let itself = folder.canonicalize().ok().filter(|it| it.ends_with(package));
        let within = [folder.clone(), folder.join("share"), folder.join(package).join("share")];
        itself.into_iter().chain(within.map(|it| it.join(package)))
    });
    let mut entries = packages.filter_map(|it| it.join(kind).read_dir().ok()).flatten().flatten();
    let Some(entry) = entries.find(|entry| entry.file_name().eq_ignore_ascii_case(&file)) else {
        return Ok(None);
    };
    let path = entry.path();
    let name = format!("{package}/{kind}/{}", path.file_stem().unwrap_or_default().display());
    Ok(Some(Definition { name, text: files::read_text(&path)? }))
}
