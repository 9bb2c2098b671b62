//! Several daemons on one router: crosstalk, offloading and credentials.

use std::fs;
use std::process::Command;

use evaps_robot::bus::{self, Auth, Mode, Session, Tls, ZenohSettings};
use evaps_testkit::daemon::*;
use evaps_testkit::{Guard, free_endpoint, free_port, skip, wait_for};
use serde_json::{Value, json};
use zenoh::Wait;

fn router(endpoint: &str) -> Session {
    ZenohSettings { mode: Mode::Router, ..ZenohSettings::listening(&[endpoint]) }.open().unwrap()
}

fn member(router: &str, robot: &str, extra: &str) -> (Guard, Setup) {
    let zenoh = format!("zenoh.mode = 'client'\nzenoh.listen = []\nzenoh.connect = ['{router}']\n");
    let setup = Setup::named(robot, &(zenoh + extra));
    (Guard::spawn(&mut setup.command()), setup)
}

#[test]
fn each_daemon_on_a_late_and_restarted_router_gets_its_own_program() {
    let endpoint = free_endpoint();
    // One name begins with another.
    let robots = [("r1", "move"), ("r10", "turnLeft"), ("r2", "pickMarker")];
    let members = robots.map(|(robot, _)| member(&endpoint, robot, ""));
    for (_, setup) in &members {
        wait_for("a daemon to wait", || {
            setup.log().contains("waiting for the router").then_some(())
        });
    }
    for round in 0..2 {
        let session = router(&endpoint);
        let clients = robots.map(|(robot, _)| Client::ready(&session, robot));
        let published = clients.each_ref().map(Client::programs);
        // A subscription has arrived by the time that a later query is answered.
        clients.iter().for_each(|client| drop(client.status()));
        let task = |index: usize| shown(&[robots[index].1, "putMarker"][..=round]);
        let pending = [0, 1, 2].map(|index| clients[index].send("synthesize", task(index)));
        for ((pending, published), (_, action)) in pending.into_iter().zip(&published).zip(robots) {
            let result = pending.reply();
            assert_eq!(
                best(&result),
                format!("DEF run m( {action}{} m)", " putMarker".repeat(round))
            );
            assert_eq!(next(published), result);
        }
        assert!(published.iter().all(flume::Receiver::is_empty));
        session.close().wait().unwrap();
    }
}

#[test]
fn a_small_robot_offloads_its_job_and_falls_back_to_itself() {
    let endpoint = free_endpoint();
    let session = router(&endpoint);
    let _grid = serve_grid(&session);
    let _small =
        member(&endpoint, "small", &format!("world = '{WORLD}'\nfleet.offload_to = 'base'"));
    let (process, setup) = member(&endpoint, "base", "domain = 'rover'\nfleet.assist = true");
    let [small, base] = ["small", "base"].map(|robot| Client::ready(&session, robot));
    let solved_by = |task: Value| {
        let result = small.ask("synthesize", with(task, "id", "mine"));
        assert_eq!((best(&result), &result["id"]), ("DEF run m( turnLeft m)", &json!("mine")));
        assert_eq!(small.ask("program", ""), result);
        result["assisted_by"].clone()
    };
    assert_eq!(solved_by(shown(&["turnLeft"])), "base");
    assert_eq!(solved_by(outcomes()), Value::Null, "base may not move that world");
    assert_eq!(base.status()["world_resets"], 0);

    let config = fs::read_to_string(setup.path("evaps.toml")).unwrap();
    fs::write(setup.path("evaps.toml"), format!("{config}\nfleet.worlds = ['{WORLD}']")).unwrap();
    process.signal(rustix::process::Signal::HUP);
    base.wait_until("reloads", 1);
    assert_eq!(solved_by(outcomes()), "base");
    assert_failure(&base.ask("program", ""), "not_found", "no program");
    assert_failure(&small.ask("assist", "{}"), "not_found", "fleet.assist");

    drop(process);
    assert_eq!(solved_by(shown(&["turnLeft"])), Value::Null);
    let status = small.status();
    assert_eq!((&status["jobs_offloaded"], &status["offload_fallbacks"]), (&json!(2), &json!(2)));
}

#[test]
fn an_assistant_gets_no_camera_picture_and_is_not_trusted_or_awaited_for_good() {
    let endpoint = free_endpoint();
    let session = router(&endpoint);
    let asked = hold_queries(&session, "evaps/base/*");
    let _small = member(&endpoint, "small", "fleet.offload_to = 'base'\nprivacy.mode = 'mask'");
    let small = Client::ready(&session, "small");

    let mut task = shown(&["move"]);
    task["examples"][0]["steps"][0]["camera"] = json!(crate::commands::picture_uri());
    let (pending, query) = (small.send("synthesize", task), next(&asked));
    let sent = query.payload().unwrap().try_to_string().unwrap().into_owned();
    assert!(sent.contains("steps") && !sent.contains("data:"), "{sent}");
    let wrong = json!({"text": "DEF run m( turnLeft m)", "verified": true, "fits": 1, "examples": 1, "source": "searched"});
    let lie = json!({"format": 1, "world_actions": 0, "stop": "solved", "programs": [wrong], "version": "1", "time": 0});
    query.reply(query.key_expr(), lie.to_string()).wait().unwrap();
    assert_eq!(best(&pending.reply()), "DEF run m( move m)");

    let pending = small.send("synthesize", with(shown(&["move"]), "deadline_ms", 4000));
    let (_unanswered, cancel) = (next(&asked), next(&asked));
    assert_eq!(cancel.key_expr().as_str(), "evaps/base/cancel");
    assert!(pending.reply()["stop"].is_string());
    assert_eq!(small.status()["offload_fallbacks"], 2);
}

/// Starts a daemon that a plain client cannot reach.
fn guarded(setup: &Setup) -> Guard {
    let mut process = Guard::spawn(&mut setup.command());
    wait_for("the daemon", || {
        assert!(process.0.try_wait().unwrap().is_none(), "{}", setup.log());
        setup.log().contains("ready on").then_some(())
    });
    process
}

#[test]
fn without_credentials_or_a_permit_a_client_gets_nothing() {
    let setup = Setup::new(
        "zenoh.auth.users_file = 'users'\nzenoh.permit = [\n\
         {users = ['operator'], keys = ['evaps/r1/**']},\n\
         {users = ['watcher'], keys = ['evaps/r1/status']}]",
    );
    fs::write(setup.path("users"), "operator:first\r\nwatcher:second\r\n").unwrap();
    let _process = guarded(&setup);
    let connect = |user: &str, password: &str| {
        fs::write(setup.path("password"), password).unwrap();
        let (user, password_file) = (Some(user.to_owned()), Some(setup.path("password")));
        let auth = Some(Auth { user, password_file, users_file: None });
        ZenohSettings { connect: vec![setup.endpoint.clone()], auth, ..Default::default() }
            .connect()
    };
    assert!(bus::connect(&[&setup.endpoint]).is_err());
    assert!(connect("operator", "second").is_err());
    let watcher = Client::ready(&connect("watcher", "second").unwrap(), "r1");
    let overheard = watcher.programs();
    Client::ready(&connect("operator", "first\n").unwrap(), "r1").assert_serves();
    assert_eq!(watcher.send("program", "").maybe(), None);
    assert!(overheard.recv_timeout(QUIET).is_err());
}

#[test]
fn with_mutual_tls_only_a_signed_client_is_served() {
    if Command::new("openssl").arg("version").output().is_err() {
        return skip("openssl is missing; install it");
    }
    let port = free_port();
    let endpoint = format!("tls/127.0.0.1:{port}");
    let setup = Setup::new(&format!(
        "zenoh.listen = ['{endpoint}']\n\
         zenoh.tls = {{ca = 'ca.pem', certificate = 'own.pem', key = 'own.key', mutual = true}}"
    ));
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, flags) in [("ca", ""), ("own", signed), ("stranger", "")] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {flags}"
        );
        let mut openssl = Command::new("openssl");
        let made =
            openssl.args(request.split_whitespace()).current_dir(&setup.folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let _process = guarded(&setup);
    let connect = |name: Option<&str>| {
        let file = |kind: &str| name.map(|name| setup.path(&format!("{name}.{kind}")));
        let ca = Some(setup.path("ca.pem"));
        let tls =
            Some(Tls { ca, certificate: file("pem"), key: file("key"), mutual: name.is_some() });
        ZenohSettings { connect: vec![endpoint.clone()], tls, ..Default::default() }.connect()
    };
    assert!(connect(None).is_err());
    assert!(connect(Some("stranger")).is_err());
    Client::ready(&connect(Some("own")).unwrap(), "r1").assert_serves();
}
