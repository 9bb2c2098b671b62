//! Assembling steps from messages.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_host::files;
use evaps_robot::sensing::{InputKey, MessageSource, Recorded, Recorder};
use evaps_testkit::photos::{hidden, pixels, rgb8, scripted_gate};
use evaps_vision::privacy::Gate;
use image::{Rgb, RgbImage};

use crate::rover::{DEPTH, image, summary, twist, wall};

struct Lesson {
    domain: Arc<Domain>,
    recorder: Recorder,
    gate: Gate,
}

impl Lesson {
    fn begin(domain: &str) -> Self {
        let domain = Arc::new(files::load_domain(domain).unwrap());
        let mut recorder = Recorder::new(domain.clone(), Default::default());
        recorder.begin(Duration::ZERO, Recorder::PICTURED_STEPS);
        Self { domain, recorder, gate: Gate::dropping() }
    }

    fn source(&self, name: &str) -> MessageSource {
        let mut all =
            InputKey::ALL.map(MessageSource::Own).into_iter().chain(self.recorder.sources());
        all.find(|source| source.to_string() == name).unwrap()
    }

    fn send(&mut self, tenths: u64, name: &str, bytes: impl Into<Vec<u8>>) {
        let (now, source) = (Duration::from_millis(tenths * 100), self.source(name));
        self.recorder.message(now, &source, Arc::new(bytes.into()), &mut self.gate);
    }

    fn end(&mut self, tenths: u64) -> Result<(String, Recorded)> {
        let recorded = self.recorder.end(Duration::from_millis(tenths * 100), &mut self.gate)?;
        Ok((summary(&recorded.demonstration, &self.domain), recorded))
    }
}

#[test]
fn each_action_takes_what_was_last_seen() {
    let mut lesson = Lesson::begin("vizdoom");
    lesson.send(0, "action", "MOVE_LEFT");
    lesson.send(1, "percepts", r#"["isthere demon"]"#);
    lesson.send(1, "state", r#"{"x": 4}"#);
    lesson.send(2, "action", "\"attack\"\n");
    lesson.send(3, "step", r#"{"percepts": [], "action": "TURN_LEFT"}"#);
    lesson.send(4, "step", r#"{"percepts": ["ISTHERE Demon"]}"#);
    let (shown, recorded) = lesson.end(9000).unwrap();
    assert_eq!(shown, "?MOVE_LEFT +ATTACK -TURN_LEFT +");
    assert_eq!(lesson.domain.named_state(&recorded.demonstration.steps[1].0.state)["x"], 4.0);
}

#[test]
fn a_step_keeps_the_masks_of_the_steps_just_before_it() {
    let mut sightings = [(32.0, 32.0)].into_iter();
    let gate = scripted_gate(move || sightings.next());
    let mut lesson = Lesson { gate, ..Lesson::begin("vizdoom") };
    let wall = rgb8(&RgbImage::from_pixel(128, 64, Rgb([200; 3])));
    for tenths in [0, 5, 10, 40] {
        lesson.send(tenths, "camera", wall.clone());
        lesson.send(tenths, "action", "ATTACK");
    }
    let (_, recorded) = lesson.end(40).unwrap();
    let frames = recorded.demonstration.steps.iter().map(|it| it.0.camera.as_ref().unwrap());
    let covered = frames.map(|frame| hidden(&pixels(frame), &[[24, 24, 16, 16]], 0));
    assert_eq!(covered.collect::<Vec<_>>(), [1, 1, 1, 0]);
}

#[test]
fn only_frames_that_a_step_takes_reach_the_gate() {
    let mut lesson = Lesson::begin("vizdoom");
    lesson.send(0, "map", image("rgb8", 640, 2, &[7; 3840]));
    for tenths in 0..30 {
        lesson.send(tenths, "camera", image("rgb8", 2, 2, &[7; 12]));
        if tenths % 10 == 0 {
            lesson.send(tenths, "action", "ATTACK");
        }
    }
    let (_, recorded) = lesson.end(30).unwrap();
    let counters = lesson.gate.counters();
    assert_eq!((counters.dropped_by_mode, counters.admitted), (4, 1));
    assert_eq!(recorded.demonstration.end.map.unwrap().width(), 160);
}

#[test]
fn a_step_that_is_wrong_or_lost_spoils_the_demonstration() {
    let mut lesson = Lesson::begin("vizdoom");
    lesson.send(0, "action", "ATACK");
    lesson.send(1, "action", "ATTACK");
    assert!(lesson.end(2).unwrap_err().message.contains("did you mean \"ATTACK\""));

    let mut lesson = Lesson::begin("vizdoom");
    lesson.recorder.lost(&lesson.source("action"));
    assert!(lesson.end(2).unwrap_err().message.contains("faster than they were read"));
    assert!(lesson.end(3).unwrap_err().message.contains("send `begin` first"));
}

#[test]
fn a_sensor_that_dies_mid_drive_leaves_steps_unknown() {
    let mut lesson = Lesson::begin("rover");
    lesson.send(0, "percepts", r#"["front clear"]"#);
    lesson.send(0, DEPTH, wall(3.0));
    lesson.send(5, DEPTH, wall(3.0));
    (0..40).for_each(|tenths| lesson.send(5 + tenths, "/cmd_vel", twist(0.2, 0.0)));
    let (shown, recorded) = lesson.end(45).unwrap();
    assert!(shown.starts_with("+FORWARD ") && shown.ends_with(" ?FORWARD ?FORWARD ?"), "{shown}");
    assert!(recorded.warnings[0].contains("has been silent"), "{:?}", recorded.warnings);
    assert!(
        recorded.demonstration.steps[0].0.depth.is_some()
            && recorded.demonstration.end.depth.is_none()
    );
}

#[test]
fn commands_that_are_no_velocity_make_no_step() {
    let mut lesson = Lesson::begin("rover");
    lesson.send(0, "depth", wall(3.0));
    for (tenths, speed) in [f64::NAN, f64::INFINITY, 1e300, 0.01].into_iter().enumerate() {
        lesson.send(tenths as u64, "/cmd_vel", twist(speed, 0.0));
    }
    let (shown, recorded) = lesson.end(9).unwrap();
    assert_eq!(shown, "+");
    assert!(recorded.warnings.iter().any(|warning| warning.contains("is like no action")));
}
