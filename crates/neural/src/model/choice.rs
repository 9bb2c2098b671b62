//! Which bundle serves a domain: one that is found, or else one that is built in.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_host::files;
use evaps_host::locate::{self, Found, FoundBy};

use super::{Bundle, Manifest};
use crate::runtime::Runtime;

/// Each file's name and bytes.
type Files = &'static [(&'static str, &'static [u8])];

static BUILT_IN: &[Files] = include!(concat!(env!("OUT_DIR"), "/bundles.rs"));

/// A bundle that was trained for the domain, not loaded yet. Prints as its name and its place.
#[derive(Clone, Debug)]
pub struct Choice {
    pub id: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Folder(Found),
    /// By its index.
    BuiltIn(usize),
}

impl Choice {
    /// A bundle for another domain is passed over, unless the user named it.
    pub fn find(named: Option<&Path>, domain: &Domain) -> Result<Option<Self>> {
        if let Some(found) = locate::models(named)? {
            let file = found.path.join(Manifest::FILE);
            let bytes = files::read_bytes(&file).map_err(Error::not_found)?;
            let manifest = Manifest::parse(&bytes)
                .map_err(|error| Error::internal(error.at(file.display())))?;
            match (manifest.check_fits(domain), found.source) {
                (Ok(()), _) => {
                    return Ok(Some(Self { id: manifest.id(), place: Place::Folder(found) }));
                }
                (Err(error), FoundBy::Named | FoundBy::Environment(_)) => {
                    return Err(error.at(found));
                }
                (Err(_), FoundBy::BesideProgram | FoundBy::System) => {}
            }
        }
        for (index, files) in BUILT_IN.iter().enumerate() {
            let manifest =
                Manifest::parse(&read(files, Manifest::FILE)?).map_err(Error::internal)?;
            if manifest.check_fits(domain).is_ok() {
                return Ok(Some(Self { id: manifest.id(), place: Place::BuiltIn(index) }));
            }
        }
        Ok(None)
    }

    /// Checks the files, and runs each graph once.
    pub fn load(&self, runtime: &Runtime) -> Result<Bundle> {
        match &self.place {
            Place::Folder(folder) => Bundle::load(&folder.path, runtime),
            Place::BuiltIn(index) => Bundle::from_files(
                "the built-in bundle",
                |file| read(BUILT_IN[*index], file),
                runtime,
            ),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Folder(folder) => write!(formatter, "{} at {folder}", self.id),
            Place::BuiltIn(_) => write!(formatter, "{} (built in)", self.id),
        }
    }
}

fn read(files: Files, file: &str) -> Result<Cow<'static, [u8]>> {
    let found = files.iter().find(|(name, _)| *name == file);
    found.map(|(_, bytes)| Cow::Borrowed(*bytes)).ok_or_else(|| {
        Error::not_found(format!("this evaps was built without its bundle's {file}"))
    })
}
