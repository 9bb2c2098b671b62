//! The daemon's teaching keys, and `evaps teach`.

use ::image::{ImageBuffer, ImageFormat, Luma};
use evaps_core::domain::Domain;
use evaps_testkit::daemon::{Client, Served, Setup};
use evaps_testkit::photos::{compressed, file};
use evaps_testkit::{PATIENCE, evaps, finished};
use evaps_wire::ros::Image;
use serde_json::{Value, json};
use zenoh::Wait;

use crate::rover::{PARK, image, wall};

const DOMAIN: &str =
    "format = 1\nname = 'cart'\nactions = ['FORWARD', 'TURN_LEFT']\npercepts = ['front clear']\n";

fn drive(client: &Client, steps: usize) {
    for step in 0..=steps {
        client.put("percepts", if step < steps { r#"["front clear"]"# } else { "[]" });
        client.put("action", if step < steps { "FORWARD" } else { "TURN_LEFT" });
    }
}

fn show(client: &Client, skill: &str, steps: usize) -> Value {
    client.teach("begin", skill);
    drive(client, steps);
    client.teach("end", skill)
}

fn refusal(reply: &Value) -> (&str, &str) {
    (reply["error"]["code"].as_str().unwrap(), reply["error"]["message"].as_str().unwrap())
}

#[test]
fn examples_are_kept_by_skill_and_are_on_disk_when_end_answers() {
    let setup = Setup::in_domain(DOMAIN, "");
    let Served { client, process } = setup.start();
    let odd = "../<b>\u{fc}ber/**";
    assert_eq!(show(&client, odd, 9), json!({"format": 1, "examples": 1}));
    for (count, steps) in (1..).zip([3, 5, 0, 1]) {
        assert_eq!(show(&client, "Park", steps)["examples"], count);
    }
    drop(process);
    let Served { client, process: _running } = setup.start();
    let teach =
        |words: &[&str]| setup.evaps(&[&["teach", "--config", "evaps.toml"], words].concat());
    assert_eq!(teach(&["list"]).1, format!("{odd}: 1 example\npark: 4 examples\n"));
    assert_eq!(teach(&["remove", "park", "2"]).1, "the skill has 3 examples\n");
    assert_eq!([teach(&["remove", "park", "4"]).0, teach(&["park", "list"]).0], [3, 2]);
    assert_eq!(
        teach(&["list", "park"]).1,
        "  1  FORWARD ×3, TURN_LEFT\n  2  TURN_LEFT\n  3  FORWARD, TURN_LEFT\n"
    );
    assert_eq!(teach(&["remove", odd, "--all"]).1, "the skill has 0 examples\n");

    assert_eq!(client.synthesize("PARK", "full")["programs"][0]["text"], PARK);
    std::fs::write(setup.path("park.json"), teach(&["task", "park"]).1).unwrap();
    let (status, found, said) =
        setup.evaps(&["synth", "park.json", "--domain", "domain.toml", "--json"]);
    assert!(status == 0 && found.contains(PARK), "{found}{said}");
}

#[test]
fn a_percept_that_is_new_to_the_domain_is_unknown_in_old_examples() {
    let setup = Setup::in_domain(&DOMAIN.replace("clear'", "clear', 'old'"), "");
    let Served { client, process } = setup.start();
    client.teach("begin", "park");
    client.put("step", r#"{"percepts": ["old", "front clear"], "action": "FORWARD"}"#);
    client.teach("end", "park");
    std::fs::write(setup.path("domain.toml"), DOMAIN.replace("clear'", "clear', 'new'")).unwrap();
    drop(process);
    let task = setup.start().client.teach("task", "park");
    let expected = json!({"percepts": ["front clear"], "unknown": ["new"], "action": "FORWARD"});
    assert_eq!(task["examples"][0]["steps"][0], expected);
}

#[test]
fn commands_may_be_put_and_the_program_is_published() {
    let setup = Setup::in_domain(DOMAIN, "");
    let Served { client, process: _running } = setup.start();
    let programs = client.listen("program");
    for steps in [2, 0, 3] {
        client.put("teach", r#"{"command": "begin", "skill": "park"}"#);
        drive(&client, steps);
        client.put("teach", "END\r\n");
    }
    client.put("teach", "synthesize park");
    let result: Value = serde_json::from_slice(&programs.recv_timeout(PATIENCE).unwrap()).unwrap();
    assert_eq!(
        (&result["programs"][0]["text"], &result["programs"][0]["fits"]),
        (&json!(PARK), &json!(3))
    );
}

#[test]
fn a_wrong_command_is_refused_and_costs_no_demonstration() {
    let setup = Setup::in_domain(DOMAIN, "");
    let Served { client, process: _running } = setup.start();
    assert!(refusal(&client.teach("end", "park")).1.contains("send `begin` first"));
    assert_eq!(refusal(&client.teach("synthesize", "park")).0, "not_found");
    assert_eq!(refusal(&client.ask("teach", json!({"command": "begin"}))).0, "bad_input");
    client.teach("begin", "park");
    drive(&client, 1);
    let wrong = [
        (json!({"command": "end", "skill": "dock"}), "bad_input"),
        (json!({"command": "discard", "skill": "dock"}), "bad_input"),
        (json!({"command": "begin", "skill": " "}), "bad_input"),
        (json!({"command": "remove", "skill": "park"}), "bad_input"),
        (json!({"command": "finish"}), "bad_input"),
        (json!([1]), "bad_input"),
        (json!({"command": "begin", "skill": "x".repeat(100_000)}), "too_large"),
    ];
    for (command, code) in wrong {
        assert_eq!(refusal(&client.ask("teach", command)).0, code);
    }
    assert_eq!(client.teach("end", "park")["examples"], 1);

    client.teach("begin", "park");
    client.put("action", "FORWRD");
    assert!(refusal(&client.teach("end", "park")).1.contains("did you mean \"FORWARD\""));
    client.teach("begin", "park");
    drive(&client, 1);
    assert_eq!(client.teach("discard", "park"), json!({"format": 1, "examples": 1}));
}

#[test]
fn a_demonstration_that_the_store_refuses_waits_for_another_end() {
    let setup = Setup::in_domain(DOMAIN, "limits.store_mib = 1");
    let Served { client, process: _running } = setup.start();
    let noisy = || {
        client.teach("begin", "park");
        for _ in 0..8 {
            let noise: Vec<u8> = rand::random_iter().take(160 * 120 * 2).collect();
            client.put("depth", image("16UC1", 160, 120, &noise));
            drive(&client, 0);
        }
        client.teach("end", "park")
    };
    let refused = (0..9).map(|_| noisy()).find(|reply| reply["error"].is_object()).unwrap();
    assert!(refusal(&refused).1.contains("waits for another `end`"), "{refused}");
    client.ask("teach", json!({"command": "remove", "skill": "park", "all": true}));
    assert_eq!(client.teach("end", "park")["examples"], 1);
}

#[test]
fn frames_are_decoded_only_for_a_step_or_a_viewer_and_faulty_ones_are_counted() {
    let setup = Setup::in_domain(&format!("{DOMAIN}map_rendered = true"), "");
    let Served { client, process: _running } = setup.start();
    let at_the_gate = || {
        client.teach("list", "park");
        client.status()["pictures_dropped_mode"].as_u64().unwrap()
    };
    let frame = image("rgb8", 2, 2, &[7; 12]);
    (0..50).for_each(|_| client.put("camera", &*frame));
    assert_eq!(at_the_gate(), 0);
    show(&client, "park", 1);
    assert_eq!(at_the_gate(), 1, "one frame serves both steps and the end");

    let safe = client.listen("camera/safe");
    for _ in 0..20 {
        client.put("camera", image("rgb8", 1920, 2, &[7; 2 * 3840]));
        assert_eq!(at_the_gate(), 1);
    }
    let camera = client.input("camera");
    assert_eq!((&camera["received"], &camera["refused"]), (&json!(70), &json!(20)));
    assert!(camera["last_fault"].as_str().unwrap().contains("3840"), "{camera}");
    assert!((1..5).contains(&setup.log().matches("3840").count()), "{}", setup.log());
    client.put("camera", frame);
    evaps_testkit::wait_for("the frame to reach the gate", || (at_the_gate() == 2).then_some(()));
    assert!(safe.is_empty());
}

#[test]
fn pictures_may_come_on_other_keys_and_feed_the_rules() {
    let domain = Domain::shipped("rover").unwrap().source;
    let setup = Setup::in_domain(
        &domain.replace("= 0.6\n", "= 0.6\nmax_age = inf\n"),
        "keys.depth = 'eyes/range'",
    );
    let Served { client, process: _running } = setup.start();
    let percepts = |frame: Vec<u8>| {
        client.session.put("eyes/range", frame).wait().unwrap();
        client.teach("list", "park");
        setup.evaps(&["teach", "percepts", "--config", "evaps.toml"]).1
    };
    let shown = percepts(wall(1.5));
    assert!(
        shown.starts_with("front clear  yes      1.50 m (limit 0.60 m)\nleft clear   unknown"),
        "{shown}"
    );
    let (encoding, data) = ("16UC1", &[0x03, 0xe8, 0xff, 0xff][..]);
    let padded = Image {
        width: 1,
        height: 1,
        encoding,
        is_bigendian: true,
        step: 4,
        data,
        ..Image::default()
    };
    assert!(percepts(padded.encode()).contains("1.00 m"));
    let millimetres = ImageBuffer::from_pixel(2, 2, Luma([500_u16]));
    let data = [vec![7; 12], file(millimetres, ImageFormat::Png)].concat();
    assert!(percepts(compressed("16UC1; compressedDepth", &data)).contains("no       0.50 m"));
    let jpeg = file(::image::GrayImage::new(8, 8), ImageFormat::Jpeg);
    assert!(
        percepts(compressed("16UC1; jpeg compressed mono8", &jpeg)).contains("/compressedDepth")
    );
    assert!(percepts(image("16UC1", 2, 2, &[0; 8])).starts_with("front clear  unknown"));
    assert!(percepts(image("mono8", 2, 2, &[1, 2, 3, 4])).contains("scale"));

    std::fs::write(
        setup.path("loop.toml"),
        "format = 1\nrobot = 'r1'\nkeys.camera = 'evaps/r1/camera/safe'",
    )
    .unwrap();
    let (status, _, said) = setup.evaps(&["check-config", "loop.toml"]);
    assert!(status == 2 && said.contains("keys.camera"), "{said}");
}

#[test]
fn the_demo_needs_nothing_but_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let alone = folder.path().join("evaps");
    let program = evaps().get_program().to_owned();
    std::fs::hard_link(&program, &alone)
        .or_else(|_| std::os::unix::fs::symlink(&program, &alone))
        .unwrap();
    let mut command = std::process::Command::new(alone);
    let (status, program, said) = finished(command.arg("demo").env_clear().current_dir(&folder));
    assert_eq!(
        (status, &*program),
        (0, "WHILE not INTARGET Demon:\n    TURN_LEFT\nATTACK\n"),
        "{said}"
    );
    assert!(said.contains("verified: it fits 5 of 5"), "{said}");
    let (status, skill, _) = finished(evaps().args(["demo", "--only", "rover"]));
    assert!(status == 0 && said.ends_with(&skill), "{skill}{said}");
    assert!(skill.contains("\n\nFORWARD UNTIL something ahead\nTURN_LEFT 90 deg\n\n"), "{skill}");
}
