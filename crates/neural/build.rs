//! Builds the bundles in `models/` and its folders into the program, so that `cargo install` needs
//! no other file.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../models");
    let models = PathBuf::from("../../models");
    let folders = [models.clone()].into_iter().chain(entries(&models));
    let bundles: Vec<String> =
        folders.filter(|folder| folder.join("manifest.json").exists()).map(bundle).collect();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("bundles.rs"), format!("&[{}]", bundles.join(", ")))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The Rust expression for a slice of each file's name and bytes.
fn bundle(folder: PathBuf) -> String {
    let file = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        (name == "manifest.json" || name.ends_with(".onnx")).then(|| {
            format!(
                r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})))"#
            )
        })
    };
    format!("&[{}]", entries(&folder).into_iter().filter_map(file).collect::<Vec<_>>().join(", "))
}
