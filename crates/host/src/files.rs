//! Reading the files that a user names.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;

use crate::type_files::Beside;

/// The largest file that is read whole: a task, a picture, a domain, a config or a program.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads a file that the user named, up to [`MAX_FILE_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let place = format!("cannot read {}", path.display());
    let file = std::fs::File::open(path).or_fail(ErrorCode::BadInput, &place)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).or_fail(ErrorCode::BadInput, &place)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(Error::too_large(format!("{place}: it is over the limit of {limit} MiB")));
    }
    Ok(bytes)
}

/// Reads a text file; see [`text::decode`].
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bytes(path)?;
    text::decode(&bytes).map(Cow::into_owned).map_err(|error| error.at(path.display()))
}

/// Loads a shipped domain by its name, or a file by its path.
pub fn load_domain(name_or_path: &str) -> Result<Domain> {
    load_domain_from(Path::new(""), name_or_path)
}

/// As [`load_domain`], with a relative path counted from `folder`.
pub fn load_domain_from(folder: &Path, name_or_path: &str) -> Result<Domain> {
    if let Ok(domain) = Domain::shipped(name_or_path) {
        return Ok(domain);
    }
    let path = folder.join(name_or_path);
    if !path.exists() {
        return Err(Error::bad_input(format!(
            "there is no domain {:?}; name a TOML file, or one of {}",
            path.display(),
            Domain::shipped_names().join(", ")
        )));
    }
    let files = Beside(path.parent().unwrap_or(folder));
    Domain::parse_with(&read_text(&path)?, &files).map_err(|error| error.at(path.display()))
}
