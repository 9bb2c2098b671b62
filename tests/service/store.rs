//! The store: what was acknowledged is there, whatever happened since.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::ErrorCode;
use evaps_daemon::Store;
use evaps_robot::sensing::SkillName;
use evaps_testkit::daemon::*;
use evaps_testkit::grid;
use evaps_vision::document::ExampleDocument;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use zenoh::Wait;

const MIB: u64 = 1 << 20;

fn skill(name: &str) -> SkillName {
    name.parse().unwrap()
}

/// Text that hardly compresses.
fn noise(seed: u64, bytes: usize) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..bytes / 16)
        .flat_map(|_| format!("{:016x}", rng.random::<u64>()).into_bytes())
        .map(char::from)
        .collect()
}

fn example(number: u64, picture_bytes: usize) -> ExampleDocument {
    let step = json!({"percepts": ["frontIsClear"], "state": {"x": number}, "depth": noise(number, picture_bytes)});
    serde_json::from_value(json!({"steps": [step]})).unwrap()
}

fn steps(store: &Store, name: &str, picture_bytes: usize) -> Vec<Value> {
    let examples = store.examples(&skill(name), picture_bytes).unwrap();
    examples.iter().map(|example| json!(example)["steps"][0].clone()).collect()
}

#[test]
fn examples_are_kept_by_skill_and_in_order() {
    let (folder, domain) = (tempfile::tempdir().unwrap(), grid::domain());
    let store = Store::open(folder.path(), MIB, &domain).unwrap();
    for (number, name) in [(1, "Tür"), (2, "tür 2"), (3, "TÜR"), (4, "tür")] {
        store.add(&skill(name), &example(number, 1600)).unwrap();
    }
    assert_eq!(store.remove(&skill("tür"), Some(2)), Ok(2));
    for absent in [Some(0), Some(3)] {
        assert_eq!(store.remove(&skill("tür"), absent).unwrap_err().code, ErrorCode::NotFound);
    }
    assert_eq!(Store::open(folder.path(), MIB, &domain).err().unwrap().code, ErrorCode::Busy);

    assert_eq!(store.skills().unwrap(), [("tür".to_owned(), 2), ("tür 2".to_owned(), 1)]);
    let kept = steps(&store, "tür", 1500);
    assert_eq!((&kept[0]["state"]["x"], &kept[1]["state"]["x"]), (&json!(1.0), &json!(4.0)));
    assert_eq!((&kept[0]["depth"], &kept[1]["depth"]), (&json!(noise(1, 1600)), &Value::Null));

    let changed = Domain::parse(&grid::DOMAIN.replace("frontIsClear", "bumped")).unwrap();
    store.configure(MIB, &changed);
    let adapted = &steps(&store, "tür", 0)[0];
    assert_eq!((&adapted["percepts"], &adapted["unknown"]), (&json!([]), &json!(["bumped"])));
}

#[test]
fn the_quota_bounds_the_file_and_removing_makes_room() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), MIB, &grid::domain()).unwrap();
    let add = |number| store.add(&skill("a"), &example(number, 40_000));
    let (count, error) = (0..).find_map(|number| Some((number, add(number).err()?))).unwrap();
    assert!(
        error.code == ErrorCode::TooLarge && error.message.contains("limits.store_mib"),
        "{error}"
    );
    assert!(count >= 25 && store.count(&skill("a")) == Ok(count as usize), "{count}");
    let on_disk = fs::metadata(folder.path().join("store.redb")).unwrap().blocks() * 512;
    assert!(on_disk < MIB + MIB / 4, "{on_disk}");
    assert_eq!((store.remove(&skill("a"), None), store.used_bytes()), (Ok(0), 0));
    assert_eq!(add(0), Ok(1));
}

#[test]
fn old_programs_make_way_for_new_ones() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), MIB, &grid::domain()).unwrap();
    store.add_program(Some(&skill("z")), b"of z", Vec::new()).unwrap();
    let used_after = |number: u32| {
        store.add_program(None, number.to_string().as_bytes(), Vec::new()).unwrap();
        store.used_bytes()
    };
    let used: Vec<u64> = (10..32).map(used_after).collect();
    assert!(used[18] < used[19] && used[19] == used[21], "{used:?}");
    let latest =
        |skill: Option<SkillName>| store.latest_program(skill.as_ref()).unwrap().unwrap().answer;
    assert_eq!((latest(None), latest(Some(skill("z")))), (b"31".to_vec(), b"of z".to_vec()));
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.redb");
    let database = redb::Database::create(&file).unwrap();
    let transaction = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, u64>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", 2).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let refusal = || {
        let opened = || Store::open(folder.path(), MIB, &grid::domain()).err().unwrap();
        // A child that another test is just starting holds a copy of the lock for a moment.
        evaps_testkit::wait_for("the lock", || {
            Some(opened()).filter(|error| error.code != ErrorCode::Busy)
        })
        .message
    };
    assert!(refusal().contains("format 2"));
    let damaged = noise(0, 8192);
    fs::write(&file, &damaged).unwrap();
    assert!(
        refusal().contains("store.redb") && refusal().contains("move it away"),
        "{}",
        refusal()
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
}

/// Teaches one example that is marked with `number`. `None` if the daemon has gone.
fn teach(client: &Client, number: u64, steps: u64) -> Option<Value> {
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

fn taught(client: &Client) -> Vec<u64> {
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
