//! Reading other people's bags.

use std::path::{Path, PathBuf};

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_testkit::data;
use evaps_wire::bag::{Bag, Entry, Message, is_recording};
use evaps_wire::ros::{self, Text};
use serde_json::Value;

pub fn read(path: &Path) -> Result<(Vec<Message>, Vec<String>)> {
    let (mut bag, mut messages) = (Bag::open(path)?, Vec::new());
    for entry in &mut bag {
        if let Entry::Message(message) = entry? {
            messages.push(message);
        }
    }
    Ok((messages, bag.warnings().to_vec()))
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.is_file() && is_recording(path))
}

#[test]
fn every_file_is_read() {
    let Some(folder) = data("mcap") else { return };
    let (rover, mut count) = (Domain::shipped("rover").unwrap(), 0);
    for path in files(&folder) {
        count += 1;
        assert_eq!(read(&path).unwrap().1, [""; 0], "{path:?}");
        if let Err(error) = crate::rover::lessons(&path, None, &rover) {
            assert!(
                error.message.contains("no command on /cmd_vel makes a step; it has "),
                "{error}"
            );
        }
    }
    assert!(count > 190, "{count}");
}

#[test]
fn the_conformance_suite_gives_its_expected_messages() {
    let Some(folder) = data("mcap/conformance") else { return };
    for path in files(&folder) {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let records = expected["records"].as_array().unwrap().iter();
        let expected = records.filter(|record| record["type"] == "Message").map(|record| {
            let fields = &record["fields"];
            (fields[1][1].clone(), fields[2][1].clone())
        });
        let found = read(&path).unwrap().0.into_iter().map(|message| {
            (message.data.iter().map(u8::to_string).collect(), message.log_time.to_string().into())
        });
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{path:?}");
    }
}

#[test]
fn folders_give_as_many_messages_as_their_metadata_counts() {
    let Some(folder) = data("mcap") else { return };
    let counts = [
        ("bagel-file-zstd", 6),
        ("nav2-zstd", 693),
        ("rosbag2/wbag", 6074),
        ("rosbags-rs/test_bag_mcap", 188),
        ("rosbags-rs/test_bag_sqlite3", 188),
    ];
    for (name, count) in counts {
        assert_eq!(read(&folder.join(name)).unwrap().0.len(), count, "{name}");
    }
}

#[test]
fn messages_from_other_writers_decode() {
    let Some(folder) = data("mcap") else { return };
    let mut types = std::collections::BTreeSet::new();
    for name in ["rerun", "nav2-zstd", "rosbags-rs/test_bag_mcap"] {
        for Message { channel, data, .. } in read(&folder.join(name)).unwrap().0 {
            let decoded = match &*channel.type_name() {
                ros::Bool::TYPE => ros::Bool::decode(&data).map(drop),
                ros::CompressedImage::TYPE => ros::CompressedImage::decode(&data).map(drop),
                ros::Image::TYPE => ros::Image::decode(&data).map(drop),
                ros::LaserScan::TYPE => ros::LaserScan::decode(&data).map(drop),
                ros::OccupancyGrid::TYPE => ros::OccupancyGrid::decode(&data).map(drop),
                ros::Twist::TYPE => ros::Twist::decode(&data).map(drop),
                ros::TwistStamped::TYPE => ros::TwistStamped::decode(&data).map(drop),
                Text::TYPE => Text::decode(&data).map(drop),
                _ => continue,
            };
            assert_eq!(decoded, Ok(()), "{name} {}", channel.topic);
            types.insert(channel.type_name());
        }
    }
    assert!(types.len() >= 7, "{types:?}");
}

#[test]
fn parts_with_no_metadata_are_read_in_the_order_of_their_numbers() {
    let Some(parts) = data("mcap/rosbag2/reindex_test_bags/multiple_files") else { return };
    let folder = tempfile::tempdir().unwrap();
    for part in 0..3 {
        let copy = folder.path().join(format!("bag_{}.mcap", part + 9));
        std::fs::copy(parts.join(format!("multiple_files_{part}.mcap")), copy).unwrap();
    }
    std::fs::write(folder.path().join("bag_12.mcap"), "").unwrap();
    let (messages, warnings) = read(folder.path()).unwrap();
    assert_eq!(messages.len(), read(&parts).unwrap().0.len());
    assert!(messages.len() > 1000 && messages.is_sorted_by_key(|message| message.log_time));
    assert!(warnings[0].contains("bag_12.mcap is cut off at byte 0"), "{warnings:?}");
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_messages_and_says_where_it_ended() {
    let Some(folder) = data("mcap") else { return };
    let cut = tempfile::NamedTempFile::new().unwrap();
    for (name, stride) in
        [("rosbag2/talker/talker.mcap", 13), ("rosbag2/cdr_test/cdr_test_0.mcap", 37)]
    {
        let (bytes, (whole, _)) =
            (std::fs::read(folder.join(name)).unwrap(), read(&folder.join(name)).unwrap());
        let mut most = 0;
        for length in (0..bytes.len()).step_by(stride) {
            std::fs::write(&cut, &bytes[..length]).unwrap();
            let (messages, warnings) = read(cut.path()).unwrap();
            assert!(messages.iter().zip(&whole).all(|(found, right)| found.data == right.data));
            assert!(
                messages.len() >= most && warnings[0].contains(&format!("at byte {length};")),
                "{warnings:?}"
            );
            most = messages.len();
        }
        assert_eq!(most, whole.len());
    }
}

fn written(compression: Option<mcap::Compression>) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    let options = mcap::WriteOptions::new().compression(compression).chunk_size(Some(500));
    let mut writer = options.create(&mut bytes).unwrap();
    let channel_id = writer.add_channel(0, "/chatter", "cdr", &Default::default()).unwrap();
    for sequence in 0..100 {
        let header =
            mcap::records::MessageHeader { channel_id, sequence, log_time: 0, publish_time: 0 };
        writer
            .write_to_known_channel(&header, &Text(&format!("message {sequence}")).encode())
            .unwrap();
    }
    writer.finish().unwrap();
    drop(writer);
    bytes.into_inner()
}

#[test]
fn every_compression_survives_a_cut_and_zeros_after_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for compression in [None, Some(mcap::Compression::Lz4), Some(mcap::Compression::Zstd)] {
        let bytes = written(compression);
        std::fs::write(&file, &bytes).unwrap();
        assert_eq!(read(file.path()).unwrap().0.len(), 100);
        for zeros in [0, 4096] {
            std::fs::write(&file, [&bytes[..bytes.len() / 2], &vec![0; zeros]].concat()).unwrap();
            let (messages, warnings) = read(file.path()).unwrap();
            assert!(
                (30..90).contains(&messages.len()) && warnings[0].contains("cut off"),
                "{warnings:?}"
            );
        }
    }
}

#[test]
fn damage_inside_a_closed_file_is_an_error() {
    let (file, mut bytes) = (tempfile::NamedTempFile::new().unwrap(), written(None));
    let place = bytes.windows(10).position(|window| window == b"message 50").unwrap();
    bytes[place] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    assert!(read(file.path()).err().unwrap().message.contains("is damaged before byte"));
}
