//! What the first release wrote still opens. `tests/released` has a file of each of its formats;
//! the task, the result and the bundle are tried in `tests/programs`.

use std::fs;
use std::path::PathBuf;

use evaps_core::synthesis::ResultDocument;
use evaps_testkit::checkout;
use evaps_testkit::daemon::*;
use serde_json::{Value, json};

fn released(name: &str) -> PathBuf {
    checkout().join("tests/released").join(name)
}

fn store_of_format_1() -> Vec<u8> {
    zstd::decode_all(&fs::read(released("store-1.redb.zst")).unwrap()[..]).unwrap()
}

fn with_store(bytes: &[u8]) -> Setup {
    let setup = Setup::new(&format!("domain = {:?}", released("domain-1.toml")));
    fs::create_dir(setup.path("state")).unwrap();
    fs::write(setup.path("state/store.redb"), bytes).unwrap();
    setup
}

#[track_caller]
fn assert_replies_as_released(client: &Client) {
    let replies = fs::read(released("store-1.replies.json")).unwrap();
    for (key, query, reply) in
        serde_json::from_slice::<Vec<(String, Value, Value)>>(&replies).unwrap()
    {
        assert_eq!(client.ask(&key, &query), reply, "{query}");
    }
}

#[test]
fn a_store_of_format_1_opens_whole_also_after_a_migration_was_cut_short() {
    let setup = with_store(&store_of_format_1());
    fs::write(setup.path("state/store.new"), &store_of_format_1()[..5000]).unwrap();
    assert_replies_as_released(&setup.start().client);
    assert!(setup.log().contains("migrated from format 1"), "{}", setup.log());
    let again = setup.start();
    assert_replies_as_released(&again.client);
    assert!(!setup.log().contains("migrated"), "{}", setup.log());
    let result = again.client.ask("teach", json!({"command": "synthesize", "skill": "park"}));
    assert_eq!(result["skill_version"], 3, "{result}");
}

#[test]
fn a_copy_of_a_store_of_format_1_is_a_backup() {
    let setup = with_store(b"lost");
    fs::write(setup.path("copy"), store_of_format_1()).unwrap();
    let checked = setup.evaps(&["store", "check", "--store", "copy"]).1;
    assert_eq!(checked, "copy is sound, and has 2 skills, 4 examples and 3 programs\n");
    assert_eq!(setup.evaps(&["store", "restore", "copy", "--store", "state"]).0, 0);
    assert_replies_as_released(&setup.start().client);
    assert!(fs::read(setup.path("copy")).unwrap() == store_of_format_1());
}

#[test]
fn a_released_config_domain_listing_and_result_are_read() {
    let setup = Setup::new("");
    let path = |name| released(name).display().to_string();
    let (status, summary, said) = setup.evaps(&["check-config", &path("config-1.toml")]);
    assert!(status == 0 && summary.contains("vizdoom"), "{summary}{said}");

    let (listing, domain) = (path("listing-1.txt"), path("domain-1.toml"));
    fs::write(setup.path("listing-1.txt"), "WHILE front clear:\n    FORWARD\nTURN_LEFT\n").unwrap();
    let [whole, bare] = [&*listing, "listing-1.txt"]
        .map(|file| setup.evaps(&["export", file, "--to", "bt", "--domain", &domain]));
    assert!(whole.0 == 0 && whole.1 == bare.1, "{whole:?}");

    let result = fs::read(released("result-1.json")).unwrap();
    let read: ResultDocument = serde_json::from_slice(&result).unwrap();
    assert_eq!(json!(read), serde_json::from_slice::<Value>(&result).unwrap());
}
