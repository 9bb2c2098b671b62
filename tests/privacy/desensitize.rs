//! `evaps desensitize` on pictures and folders.

use std::path::Path;
use std::process::Command;

use evaps_testkit::photos::*;
use image::{ImageFormat, Luma, RgbImage, imageops};
use serde_json::Value;

/// The exit status, standard output and standard error.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap_or(-1), text(output.stdout), text(output.stderr))
}

pub fn desensitize(input: &Path, output: &Path, flags: &[&str]) -> (i32, String, String) {
    outcome(evaps_testkit::evaps().arg("desensitize").args([input, output]).args(flags))
}

pub fn listing(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().relative_path().display().to_string()).collect()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

#[test]
fn the_json_lists_exactly_the_pixels_that_changed() {
    let Some(photo) = photos().map(|mut photos| photos.remove(0)) else { return };
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("new/out.png");
    let (status, json, _) = desensitize(&photo.path, &output, &["--json"]);
    assert_eq!(status, 0);
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json[0]["file"], photo.path.to_str().unwrap());
    let mut expected = photo.pixels();
    for [x, y, w, h] in serde_json::from_value::<Vec<Label>>(json[0]["faces"].clone()).unwrap() {
        imageops::replace(&mut expected, &RgbImage::new(w, h), x.into(), y.into());
    }
    assert!(image::open(output).unwrap().into_rgb8() == expected);
    assert_eq!(hidden(&expected, &photo.labels, 0), photo.labels.len());
}

#[test]
fn no_exif_gps_or_thumbnail_survives() {
    let Some(input) = weights().and(evaps_testkit::data("exif/gps-thumbnail/DSCN0010.jpg")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(desensitize(&input, folder.path(), &[]).0, 0);
    let before = std::fs::read(input).unwrap();
    let after = std::fs::read(folder.path().join("DSCN0010.jpg")).unwrap();
    for mark in [&b"Exif"[..], b"NIKON", b"WGS-84", b"\xff\xd8\xff"] {
        assert!(contains(&before[2..], mark) && !contains(&after[2..], mark), "{mark:?}");
    }
}

#[test]
fn a_portrait_that_was_stored_sideways_comes_out_upright_and_untagged() {
    let Some(input) = weights().and(evaps_testkit::data("exif/orientation/Portrait_6.jpg")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.jpg");
    assert_eq!(desensitize(&input, &output, &[]).0, 0);
    let sizes = [&input, &output].map(|path| image::image_dimensions(path).unwrap());
    assert_eq!(sizes, [(1800, 1200), (1200, 1800)]);
    assert!(!contains(&std::fs::read(output).unwrap(), b"Exif"));
}

#[test]
fn orientation_is_applied_before_faces_are_sought() {
    let Some((photo, labels)) = photo() else { return };
    let sideways = file(imageops::rotate270(&photo), ImageFormat::Jpeg);
    let orientation_6 =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.JPG"), folder.path().join("out.jpeg"));
    std::fs::write(&input, [&sideways[..2], orientation_6, &sideways[2..]].concat()).unwrap();
    assert_eq!(desensitize(&input, &output, &[]).0, 0);
    assert_eq!(hidden(&image::open(output).unwrap().into_rgb8(), &labels, 8), labels.len());
}

#[test]
fn a_terminal_shows_a_progress_bar_and_a_pipe_does_not() {
    let Some(mut python) = weights().and_then(|_| evaps_testkit::python()) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.png"), folder.path().join("out.png"));
    std::fs::write(&input, file(RgbImage::new(8, 8), ImageFormat::Png)).unwrap();
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).env("TERM", "xterm");
    python.arg(evaps_testkit::evaps().get_program()).arg("desensitize").args([&input, &output]);
    let (_, screen, _) = outcome(&mut python);
    assert!(screen.contains("0%") && screen.contains("0 masks in 1 picture"), "{screen}");
    assert_eq!(desensitize(&input, &output, &[]).2, "");
}

#[test]
fn a_folder_keeps_its_shape_and_names_what_it_leaves_out() {
    let Some(_) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::create_dir_all(input.join("día 1")).unwrap();
    let grey = image::ImageBuffer::from_fn(9, 7, |x, y| Luma([(x * 900 + y) as u16]));
    let png = file(grey.clone(), ImageFormat::Png);
    let pictures = ["a.PNG", "b.pgm", "c.tiff", "día 1/frame", "e.bmp", "f.webp", "g.jpg"];
    pictures.iter().for_each(|name| std::fs::write(input.join(name), &png).unwrap());
    std::fs::write(input.join("walk.mp4"), "a video").unwrap();
    let (status, _, notes) = desensitize(&input, &output, &[]);
    assert!(status == 0 && notes.contains("walk.mp4"), "{notes}");
    for lossless in &pictures[..4] {
        let bytes = std::fs::read(output.join(lossless)).unwrap();
        assert_eq!(image::load_from_memory(&bytes).unwrap().into_luma16(), grey, "{lossless}");
    }

    std::fs::write(input.join("broken.png"), &png[..60]).unwrap();
    let (status, json, notes) = desensitize(&input, &output, &["--json"]);
    assert!(status == 2 && notes.contains("broken.png"), "{notes}");
    assert_eq!(serde_json::from_str::<Vec<Value>>(&json).unwrap().len(), pictures.len());
    let expected = ["a.PNG", "b.pgm", "c.tiff", "día 1", "día 1/frame", "e.bmp", "f.webp", "g.jpg"];
    assert_eq!(listing(&output), expected);
}

#[test]
fn the_input_is_never_changed_and_a_refusal_leaves_nothing() {
    let Some(_) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let jpeg = file(RgbImage::new(8, 8), ImageFormat::Jpeg);
    std::fs::create_dir_all(at("in/in")).unwrap();
    std::fs::write(at("in/in/a.jpg"), &jpeg).unwrap();
    std::fs::write(at("cut.jpg"), &jpeg[..jpeg.len() - 4]).unwrap();
    std::os::unix::fs::symlink(at("in"), at("link")).unwrap();
    let before = listing(folder.path());
    let cases = [
        ("in/in/a.jpg", "in/in/a.jpg"),
        ("in/in/a.jpg", "link/in"),
        ("in/in/a.jpg", "new/../in/in/a.jpg"),
        ("in/in/a.jpg", "out.gif"),
        ("in/in/a.jpg", "cut.jpg/out.jpg"),
        ("in", "link"),
        ("in", "in/out"),
        ("in", "."),
        ("in", "cut.jpg"),
        ("missing.png", "out.png"),
        ("cut.jpg", "new/out.jpg"),
    ];
    for (input, output) in cases {
        let (status, _, error) = desensitize(&at(input), &at(output), &[]);
        assert_eq!(status, 2, "{input} to {output}: {error}");
    }
    assert_eq!(listing(folder.path()), before);
    assert_eq!(std::fs::read(at("in/in/a.jpg")).unwrap(), jpeg);
}
