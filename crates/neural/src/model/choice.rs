//! Which bundle serves a domain: one that is found, or else the one that is built in.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_host::files;
use evaps_host::locate::{self, Found, FoundBy};

use super::{Bundle, Manifest};
use crate::runtime::Runtime;

static BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// A bundle that was trained for the domain, not loaded yet. Prints as its name and its place.
#[derive(Clone, Debug)]
pub struct Choice {
    pub id: String,
    folder: Option<Found>,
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
                (Ok(()), _) => return Ok(Some(Self { id: manifest.id(), folder: Some(found) })),
                (Err(error), FoundBy::Named | FoundBy::Environment(_)) => {
                    return Err(error.at(found));
                }
                (Err(_), FoundBy::BesideProgram | FoundBy::System) => {}
            }
        }
        let Ok(bytes) = built_in(Manifest::FILE) else { return Ok(None) };
        let manifest = Manifest::parse(&bytes).map_err(Error::internal)?;
        Ok(manifest.check_fits(domain).is_ok().then(|| Self { id: manifest.id(), folder: None }))
    }

    /// Checks the files, and runs each graph once.
    pub fn load(&self, runtime: &Runtime) -> Result<Bundle> {
        match &self.folder {
            Some(folder) => Bundle::load(&folder.path, runtime),
            None => Bundle::from_files("the built-in bundle", built_in, runtime),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.folder {
            Some(folder) => write!(formatter, "{} at {folder}", self.id),
            None => write!(formatter, "{} (built in)", self.id),
        }
    }
}

fn built_in(file: &str) -> Result<Cow<'static, [u8]>> {
    let found = BUILT_IN.iter().find(|(name, _)| *name == file);
    found
        .map(|(_, bytes)| Cow::Borrowed(*bytes))
        .ok_or_else(|| Error::not_found(format!("this evaps was built without models/{file}")))
}
