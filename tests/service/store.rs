//! The store: what was acknowledged is there, whatever happened since.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{ErrorCode, Result};
use evaps_core::example::MAX_STEPS;
use evaps_daemon::store::{Content, Store, Version, Which};
use evaps_robot::sensing::SkillName;
use evaps_testkit::daemon::*;
use evaps_testkit::{grid, wait_for};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use zenoh::Wait;

const MIB: u64 = 1 << 20;

pub fn skill(name: &str) -> SkillName {
    name.parse().unwrap()
}

/// A child that another test is just starting holds a copy of the lock for a moment.
pub fn open(folder: &Path, domain: &Domain) -> Result<Store> {
    let is_free = |opened: &Result<_>| !opened.as_ref().is_err_and(|it| it.code == ErrorCode::Busy);
    wait_for("the lock", || Some(Store::open(folder, MIB, domain)).filter(is_free))
}

/// Text that hardly compresses.
fn noise(seed: u64, bytes: usize) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..bytes / 16)
        .flat_map(|_| format!("{:016x}", rng.random::<u64>()).into_bytes())
        .map(char::from)
        .collect()
}

fn example_of(steps: Value) -> [Content; 1] {
    [Content::Steps(serde_json::from_value(json!({"steps": steps})).unwrap())]
}

pub fn example(number: u64, picture_bytes: usize) -> [Content; 1] {
    let depth = noise(number, picture_bytes);
    example_of(json!([{"percepts": ["frontIsClear"], "state": {"x": number}, "depth": depth}]))
}

pub fn steps(store: &Store, name: &str, picture_bytes: usize) -> Result<Vec<Value>> {
    let examples = store.steps(&skill(name), picture_bytes)?;
    Ok(examples.iter().map(|example| json!(example)["steps"][0].clone()).collect())
}

pub fn version(text: &str) -> Version {
    Version { text: text.to_owned(), ..Version::default() }
}

#[test]
fn examples_are_kept_by_skill_and_in_order() {
    let (folder, domain) = (tempfile::tempdir().unwrap(), grid::domain());
    let store = open(folder.path(), &domain).unwrap();
    for (number, name) in [(1, "Tür"), (2, "tür 2"), (3, "TÜR"), (4, "tür")] {
        store.add(&skill(name), &example(number, 1600)).unwrap();
    }
    let ids = store.ids(&skill("tür")).unwrap();
    let removed = store.copy_out(&skill("tür"), ids[1]).unwrap();
    assert_eq!(store.remove(&skill("tür"), Which::Position(2)), Ok(2));
    let of_another_skill = store.ids(&skill("tür 2")).unwrap()[0];
    for absent in
        [Which::Position(0), Which::Position(3), Which::Id(ids[1]), Which::Id(of_another_skill)]
    {
        assert_eq!(store.remove(&skill("tür"), absent).unwrap_err().code, ErrorCode::NotFound);
    }
    assert_eq!(Store::open(folder.path(), MIB, &domain).err().unwrap().code, ErrorCode::Busy);

    let skills = store.skills().unwrap().into_iter().map(|skill| (skill.name, skill.examples));
    assert_eq!(skills.collect::<Vec<_>>(), [(skill("tür"), 2), (skill("tür 2"), 1)]);
    let kept = steps(&store, "tür", 2500).unwrap();
    assert_eq!((&kept[0]["state"]["x"], &kept[1]["state"]["x"]), (&json!(1.0), &json!(4.0)));
    assert_eq!((&kept[0]["depth"], &kept[1]["depth"]), (&json!(noise(1, 1600)), &Value::Null));

    assert_eq!(store.put_back(&skill("tür"), &removed), Ok(3));
    assert_eq!(store.ids(&skill("tür")), Ok(ids));
    assert_eq!(steps(&store, "tür", usize::MAX).unwrap()[1]["depth"], noise(3, 1600));

    let changed = Domain::parse(&grid::DOMAIN.replace("frontIsClear", "bumped")).unwrap();
    store.configure(MIB, &changed);
    let adapted = &steps(&store, "tür", 0).unwrap()[0];
    assert_eq!((&adapted["percepts"], &adapted["unknown"]), (&json!([]), &json!(["bumped"])));
    assert_eq!(store.examples(&skill("tür"), 0).unwrap()[0].stale, ["bumped"]);
}

#[test]
fn steps_are_stale_while_the_rule_of_a_percept_is_another() {
    let (folder, rover) = (tempfile::tempdir().unwrap(), Domain::shipped("rover").unwrap());
    let store = open(folder.path(), &rover).unwrap();
    store.add(&skill("a"), &example_of(json!([{"percepts": ["front clear"]}]))).unwrap();
    let stale_under = |source: &str| {
        store.configure(MIB, &Domain::parse(source).unwrap());
        store.examples(&skill("a"), 0).unwrap().remove(0).stale
    };
    assert_eq!(stale_under(&rover.source.replace("than = 0.6", "than = 0.9")), ["front clear"]);
    assert!(stale_under(&format!("# A new comment.\n{}", rover.source)).is_empty());
}

#[test]
fn pictures_count_at_their_size_however_well_they_compress() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &grid::domain()).unwrap();
    let mapped = example_of(json!([{"percepts": [], "map": "A".repeat(400_000)}]));
    (0..5).for_each(|_| drop(store.add(&skill("a"), &mapped).unwrap()));
    let read = steps(&store, "a", 1_000_000).unwrap();
    let has_map: Vec<bool> = read.iter().map(|step| step["map"].is_string()).collect();
    assert_eq!(has_map, [true, true, false, false, false]);
}

#[test]
fn the_example_that_would_take_a_skill_past_its_steps_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &grid::domain()).unwrap();
    let add = |steps| store.add(&skill("a"), &[Content::Recording(vec![7], steps)]);
    add(MAX_STEPS - 1).unwrap();
    assert!(add(2).unwrap_err().message.contains("limit of 200000 steps"));
    assert_eq!(add(1).unwrap().1, 2);
}

#[test]
fn the_quota_bounds_the_file_and_removing_makes_room() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &grid::domain()).unwrap();
    let add = |number| store.add(&skill("a"), &example(number, 40_000)).map(|(_, count)| count);
    let (count, error) = (0..).find_map(|number| Some((number, add(number).err()?))).unwrap();
    assert!(
        error.code == ErrorCode::TooLarge && error.message.contains("limits.store_mib"),
        "{error}"
    );
    assert!(count >= 25 && store.ids(&skill("a")).unwrap().len() == count as usize, "{count}");
    let on_disk = fs::metadata(folder.path().join("store.redb")).unwrap().blocks() * 512;
    assert!(on_disk < MIB + MIB / 4, "{on_disk}");
    assert_eq!((store.remove(&skill("a"), Which::All), store.used_bytes()), (Ok(0), 0));
    assert_eq!(add(0), Ok(1));
}

#[test]
fn old_versions_make_way_for_new_ones_but_the_approved_one_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (store, name) = (open(folder.path(), &grid::domain()).unwrap(), skill("a"));
    let add =
        |name, number: u64| store.add_edited(name, version(&number.to_string())).unwrap().number;
    let other = skill("z");
    assert_eq!([add(&other, 0), add(&name, 1), add(&name, 2)], [1, 1, 2]);
    assert!(store.approved(&name).unwrap_err().message.contains("no approved version"));
    assert!(store.approve(&name, 3).unwrap_err().message.contains("it has 1, 2"));
    store.approve(&name, 2).unwrap();
    (3..=25).for_each(|number| assert_eq!(add(&name, number), number));
    drop(store);

    let store = open(folder.path(), &grid::domain()).unwrap();
    let numbers: Vec<u64> = store.versions(&name).unwrap().iter().map(|it| it.number).collect();
    assert_eq!(numbers, Vec::from_iter([2].into_iter().chain(6..=25)));
    assert_eq!(store.approved(&name).unwrap().text, "2");
    assert_eq!(store.versions(&other).unwrap().len(), 1);
}

#[test]
fn a_newer_store_or_another_file_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.redb");
    let database = redb::Database::create(&file).unwrap();
    let transaction = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, u64>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", 3).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let newer = fs::read(&file).unwrap();
    for (bytes, words) in
        [(newer, "format 3"), (noise(0, 8192).into(), "damaged"), (Vec::new(), "damaged")]
    {
        fs::write(&file, &bytes).unwrap();
        let refusal = open(folder.path(), &grid::domain()).err().unwrap().message;
        assert!(refusal.contains("store.redb") && refusal.contains(words), "{refusal}");
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
}

/// Teaches one example that is marked with `number`. `None` if the daemon has gone.
pub fn teach(client: &Client, number: u64, steps: u64) -> Option<Value> {
    let command = |verb: &str| client.send("teach", json!({"command": verb, "skill": "s"})).maybe();
    command("begin")?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(number);
    for _ in 0..steps {
        let state = json!({"x": number, "y": rng.random::<f64>(), "angle": rng.random::<f64>()});
        let step = json!({"percepts": [], "state": state, "action": "move"});
        let put = client.session.put(client.key("step"), step.to_string());
        put.congestion_control(zenoh::qos::CongestionControl::Block).wait().ok()?;
    }
    command("end")
}

pub fn taught(client: &Client) -> Vec<u64> {
    let task = client.ask("teach", json!({"command": "task", "skill": "s"}));
    let examples = task["examples"].as_array().into_iter().flatten();
    examples.map(|example| example["steps"][0]["state"]["x"].as_f64().unwrap() as u64).collect()
}

#[test]
fn no_acknowledged_example_is_lost_to_a_kill() {
    let (setup, mut rng) = (Setup::new(""), Xoshiro256PlusPlus::seed_from_u64(6));
    let mut acknowledged: Vec<u64> = Vec::new();
    for round in 0..6 {
        let Served { client, process } = setup.start();
        let kept = taught(&client);
        assert!(
            acknowledged.iter().all(|number| kept.contains(number)),
            "{acknowledged:?} {kept:?}"
        );
        let is_kept = move |number: &u64| {
            teach(&client, *number, 2).is_some_and(|reply| reply["examples"].is_u64())
        };
        assert!(is_kept(&(round * 1000)));
        acknowledged.push(round * 1000);
        let teacher = std::thread::spawn(move || {
            (round * 1000 + 1..).take_while(is_kept).collect::<Vec<_>>()
        });
        std::thread::sleep(Duration::from_millis(rng.random_range(0..150)));
        drop(process);
        acknowledged.extend(teacher.join().unwrap());
    }
}

#[test]
fn a_write_that_the_disk_refuses_loses_nothing_and_stops_nothing() {
    let setup = Setup::new("");
    let first = setup.start();
    assert_eq!(teach(&first.client, 0, 1).unwrap()["examples"], 1);
    drop(first);

    // A limit on the size of files stands in for a full disk, which only root could make.
    let blocks = fs::metadata(setup.path("state/store.redb")).unwrap().len() / 512;
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$@""#), "sh"]);
    limited.arg(setup.command().get_program()).args(setup.command().get_args());
    let full = setup.start_as(limited.stderr(std::process::Stdio::null()));
    let mut replies = (1..).map(|number| (number, teach(&full.client, number, 100).unwrap()));
    let (refused, reply) = replies.find(|(_, reply)| reply["error"].is_object()).unwrap();
    assert_failure(&reply, "too_large", "is full");
    assert_eq!(taught(&full.client), Vec::from_iter(0..refused));
    full.client.assert_serves();
    drop(full);

    let after = setup.start();
    assert_eq!(teach(&after.client, refused, 1).unwrap()["examples"], refused + 1);
}
