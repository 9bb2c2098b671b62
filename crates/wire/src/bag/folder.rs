//! Which files make up a recording, and in what order.

use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_host::files;

const METADATA: &str = "metadata.yaml";
/// By format. A folder that holds several, as after a conversion, is read in the first of them.
const ENDINGS: [&[&str]; 3] = [
    &[".mcap", ".mcap.zstd", ".mcap.zst"],
    &[".db3", ".db3.zstd", ".db3.zst"],
    &[".bag", ".bag.active"],
];

/// Whether a path names a recording, readable or not: by its name, or a folder by what it holds.
pub fn is_recording(path: &Path) -> bool {
    let by_name = |path: &Path| ENDINGS.iter().any(|endings| ends_with(path, endings));
    if path.is_dir() {
        return files_in(path).is_ok_and(|files| files.iter().any(|file| by_name(file)));
    }
    by_name(path) || lowercase_name(path) == METADATA
}

pub(super) fn parts(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let folder = match path.parent() {
        _ if path.is_dir() => path.to_owned(),
        Some(parent) if lowercase_name(path) == METADATA => parent.join("."),
        _ => return Ok(vec![path.to_owned()]),
    };
    let files = files_in(&folder)?;
    let with = |endings: &[&str]| -> Vec<PathBuf> {
        files.iter().filter(|file| ends_with(file, endings)).cloned().collect()
    };
    let mut found = ENDINGS.into_iter().map(with).find(|it| !it.is_empty()).ok_or_else(|| {
        Error::bad_input(format!(
            "{} holds no .mcap, .db3 or .bag file; name a bag's own folder, or its file",
            folder.display()
        ))
    })?;
    // `ros2 bag play` leaves an unpacked copy beside a packed part, and a power cut may leave
    // the packed one unfinished.
    let all = found.clone();
    found.retain(|part| !all.contains(&part.with_extension("")));
    found.sort_by_cached_key(|part| order(part));

    match listed(&folder) {
        Ok(names) => follow_list(found, &names, &folder, warnings),
        Err(error) => {
            warnings.push(format!("{error}; the parts are read in the order of their numbers"));
            Ok(found)
        }
    }
}

/// The files that `metadata.yaml` names; none if there is no such file.
fn listed(folder: &Path) -> Result<Vec<PathBuf>> {
    #[derive(serde::Deserialize)]
    struct Metadata {
        rosbag2_bagfile_information: Information,
    }
    #[derive(serde::Deserialize)]
    struct Information {
        relative_file_paths: Vec<PathBuf>,
    }
    let path = folder.join(METADATA);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let metadata: Metadata = yaml_serde::from_str(&files::read_text(&path)?)
        .or_fail(ErrorCode::BadInput, path.display())?;
    Ok(metadata.rosbag2_bagfile_information.relative_file_paths)
}

fn follow_list(
    mut found: Vec<PathBuf>,
    names: &[PathBuf],
    folder: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<PathBuf>> {
    if names.is_empty() {
        return Ok(found);
    }
    let mut parts = Vec::new();
    for name in names {
        let index = found.iter().position(|part| stem(part) == stem(name)).ok_or_else(|| {
            Error::bad_input(format!(
                "{} lists {}, which is not there; restore it, or name the other parts one by one",
                folder.join(METADATA).display(),
                name.display()
            ))
        })?;
        parts.push(found.remove(index));
    }
    let unlisted = |part: &PathBuf| format!("{} is not in {METADATA}: not read", part.display());
    warnings.extend(found.iter().map(unlisted));
    Ok(parts)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .or_fail(ErrorCode::BadInput, format_args!("cannot read {}", folder.display()));
    // macOS leaves a `._name` beside each file that it copies to a memory stick.
    let visible = |path: &PathBuf| path.is_file() && !lowercase_name(path).starts_with('.');
    paths.map(|paths: Vec<PathBuf>| paths.into_iter().filter(visible).collect())
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn ends_with(path: &Path, endings: &[&str]) -> bool {
    let name = lowercase_name(path);
    endings.iter().any(|ending| name.ends_with(ending))
}

fn stem(path: &Path) -> String {
    let name = lowercase_name(path);
    let stem = ENDINGS.iter().copied().flatten().find_map(|ending| name.strip_suffix(ending));
    stem.unwrap_or(&name).to_owned()
}

/// Puts `_10` after `_9`.
fn order(path: &Path) -> (String, u64) {
    let stem = stem(path);
    let name = stem.trim_end_matches(|character: char| character.is_ascii_digit());
    (name.to_owned(), stem[name.len()..].parse().unwrap_or(0))
}
