//! Teaching by driving, and what the daemon may then move.

use std::f64::consts::FRAC_PI_2;
use std::fs;

use evaps_core::error::ErrorCode;
use evaps_daemon::service::{Correction, RunState};
use evaps_daemon::{Config, Daemon};
use evaps_robot::bus;
use evaps_testkit::daemon::*;
use evaps_testkit::{checkout, wait_for};
use evaps_wire::ros::Bool;
use rustix::process::Signal;
use serde_json::json;
use zenoh::Wait;

use crate::rover::Rover;
use crate::store::skill;

const MOVING: &str = "domain = 'auto'\nallow_motion = true";
const ROAM: &str = "SKILL format 1\n\nUNTIL STOPPED:\n    FORWARD 2 m\n    TURN_LEFT 180 deg\n";

/// The service in this process, and a client and a rover that are linked to it.
fn in_process(setup: &Setup) -> (Daemon, Client, Rover) {
    let daemon = Daemon::start(Config::load(&setup.path("evaps.toml")).unwrap()).unwrap();
    let client = Client::ready(&bus::connect(&[&setup.endpoint]).unwrap(), "r1");
    let rover = Rover::new(&client.session, "scan");
    (daemon, client, rover)
}

#[test]
fn a_skill_is_taught_approved_run_and_corrected_over_the_keys() {
    let setup = Setup::new(MOVING);
    let Served { client, process } = setup.start();
    let (mut rover, park) = (Rover::new(&client.session, "scan"), json!({"skill": "park"}));
    rover.teach_parking(&client);
    let evaps = |words: &[&str]| setup.evaps(&[words, &["--config", "evaps.toml"]].concat());
    assert_eq!(evaps(&["teach", "list", "park"]).1.matches(" s\n").count(), 3);
    let (status, file, said) = evaps(&["teach", "synthesize", "park"]);
    assert!(status == 0 && file.starts_with("SKILL") && said.contains("version 1"), "{file}{said}");
    assert_eq!(evaps(&["skill", "show", "park"]).1, file);

    assert_failure(&client.ask("run", &park), "not_found", "no approved version");
    assert_failure(
        &client.ask("approve", with(park.clone(), "version", 2)),
        "not_found",
        "it has 1",
    );
    assert_eq!(client.ask("approve", with(park.clone(), "version", 1))["approved"], 1);
    rover.place(3.5, 1.5);
    assert_eq!(client.ask("run", &park)["state"], "running");
    assert_failure(&client.ask("run", &park), "busy", "`stop` it first");
    assert_eq!(rover.obey_to_end(&client)["state"], "finished", "{}", setup.log());
    assert!(
        (rover.gap() - 0.6).abs() < 0.15 && (rover.pose[2] - FRAC_PI_2).abs() < 0.2,
        "{:?}",
        rover.pose
    );

    rover.place(4.0, 0.0);
    let waiting = client.send("run", with(park.clone(), "wait", true));
    rover.obey_until("it to drive", |rover| rover.gap() < 3.5);
    assert_eq!(client.ask("stop", "")["stopped"], true);
    assert_eq!(rover.obey_to_end(&client)["state"], "stopped");
    assert!(rover.gap() > 3.0 && waiting.reply()["state"] == "stopped");

    let programs = client.programs();
    client.ask("run", &park);
    rover.obey_until("it to drive on", |rover| rover.gap() < 2.0);
    wait_for("the takeover", || {
        rover.steer(&client, 0.1, 0.0);
        (client.status()["run"]["state"] == "taken_over").then_some(())
    });
    rover.park(&client);
    rover.obey_until("the skill to be learned again", |_| !programs.is_empty());
    let relearned = next(&programs);
    assert_eq!(
        (&relearned["skill_version"], &relearned["programs"][0]["examples"]),
        (&json!(2), &json!(4))
    );
    let versions = evaps(&["skill", "versions", "park"]).1;
    assert!(versions.lines().next().unwrap().ends_with("APPROVED"), "{versions}");

    rover.place(4.0, 0.0);
    client.ask("run", &park);
    rover.obey_until("it to drive again", |rover| rover.gap() < 3.5);
    process.signal(Signal::TERM);
    rover.obey_until("a stop", |rover| rover.command == (0.0, 0.0));
    assert!(rover.gap() > 3.0);
}

#[test]
fn nothing_moves_without_allow_motion_or_unless_it_is_approved_as_unverified() {
    let (setup, roam) = (Setup::new("domain = 'auto'"), skill("roam"));
    let (daemon, client, _rover) = in_process(&setup);
    let service = daemon.service();
    service.add_version(&roam, &ROAM.replace("1\n", "1\nNOT VERIFIED\n")).unwrap();
    let version = json!({"skill": "roam", "version": 1});
    assert_failure(&client.ask("approve", &version), "bad_input", "not verified");
    assert_eq!(client.ask("approve", with(version, "unverified", true))["approved"], 1);
    assert_failure(&client.ask("run", json!({"skill": "roam"})), "bad_input", "allow_motion");
    assert!(service.drive("tab", 0.1, 0.0).unwrap_err().message.contains("allow_motion"));
    assert_eq!(client.ask("stop", "")["stopped"], false);
}

#[test]
fn the_conditions_of_the_approved_version_are_published_without_allow_motion() {
    let setup = Setup::new("domain = 'auto'\npublish_conditions = 'park'");
    let (daemon, client, mut rover) = in_process(&setup);
    let heard = client.session.declare_subscriber("evaps/conditions/near").wait().unwrap();
    rover.place(2.0, 0.0);
    for (version, limit, holds) in [(1, 1, false), (2, 3, true)] {
        let near = format!("near = nearest laser from -5 to 5 deg < {limit} m");
        let text = format!("SKILL format 1\nFORWARD UNTIL near\nWHERE:\n{near}");
        daemon.service().add_version(&skill("park"), &text).unwrap();
        client.ask("approve", json!({"skill": "park", "version": version, "unverified": true}));
        rover.obey_until("the condition", |_| {
            heard.drain().any(|it| Bool::decode(&it.payload().to_bytes()).unwrap().0 == holds)
        });
    }
    assert_eq!(rover.command, (0.0, 0.0));
}

#[test]
fn one_client_holds_the_stick_and_the_robot_stops_when_that_falls_silent() {
    let setup = Setup::new(MOVING);
    let (daemon, _client, mut rover) = in_process(&setup);
    let service = daemon.service();
    let drive = |rover: &mut Rover| {
        rover.obey_until("the stick", |rover| {
            service.drive("one", 0.2, 0.0).is_ok() && rover.command.0 > 0.0
        });
    };
    drive(&mut rover);
    assert_eq!(service.drive("two", 0.2, 0.0).unwrap_err().code, ErrorCode::Busy);
    rover.obey_until("the dead-man stop", |rover| rover.command == (0.0, 0.0));

    drive(&mut rover);
    assert!(service.stop());
    assert!(service.drive("one", 0.2, 0.0).unwrap_err().message.contains("let go"));
    rover.obey_until("the stop", |rover| rover.command == (0.0, 0.0));
    service.release("one");
    service.drive("two", 0.0, 0.0).unwrap();

    rover.obey_until("the senses", |_| service.snapshot().senses.laser.is_some());
    let sensors = service.snapshot().sensors;
    assert_eq!(Vec::from_iter(sensors.iter().map(|it| &*it.topic)), ["/scan", "/odom"]);
}

#[test]
fn a_correction_by_the_stick_waits_to_be_kept_and_a_removal_can_be_undone() {
    let (setup, roam) = (Setup::new(MOVING), skill("roam"));
    let (daemon, _client, mut rover) = in_process(&setup);
    let service = daemon.service();
    service.approve(&roam, service.add_version(&roam, ROAM).unwrap().number).unwrap();
    service.run(&roam).unwrap();
    rover.obey_until("it to drive", |rover| rover.pose[0] > 0.5);
    assert_eq!(service.begin("tab", &roam).unwrap_err().code, ErrorCode::Busy);
    rover.obey_until("a turn by hand", |rover| {
        service.drive("tab", 0.0, -0.8).is_ok() && rover.pose[2] < -1.0
    });
    service.release("tab");
    rover.obey_until("a rest", |rover| rover.command == (0.0, 0.0));
    let snapshot = service.snapshot();
    assert_eq!(
        (snapshot.run.unwrap().state, snapshot.correction),
        (RunState::TakenOver, Some(Correction { skill: roam.clone(), is_open: true }))
    );
    assert!(service.demonstrations(&roam).unwrap().is_empty());

    let id = service.keep_correction().unwrap().ids[0];
    assert!(service.demonstrations(&roam).unwrap()[0].log.takeover.is_some());
    wait_for("a second version", || (service.versions(&roam).unwrap().len() == 2).then_some(()));
    service.remove(&roam, id).unwrap();
    assert_eq!(service.skills().unwrap()[0].examples, 0);
    service.restore(&roam, id).unwrap();
    assert_eq!(service.demonstrations(&roam).unwrap()[0].id, id);
}

#[test]
fn a_laser_with_an_unusual_name_is_found_by_its_type() {
    let setup = Setup::new("domain = 'auto'");
    let Served { client, process: _running } = setup.start();
    assert!(client.status()["warnings"].to_string().contains("no sensor is heard"));
    let mut rover = Rover::new(&client.session, "front/lidar");
    let hears_it = || client.status()["inputs"].to_string().contains("/front/lidar");
    rover.obey_until("the laser to be found", |_| hears_it());
}

#[test]
fn recorded_examples_follow_a_renamed_percept_and_its_new_limit() {
    let setup = Setup::new("domain = 'cart.toml'");
    let domain = fs::read_to_string(checkout().join("tests/released/domain-1.toml")).unwrap();
    fs::write(setup.path("cart.toml"), &domain).unwrap();
    let Served { client, process } = setup.start();
    Rover::new(&client.session, "scan").teach_parking(&client);
    let first_step = || client.ask("teach", "task park")["examples"][0]["steps"][0].clone();
    assert_eq!(first_step()["percepts"], json!(["front clear"]));

    let reload = |count: u32, domain: String| {
        fs::write(setup.path("cart.toml"), domain).unwrap();
        process.signal(Signal::HUP);
        client.wait_until("reloads", count);
    };
    reload(1, domain.replace("front clear", "room ahead").replace("0.6", "0.65"));
    let expected = "DEF run m( WHILE c( room ahead c) w( FORWARD w) TURN_LEFT m)";
    assert_eq!(best(&client.ask("teach", "synthesize park")), expected);
    reload(2, domain.replace("0.6", "2.0"));
    assert_eq!(first_step(), json!({"percepts": [], "action": "FORWARD"}));
}
