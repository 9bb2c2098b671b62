//! Finding ONNX Runtime, the bundle and the face weights.
//!
//! Each is looked for in one order: flag or config, environment, beside the program, the system's
//! folders. A path that the user named is never passed over for a later one.

use std::fmt;
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, Result};

/// The file name of the face detector's weights.
pub const FACE_MODEL: &str = "yunet_n_dynamic.onnx";

/// How a path was arrived at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// A flag or the config named it.
    Named,
    /// This environment variable named it.
    Environment(&'static str),
    /// It is in the program's folder, or in the checkout that the program was built in.
    BesideProgram,
    System,
}

/// Something that exists, and how it was found. Prints as `PATH (how)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub path: PathBuf,
    pub source: FoundBy,
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match self.source {
            FoundBy::Named => write!(formatter, "{path} (named by a flag or the config)"),
            FoundBy::Environment(variable) => write!(formatter, "{path} (named by {variable})"),
            FoundBy::BesideProgram => write!(formatter, "{path} (beside the program)"),
            FoundBy::System => write!(formatter, "{path} (in the system's folders)"),
        }
    }
}

/// The ONNX Runtime library. `None` when there is none and the user named none.
pub fn onnx_runtime(named: Option<&Path>) -> Result<Option<Found>> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let system = ["/usr/lib/evaps", "/usr/local/lib/evaps", "/usr/local/lib", &multiarch];
    let wanted = Wanted {
        what: "ONNX Runtime library",
        variable: "ORT_DYLIB_PATH",
        at: |path| file(path).or_else(|| library_in(path)),
        beside: |folder| library_in(folder).or_else(|| library_in_venv(&folder.join(".venv"))),
        system: &[&system[..], &["/usr/lib64", "/usr/lib"]].concat(),
    };
    wanted.find(named)
}

/// The face detector's weights. `None` when there are none and the user named none.
pub fn face_model(named: Option<&Path>) -> Result<Option<Found>> {
    let wanted = Wanted {
        what: "face model",
        variable: "EVAPS_FACE_MODEL",
        at: |path| file(path).or_else(|| file(&path.join(FACE_MODEL))),
        beside: |folder| {
            [folder, &folder.join(".deps")].iter().find_map(|place| file(&place.join(FACE_MODEL)))
        },
        system: &[
            "/usr/share/evaps",
            "/usr/share/evaps/models",
            "/usr/local/share/evaps",
            "/usr/local/share/evaps/models",
        ],
    };
    wanted.find(named)
}

/// The folder of the bundle of networks. `None` when there is none and the user named none.
pub fn models(named: Option<&Path>) -> Result<Option<Found>> {
    let wanted = Wanted {
        what: "bundle (a folder with a manifest.json)",
        variable: "EVAPS_MODELS",
        at: bundle,
        beside: |folder| bundle(&folder.join("models")),
        system: &["/usr/share/evaps/models", "/usr/local/share/evaps/models"],
    };
    wanted.find(named)
}

/// The checkout that the running program was built in, if it still lies there.
pub fn checkout() -> Option<PathBuf> {
    folders_beside(&std::env::current_exe().ok()?).pop().filter(|folder| is_checkout(folder))
}

struct Wanted<'a> {
    what: &'a str,
    variable: &'static str,
    /// Looks at a named path or a system folder.
    at: fn(&Path) -> Option<PathBuf>,
    /// Looks in a folder near the program.
    beside: fn(&Path) -> Option<PathBuf>,
    system: &'a [&'a str],
}

impl Wanted<'_> {
    fn find(&self, named: Option<&Path>) -> Result<Option<Found>> {
        if let Some(path) = named {
            return self.demand(path, FoundBy::Named).map(Some);
        }
        if let Some(path) = std::env::var_os(self.variable).filter(|path| !path.is_empty()) {
            return self.demand(Path::new(&path), FoundBy::Environment(self.variable)).map(Some);
        }
        let near = std::env::current_exe().map(|program| folders_beside(&program));
        if let Some(path) = near.unwrap_or_default().iter().find_map(|near| (self.beside)(near)) {
            return Ok(Some(Found { path, source: FoundBy::BesideProgram }));
        }
        let path = self.system.iter().find_map(|folder| (self.at)(Path::new(folder)));
        Ok(path.map(|path| Found { path, source: FoundBy::System }))
    }

    fn demand(&self, path: &Path, source: FoundBy) -> Result<Found> {
        (self.at)(path).map(|path| Found { path, source }).ok_or_else(|| {
            let named = Found { path: path.to_owned(), source };
            let what = self.what;
            Error::not_found(format!("no {what} at {named}; correct the path, or leave it out"))
        })
    }
}

/// The program's folder and, only inside a checkout, those above it: code is loaded from these,
/// and the folders above an installed program may be anyone's.
fn folders_beside(program: &Path) -> Vec<PathBuf> {
    let above = || program.ancestors().skip(1);
    let count = above().position(is_checkout).map_or(1, |index| index + 1);
    above().take(count).map(Path::to_owned).collect()
}

fn is_checkout(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file()
}

fn file(path: &Path) -> Option<PathBuf> {
    path.is_file().then(|| path.to_owned())
}

fn bundle(folder: &Path) -> Option<PathBuf> {
    folder.join("manifest.json").is_file().then(|| folder.to_owned())
}

fn library_in(folder: &Path) -> Option<PathBuf> {
    starting_with(folder, "libonnxruntime.so").iter().find_map(|path| file(path))
}

fn library_in_venv(venv: &Path) -> Option<PathBuf> {
    let pythons = starting_with(&venv.join("lib"), "python");
    pythons.iter().find_map(|python| library_in(&python.join("site-packages/onnxruntime/capi")))
}

fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = (std::fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_above_the_program_count_only_inside_a_checkout() {
        let root = tempfile::tempdir().unwrap();
        let program = root.path().join("target/release/deps/test");
        assert_eq!(folders_beside(&program), [root.path().join("target/release/deps")]);
        std::fs::write(root.path().join("Cargo.toml"), "").unwrap();
        assert_eq!(folders_beside(&program).last().unwrap(), root.path());
    }

    #[test]
    fn a_named_path_that_is_missing_is_an_error() {
        for find in [onnx_runtime, face_model, models] {
            let error = find(Some(Path::new("no/such/thing"))).unwrap_err();
            assert!(error.message.contains("no/such/thing"), "{error}");
            assert_eq!(error.exit_status(), 3);
        }
    }
}
