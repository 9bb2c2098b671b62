//! Tasks in and programs out: faults, limits, the queue and worlds that come and go.

use std::io::{Read, Write};

use base64::Engine as _;
use evaps_robot::bus;
use evaps_testkit::daemon::*;
use evaps_testkit::doom::{self, Doom};
use evaps_testkit::{PATIENCE, free_endpoint, free_port};
use evaps_wire::ros::{Header, Image};
use rustix::process::Signal;
use serde_json::{Value, json};
use zenoh::Wait;

#[test]
fn a_program_is_answered_published_and_kept_with_its_examples() {
    let setup = Setup::new("");
    let Served { client, process } = setup.start();
    assert_eq!(client.status()["device"], "cpu");
    assert_failure(&client.ask("program", ""), "not_found", "no program yet");
    let (published, task) = (client.programs(), with(shown(&["move", "turnLeft"]), "id", "a"));
    let result = client.ask("synthesize", &task);
    assert_eq!(best(&result), "DEF run m( move turnLeft m)");
    assert_eq!((&result["id"], &result["stop"]), (&json!("a"), &json!("solved")));
    assert_eq!(result["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(next(&published), result);

    drop(process);
    let again = setup.start();
    assert_eq!(again.client.ask("program", ""), result);
    assert_eq!(
        again.client.ask("program", json!({"examples": true}))["examples"],
        task["examples"]
    );
    assert_eq!(again.client.ask("synthesize", outcomes())["stop"], "untried");
}

#[test]
fn a_faulty_task_gets_a_clear_error_and_the_next_an_answer() {
    let setup = Setup::new("");
    let Served { client, process: _process } = setup.start();
    let step = |step: Value| json!({"examples": [{"steps": [step]}]}).to_string();
    let faults = [
        (String::new(), "empty"),
        ("{\"examples\": [".to_owned(), "line 1"),
        ("[]".to_owned(), "a task"),
        (json!({"format": 1, "examples": []}).to_string(), "at least one example"),
        (json!({"format": 2, "novel": 1}).to_string(), "format 2"),
        (step(json!({"percepts": ["frontIsClaer"]})), "did you mean \"frontIsClear\""),
        (shown(&["fly"]).to_string(), "examples[0]: steps[0]"),
        (step(json!({"percepts": [], "depth": "grid.toml"})), "a path is allowed in a file only"),
        (step(json!({"percepts": [], "depth": "data:image/png;base64,AAAA"})), "depth"),
        (with(shown(&["move"]), "top", 0).to_string(), "top"),
    ];
    for (task, words) in &faults {
        assert_failure(&client.ask("synthesize", task), "bad_input", words);
    }
    let networks = with(shown(&["move"]), "engine", "evaps");
    assert_failure(&client.ask("synthesize", networks), "not_found", "bundle");
    assert_failure(&client.ask("cancel", "{}"), "bad_input", "`id`");
    client.assert_serves();
    assert_eq!(client.status()["jobs_refused"], faults.len() + 1);
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let setup = Setup::new("limits.message_mib = 2");
    let Served { client, process: _process } = setup.start();
    let list = |item: &str, count| vec![item; count].join(",");
    let (header, side) = (Header { stamp: Default::default(), frame_id: "" }, 100_000);
    let encoding = "16UC1";
    let vast = Image {
        header,
        height: side,
        width: side,
        encoding,
        is_bigendian: false,
        step: 2 * side,
        data: &[],
    };
    let vast =
        format!("data:;base64,{}", base64::engine::general_purpose::STANDARD.encode(vast.encode()));
    let past = [
        (" ".repeat((2 << 20) + 1), "limits.message_mib"),
        (format!(r#"{{"examples": [{}]}}"#, list("{}", 10_001)), "limit of 10000"),
        (format!(r#"{{"examples": [{{"steps": [{}]}}]}}"#, list("{}", 200_001)), "limit of 200000"),
        (format!(r#"{{"examples": [{{"steps": [{}]}}]}}"#, list("{}", 600_000)), "200000 steps"),
        (json!({"examples": [{"steps": [{"percepts": [], "depth": vast}]}]}).to_string(), "pixels"),
        (with(shown(&["move"]), "id", vec![0; 1000]).to_string(), "values in `id`"),
        (with(shown(&["move"]), "top", 1001).to_string(), "limit of 1000"),
        (with(shown(&["move"]), "budget", u64::MAX).to_string(), "limits.budget"),
        (with(shown(&["move"]), "deadline_ms", u64::MAX).to_string(), "limits.deadline_ms"),
    ];
    for (task, words) in &past {
        assert_failure(&client.ask("synthesize", task), "too_large", words);
    }
    let deep = format!(r#"{{"id": {}"#, "[".repeat(100_000));
    assert_failure(&client.ask("synthesize", deep), "too_large", "limit of 100 levels");
    client.assert_serves();
}

#[test]
fn jobs_wait_their_turn_and_can_be_cancelled() {
    let endpoint = free_endpoint();
    let world = listening(&endpoint);
    let asked = hold_queries(&world, &format!("{WORLD}/*"));
    let setup = Setup::new(&(world_at(&endpoint) + "limits.queued_jobs = 2"));
    let Served { client, mut process } = setup.start();
    let published = client.programs();
    let send = |id: u32| client.send("synthesize", with(outcomes(), "id", id));
    let first = send(1);
    let _held = next(&asked);

    assert_failure(&client.ask("synthesize", "{"), "bad_input", "line 1");
    let hurried = with(outcomes(), "deadline_ms", 100);
    assert_failure(&client.ask("synthesize", hurried), "busy", "deadline_ms");
    let (second, third) = (send(2), send(3));
    client.wait_until("jobs_queued", 2);
    assert_failure(&send(4).reply(), "busy", "limits.queued_jobs");
    assert!(asked.is_empty(), "a second job has reached the world");

    assert_eq!(client.ask("cancel", json!({"id": 9}))["cancelled"], 0);
    for (id, pending) in [(2, second), (1, first)] {
        assert_eq!(client.ask("cancel", json!({"id": id}))["cancelled"], 1);
        let result = pending.reply();
        assert_eq!((&result["id"], &result["stop"]), (&json!(id), &json!("cancelled")));
    }

    // A clean stop answers the job that runs and the one that waits.
    let (_held, waiting) = (next(&asked), send(5));
    client.wait_until("jobs_queued", 1);
    process.signal(Signal::TERM);
    assert_eq!(third.reply()["stop"], "cancelled");
    assert_failure(&waiting.reply(), "busy", "stopping");
    assert!(process.wait().success(), "{}", setup.log());
    assert!(published.is_empty());
}

#[test]
fn a_world_may_start_late_die_in_a_trial_and_come_back() {
    let endpoint = free_endpoint();
    let setup = Setup::new(&world_at(&endpoint));
    let Served { client, process: _process } = setup.start();
    assert_failure(&client.ask("synthesize", outcomes()), "world", "start the world");
    assert!(client.status()["warnings"].to_string().contains("not connected"));

    let dying = listening(&endpoint);
    let asked = hold_queries(&dying, &format!("{WORLD}/*"));
    client.wait_until("links", 1);
    let (task, pending) = (outcomes(), client.send("synthesize", outcomes()));
    let _step = loop {
        let query = next(&asked);
        let request: Value = serde_json::from_slice(&query.payload().unwrap().to_bytes()).unwrap();
        let mut examples = task["examples"].as_array().unwrap().iter();
        let Some(example) = examples.find(|one| one["scene"] == request["scene"]) else {
            break query;
        };
        let reply = with(example["start"].clone(), "episode", 1);
        let reply = with(reply, "stamp", json!({"sec": 1, "nanosec": 0}));
        query.reply(query.key_expr(), reply.to_string()).wait().unwrap();
    };
    dying.close().wait().unwrap();
    assert_failure(&pending.reply(), "world", WORLD);
    client.assert_serves();

    client.wait_until("links", 0);
    let session = listening(&endpoint);
    let _grid = serve_grid(&session);
    client.wait_until("links", 1);
    // Interleaved, these would spoil each other's episodes.
    let both = [1, 2].map(|_| client.send("synthesize", outcomes()));
    for result in both.map(Pending::reply) {
        assert_eq!(best(&result), "DEF run m( turnLeft m)");
        assert!(result["world_actions"].as_u64() > Some(0));
    }
}

#[test]
fn the_networks_are_tried_in_vizdoom_and_named_in_the_result() {
    let Some(doom) = Doom::start() else { return };
    let world = format!("world = '{}'\nzenoh.connect = ['{}']", doom::KEY, doom.endpoint);
    let setup = Setup::new(&format!("domain = 'vizdoom'\n{world}"));
    let Served { client, process: _process } = setup.start();
    let direct = bus::connect(&[&doom.endpoint]).unwrap();
    let ask = |name: &str, request: Value| -> Value {
        let key = format!("{}/{name}", doom::KEY).try_into().unwrap();
        let reply = bus::ask(&direct, &key, request.to_string().into(), PATIENCE);
        serde_json::from_slice(&reply.unwrap()).unwrap()
    };
    let seen = |reply: &Value| json!({"percepts": reply["percepts"], "state": reply["state"]});
    let examples = [1, 2, 3].map(|seed| {
        let start = ask("reset", json!({"scene": {"seed": seed}}));
        let goal = ask("step", json!({"episode": start["episode"], "action": "TURN_LEFT"}));
        json!({"scene": {"seed": seed}, "start": seen(&start), "goal": seen(&goal)})
    });
    let result = client.ask("synthesize", json!({"examples": examples}));
    best(&result);
    assert!(result["bundle"].as_str().unwrap().starts_with("vizdoom-"), "{result}");
    assert_eq!(result["bundle"], client.status()["bundle"]);
}

#[test]
fn metrics_are_served_where_the_config_asks() {
    let address = format!("127.0.0.1:{}", free_port());
    let setup = Setup::new(&format!("metrics.listen = '{address}'"));
    let served = setup.start();
    served.client.assert_serves();
    let get = |path: &str| {
        let (mut stream, mut page) =
            (std::net::TcpStream::connect(&address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        page
    };
    let page = get("/metrics");
    for line in [
        "# TYPE evaps_jobs_solved counter",
        "evaps_jobs_solved_total 1",
        "evaps_jobs_queued 0",
        "# EOF",
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in {page}");
    }
    assert!(get("/").contains("404"));
}
