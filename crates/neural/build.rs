//! Builds the bundle in `models/` into the program, so that `cargo install` needs no other file.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../models");
    let mut names: Vec<String> = (fs::read_dir("../../models").into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name == "manifest.json" || name.ends_with(".onnx"))
        .collect();
    names.sort();
    let entry = |name: &String| {
        format!(
            r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/", {name:?})))"#
        )
    };
    let entries: Vec<String> = names.iter().map(entry).collect();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("bundle.rs"), format!("&[{}]", entries.join(", ")))
}
