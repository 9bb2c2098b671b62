//! The remote world, against ViZDoom and against worlds that misbehave.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use evaps_core::domain::{Action, Domain};
use evaps_core::error::ErrorCode;
use evaps_core::world::{Pictures, World};
use evaps_robot::bus::{self, RemoteWorld, Session, ZenohSettings};
use evaps_testkit::doom::{self, Doom};
use evaps_testkit::{PATIENCE, free_endpoint};
use evaps_vision::privacy::Gate;
use evaps_wire::Stamp;
use evaps_wire::ros::{Header, Image};
use rustix::process::Signal;
use serde_json::{Value, json};
use zenoh::Wait;

fn remote(endpoint: &str, key: &str) -> RemoteWorld {
    let domain = Arc::new(Domain::shipped("vizdoom").unwrap());
    let session = bus::connect(&[endpoint]).unwrap();
    RemoteWorld::new(&session, key, domain, Gate::dropping()).unwrap().with_timeout(PATIENCE)
}

/// A world that answers each request with `reply(session, request, a plain reply)`.
fn scripted(
    reply: impl Fn(&Session, Value, Value) -> Value + Send + Sync + 'static,
) -> (Session, RemoteWorld) {
    let endpoint = free_endpoint();
    let session = ZenohSettings::listening(&[&endpoint]).open().unwrap();
    let (own, clock) = (session.clone(), AtomicI32::new(1));
    let queryable = session.declare_queryable("w/*").callback(move |query| {
        let request = serde_json::from_slice(&query.payload().unwrap().to_bytes()).unwrap();
        let stamp = json!({"sec": clock.fetch_add(1, Ordering::Relaxed), "nanosec": 0});
        let plain = json!({"episode": 7, "stamp": stamp, "percepts": [], "pictures": ["depth"]});
        query.reply(query.key_expr(), reply(&own, request, plain).to_string()).wait().unwrap();
    });
    queryable.background().wait().unwrap();
    (session, remote(&endpoint, "w"))
}

/// Publishes one pixel of `sec` millimetres, stamped `sec`.
fn put_depth(session: &Session, sec: i64) {
    let header = Header { stamp: Stamp { sec: sec as i32, nanosec: 0 }, frame_id: "" };
    let data = &(sec as u16).to_le_bytes();
    let image = Image {
        header,
        height: 1,
        width: 1,
        encoding: "16UC1",
        is_bigendian: false,
        step: 2,
        data,
    };
    session.put("w/depth", image.encode()).wait().unwrap();
}

#[test]
fn vizdoom_sends_the_pictures_that_are_asked_for_and_its_death_is_an_error() {
    let Some(mut doom) = Doom::start() else { return };
    let mut world = remote(&doom.endpoint, doom::KEY);
    let start = world.reset(&json!({"seed": 17}), Pictures::Context).unwrap();
    assert!(start.depth.is_some() && start.map.is_some() && start.camera.is_none());
    for _ in 0..50 {
        assert!(world.step(Action(4), Pictures::Context).unwrap().map.is_some());
    }
    assert!(world.step(Action(0), Pictures::None).unwrap().depth.is_none());
    assert_eq!(world.gate().counters().dropped_by_mode, 0, "no camera frame was needed");
    world.step(Action(0), Pictures::All).unwrap();
    assert_eq!(world.gate().counters().dropped_by_mode, 1);
    assert_eq!(world.counters().pictures_missing, 0);

    let refused = world.reset(&json!("kitchen"), Pictures::Context).unwrap_err();
    assert_eq!(refused.code, ErrorCode::BadInput, "{refused}");
    world.reset(&json!({"seed": 17}), Pictures::None).unwrap();
    remote(&doom.endpoint, doom::KEY).reset(&json!({"seed": 1}), Pictures::None).unwrap();
    let disturbed = world.step(Action(0), Pictures::None).unwrap_err();
    assert!(
        disturbed.code == ErrorCode::World && disturbed.message.contains("not the latest"),
        "{disturbed}"
    );

    world.reset(&json!({"seed": 17}), Pictures::None).unwrap();
    doom.process.signal(Signal::KILL);
    doom.process.wait();
    let dead = world.step(Action(0), Pictures::None).unwrap_err();
    assert!(dead.code == ErrorCode::World && dead.message.contains("went away"), "{dead}");
}

#[test]
fn a_picture_with_another_stamp_is_missing_and_waiting_for_such_is_bounded() {
    let (_session, mut world) = scripted(|session, _, reply| {
        let sec = reply["stamp"]["sec"].as_i64().unwrap();
        put_depth(session, sec + 1);
        if sec == 1 {
            put_depth(session, sec);
        }
        reply
    });
    let start = world.reset(&json!(0), Pictures::Context).unwrap();
    assert_eq!(start.depth.unwrap().metres(), [0.001]);
    let began = Instant::now();
    for _ in 0..400 {
        assert!(world.step(Action(0), Pictures::Context).unwrap().depth.is_none());
    }
    assert_eq!(world.counters().pictures_missing, 400);
    // A full wait for each would take 200 s.
    assert!(began.elapsed() < Duration::from_secs(60));
}

#[test]
fn a_world_that_knows_no_list_of_pictures_is_asked_for_all() {
    let (_session, mut world) = scripted(|session, request, mut reply| {
        if request["pictures"].is_array() {
            return json!({"format": 1, "error": {"code": "bad_input", "message": "no lists"}});
        }
        put_depth(session, reply["stamp"]["sec"].as_i64().unwrap());
        reply["deterministic"] = false.into();
        reply
    });
    assert!(world.is_deterministic());
    assert_eq!(world.reset(&json!(0), Pictures::Context).unwrap().depth.unwrap().metres(), [0.002]);
    assert_eq!(world.step(Action(0), Pictures::Context).unwrap().depth.unwrap().metres(), [0.003]);
    assert!(!world.is_deterministic());
}

#[test]
fn each_breach_of_the_protocol_is_named() {
    let (_session, mut world) = scripted(|_, request, mut reply| {
        match request["action"].as_str() {
            Some("MOVE_FORWARD") => reply = json!("fine"),
            Some("MOVE_BACKWARD") => reply["episode"] = 8.into(),
            Some("MOVE_LEFT") => reply["percepts"] = json!(["ISTHERE Demn"]),
            Some("MOVE_RIGHT") => reply["stamp"]["sec"] = 0.into(),
            Some(_) => reply["state"] = json!({"x": "far"}),
            None => reply["pictures"] = json!([]),
        }
        reply
    });
    let expected =
        ["breaks the protocol", "a reply for 8", "ISTHERE Demon", "stamps do not rise", "state.x"];
    for (action, expected) in (0..).zip(expected) {
        world.reset(&json!(0), Pictures::Context).unwrap();
        let error = world.step(Action(action), Pictures::Context).unwrap_err();
        assert!(error.code == ErrorCode::World && error.message.contains(expected), "{error}");
    }
}

#[test]
fn an_absent_or_silent_world_is_an_error() {
    let endpoint = free_endpoint();
    let error = bus::connect(&[&endpoint]).unwrap_err();
    assert!(error.message.contains(&endpoint) && error.exit_status() == 3, "{error}");

    let session = ZenohSettings::listening(&[&endpoint]).open().unwrap();
    let error = remote(&endpoint, "w").reset(&json!(0), Pictures::None).unwrap_err();
    assert!(
        error.code == ErrorCode::World && error.message.contains("nothing answers on w/reset"),
        "{error}"
    );

    let _unread = session.declare_queryable("w/reset").wait().unwrap();
    let mut world = remote(&endpoint, "w").with_timeout(Duration::from_millis(200));
    let error = world.reset(&json!(0), Pictures::None).unwrap_err();
    assert!(error.code == ErrorCode::World && error.message.contains("no reply"), "{error}");
}
