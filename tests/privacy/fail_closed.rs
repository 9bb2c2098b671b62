//! What the gate does when the detector misses, fails or is not there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use evaps_core::error::{Error, Result};
use evaps_core::text::from_toml;
use evaps_neural::runtime::{Input, Tensor, Values};
use evaps_testkit::photos::*;
use evaps_vision::privacy::{Counters, Gate, Mode, PrivacyOptions};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::desensitize::outcome;

fn wall() -> Vec<u8> {
    rgb8(&RgbImage::from_pixel(256, 64, Rgb([200; 3])))
}

#[test]
fn a_mask_is_held_through_a_miss_and_a_detector_error_drops_the_frame() {
    let Some((photo, labels)) = photo() else { return };
    let mut yunet = runtime().load("YuNet", &weights().unwrap()).unwrap();
    let frame = Arc::new(AtomicUsize::new(0));
    let now = frame.clone();
    let flaky =
        Scripted(move |inputs: &[Input<'_>], outputs: &[&str]| match now.load(Ordering::Relaxed) {
            5 => Ok(sighting(&inputs[0], None)),
            8 => Err(Error::internal("the card fell off the bus")),
            _ => yunet.run(inputs, outputs),
        });
    let mut gate = Gate::with_graph(Box::new(flaky), &PrivacyOptions::default());
    let mut stream = gate.stream();
    for number in 1..=10 {
        frame.store(number, Ordering::Relaxed);
        match gate.admit_next(&mut stream, &rgb8(&photo)) {
            Ok(frame) => assert_eq!(hidden(&pixels(&frame.unwrap()), &labels, 0), labels.len()),
            Err(_) => assert_eq!(number, 8),
        }
    }
    assert_eq!((gate.counters().admitted, gate.counters().dropped_detector_error), (9, 1));
}

#[test]
fn a_held_mask_follows_its_face_and_then_ends() {
    let place = |frame: u32| 20 + 18 * frame;
    let mut frames = 0..;
    let mut gate = scripted_gate(move || {
        frames.next().filter(|&frame| frame < 3).map(|frame| (place(frame) as f32, 32.0))
    });
    let mut stream = gate.stream();
    for frame in 0..8 {
        let picture = pixels(&gate.admit_next(&mut stream, &wall()).unwrap().unwrap());
        let (went_on, stopped) = (place(frame), place(frame.min(2)));
        let places = [[went_on - 8, 24, 16, 16], [stopped - 8, 24, 16, 16]];
        assert_eq!(hidden(&picture, &places, 0), 2, "frame {frame}");
    }
    assert!(!gate.admit_next(&mut stream, &wall()).unwrap().unwrap().rgb().contains(&0));
}

#[test]
fn a_mask_is_clipped_to_the_frame_and_one_in_the_padding_is_none() {
    let mut centres = [(1.0, 2.0), (32.0, 30.0), (60.0, 9.0)].into_iter();
    let mut gate = scripted_gate(move || centres.next());
    let png = file(RgbImage::new(33, 31), ImageFormat::Png);
    for expected in [&[[0, 0, 22, 22]][..], &[[12, 10, 21, 21]], &[]] {
        let masks = gate.rewrite_file(&png, ImageFormat::Png).unwrap().masks;
        assert_eq!(masks.into_iter().map(Label::from).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_network_gets_planes_of_blue_green_and_red_mirrored_and_then_padded_with_black() {
    let picture = RgbImage::from_fn(39, 17, |x, y| Rgb([x as u8, y as u8 + 100, 255]));
    let side = |length: u32| (0..16).rev().chain(0..length).chain((length - 16..length).rev());
    let padded = |at: usize| match (side(39).nth(at % 96), side(17).nth(at / 96)) {
        (Some(x), Some(y)) => picture[(x, y)].0,
        _ => [0; 3],
    };
    let plane = |channel: usize| (0..96 * 64).map(move |at| f32::from(padded(at)[channel]));
    let expected: Vec<f32> = [2, 1, 0].into_iter().flat_map(plane).collect();
    let graph = Scripted(move |inputs: &[Input<'_>], _: &[&str]| {
        assert_eq!(inputs[0].shape, [1, 3, 64, 96]);
        assert!(matches!(inputs[0].values, Values::F32(values) if values == expected));
        Ok(sighting(&inputs[0], None))
    });
    let mut gate = Gate::with_graph(Box::new(graph), &PrivacyOptions::default());
    gate.admit(&rgb8(&picture)).unwrap();
}

#[test]
fn lone_pictures_and_other_cameras_inherit_no_mask() {
    let mut sightings = [Some((40.0, 32.0)), None, None].into_iter();
    let mut gate = scripted_gate(move || sightings.next().unwrap());
    let (mut front, mut back) = (gate.stream(), gate.stream());
    assert!(gate.admit_next(&mut front, &wall()).unwrap().unwrap().rgb().contains(&0));
    assert!(!gate.admit_next(&mut back, &wall()).unwrap().unwrap().rgb().contains(&0));
    assert!(!gate.admit(&wall()).unwrap().unwrap().rgb().contains(&0));
}

#[test]
fn pixels_under_a_mask_do_not_affect_the_output() {
    // The scripted face gets a mask that covers (20, 20) to (44, 44).
    let scene = |face: u8| {
        RgbImage::from_fn(64, 64, |x, y| match (x, y) {
            (20..44, 20..44) => Rgb([face, face / 2, (x * y) as u8 & face]),
            _ => Rgb([x as u8 / 2, y as u8 / 2, 9]),
        })
    };
    let outputs = |message: Vec<u8>| {
        let mut gate = scripted_gate(|| Some((32.0, 32.0)));
        let frame = gate.admit(&message).unwrap().unwrap();
        let rewritten = gate.rewrite_message(&mut gate.stream(), &message).unwrap().bytes;
        assert_eq!(decoded(&rewritten).unwrap(), pixels(&frame));
        [frame.to_png().unwrap(), frame.to_jpeg().unwrap(), rewritten]
    };
    for encoding in COLOUR.iter().chain(&GREY) {
        let [one, other] = [30, 255].map(|face| outputs(encoded(&scene(face), encoding)));
        assert!(one == other, "{encoding}");
    }
    for format in ["png", "rgb8; png compressed rgb8"] {
        let message = |face| compressed(format, &file(scene(face), ImageFormat::Png));
        assert!(outputs(message(30)) == outputs(message(255)), "{format}");
    }
}

#[test]
fn a_detector_that_talks_nonsense_or_panics_drops_the_frame() {
    let faults: [fn(&mut Vec<Tensor>); 4] = [
        |outputs| outputs[0].values[3] = f32::NAN,
        |outputs| outputs[2].values.truncate(5),
        |outputs| outputs.clear(),
        |_| panic!("a fault in the engine"),
    ];
    for fault in faults {
        let graph = Scripted(move |inputs: &[Input<'_>], _: &[&str]| {
            let mut outputs = sighting(&inputs[0], None);
            fault(&mut outputs);
            Ok(outputs)
        });
        let mut gate = Gate::with_graph(Box::new(graph), &PrivacyOptions::default());
        assert!(gate.admit(&wall()).is_err());
        assert_eq!(gate.counters(), Counters { dropped_detector_error: 1, ..Default::default() });
    }
}

#[test]
fn each_refusal_is_counted_and_the_gate_serves_on() {
    let mut gate = scripted_gate(|| Some((40.0, 32.0)));
    let too_large = raw("mono8", (1 << 20, 1 << 20), 1 << 20, &[]);
    for bytes in [&[][..], b"hello", &wall()[..99], &raw("h264", (1, 1), 1, &[0]), &too_large] {
        assert!(gate.admit(bytes).is_err());
    }
    assert!(gate.admit(&wall()).unwrap().is_some());
    let (dropped_undecodable, dropped_too_large) = (4, 1);
    let expected = Counters {
        admitted: 1,
        faces: 1,
        dropped_undecodable,
        dropped_too_large,
        ..Default::default()
    };
    assert_eq!(gate.counters(), expected);
}

#[test]
fn drop_mode_passes_rendered_maps_and_nothing_else() {
    let mut gate = gate(&PrivacyOptions { mode: Mode::Drop, ..Default::default() });
    assert!(gate.admit(&wall()).unwrap().is_none());
    assert!(gate.admit_map(&wall(), false).unwrap().is_none());
    assert!(gate.admit_map(&wall(), true).unwrap().is_some());
    assert_eq!(gate.counters().dropped_by_mode, 2);
}

#[test]
fn settings_that_would_show_faces_are_refused() {
    let read = |text: &str| -> Result<()> { from_toml::<PrivacyOptions>(text)?.check() };
    read("mode = 'drop'\nrotation = -90\ngrow = 2").unwrap();
    for text in ["threshold = 50", "threshold = nan", "grow = 0.5", "rotation = 45", "mood = 'x'"] {
        let key = text.split(' ').next().unwrap();
        assert!(read(text).unwrap_err().message.contains(key), "{text}");
    }
}

#[test]
fn a_misplaced_picture_is_not_quoted_in_an_error() {
    let picture = RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8, (x ^ y) as u8, 0]));
    let bare = BASE64_STANDARD.encode(file(picture, ImageFormat::Png));
    let lines: Vec<_> = bare.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    let uri = format!("data:image/png;base64,{bare}");
    let folder = tempfile::tempdir().unwrap();
    let task = folder.path().join("task.json");
    let steps = [
        json!(uri),
        json!({"percepts": [uri]}),
        json!({"percepts": [], "action": uri}),
        json!({"percepts": [], "camera": bare}),
        json!({"percepts": [], "map": lines.join("\n")}),
    ];
    for mut step in steps {
        if let Some(fields) = step.as_object_mut() {
            fields.entry("action").or_insert("ATTACK".into());
        }
        let example = json!({"steps": [step, {"percepts": []}]});
        std::fs::write(&task, json!({"format": 1, "examples": [example]}).to_string()).unwrap();
        let (status, _, error) = outcome(evaps_testkit::evaps().arg("synth").arg(&task));
        assert!(status == 2 && error.contains("task.json"), "{status}: {error}");
        assert!(
            !lines[1..].iter().any(|line| line.len() == 76 && error.contains(&**line)),
            "{error}"
        );
    }
}
