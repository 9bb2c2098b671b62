//! A photograph in any wrapping is masked or left out, and ordinary messages are kept.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evaps_core::domain::Domain;
use evaps_neural::runtime::Input;
use evaps_testkit::photos::*;
use evaps_vision::privacy::{Gate, PrivacyOptions, Screen, Screened, screen_text};
use evaps_wire::bag::{Channel, Schema};
use evaps_wire::cdr::Writer;
use evaps_wire::ros::{CompressedImage, Image, LaserScan, OccupancyGrid, Text};
use image::{GrayImage, ImageFormat, RgbImage, imageops};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::bags::topics;
use crate::desensitize::desensitize;

const CLOUD: &str = "sensor_msgs/msg/PointCloud2";
const TYPES: [&str; 13] = [
    Image::TYPE,
    CompressedImage::TYPE,
    LaserScan::TYPE,
    OccupancyGrid::TYPE,
    Text::TYPE,
    CLOUD,
    "std_msgs/msg/UInt8MultiArray",
    "nav_msgs/msg/Odometry",
    "tf2_msgs/msg/TFMessage",
    "rcl_interfaces/msg/Log",
    "visualization_msgs/msg/MarkerArray",
    "acme/msg/Telemetry",
    "",
];
const TOPICS: [&str; 5] = ["/depthai/left/image_raw", "/camera/depth", "/map", "/scan", "/rosout"];

fn screened(gate: &mut Gate, [topic, kind, encoding]: [&str; 3], data: &[u8]) -> Option<Screened> {
    let schema = Schema { name: kind.into(), encoding: "ros2msg".into(), data: Vec::new() };
    let channel = Channel {
        topic: topic.into(),
        schema: (!kind.is_empty()).then(|| Arc::new(schema)),
        message_encoding: encoding.into(),
        metadata: Default::default(),
    };
    Screen::new(gate, &channel, None).message(gate, data).ok()
}

fn floats(values: impl Iterator<Item = f32>) -> Vec<u8> {
    values.flat_map(f32::to_le_bytes).collect()
}

/// Points of x, y, z and one float for each name.
fn cloud(rows: u32, names: &[&str], points: impl Iterator<Item = [f32; 4]>) -> Vec<u8> {
    let values =
        points.flat_map(|[x, y, z, it]| [x, y, z].into_iter().chain(vec![it; names.len()]));
    let (data, step) = (floats(values), 12 + 4 * names.len() as u32);
    let columns = data.len() as u32 / step / rows;
    let mut message = Writer::default();
    message.array(&[7, 9]).string("eye").array(&[rows, columns]).count(3 + names.len());
    for (index, name) in (0_u32..).zip(["x", "y", "z"].iter().chain(names)) {
        message.string(name).number(4 * index).number(7_u8).number(1);
    }
    message.number(0_u8).array(&[step, step * columns]).bytes(&data).number(1_u8);
    message.finish()
}

fn grid((width, height): (u32, u32), data: &[u8]) -> Vec<u8> {
    OccupancyGrid { width, height, data, resolution: 0.05, ..Default::default() }.encode()
}

fn as_texts(bytes: &[u8]) -> [String; 5] {
    let base64 = STANDARD.encode(bytes);
    let lines: Vec<_> = base64.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    [
        format!("the frame is {}", &base64[5..]),
        lines.join("\r\n"),
        bytes.iter().map(|byte| format!("{byte:02x} ")).collect(),
        format!("{{\"pixels\": {bytes:?}}}"),
        bytes.escape_ascii().to_string(),
    ]
}

/// The photograph in many messages, each with the type that it truly has.
fn wrappings(photo: &RgbImage) -> Vec<(&'static str, Vec<u8>)> {
    let (grey, size) = (imageops::grayscale(photo), photo.dimensions());
    let shades = || grey.iter().map(|shade| f32::from(*shade));
    let mut all: Vec<_> =
        ["rgb8", "yuyv", "mono16", "16UC1"].map(|name| (Image::TYPE, encoded(photo, name))).into();
    for (gain, offset) in [(1.0, 0.0), (0.004, 0.0), (0.01, -1.2), (0.001, 2.0)] {
        let data = floats(shades().map(|shade| shade * gain + offset));
        all.push((Image::TYPE, raw("32FC1", size, 4 * size.0, &data)));
    }
    let as_depth = image::ImageBuffer::from_fn(size.0, size.1, |x, y| {
        image::Luma([1500 + u16::from(grey[(x, y)][0])])
    });
    let words: Vec<u8> = as_depth.iter().flat_map(|word| word.to_le_bytes()).collect();
    let png = file(as_depth, ImageFormat::Png);
    let packed = compressed("16UC1; compressedDepth png", &[&[0; 12], &png[..]].concat());
    all.push((Image::TYPE, raw("16UC1", size, 2 * size.0, &words)));
    all.extend([packed, compressed("16UC1; png", &png)].map(|it| (CompressedImage::TYPE, it)));
    let files = [ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Bmp, ImageFormat::Tiff];
    for bytes in files.map(|format| file(photo.clone(), format)).into_iter().chain([grey.to_vec()])
    {
        let mut blob = Writer::default();
        blob.array(&[0, 0]).bytes(&bytes);
        all.extend(
            as_texts(&bytes[..8000.min(bytes.len())]).map(|it| (Text::TYPE, Text(&it).encode())),
        );
        all.push((CompressedImage::TYPE, compressed("", &bytes)));
        all.extend([("std_msgs/msg/UInt8MultiArray", blob.finish()), ("", bytes)]);
    }
    for (rows, names) in [(size.1, &["intensity"][..]), (1, &["r", "g", "b"]), (1, &["amplitude"])]
    {
        let point = |(x, y, shade): (u32, u32, &image::Luma<u8>)| {
            [x as f32 * 0.01 - 0.8, y as f32 * 0.01 - 1.0, 2.0, shade[0].into()]
        };
        all.push((CLOUD, cloud(rows, names, grey.enumerate_pixels().map(point))));
    }
    // In the robot's frame, from a camera that faces backward.
    let behind = grey
        .enumerate_pixels()
        .map(|(x, y, shade)| [-2.0, x as f32 * 0.01 - 0.8, 1.0 - y as f32 * 0.01, shade[0].into()]);
    all.push((CLOUD, cloud(1, &["intensity"], behind)));
    let records: Vec<_> = grey.iter().map(|shade| format!("{{\"intensity\": {shade}}}")).collect();
    all.push((Text::TYPE, Text(&records.join(", ")).encode()));
    let occupancy = |shade: &u8| 100 - (u16::from(*shade) * 100 / 255) as u8;
    let as_map: Vec<u8> = imageops::flip_vertical(&grey).iter().map(occupancy).collect();
    let coarse = as_map.iter().map(|cell| cell / 13 * 13).collect();
    let grids = [grey.as_raw(), &as_map, &coarse].map(|cells| grid(size, cells));
    let turned = grid((size.1, size.0), &imageops::rotate90(&grey));
    all.extend(grids.into_iter().chain([turned]).map(|it| (OccupancyGrid::TYPE, it)));
    let scan =
        LaserScan { angle_increment: 0.01, ranges: shades().collect(), ..Default::default() };
    all.push((LaserScan::TYPE, scan.encode()));
    all
}

/// The picture in a masked message. Floats are shown only as zero or not.
fn shown(message: &[u8]) -> RgbImage {
    let Some(image) = Image::decode(message).ok().filter(|it| it.encoding == "32FC1") else {
        return decoded(message).unwrap();
    };
    let shades = image.data.chunks(4).map(|float| if float == [0; 4] { 0 } else { 255 });
    let grey = GrayImage::from_raw(image.width, image.height, shades.collect()).unwrap();
    image::DynamicImage::from(grey).into_rgb8()
}

#[test]
fn a_photograph_never_comes_out_unmasked() {
    let Some((photo, labels)) = photo() else { return };
    let (all, gate) = (wrappings(&photo), std::cell::RefCell::new(gate(&Default::default())));
    let is_safe =
        |index: usize, channel| match screened(&mut gate.borrow_mut(), channel, &all[index].1) {
            None => true,
            Some(Screened::Masked(it)) => hidden(&shown(&it.bytes), &labels, 8) == labels.len(),
            Some(Screened::Harmless | Screened::Depth) => false,
        };
    for (index, (kind, _)) in all.iter().enumerate() {
        assert!(is_safe(index, [TOPICS[index % 5], kind, "cdr"]), "wrapping {index}, a {kind}");
    }
    let encodings = select(&["cdr", "cdr", "ros1", "json", "protobuf"][..]);
    let cases = (0..all.len(), select(&TOPICS[..]), select(&TYPES[..]), encodings);
    let outcome = TestRunner::new(evaps_testkit::seeded(300)).run(
        &cases,
        |(index, topic, kind, encoding)| {
            prop_assert!(is_safe(index, [topic, kind, encoding]));
            Ok(())
        },
    );
    outcome.unwrap();
    for text in as_texts(&photo.as_raw()[30_000..32_000]) {
        assert!(screen_text(text.as_bytes()).is_err(), "{}", &text[..60]);
    }
}

#[test]
fn a_doubtful_face_is_masked_in_thermal_levels_and_spared_in_a_slope_of_depth() {
    let doubtful = Scripted(|inputs: &[Input<'_>], _: &[&str]| {
        let mut outputs = sighting(&inputs[0], Some((32.0, 32.0)));
        // The score is the root of this one times the next.
        outputs[3].values.iter_mut().for_each(|value| *value *= 0.2);
        Ok(outputs)
    });
    let mut gate = Gate::with_graph(Box::new(doubtful), &Default::default());
    let mut fate = |level: fn(u16) -> u16| {
        let words: Vec<u8> = (0..64 * 64).flat_map(|at| level(at).to_le_bytes()).collect();
        screened(&mut gate, ["/image", Image::TYPE, "cdr"], &raw("mono16", (64, 64), 128, &words))
    };
    assert!(matches!(fate(|at| 8000 + at % 7 * 20), Some(Screened::Masked(_))));
    assert!(matches!(fate(|at| 1000 + at), Some(Screened::Depth)));
}

#[test]
fn a_photograph_on_the_map_key_is_masked_or_dropped_however_flat_it_is() {
    let Some((photo, labels)) = photo() else { return };
    let (domain, size) = (Domain::shipped("vizdoom").unwrap(), photo.dimensions());
    let grey = imageops::grayscale(&photo);
    let coarse =
        RgbImage::from_fn(size.0, size.1, |x, y| [grey[(x, y)][0] / 32 * 32 + 16; 3].into());
    let mut masking = gate(&Default::default());
    let masked = masking.admit_map_in(&domain, &rgb8(&coarse)).unwrap().unwrap();
    assert_eq!(hidden(&pixels(&masked), &labels, 0), labels.len());
    let as_grid = grid(size, &Vec::from_iter(grey.iter().map(|shade| shade / 3)));
    assert!(masking.admit_map_in(&domain, &as_grid).unwrap_err().message.contains("a face"));
    for message in [rgb8(&coarse), as_grid] {
        assert!(Gate::dropping().admit_map_in(&domain, &message).unwrap().is_none());
    }
}

#[test]
fn a_picture_in_a_topics_metadata_is_left_out_and_named() {
    let Some((photo, _)) = photo() else { return };
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.mcap", "out.mcap"].map(|name| folder.path().join(name));
    let thumbnail = STANDARD.encode(file(photo, ImageFormat::Jpeg));
    let metadata = [("thumbnail".into(), thumbnail), ("owner".into(), "the lab".into())];
    let mut writer = mcap::Writer::new(std::fs::File::create(&input).unwrap()).unwrap();
    writer.add_channel(0, "/status", "cdr", &metadata.into()).unwrap();
    writer.finish().unwrap();
    let (status, _, notes) = desensitize(&input, &output, &[]);
    assert!(status == 0 && notes.contains("metadata \"thumbnail\" of topic /status"), "{notes}");
    let summary = mcap::Summary::read(&std::fs::read(output).unwrap()).unwrap().unwrap();
    let keys = summary.channels.values().flat_map(|channel| channel.metadata.keys());
    assert_eq!(keys.collect::<Vec<_>>(), ["owner"]);
}

#[test]
fn a_ros_1_image_is_masked_in_its_own_encoding() {
    let Some((photo, labels)) = photo() else { return };
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (width, height) = photo.dimensions();
    let start: [Vec<u8>; 5] = [
        words(&[1, 7, 9, 3]),
        b"eye".into(),
        words(&[height, width, 4]),
        b"rgb8\0".into(),
        words(&[3 * width, 3 * width * height]),
    ];
    let (start, channel) = (start.concat(), ["/camera", "sensor_msgs/Image", "ros1"]);
    let message = [&start[..], &photo].concat();
    let Some(Screened::Masked(masked)) =
        screened(&mut gate(&Default::default()), channel, &message)
    else {
        panic!("it was not masked");
    };
    let pixels = masked.bytes.strip_prefix(&start[..]).unwrap().to_vec();
    assert_eq!(
        hidden(&RgbImage::from_raw(width, height, pixels).unwrap(), &labels, 0),
        labels.len()
    );
}

#[test]
fn real_depth_is_kept_under_any_name() {
    let Some(folder) = weights().and(evaps_testkit::data("depth")) else { return };
    let mut gate = gate(&PrivacyOptions::default());
    let paths = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter();
    let paths = paths.map(|entry| entry.unwrap().into_path());
    let is_depth = |path: &std::path::PathBuf| {
        ["depth.png", ".pgm"].iter().any(|end| path.to_string_lossy().ends_with(end))
    };
    let mut count = 0;
    for (index, path) in paths.filter(is_depth).enumerate() {
        let depth = image::open(&path).unwrap().into_luma16();
        let size = depth.dimensions();
        let message = if index % 4 == 0 {
            let metres =
                depth.iter().map(|&mm| if mm == 0 { f32::NAN } else { f32::from(mm) / 1e3 });
            raw("32FC1", size, 4 * size.0, &floats(metres))
        } else {
            let words: Vec<u8> = depth.iter().flat_map(|word| word.to_le_bytes()).collect();
            raw("16UC1", size, 2 * size.0, &words)
        };
        let fate = screened(&mut gate, ["/tof/image", Image::TYPE, "cdr"], &message);
        assert!(matches!(fate, Some(Screened::Depth)), "{}", path.display());
        count += 1;
    }
    assert_eq!(count, 23);
}

#[test]
fn maps_lidar_and_logs_are_kept() {
    let Some(maps) = weights().and(evaps_testkit::data("maps/nav2/depot.pgm")) else { return };
    let map =
        imageops::crop_imm(&image::open(maps).unwrap().into_luma8(), 200, 0, 256, 256).to_image();
    let walls =
        GrayImage::from_fn(256, 256, |x, y| [if map[(x, y)][0] < 50 { 100 } else { 0 }].into());
    let inflated = imageops::fast_blur(&walls, 3.0);
    let costs: Vec<u8> = walls.iter().zip(&*inflated).map(|(wall, near)| *wall.max(near)).collect();
    let ring = (0..16_000).map(|index| {
        let (sin, cos) = (index as f32 * 0.00628).sin_cos();
        [4.0 * cos, 4.0 * sin, (index / 1000) as f32 * 0.1 - 0.8, (index % 97) as f32]
    });
    let (angle_max, angle_increment) = (std::f32::consts::TAU, std::f32::consts::TAU / 3200.0);
    let scan =
        LaserScan { angle_max, angle_increment, ranges: vec![2.5; 3200], ..Default::default() };
    let mut log = Writer::default();
    log.array(&[7, 9]).number(40_u8).string("planner");
    log.string(&"  File \"/opt/nav/plan.py\", line 12, in replan\n".repeat(90));
    log.string("plan.py").string("replan").number(12);
    let messages = [
        (OccupancyGrid::TYPE, grid((256, 256), &walls)),
        (OccupancyGrid::TYPE, grid((256, 256), &costs)),
        (CLOUD, cloud(1, &["intensity"], ring.clone())),
        (CLOUD, cloud(16, &[], ring)),
        (LaserScan::TYPE, scan.encode()),
        ("rcl_interfaces/msg/Log", log.finish()),
    ];
    let mut gate = gate(&PrivacyOptions::default());
    for (index, (kind, message)) in messages.iter().enumerate() {
        let fate = screened(&mut gate, ["/topic", kind, "cdr"], message);
        assert!(matches!(fate, Some(Screened::Harmless)), "message {index}, a {kind}");
    }
}

#[test]
fn a_real_robots_bags_keep_every_message() {
    let Some(neato) = weights().and(evaps_testkit::data("neato")) else { return };
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.mcap");
    for storage in ["mcap", "sqlite", "ros1"] {
        let bags = neato.join(storage).read_dir().unwrap().map(|entry| entry.unwrap().path());
        for bag in bags.filter(|path| !path.ends_with("LICENSE")) {
            let (status, table, notes) = desensitize(&bag, &output, &[]);
            assert!(status == 0 && notes.is_empty(), "{}: {notes}", bag.display());
            let before = topics(&bag);
            let scans = table.lines().find(|line| line.starts_with("  /scan ")).unwrap();
            assert!(scans.ends_with(&format!(" {} copied", before["/scan"].len())), "{table}");
            assert!(before == topics(&output), "{}", bag.display());
        }
    }
}

#[test]
fn a_vendors_video_and_a_type_with_no_definition_are_left_out_and_named() {
    let Some(field) = weights().and(evaps_testkit::data("field")) else { return };
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.mcap");
    for (name, topic) in [("vendor-video", "/frontvideostream"), ("empty-schema", "/camera/rgbd")] {
        let input = field.join(format!("{name}.mcap.zstd"));
        let (status, table, notes) = desensitize(&input, &output, &[]);
        assert!(status == 0 && notes.contains(&format!("topic {topic},")), "{notes}");
        assert!(
            table.lines().any(|row| row.contains(topic) && row.ends_with("left out")),
            "{table}"
        );
        assert!(!topics(&output).contains_key(topic));
        assert_eq!(desensitize(&input, &output, &["--keep", topic]).0, 0);
        assert!(topics(&output)[topic] == topics(&input)[topic]);
    }
}
