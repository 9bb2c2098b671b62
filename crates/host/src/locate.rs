//! Finding ONNX Runtime, the bundle and the weights.
//!
//! Each is looked for in one order: flag or config, environment, beside the program, the user's
//! folder, the system's folders. A path that the user named is never passed over for a later one.

use std::fmt;
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, Result};

/// The file name of the face detector's weights.
pub const FACE_MODEL: &str = "yunet_n_dynamic.onnx";

/// The file name of the camera encoder's weights.
pub const CAMERA_MODEL: &str = "resnet18.a1_in1k.safetensors";

const SHARED: [&str; 4] = [
    "/usr/share/evaps",
    "/usr/share/evaps/models",
    "/usr/local/share/evaps",
    "/usr/local/share/evaps/models",
];

/// How a path was arrived at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// A flag or the config named it.
    Named,
    /// This environment variable named it.
    Environment(&'static str),
    /// It is in the program's folder, or in the checkout that the program was built in.
    BesideProgram,
    /// It is in a folder of the system, or where `evaps setup` put it for this user.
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

/// The ONNX Runtime library. Here and below, `None` means that there is none and none was named.
pub fn onnx_runtime(named: Option<&Path>) -> Result<Option<Found>> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let own = ["/usr/lib/evaps", "/usr/local/lib/evaps", "/usr/local/lib"];
    let system = own.into_iter().chain([&multiarch, "/usr/lib64", "/usr/lib"]).map(PathBuf::from);
    let in_venv = |folder: &Path| {
        let pythons = starting_with(&folder.join(".venv/lib"), "python").into_iter();
        pythons.map(|python| python.join("site-packages/onnxruntime/capi"))
    };
    let near = near().flat_map(|folder| [folder.clone()].into_iter().chain(in_venv(&folder)));
    let library = |path: &Path| {
        file(path)
            .or_else(|| starting_with(path, "libonnxruntime.so").iter().find_map(|it| file(it)))
    };
    find("ONNX Runtime library", named, "ORT_DYLIB_PATH", near, system, library)
}

pub fn face_model(named: Option<&Path>) -> Result<Option<Found>> {
    weights("face model", named, "EVAPS_FACE_MODEL", FACE_MODEL)
}

pub fn camera_model(named: Option<&Path>) -> Result<Option<Found>> {
    weights("camera encoder", named, "EVAPS_CAMERA_MODEL", CAMERA_MODEL)
}

/// The folder of the bundle of networks.
pub fn models(named: Option<&Path>) -> Result<Option<Found>> {
    let (near, system) =
        (near().map(|it| it.join("models")), [SHARED[1], SHARED[3]].map(PathBuf::from));
    let bundle = |folder: &Path| folder.join("manifest.json").is_file().then(|| folder.to_owned());
    find("bundle (a folder with a manifest.json)", named, "EVAPS_MODELS", near, system, bundle)
}

/// Where `evaps setup` puts weights: in the program's checkout, or else in the user's own folder.
pub fn weights_folder() -> Option<PathBuf> {
    checkout().map(|checkout| checkout.join(".deps")).or_else(users_folder)
}

/// The checkout that the running program was built in, if it still lies there.
pub fn checkout() -> Option<PathBuf> {
    near().last().filter(|folder| is_checkout(folder))
}

fn weights(
    what: &str,
    named: Option<&Path>,
    variable: &'static str,
    name: &str,
) -> Result<Option<Found>> {
    let near = near().flat_map(|folder| [folder.clone(), folder.join(".deps")]);
    let installed = users_folder().into_iter().chain(SHARED.map(PathBuf::from));
    find(what, named, variable, near, installed, |path| {
        file(path).or_else(|| file(&path.join(name)))
    })
}

/// `look` gives what is wanted at a place, if it is there.
fn find(
    what: &str,
    named: Option<&Path>,
    variable: &'static str,
    near: impl Iterator<Item = PathBuf>,
    installed: impl IntoIterator<Item = PathBuf>,
    look: impl Fn(&Path) -> Option<PathBuf>,
) -> Result<Option<Found>> {
    let at = |place: &Found| look(&place.path).map(|path| Found { path, source: place.source });
    let by = |source| move |path| Found { path, source };
    let named = named.map(Path::to_owned).map(by(FoundBy::Named));
    if let Some(place) = named.or(path_in(variable).map(by(FoundBy::Environment(variable)))) {
        let missing = format!("no {what} at {place}; correct the path, or leave it out");
        return at(&place).map(Some).ok_or_else(|| Error::not_found(missing));
    }
    let installed = installed.into_iter().map(by(FoundBy::System));
    Ok(near.map(by(FoundBy::BesideProgram)).chain(installed).find_map(|place| at(&place)))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn users_folder() -> Option<PathBuf> {
    let usual = || std::env::home_dir().map(|home| home.join(".local/share"));
    path_in("XDG_DATA_HOME").or_else(usual).map(|data| data.join("evaps"))
}

fn near() -> impl Iterator<Item = PathBuf> {
    std::env::current_exe().into_iter().flat_map(|program| folders_beside(&program))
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
        for find in [onnx_runtime, face_model, camera_model, models] {
            let error = find(Some(Path::new("no/such/thing"))).unwrap_err();
            assert!(error.message.contains("no/such/thing"), "{error}");
            assert_eq!(error.exit_status(), 3);
        }
    }
}
