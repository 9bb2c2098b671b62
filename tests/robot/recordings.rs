//! Cutting recordings into demonstrations.

use std::path::Path;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_robot::sensing::bags::Lessons;

use crate::rover::{self, PARK, SHOWN, summary};

fn read(path: &Path, skill: Option<&str>, domain: &Domain) -> Result<(Vec<String>, Lessons)> {
    let lessons = rover::lessons(path, skill, domain)?;
    let shown = lessons.shown.iter().map(|shown| summary(&shown.demonstration, domain));
    Ok((shown.collect(), lessons))
}

#[test]
fn a_rovers_bag_gives_the_same_steps_however_it_is_written() {
    let domain = Domain::parse(&rover::domain_text()).unwrap();
    let park = Program::parse(PARK, &domain).unwrap().compile();
    let ways: [&[&str]; 7] = [
        &["--compression=FILE"],
        &["--compression=MESSAGE", "--stamped"],
        &["--compression=STORAGE", "--marks"],
        &["--storage=SQLITE3", "--compression=FILE"],
        &["--storage=SQLITE3", "--compression=MESSAGE"],
        &["--storage=ROS1", "--compression=BZ2", "--stamped"],
        &["--storage=ROS1", "--compression=LZ4", "--marks"],
    ];
    for options in ways {
        let folder = tempfile::tempdir().unwrap();
        let Some(bag) = rover::bag(folder.path(), options) else { return };
        let (shown, lessons) = read(&bag, None, &domain).unwrap();
        assert_eq!(shown, SHOWN, "{options:?}");
        assert!(
            lessons.warnings[0].ends_with("nothing has come on /scan"),
            "{:?}",
            lessons.warnings
        );
        for shown in lessons.shown.iter().map(|shown| &shown.demonstration) {
            assert!(shown.is_matched_by(&shown.replay(&park)) && shown.end.depth.is_some());
        }
    }
}

#[test]
fn scans_detections_and_switches_from_an_independent_writer() {
    let text = rover::domain_text()
        .replace("\"right clear\"]\nmax", "\"right clear\", 'box', 'bump']\nmax");
    let rules =
        "[sense.box]\ndetections = '/detections'\nclass = 'box'\n[sense.bump]\nbool = '/bumper'";
    let (domain, folder) = (Domain::parse(&(text + rules)).unwrap(), tempfile::tempdir().unwrap());
    let Some(bag) = rover::bag(folder.path(), &["--all-sensors"]) else { return };
    let (_, lessons) = read(&bag, None, &domain).unwrap();
    assert_eq!(lessons.warnings, [""; 0]);
    let shown = &lessons.shown[1].demonstration;
    assert_eq!(domain.percept_names(shown.observation(0).percepts), ["front clear", "left clear"]);
    assert_eq!(domain.percept_names(shown.observation(1).percepts), ["left clear", "box", "bump"]);
}

/// Each message is its time, its key under `evaps/r1`, and its text.
fn recording(messages: &[(u64, &str, &str)]) -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().suffix(".mcap").tempfile().unwrap();
    let mut writer = mcap::Writer::new(file.reopen().unwrap()).unwrap();
    for &(log_time, key, text) in messages {
        let channel_id =
            writer.add_channel(0, &format!("evaps/r1/{key}"), "json", &Default::default()).unwrap();
        let header =
            mcap::records::MessageHeader { channel_id, sequence: 0, log_time, publish_time: 0 };
        writer.write_to_known_channel(&header, text.as_bytes()).unwrap();
    }
    writer.finish().unwrap();
    file
}

#[test]
fn marks_choose_what_counts_and_time_gives_the_order() {
    let file = recording(&[
        (0, "action", "MOVE_LEFT"),
        (0, "teach", "end"),
        (1, "teach", r#"{"command": "begin", "skill": "Fire"}"#),
        (3, "action", "ATTACK"),
        (2, "percepts", r#"["ISTHERE Demon"]"#),
        (4, "teach", "end"),
        (5, "teach", "begin fire"),
        (6, "action", "MOVE_LEFT"),
        (7, "teach", "discard"),
        (8, "teach", "begin flee"),
        (9, "action", "MOVE_BACKWARD"),
        (10, "teach", "end"),
        (11, "teach", "begin fire"),
    ]);
    let domain = Domain::shipped("vizdoom").unwrap();
    let (shown, lessons) = read(file.path(), Some("FIRE"), &domain).unwrap();
    assert_eq!(shown, ["+ATTACK +"]);
    assert!(lessons.warnings[0].contains("`end` has no `begin`"), "{:?}", lessons.warnings);
    assert!(lessons.warnings[1].contains("`begin` has no `end`"));
    assert_eq!(read(file.path(), Some("flee"), &domain).unwrap().0, ["+MOVE_BACKWARD +"]);
    assert!(
        read(file.path(), None, &domain).unwrap_err().message.contains("choose one with --skill")
    );
}
