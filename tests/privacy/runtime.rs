//! Loading engines and models, and failing to.

use std::path::Path;
use std::process::Command;

use evaps_host::locate;
use evaps_neural::runtime::{Device, Input, Runtime, RuntimeOptions, Values};
use evaps_testkit::photos::*;
use image::{ImageFormat, RgbImage};

use crate::desensitize::outcome;

fn builtin() -> Runtime {
    Runtime::open(&RuntimeOptions { builtin: true, ..Default::default() }).unwrap()
}

fn onnx_runtime() -> Option<std::path::PathBuf> {
    let found = locate::onnx_runtime(None).unwrap();
    if found.is_none() {
        evaps_testkit::skip("there is no ONNX Runtime; run `make build`");
    }
    found.map(|found| found.path)
}

/// `desensitize` on a small picture in `folder`.
fn desensitize(mut evaps: Command, folder: &Path) -> Command {
    std::fs::write(folder.join("in.png"), file(RgbImage::new(8, 8), ImageFormat::Png)).unwrap();
    evaps.current_dir(folder).args(["desensitize", "in.png", "out.png"]);
    evaps
}

#[test]
fn both_engines_agree_on_the_face_detector() {
    let Some((photo, _)) = onnx_runtime().and_then(|_| photo()) else { return };
    let photo = image::imageops::crop_imm(&photo, 64, 0, 96, 64).to_image();
    let plane = |channel: usize| photo.pixels().map(move |pixel| f32::from(pixel[channel]));
    let values: Vec<f32> = [2, 1, 0].into_iter().flat_map(plane).collect();
    let input = Input { name: "input", shape: &[1, 3, 64, 96], values: Values::F32(&values) };
    let outputs = ["bbox_32", "cls_8", "obj_8", "bbox_8", "cls_16", "obj_16"];
    let [one, other] = [runtime(), builtin()].map(|runtime| {
        runtime.load("YuNet", &weights().unwrap()).unwrap().run(&[input], &outputs).unwrap()
    });
    assert!(one[1].values.iter().any(|&score| score > 0.7), "no face is in view");
    for (one, other) in one.iter().zip(&other) {
        assert_eq!(one.shape, other.shape);
        assert!(one.values.iter().zip(&other.values).all(|(a, b)| (a - b).abs() < 1e-4));
    }
}

#[test]
fn a_cut_off_model_and_a_wrong_call_are_errors_that_name_the_model() {
    let Some(weights) = weights() else { return };
    for runtime in [runtime(), builtin()] {
        for length in [0, 1, 100, weights.len() / 2, weights.len() - 20] {
            let error = runtime.load("cut.onnx", &weights[..length]).err().unwrap();
            assert!(error.message.starts_with("cut.onnx: "), "{error}");
        }
        let mut graph = runtime.load("whole.onnx", &weights).unwrap();
        let zeros = Values::F32(&[0.0; 3072]);
        let good = Input { name: "input", shape: &[1, 3, 32, 32], values: zeros };
        let calls = [
            (Input { name: "picture", ..good }, "cls_8"),
            (Input { shape: &[1, 3, 64, 64], ..good }, "cls_8"),
            (good, "cls_7"),
        ];
        for (input, output) in calls {
            assert!(
                graph.run(&[input], &[output]).unwrap_err().message.starts_with("whole.onnx: ")
            );
        }
        assert_eq!(graph.run(&[good], &["cls_8"]).unwrap()[0].shape, [1, 16, 1]);
    }
}

#[test]
fn cuda_is_taken_by_auto_exactly_when_it_can_be_demanded() {
    let open = |device| Runtime::open(&RuntimeOptions { device, ..Default::default() });
    assert_eq!(open(Device::Cpu).unwrap().device(), "cpu");
    match open(Device::Cuda) {
        Ok(cuda) => assert_eq!([cuda.device(), runtime().device()], ["cuda"; 2]),
        Err(error) => {
            assert!(error.message.contains("CUDA") && error.exit_status() == 3, "{error}");
            assert_eq!(runtime().device(), "cpu");
            if onnx_runtime().is_some() {
                let setup = evaps_testkit::daemon::Setup::new("");
                let status = setup.start().client.status();
                assert!(status["runtime"].to_string().contains("not on CUDA: "), "{status}");
            }
        }
    }
}

#[test]
fn a_library_that_is_missing_cut_off_too_old_or_no_library_is_named() {
    let Some(real) = weights().and(onnx_runtime()) else { return };
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::write(at("cut.so"), &std::fs::read(real).unwrap()[..1 << 20]).unwrap();
    std::fs::write(at("text.so"), "a page of HTML from a proxy ".repeat(9)).unwrap();
    let old = "static const char *version(void) { return \"1.16.3\"; }
               static void *base[] = {0, version};
               void *OrtGetApiBase(void) { return base; }";
    for (name, source) in [("old.so", old), ("other.so", "int other;")] {
        std::fs::write(at("library.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(&folder).args(["-shared", "-fPIC", "library.c", "-o", name]);
        assert!(cc.status().unwrap().success());
    }
    let cases = [
        ("missing.so", "correct the path"),
        ("cut.so", "cut off"),
        ("text.so", "install ONNX Runtime"),
        ("old.so", "1.16.3"),
        ("other.so", "OrtGetApiBase"),
    ];
    for (name, cause) in cases {
        let mut command = desensitize(evaps_testkit::evaps(), folder.path());
        let (status, _, error) = outcome(command.env("ORT_DYLIB_PATH", at(name)));
        assert!(status == 3 && error.contains(name) && error.contains(cause), "{status}: {error}");
    }
}

#[test]
fn a_program_copied_elsewhere_asks_for_weights_and_runs_without_onnx_runtime() {
    let Some(weights) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("evaps");
    // A file that this process had open for writing could be busy in another test's child.
    let mut copy = Command::new("cp");
    assert!(
        copy.arg(evaps_testkit::evaps().get_program()).arg(&program).status().unwrap().success()
    );
    let mut command = desensitize(Command::new(program), folder.path());
    command.env_remove("ORT_DYLIB_PATH").env_remove("EVAPS_FACE_MODEL");
    if !Path::new("/usr/share/evaps").exists() {
        let (status, _, error) = outcome(&mut command);
        assert!(status == 3 && error.contains("EVAPS_FACE_MODEL"), "{error}");
        assert!(!folder.path().join("out.png").exists());
    }
    let (installed, mut damaged) = (folder.path().join(locate::FACE_MODEL), weights.clone());
    std::fs::write(&installed, weights).unwrap();
    let (status, _, error) = outcome(&mut command);
    assert_eq!(status, 0, "{error}");

    // It still runs so, and finds few faces.
    damaged[69_632..][..8192].fill(0);
    std::fs::write(&installed, damaged).unwrap();
    let (status, _, error) = outcome(&mut command);
    assert!(status == 3 && error.contains("run `evaps setup`"), "{error}");
    let (_, _, warning) = outcome(command.env("EVAPS_FACE_MODEL", installed));
    assert!(warning.contains("may miss faces"), "{warning}");
}
