//! `evaps desensitize` on recordings, checked with PyPI's `mcap` and `rosbags`.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::Path;
use std::process::Stdio;

use evaps_testkit::Guard;
use evaps_testkit::photos::*;
use evaps_wire::bag::{Bag, Entry};
use evaps_wire::ros::{Image, Text};
use image::{ImageFormat, imageops};
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use serde_json::Value;

use crate::desensitize::{desensitize, listing, outcome};

/// Each topic's log time, publish time and data.
pub type Topics = BTreeMap<String, Vec<(u64, u64, Vec<u8>)>>;

pub fn topics(path: &Path) -> Topics {
    let mut topics = Topics::new();
    for entry in Bag::open(path).unwrap() {
        match entry.unwrap() {
            Entry::Channel(channel) => _ = topics.entry(channel.topic.clone()).or_default(),
            Entry::Message(one) => {
                let messages = topics.get_mut(&one.channel.topic).unwrap();
                messages.push((one.log_time, one.publish_time, one.data));
            }
            _ => {}
        }
    }
    topics
}

/// Runs `bag_tool.py`, and returns what it prints. `None` where there is no Python.
fn bag_tool(verb: &str, paths: &[&Path]) -> Option<String> {
    let tool = evaps_testkit::checkout().join("tests/privacy/bag_tool.py");
    let (status, output, error) = outcome(evaps_testkit::python()?.arg(tool).arg(verb).args(paths));
    assert_eq!(status, 0, "{error}");
    Some(output)
}

/// A recording of `(topic, type, data)`, with one attached photograph and one attached text.
pub fn record(path: &Path, messages: &[(&str, &str, Vec<u8>)]) {
    let options = mcap::WriteOptions::new().profile("ros2").compression(None);
    let mut writer = options.create(std::fs::File::create(path).unwrap()).unwrap();
    for (sequence, (topic, kind, data)) in (0..).zip(messages) {
        let (name, definition) = kind.split_once('\n').unwrap_or((kind, ""));
        let schema = writer.add_schema(name, "ros2msg", definition.as_bytes()).unwrap();
        let channel_id = writer.add_channel(schema, topic, "cdr", &BTreeMap::new()).unwrap();
        let (log_time, publish_time) = (1000 + u64::from(sequence), 5);
        let header = mcap::records::MessageHeader { channel_id, sequence, log_time, publish_time };
        writer.write_to_known_channel(&header, data).unwrap();
    }
    let png = file(image::RgbImage::new(2, 2), ImageFormat::Png);
    for (name, data) in [("operator.png", png), ("calibration.yaml", b"fx: 525".to_vec())] {
        let (name, media_type, data) = (name.into(), String::new(), data.into());
        writer
            .attach(&mcap::Attachment { log_time: 0, create_time: 0, name, media_type, data })
            .unwrap();
    }
    writer.finish().unwrap();
}

#[test]
fn a_bag_from_an_independent_writer_is_masked_and_opens_in_independent_readers() {
    let Some(photo) = photos().map(|mut photos| photos.remove(0)) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, pixels) = (folder.path().join("in"), folder.path().join("photo.rgb"));
    std::fs::write(&pixels, photo.pixels().as_raw()).unwrap();
    let Some(_) = bag_tool("write", &[&input, &photo.path, &pixels]) else { return };
    let before = topics(&input);
    for output in ["out", "out.mcap"].map(|name| folder.path().join(name)) {
        let (status, json, notes) = desensitize(&input, &output, &["--json"]);
        assert_eq!(status, 0, "{notes}");
        let json: Vec<Value> = serde_json::from_str(&json).unwrap();
        assert_eq!((json.len(), &json[0]["topic"]), (4, &Value::from("/camera/image_raw")));
        assert_eq!(bag_tool("count", &[&output]).unwrap().trim(), "8");
        for (topic, messages) in topics(&output) {
            assert_eq!(messages.len(), 2);
            for (old, new) in before[&topic].iter().zip(messages) {
                assert_eq!((old.0, old.1), (new.0, new.1));
                if topic.contains("image_raw") {
                    let picture = decoded(&new.2).unwrap();
                    assert_eq!(hidden(&picture, &photo.labels, 8), photo.labels.len(), "{topic}");
                } else {
                    assert!(old.2 == new.2, "{topic}");
                }
            }
        }
    }
}

#[test]
fn real_recordings_keep_all_but_their_pictures_and_come_out_indexed() {
    let Some(data) = weights().and(evaps_testkit::data("mcap")) else { return };
    let folder = tempfile::tempdir().unwrap();
    let names = [
        "rosbag2/talker",
        "rosbag2/wbag",
        "rosbag2/reindex_test_bags/multiple_files",
        "rosbag2/bag_with_topics_and_service_events",
        "bagel-file-zstd",
        "nav2-zstd",
        "rerun/rosbag2_2025_09_10-13_03_56_0.mcap",
        "plotjuggler/test_empty_channel.mcap",
        "plotjuggler/test_unsupported_encoding.mcap",
    ];
    let (mut outputs, mut counts) = (Vec::new(), String::new());
    for name in names {
        let output = folder.path().join(name);
        let (status, _, notes) = desensitize(&data.join(name), &output, &[]);
        assert!(status == 0 && !notes.contains("left out"), "{name}: {notes}");
        let [before, after] = [&data.join(name), &output].map(|path| topics(path));
        assert!(before.keys().eq(after.keys()), "{name}");
        let mut others = before.iter().filter(|(topic, _)| !topic.contains("image"));
        assert!(others.all(|(topic, messages)| after[topic] == *messages), "{name}");
        if !name.starts_with("plotjuggler") {
            counts += &format!("{}\n", before.values().map(Vec::len).sum::<usize>());
            outputs.push(output);
        }
    }
    let outputs: Vec<&Path> = outputs.iter().map(AsRef::as_ref).collect();
    assert!(bag_tool("count", &outputs).is_none_or(|read| read == counts));
}

#[test]
fn real_picture_topics_that_cannot_be_masked_are_left_out_and_named() {
    let Some(data) = weights().and(evaps_testkit::data("mcap")) else { return };
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.mcap");
    for name in ["lichtblick/custom-camera-model.mcap", "rosbags-rs/test_bag_mcap"] {
        let (status, _, notes) = desensitize(&data.join(name), &output, &[]);
        assert_eq!(status, 0, "{notes}");
        let after = topics(&output);
        let before =
            Bag::open(&data.join(name)).unwrap().filter_map(|entry| match entry.unwrap() {
                Entry::Channel(channel) => Some(channel),
                _ => None,
            });
        for channel in before {
            let is_picture = channel.type_name().ends_with("Image");
            assert_eq!(after.contains_key(&channel.topic), !is_picture, "{}", channel.topic);
            assert_eq!(notes.contains(&format!("topic {},", channel.topic)), is_picture, "{notes}");
        }
    }
}

#[test]
fn pictures_in_other_wrappings_are_masked_or_left_out() {
    let Some((photo, labels)) = photo() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.mcap"), folder.path().join("out.mcap"));
    let wide = encoded(&photo, "16UC1");
    let blob = [&b"\0\x01\0\0"[..], &file(image::RgbImage::new(8, 8), ImageFormat::Jpeg)].concat();
    let cloud = [&b"\0\x01\0\0\x04\0\0\0rgb\0"[..], &[7; 100_000]].concat();
    let messages = [
        ("/depth_camera/ir/image", Image::TYPE, wide.clone()),
        ("/depth_camera/depth/image", Image::TYPE, wide),
        ("/sideways", "sensor_msgs/Image", rgb8(&imageops::rotate270(&photo))),
        ("/rendered", Image::TYPE, rgb8(&photo)),
        ("/video", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", vec![0; 9]),
        ("/rgbd", "realsense2_camera_msgs/msg/RGBD\nMSG: sensor_msgs/Image", vec![0; 9]),
        ("/blob", "std_msgs/msg/UInt8MultiArray", blob),
        ("/points", "sensor_msgs/msg/PointCloud2", cloud),
    ];
    record(&input, &messages);
    let flags = ["--rotation", "sideways=90", "--keep", "/rendered"];
    let (status, _, notes) = desensitize(&input, &output, &flags);
    assert_eq!(status, 0, "{notes}");
    let after = topics(&output);
    let picture = |topic: &str| decoded(&after[topic][0].2).unwrap();
    assert_eq!(hidden(&picture("/depth_camera/ir/image"), &labels, 0), labels.len());
    assert_eq!(hidden(&imageops::rotate90(&picture("/sideways")), &labels, 0), labels.len());
    assert_eq!(hidden(&picture("/depth_camera/depth/image"), &labels, 0), labels.len());
    assert!(picture("/rendered") == photo);
    for name in ["/video", "/rgbd", "/blob", "/points", "operator.png"] {
        assert!(notes.contains(name) && !after.contains_key(name), "{name}: {notes}");
    }
    let summary = mcap::Summary::read(&std::fs::read(&output).unwrap()).unwrap().unwrap();
    let attached: Vec<_> = summary.attachment_indexes.iter().map(|index| &index.name).collect();
    assert_eq!(attached, ["calibration.yaml"]);

    record(&input, &messages[4..]);
    let (status, _, error) = desensitize(&input, &output, &["--rotation", "/sidewys=90"]);
    assert!(status == 2 && error.contains("/sidewys"), "{error}");
}

#[test]
fn a_cut_off_recording_comes_out_whole_and_a_damaged_one_not_at_all() {
    let Some(_) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.mcap"), folder.path().join("out.mcap"));
    let words = Text(&"some words".repeat(10_000)).encode();
    record(&input, &vec![("/chatter", Text::TYPE, words); 30]);
    let mut bytes = std::fs::read(&input).unwrap();
    bytes[2_000_000] ^= 0xff;
    std::fs::write(&input, &bytes).unwrap();
    assert_eq!(desensitize(&input, &folder.path().join("bag"), &[]).0, 2);
    assert_eq!(listing(folder.path()), ["in.mcap"]);

    std::fs::write(&input, &bytes[..1_550_000]).unwrap();
    let (status, _, notes) = desensitize(&input, &output, &[]);
    assert!(status == 0 && notes.contains("cut off at byte"), "{notes}");
    let summary = mcap::Summary::read(&std::fs::read(&output).unwrap()).unwrap().unwrap();
    assert_eq!(summary.stats.unwrap().message_count, 15);
}

#[test]
fn a_failure_names_its_true_cause_and_claims_no_output() {
    let Some(_) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in/in_0.mcap"), folder.path().join("out"));
    std::fs::create_dir(folder.path().join("in")).unwrap();
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let noise = |_| ("/noise", "a/msg/B", (0..1000).map(|_| rng.random()).collect());
    record(&input, &(0..2500).map(noise).collect::<Vec<_>>());
    // A limit on a file's size fails a write as a full disk does.
    for blocks in [1, 100, 2000] {
        let mut shell = std::process::Command::new("sh");
        shell.arg("-c").arg(format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"")).arg("sh");
        shell.arg(evaps_testkit::evaps().get_program()).arg("desensitize").args([&input, &output]);
        let (status, said, error) = outcome(&mut shell);
        assert!(status == 3 && said.is_empty() && error.contains("File too large"), "{error}");
    }
    std::fs::write(&input, "no recording").unwrap();
    let (status, said, error) = desensitize(input.parent().unwrap(), &output, &[]);
    assert!(status == 2 && said.is_empty() && error.contains("nothing was written"), "{error}");
    assert!(!output.exists());
}

#[test]
fn a_run_that_is_stopped_leaves_nothing_and_could_not_dump_core() {
    let Some(_) = weights() else { return };
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.mcap");
    // Its JSON overfills the pipe, so the run cannot end before the signal comes.
    let topic = "/camera".repeat(500);
    record(&input, &vec![(topic.as_str(), Image::TYPE, raw("mono8", (1, 1), 1, &[9])); 999]);
    for signal in [Signal::INT, Signal::TERM] {
        let mut evaps = evaps_testkit::evaps();
        evaps.arg("desensitize").arg(&input).arg(folder.path().join("out")).arg("--json");
        let mut child = Guard::spawn(evaps.stdout(Stdio::piped()).stderr(Stdio::null()));
        let mut lines = std::io::BufReader::new(child.0.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", child.0.id())).unwrap();
        let core = limits.lines().find(|line| line.contains("core")).unwrap();
        assert_eq!(core.split_whitespace().skip(4).take(2).collect::<Vec<_>>(), ["0", "0"]);
        child.signal(signal);
        assert!(lines.count() < 900 && !child.wait().success());
        assert_eq!(listing(folder.path()), ["in.mcap"]);
    }
}
