//! Sensor rules: from messages to percepts.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_robot::sensing::{Reading, Sensing};
use evaps_wire::ros::{Bool, CompressedImage, Detection, Detection2DArray, LaserScan};

use crate::rover::{depth, image, wall};

const CLEAR: &str = "depth = '/t'\nx = [0.25, 0.75]\nfarther_than = 0.6";

/// One percept, whose rule reads `/t`.
struct Bench(Sensing);

impl Bench {
    fn new(top: &str, rule: &str) -> Self {
        let text = format!(
            "format = 1\nname = 'a'\nactions = ['GO']\npercepts = ['p']\n{top}\n[sense.p]\n{rule}"
        );
        Self(Sensing::new(Arc::new(Domain::parse(&text).unwrap()), Default::default()))
    }

    fn send(&mut self, seconds: f32, bytes: &[u8]) -> Result<()> {
        self.0.message(
            Duration::from_secs_f32(seconds),
            &"/t".to_owned().try_into().unwrap(),
            bytes,
        )
    }

    fn at(&self, seconds: f32) -> Reading {
        self.0.readings(Duration::from_secs_f32(seconds)).remove(0)
    }

    fn after(&mut self, bytes: &[u8]) -> Option<bool> {
        let _ = self.send(0.0, bytes);
        self.at(0.0).holds
    }
}

#[test]
fn hysteresis_delays_only_the_far_side() {
    let approach = [0.62, 0.66, 0.62, 0.6, 0.64, 0.66];
    let mut clear = Bench::new("", CLEAR);
    let mut near = Bench::new("", &CLEAR.replace("farther", "nearer"));
    let expected = [false, true, true, false, false, true];
    assert_eq!(approach.map(|metres| clear.after(&wall(metres)).unwrap()), expected);
    assert_eq!(approach.map(|metres| !near.after(&wall(metres)).unwrap()), expected);
    assert_eq!(
        (clear.at(0.0).number, &*clear.at(0.0).detail),
        (Some(0.66), "0.66 m (limit 0.60 m)")
    );
}

#[test]
fn missing_and_stale_data_are_unknown() {
    let mut bench = Bench::new("", CLEAR);
    assert_eq!((bench.at(0.0).holds, &*bench.at(0.0).detail), (None, "nothing has come on /t"));
    bench.send(5.0, &wall(3.0)).unwrap();
    assert_eq!(bench.at(5.9).holds, Some(true));
    assert_eq!(
        (bench.at(6.5).holds, &*bench.at(6.5).detail),
        (None, "/t has been silent for 1.5 s")
    );
    bench.send(7.0, &wall(0.62)).unwrap();
    assert_eq!(bench.at(7.0).holds, Some(false), "a verdict from before the gap is forgotten");
}

#[test]
fn holes_in_depth_are_never_clear() {
    let mut bench = Bench::new("", CLEAR);
    assert_eq!(bench.after(&image("16UC1", 20, 20, &[0; 800])), None);
    assert_eq!(bench.after(&wall(f32::NAN)), None);
    let mostly_holes = |metres| depth(move |column| if column < 12 { f32::NAN } else { metres });
    assert_eq!(bench.after(&mostly_holes(3.0)), None);
    assert_eq!(bench.at(0.0).detail, "/t: 30% of the region has a reading, and it takes 60%");
    assert_eq!(bench.after(&mostly_holes(0.3)), Some(false));
    assert_eq!(bench.after(&wall(f32::NEG_INFINITY)), Some(false));
    assert_eq!(bench.after(&wall(f32::INFINITY)), Some(true));
    assert_eq!(bench.after(&depth(|column| if column < 5 { 0.1 } else { 3.0 })), Some(true));
}

#[test]
fn a_jpeg_is_not_depth() {
    let mut jpeg = std::io::Cursor::new(Vec::new());
    let grey = ::image::GrayImage::from_pixel(20, 20, [255].into());
    grey.write_to(&mut jpeg, ::image::ImageFormat::Jpeg).unwrap();
    let (format, data) = ("16UC1; jpeg compressed mono8", jpeg.get_ref());
    let mut bench = Bench::new("depth_scale = 0.05", CLEAR);
    for bytes in [data.clone(), CompressedImage { format, data, ..Default::default() }.encode()] {
        assert_eq!(bench.after(&wall(3.0)), Some(true));
        assert!(bench.send(0.0, &bytes).unwrap_err().message.contains("/compressedDepth"));
        assert_eq!(bench.at(0.0).holds, None);
    }
}

#[test]
fn eight_bit_depth_needs_a_scale_and_a_constant_frame_draws_a_warning() {
    let frame = image("mono8", 20, 20, &[40; 400]);
    let mut unscaled = Bench::new("", CLEAR);
    assert!(unscaled.send(0.0, &frame).unwrap_err().message.contains("scale"));
    assert_eq!(unscaled.at(0.0).holds, None);
    let mut scaled = Bench::new("depth_scale = 0.05", CLEAR);
    assert!(scaled.send(0.0, &frame).unwrap_err().message.contains("one value throughout"));
    assert_eq!(scaled.at(0.0).number, Some(2.0));
    assert_eq!(scaled.after(&image("mono8", 20, 20, &[0; 400])), None);
}

fn scan(first: i32, step: i32, beams: i32, metres: impl Fn(i32) -> f32) -> Vec<u8> {
    let scan = LaserScan {
        angle_min: (first as f32).to_radians(),
        angle_increment: (step as f32).to_radians(),
        range_min: 0.12,
        range_max: 3.5,
        ranges: (0..beams).map(|beam| metres((first + beam * step).rem_euclid(360))).collect(),
        ..LaserScan::default()
    };
    scan.encode()
}

#[test]
fn a_sector_is_the_same_however_the_laser_sweeps() {
    let mut bench = Bench::new("", "scan = '/t'\nangles = [-20, 20]\nfarther_than = 0.5");
    for (first, step) in [(0, 1), (-180, 1), (180, -1)] {
        let post_at =
            |post| scan(first, step, 360, move |angle| if angle == post { 0.3 } else { 2.0 });
        let verdicts = [339, 340, 20, 21].map(|post| bench.after(&post_at(post)).unwrap());
        assert_eq!(verdicts, [true, false, false, true]);
    }
    assert_eq!(bench.after(&scan(0, 1, 360, |_| 0.0)), None);
    assert_eq!(bench.after(&scan(10, 1, 90, |_| 2.0)), None, "most of the sector is not swept");
    assert_eq!(bench.after(&scan(90, 1, 90, |_| 2.0)), None);
}

const AHEAD: &str = "scan = '/t'\nangles = [-20, 20]\nfarther_than = 0.5";

/// A scan that reads `ahead` within `half_width` degrees of straight ahead, and 2 m elsewhere.
fn facing(half_width: i32, ahead: f32) -> Vec<u8> {
    scan(0, 1, 360, |angle| if angle.min(360 - angle) <= half_width { ahead } else { 2.0 })
}

#[test]
fn a_laser_with_no_echo_is_dead_unless_it_is_on_open_ground() {
    let mut bench = Bench::new("", AHEAD);
    assert_eq!(bench.after(&facing(180, f32::INFINITY)), None);
    assert!(bench.at(0.0).detail.contains("`open_ground = true`"));
    let mut outdoors = Bench::new("", &format!("{AHEAD}\nopen_ground = true"));
    assert_eq!(outdoors.after(&facing(180, f32::INFINITY)), Some(true));
}

#[test]
fn a_lasers_habit_for_no_return_is_inferred_told_and_can_be_set() {
    for blank in [0.0, f32::NAN, 4.5] {
        let mut bench = Bench::new("", AHEAD);
        assert_eq!(bench.after(&facing(30, blank)), Some(true), "{blank}");
        assert!(bench.0.notes()[0].contains("no_return"));
        bench.after(&facing(30, f32::INFINITY));
        assert_eq!(
            bench.after(&facing(30, blank)),
            None,
            "a driver that sends inf means a failure"
        );
        let mut told = Bench::new("", &format!("{AHEAD}\nno_return = inf"));
        assert_eq!(told.after(&facing(30, blank)), None);
    }
}

#[test]
fn what_is_nearer_than_a_lasers_minimum_is_near() {
    let mut bench = Bench::new("", AHEAD);
    assert_eq!(bench.after(&facing(7, 0.08)), Some(false));
    assert_eq!(bench.after(&facing(0, 0.08)), Some(true), "one beam is dust");
    let blanked = scan(0, 1, 360, |angle| match angle.min(360 - angle) {
        ..=30 => 0.0,
        31..=40 => 0.13,
        _ => 2.0,
    });
    assert_eq!(bench.after(&blanked), Some(false));
}

#[test]
fn detections_and_switches() {
    let seen = |class, score| {
        let detections = vec![Detection { classes: vec![(class, score)], ..Detection::default() }];
        Detection2DArray { detections, ..Default::default() }.encode()
    };
    let mut person = Bench::new("", "detections = '/t'\nclass = 'Person'");
    let frames =
        [("person", 0.45), ("person", 0.5), ("person", 0.45), ("person", 0.3), ("dog", 0.9)];
    let verdicts = frames.map(|(class, score)| person.after(&seen(class, score)).unwrap());
    assert_eq!(verdicts, [false, true, true, false, false]);

    let mut bumper = Bench::new("", "bool = '/t'\nmax_age = inf");
    bumper.send(0.0, &Bool(true).encode()).unwrap();
    assert_eq!(bumper.at(1e6).holds, Some(true));
    assert_eq!(bumper.after(&seen("dog", 0.9)), None);
}
