//! Damaged and missing stores, and `evaps store`.

use std::fs;
use std::os::unix::fs::FileExt;

use evaps_daemon::store::{Store, Which, upkeep};
use evaps_testkit::daemon::*;
use evaps_testkit::grid;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::store::{example, open, skill, steps, taught, teach, version};

const PAGE_BYTES: usize = 4096;

fn contents(store: &Store) -> (Vec<Value>, String) {
    (steps(store, "a", usize::MAX).unwrap(), store.approved(&skill("a")).unwrap().text)
}

/// A store's file as a kill leaves it, and as a stop does, and what it holds.
fn sound_files() -> ([Vec<u8>; 2], (Vec<Value>, String)) {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &grid::domain()).unwrap();
    (0..8).for_each(|number| drop(store.add(&skill("a"), &example(number, 6000)).unwrap()));
    store.remove(&skill("a"), Which::Position(3)).unwrap();
    store.add_edited(&skill("a"), version("move")).unwrap();
    store.approve(&skill("a"), 1).unwrap();
    let (held, read) = (contents(&store), || fs::read(folder.path().join("store.redb")).unwrap());
    let killed = read();
    drop(store);
    ([killed, read()], held)
}

#[test]
fn a_damaged_store_serves_what_it_held_or_is_refused_and_can_be_saved() {
    let ((files, held), mut rng) = (sound_files(), Xoshiro256PlusPlus::seed_from_u64(34));
    let mut refused = 0;
    for round in 0..40 {
        let mut bytes = files[round % 2].clone();
        let in_use =
            (0..).map(|_| rng.random_range(0..bytes.len())).find(|at| bytes[*at] != 0).unwrap();
        if round % 4 < 2 {
            bytes[in_use] ^= 1 << rng.random_range(0..8);
        } else {
            bytes[in_use / PAGE_BYTES * PAGE_BYTES..][..PAGE_BYTES].fill(0);
        }
        let [folder, saved] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let file = folder.path().join("store.redb");
        fs::write(&file, &bytes).unwrap();
        let findings = upkeep::check(&file, Some(&saved.path().join("store.redb"))).unwrap();
        match open(folder.path(), &grid::domain()) {
            Ok(store) => assert_eq!((contents(&store), &findings.damage), (held.clone(), &None)),
            Err(error) => {
                assert!(
                    error.message.contains("is damaged") && findings.damage.is_some(),
                    "{error}"
                );
                assert!(fs::read(&file).unwrap() == bytes, "round {round} changed the file");
                refused += 1;
            }
        }
        let saved = open(saved.path(), &grid::domain()).unwrap();
        assert_eq!(saved.approved(&skill("a")).is_ok(), findings.damage.is_none());
        let saved = steps(&saved, "a", 0).unwrap();
        let is_held = |step: &Value| held.0.iter().any(|held| held["state"] == step["state"]);
        assert!(saved.iter().all(is_held) && saved.len() + 1 >= held.0.len(), "{findings:?}");
        let lost = findings.lost.iter().filter(|record| record.starts_with("the example"));
        assert_eq!(saved.len() + lost.count(), held.0.len(), "{findings:?}");
    }
    assert!(refused >= 20, "{refused}");
}

#[test]
fn damage_under_a_running_daemon_is_named_and_a_saved_copy_mends_it() {
    let setup = Setup::new("");
    let first = setup.start();
    (1..=3).for_each(|number| drop(teach(&first.client, number, 400).unwrap()));
    drop(first);
    let (Served { client, process: _running }, path) =
        (setup.start(), setup.path("state/store.redb"));
    let label = br#"[2,{"skill":"s""#;
    let file = fs::File::options().write(true).open(&path).unwrap();
    for at in memchr::memmem::find_iter(&fs::read(&path).unwrap(), label) {
        file.write_all_at(b"damage", at as u64 + 300).unwrap();
    }
    let damaged = fs::read(&path).unwrap();

    assert_failure(&client.ask("teach", "task s"), "internal", "the example with id 2 of \"s\"");
    assert!(client.status()["warnings"].to_string().contains("store.redb is damaged"));
    let result = client.ask("synthesize", shown(&["move"]));
    assert!(result["not_stored"].as_str().unwrap().contains("damaged"), "{result}");
    let store =
        |words: &[&str]| setup.evaps(&[&["store", "--config", "evaps.toml"], words].concat());
    assert_eq!(store(&["backup", "copy"]).0, 3);
    let (status, said, _) = store(&["check", "--save", "saved"]);
    assert!(status == 1 && said.contains("lost: the example with id 2 of \"s\""), "{said}");
    assert!(fs::read(&path).unwrap() == damaged && !setup.path("copy").exists());

    assert_eq!(store(&["restore", "saved"]).0, 0);
    assert_eq!((taught(&client), &client.status()["warnings"]), (vec![1, 3], &json!([])));
    assert!(fs::read(setup.path("state/store.replaced-1.redb")).unwrap() == damaged);
}

#[test]
fn backup_and_restore_work_with_the_daemon_running_or_killed() {
    let setup = Setup::new("");
    let store =
        |words: &[&str]| setup.evaps(&[&["store", "--config", "evaps.toml"], words].concat());
    assert!(store(&["check"]).2.contains("check the path"));
    let Served { client, process } = setup.start();
    teach(&client, 1, 2).unwrap();
    assert_eq!(store(&["backup", "one"]).1, "one has 1 skill, 1 example and 0 programs\n");
    teach(&client, 2, 2).unwrap();
    assert_eq!([store(&["backup", "one"]).0, store(&["backup", "state", "--force"]).0], [2, 2]);
    assert_eq!(store(&["restore", "evaps.toml"]).0, 3);
    assert_eq!(taught(&client), [1, 2]);
    assert_eq!(store(&["restore", "one"]).0, 0);
    teach(&client, 3, 2).unwrap();
    assert_eq!(taught(&client), [1, 3]);
    assert_eq!(client.ask("teach", "list s")["ids"], json!([1, 3]));

    drop(process);
    assert_eq!(
        store(&["check"]).1,
        "state/store.redb is sound, and has 1 skill, 2 examples and 0 programs\n"
    );
    assert_eq!(store(&["backup", "one", "--force"]).0, 0);
    fs::remove_dir_all(setup.path("state")).unwrap();
    assert_eq!(store(&["restore", "one", "--store", "elsewhere"]).0, 0);
    assert!(setup.path("elsewhere/store.redb").exists());
    assert_eq!(store(&["restore", "one"]).0, 0);
    assert_eq!(taught(&setup.start().client), [1, 3]);
}

#[test]
fn a_deleted_state_folder_is_named_as_the_cause() {
    let setup = Setup::new("");
    let Served { client, process: _running } = setup.start();
    assert!(client.ask("teach", "begin s")["examples"].is_u64());
    client.put("step", r#"{"percepts": [], "action": "move"}"#);
    fs::remove_dir_all(setup.path("state")).unwrap();
    assert_failure(&client.ask("teach", "end"), "internal", "has been deleted");
    assert!(client.status()["warnings"].to_string().contains("has been deleted"));
    client.assert_serves();
}
