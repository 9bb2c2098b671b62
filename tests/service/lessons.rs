//! A demonstration is whole and one client's, or it is not kept.

use std::fs;

use evaps_robot::bus::{self, Mode, ZenohSettings};
use evaps_testkit::daemon::*;
use evaps_testkit::{free_endpoint, grid};
use rustix::process::Signal;
use serde_json::{Value, json};
use zenoh::Wait;

const STEP: &str = r#"{"percepts": ["frontIsClear"], "action": "move"}"#;

fn as_client(client: &Client, name: &str, command: &str) -> Value {
    client.ask("teach", json!({"command": command, "skill": "s", "client": name}))
}

#[test]
fn a_client_with_a_name_owns_its_demonstration_and_undoes_only_its_own() {
    let setup = Setup::new("");
    let Served { client, process: _running } = setup.start();
    let show = |name| {
        as_client(&client, name, "begin");
        client.put("step", STEP);
        as_client(&client, name, "end")["ids"][0].clone()
    };
    let ids = [show("ann"), show("bob"), show("ann")];
    for id in [&ids[0], &ids[2]] {
        client.ask("teach", json!({"command": "remove", "skill": "s", "example_id": id}));
    }
    assert_eq!(client.ask("teach", "list s")["ids"], json!([ids[1]]));

    as_client(&client, "ann", "begin");
    for command in ["begin", "end", "discard"] {
        assert_failure(&as_client(&client, "bob", command), "busy", "\"ann\" is showing");
    }
    assert!(client.ask("teach", "begin s")["warnings"][0].as_str().unwrap().contains("discarded"));
    client.put("step", STEP);
    assert_failure(&as_client(&client, "ann", "end"), "bad_input", "another client");
    assert_eq!(client.ask("teach", "end"), json!({"format": 1, "examples": 2}));
}

#[test]
fn a_demonstration_is_refused_if_the_router_restarts_during_it() {
    let endpoint = free_endpoint();
    let start_router = || {
        ZenohSettings { mode: Mode::Router, ..ZenohSettings::listening(&[&endpoint]) }
            .open()
            .unwrap()
    };
    let router = start_router();
    let setup = Setup::new(&format!(
        "zenoh.mode = 'client'\nzenoh.listen = []\nzenoh.connect = ['{endpoint}']"
    ));
    let _running = setup.spawn();
    let client = Client::ready(&router, "r1");
    client.ask("teach", "begin s");
    client.put("step", STEP);
    // Another client's coming and going is no fault.
    Client::ready(&bus::connect(&[&endpoint]).unwrap(), "r1").session.close().wait().unwrap();
    assert_eq!(client.ask("teach", "end")["examples"], 1);

    client.ask("teach", "begin s");
    client.put("step", STEP);
    router.close().wait().unwrap();
    let client = Client::ready(&start_router(), "r1");
    client.put("step", STEP);
    assert_failure(&client.ask("teach", "end"), "world", "broke during it");
    assert_eq!(client.ask("teach", "list s")["examples"], 1);
}

#[test]
fn an_end_that_counts_other_steps_than_came_is_refused() {
    let setup = Setup::new("");
    let Served { client, process: _running } = setup.start();
    let end = |steps: u32| {
        client.ask("teach", "begin s");
        (0..2).for_each(|_| client.put("step", STEP));
        client.ask("teach", json!({"command": "end", "steps": steps}))
    };
    assert_failure(&end(3), "world", "2 steps came, not 3");
    assert_eq!(end(2)["examples"], 1);
}

#[test]
fn steps_with_no_recording_carry_a_warning_once_a_percept_is_renamed() {
    let setup = Setup::new("");
    let Served { client, process } = setup.start();
    client.ask("teach", "begin s");
    client.put("step", STEP);
    client.ask("teach", "end");
    assert!(client.ask("teach", "synthesize s")["warnings"].is_null());
    fs::write(setup.path("grid.toml"), grid::DOMAIN.replace("frontIsClear", "isFree")).unwrap();
    process.signal(Signal::HUP);
    client.wait_until("reloads", 1);
    for command in ["synthesize s", "list s"] {
        let reply = client.ask("teach", command);
        assert!(reply["warnings"][0].as_str().unwrap().contains("no recording"), "{reply}");
    }
}

#[test]
fn a_saved_listing_says_that_it_is_not_verified() {
    let setup = Setup::new("");
    let Served { client, process: _running } = setup.start();
    for action in ["move", "move", "turnLeft"] {
        client.ask("teach", "begin s");
        client.put("step", json!({"percepts": [], "action": action}).to_string());
        client.ask("teach", "end");
    }
    for words in [&["teach", "synthesize", "s", "--tolerate", "1"][..], &["skill", "show", "s"]] {
        let (_, listing, said) = setup.evaps(&[words, &["--config", "evaps.toml"]].concat());
        assert_eq!(listing, "# Not verified\nmove\n", "{said}");
    }
}
