//! A real Neato's SQLite and ROS 1 bags, whole and damaged.

use std::fs;
use std::path::Path;

use evaps_testkit::{data, evaps, finished, python};
use evaps_wire::bag::Message;
use evaps_wire::ros;

use crate::bags::read;

const SQUARE: &str = "neato/sqlite/drive_square/drive_square_0.db3";

/// Each message's time, topic and bytes, in the order of time.
fn contents(messages: Vec<Message>) -> Vec<(u64, String, Vec<u8>)> {
    let all = messages.into_iter().map(|it| (it.log_time, it.channel.topic.clone(), it.data));
    let mut all: Vec<_> = all.collect();
    all.sort();
    all
}

fn synth(bag: &Path) -> (i32, String) {
    let (status, skill, _) = finished(evaps().arg("synth").arg(bag));
    (status, skill.replace(bag.to_str().unwrap(), "BAG"))
}

#[test]
fn each_sqlite_bag_gives_what_its_mcap_copy_gives() {
    let Some(folder) = data("neato") else { return };
    let names: Vec<_> = fs::read_dir(folder.join("mcap")).unwrap().map(Result::unwrap).collect();
    assert_eq!(names.len(), 5);
    for name in names.iter().map(fs::DirEntry::file_name) {
        let [copy, mut own] =
            ["mcap", "sqlite"].map(|it| contents(read(&folder.join(it).join(&name)).unwrap().0));
        own.retain(|(_, topic, _)| {
            ["/scan", "/cmd_vel", "/odom", "/tf_static"].contains(&&**topic)
        });
        assert!(own.len() > 100 && own == copy, "{name:?}");
    }
    let [copy, own] = ["mcap", "sqlite"].map(|it| synth(&folder.join(it).join("drive_square")));
    assert!(own.1.contains("FORWARD") && own == copy, "{own:?}");
}

#[test]
fn ros1_bags_give_the_scans_that_an_independent_reader_finds() {
    let (Some(folder), Some(mut python)) = (data("neato/ros1"), python()) else { return };
    let bags = ["obstacle_avoider_demo.bag", "test_drive.bag"].map(|name| folder.join(name));
    let script = "import sys, pathlib; from rosbags.highlevel import AnyReader
for path in sys.argv[1:]:
    with AnyReader([pathlib.Path(path)]) as bag:
        scans = [bag.deserialize(m, c.msgtype) for c, _, m in bag.messages() if c.topic == '/scan']
        print(bag.message_count, len(scans), sum(int((s.ranges > 1).sum()) for s in scans))";
    let (_, expected, errors) = finished(python.args(["-c", script]).args(&bags));
    let found = bags.each_ref().map(|bag| {
        let (messages, warnings) = read(bag).unwrap();
        assert_eq!(warnings, [""; 0]);
        let scans = messages.iter().filter(|it| it.channel.topic == "/scan").map(|it| {
            let scan = ros::from_ros1(&it.channel.type_name(), &it.data).unwrap().unwrap();
            ros::LaserScan::decode(&scan).unwrap().ranges.iter().filter(|it| **it > 1.0).count()
        });
        format!("{} {} {}\n", messages.len(), scans.clone().count(), scans.sum::<usize>())
    });
    assert_eq!(found.concat(), expected, "{errors}");
}

#[test]
fn desensitize_writes_both_formats_as_mcap() {
    let (Some(folder), Some(_)) = (data("neato"), data("models")) else { return };
    let out = tempfile::tempdir().unwrap();
    for name in ["sqlite/drive_square", "ros1/test_drive.bag"] {
        let (bag, copy) = (folder.join(name), out.path().join("copy.mcap"));
        let (status, _, said) = finished(evaps().arg("desensitize").args([&bag, &copy]));
        assert_eq!(status, 0, "{said}");
        let [before, after] = [&bag, &copy].map(|path| {
            let mut all = contents(read(path).unwrap().0);
            all.retain(|(_, topic, _)| ["/scan", "/cmd_vel", "/odom"].contains(&&**topic));
            all
        });
        assert!(before.len() > 100 && before == after, "{name}: {said}");
    }
}

#[test]
fn a_cut_file_gives_its_first_messages_and_damage_within_is_an_error() {
    let file = tempfile::Builder::new().prefix("a b?c#%20").tempfile().unwrap();
    for name in [SQUARE, "neato/ros1/obstacle_avoider_demo.bag"] {
        let Some(path) = data(name) else { return };
        let (mut bytes, (whole, _)) = (fs::read(&path).unwrap(), read(&path).unwrap());
        let most = &bytes[..bytes.len() * 19 / 20];
        for cut in [most.to_vec(), zstd::encode_all(most, 1).unwrap()] {
            fs::write(&file, cut).unwrap();
            let (messages, warnings) = read(file.path()).unwrap();
            assert!(warnings[0].contains("is cut off"), "{warnings:?}");
            assert!((whole.len() / 2..=whole.len()).contains(&messages.len()), "{warnings:?}");
            assert!(messages.iter().zip(&whole).all(|(found, right)| found.data == right.data));
        }
        let middle = bytes.len() / 2;
        bytes[middle..middle + 40_000].fill(0);
        fs::write(&file, bytes).unwrap();
        let error = read(file.path()).err().unwrap();
        assert!(error.message.contains("is damaged after"), "{error}");
    }
}

#[test]
fn the_log_that_a_power_cut_left_is_read_and_not_touched() {
    let (Some(bag), Some(mut python)) = (data(SQUARE), python()) else { return };
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("bag_0.db3");
    fs::write(&copy, fs::read(&bag).unwrap()).unwrap();
    let script = "import os, sqlite3, sys
bag = sqlite3.connect(sys.argv[1], isolation_level=None)
bag.execute('PRAGMA journal_mode = WAL')
bag.execute('INSERT INTO messages SELECT NULL, topic_id, timestamp, data FROM messages LIMIT 7')
os._exit(0)";
    assert!(python.args(["-c", script]).arg(&copy).status().unwrap().success());
    let files =
        || ["", "-wal", "-shm"].map(|end| fs::read(format!("{}{end}", copy.display())).unwrap());
    let before = files();
    assert_eq!(read(folder.path()).unwrap().0.len(), read(&bag).unwrap().0.len() + 7);
    assert!(files() == before);
}
