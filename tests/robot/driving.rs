//! `evaps synth` on bags of driving, as robots and people really make them.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::skill::Skill;
use evaps_robot::sensing::Recording;
use evaps_testkit::finished;
use evaps_testkit::{data, evaps};
use serde_json::Value;

use crate::rover::{lessons, summary};

const LESSON: &str = "WHILE front clear:
    FORWARD
IF left clear:
    TURN_LEFT
ELSE:
    TURN_RIGHT
";

/// The exit status and the result, from a bag and the text of a domain.
fn synth(bag: &Path, domain: &str) -> (i32, Value) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("domain.toml"), domain).unwrap();
    let words = ["synth", "--json", "--engine=search", "--domain=domain.toml"];
    let (status, out, _) = finished(evaps().current_dir(&folder).args(words).arg(bag));
    (status, serde_json::from_str(&out).unwrap())
}

fn field(name: &str, edit: impl Fn(String) -> String) -> Option<(i32, Value)> {
    let domain = fs::read_to_string(data("field/lesson.toml")?).unwrap();
    Some(synth(&data(&format!("field/{name}.mcap.zstd"))?, &edit(domain)))
}

fn warns(result: &Value, words: &str) -> bool {
    result["warnings"].to_string().contains(words)
}

#[test]
fn one_lesson_is_learned_however_it_was_recorded() {
    let ways = [
        ("key-presses", Some("hold until the next")),
        ("slow-simulator", None),
        ("idle-publisher", Some("a second node sends zeros")),
        ("stick-drift", Some("rests off centre")),
        ("zero-is-far", Some("seems to send 0")),
    ];
    for (name, warning) in ways {
        let Some((status, result)) = field(name, |domain| domain) else { return };
        let best = &result["programs"][0];
        assert_eq!((status, best["indented"].as_str()), (0, Some(LESSON)), "{name}: {result}");
        assert_eq!(best["examples"], 6, "{name}");
        assert!(warning.is_none_or(|words| warns(&result, words)), "{name}: {result}");
    }
}

#[test]
fn a_turned_laser_is_named_and_the_base_frame_mends_it() {
    let in_base = |domain: String| domain.replace("angles =", "frame = 'Base'\nangles =");
    let Some((status, result)) = field("laser-backwards", in_base) else { return };
    assert_eq!((status, result["programs"][0]["indented"].as_str()), (0, Some(LESSON)));
    assert!(!warns(&result, "mounted"));
    let (_, result) = field("laser-backwards", |domain| domain).unwrap();
    assert!(warns(&result, "mounted at yaw 180 deg"), "{result}");
}

#[test]
fn a_dead_laser_teaches_nothing() {
    let Some((status, result)) = field("dead-laser", |domain| domain) else { return };
    assert!(status == 1 && warns(&result, "open_ground"), "{result}");
}

#[test]
fn a_clock_that_jumps_back_merges_no_demonstrations() {
    let Some(domain) = data("field/clock-jumps-back.toml") else { return };
    let bag = domain.with_extension("mcap.zstd");
    let (status, result) = synth(&bag, &fs::read_to_string(domain).unwrap());
    assert_eq!((status, &result["programs"][0]["examples"]), (0, &4.into()), "{result}");
    assert!(warns(&result, "clock jumps back"));
}

#[test]
fn a_robots_bag_needs_no_domain_and_gives_a_whole_skill() {
    let Some(bag) = data("field/laser-backwards.mcap.zstd") else { return };
    let (status, out, err) = finished(evaps().arg("synth").arg(&bag));
    assert_eq!(status, 0, "{out}{err}");
    let skill = Skill::parse(&out, None).unwrap();
    assert!(!skill.unverified && out.contains("laser mounting = yaw 180 deg"), "{out}");

    let (status, _, err) = finished(evaps().args(["synth", "--laser-topic=/scam"]).arg(&bag));
    assert!(status == 2 && err.contains("did you mean \"/scan\""), "{err}");
}

#[test]
fn a_stored_recording_follows_todays_rules_and_shows_any_damage() {
    let Some(bag) = data("field/stick-drift.mcap.zstd") else { return };
    let text = fs::read_to_string(data("field/lesson.toml").unwrap()).unwrap();
    let domain = Arc::new(Domain::parse(&text).unwrap());
    let first = lessons(&bag, None, &domain).unwrap().shown.remove(0);
    let mut bytes = first.recording.unwrap().to_bytes().unwrap();
    let recording = Recording::from_bytes(&bytes).unwrap();
    let steps = |domain: &Arc<Domain>| {
        summary(&recording.demonstration(domain).unwrap().demonstration, domain)
    };
    assert_eq!(steps(&domain), summary(&first.demonstration, &domain));
    assert!(steps(&domain).starts_with("+FORWARD"));
    let stricter = Domain::parse(&text.replace("farther_than = 0.6", "farther_than = 7")).unwrap();
    assert!(steps(&Arc::new(stricter)).starts_with("-FORWARD"));

    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    assert!(Recording::from_bytes(&bytes).unwrap_err().message.contains("damaged"));
}
