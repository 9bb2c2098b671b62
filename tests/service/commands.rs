//! `synth`, `check-config` and `doctor`, and the configs that are shipped.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine as _;
use evaps_daemon::Config;
use evaps_testkit::daemon::*;
use evaps_testkit::{checkout, evaps, free_endpoint};
use serde_json::{Value, json};

struct Ran {
    status: i32,
    out: String,
    log: String,
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, log }
}

impl Ran {
    #[track_caller]
    fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}{}", self.out, self.log);
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    fn assert_says(&self, status: i32, words: &str) {
        let said = format!("{}{}", self.out, self.log);
        assert!(self.status == status && said.contains(words), "{}: {said}", self.status);
    }
}

fn synth(setup: &Setup, task: impl ToString, flags: &str) -> Ran {
    fs::write(setup.path("task.json"), task.to_string()).unwrap();
    let arguments = format!("synth task.json --domain grid.toml {flags}");
    run(evaps().args(arguments.split_whitespace()).current_dir(&setup.folder))
}

pub fn picture_uri() -> String {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let data = base64::engine::general_purpose::STANDARD.encode(png.into_inner());
    format!("data:image/png;base64,{data}")
}

#[test]
fn synth_joins_its_files_and_tells_the_outcome_by_its_status() {
    let setup = Setup::new("");
    let found = synth(&setup, shown(&["move", "turnLeft"]), "");
    let listed =
        "move\nturnLeft\n\n# Verified on the one example:\n#   DEF run m( move turnLeft m)\n";
    found.assert_says(0, listed);

    let saved = format!("\u{feff}{:#}\n\n", with(shown(&["MOVE"]), "top", 3)).replace('\n', "\r\n");
    let result = synth(&setup, &saved, "--json --top 1 --engine SEARCH").json(0);
    assert_eq!(
        (best(&result), result["programs"].as_array().unwrap().len()),
        ("DEF run m( move m)", 1)
    );

    fs::write(setup.path("other.json"), shown(&["turnLeft"]).to_string()).unwrap();
    synth(&setup, &saved, "other.json").assert_says(1, "--tolerate");
    synth(&setup, &saved, "task.json other.json --tolerate 1").assert_says(0, "DEF run m( move m)");
    synth(&setup, outcomes(), "").assert_says(1, "--world");
    synth(&setup, "{", "").assert_says(2, "task.json: ");
    synth(&setup, &saved, "absent.json").assert_says(2, "absent.json");
    synth(&setup, &saved, "--report task.json").assert_says(2, "it is an input");
    synth(&setup, &saved, "--engine evaps").assert_says(3, "bundle");
    assert_failure(&synth(&setup, shown(&["fly"]), "--json").json(2), "bad_input", "fly");
}

#[test]
fn synth_tries_outcomes_in_a_world_within_its_budget() {
    let (setup, endpoint) = (Setup::new(""), free_endpoint());
    let flags = format!("--json --world {WORLD} --connect {endpoint}");
    let session = listening(&endpoint);
    assert_failure(&synth(&setup, outcomes(), &flags).json(3), "world", WORLD);
    let _grid = serve_grid(&session);
    assert_eq!(best(&synth(&setup, outcomes(), &flags).json(0)), "DEF run m( turnLeft m)");
    let poor = synth(&setup, outcomes(), &format!("{flags} --budget 1")).json(1);
    assert_eq!((&poor["stop"], &poor["world_actions"]), (&json!("budget"), &json!(1)));
}

#[test]
fn synth_reads_a_recording() {
    let ran = run(evaps()
        .args(["synth", "--json", "--engine", "search"])
        .arg(checkout().join("assets/demo.mcap")));
    assert_eq!(ran.json(0)["programs"][0]["fits"], 5);
    assert!(ran.log.contains("example 5: "), "{}", ran.log);
}

#[test]
fn away_from_the_checkout_the_built_in_bundle_and_engine_serve() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("evaps");
    // Copied by another process, so that no thread here holds it open as it is started.
    assert!(
        Command::new("cp").arg(evaps().get_program()).arg(&program).status().unwrap().success()
    );
    let findings = run(Command::new(&program).args(["doctor", "--json"]).env_clear()).json(0);
    let bundle =
        findings["findings"].as_array().unwrap().iter().find(|one| one["name"] == "bundle");
    let detail = bundle.unwrap()["detail"].as_str().unwrap();
    assert!(detail.ends_with("(built in)") || detail.contains("system's folders"), "{findings}");
}

#[test]
fn doctor_shows_what_it_found_and_fails_for_what_is_broken() {
    run(evaps().args(["doctor", "--domain", "rover"])).assert_says(0, "search runs alone");
    let missing = run(evaps().arg("doctor").env("ORT_DYLIB_PATH", "absent.so"));
    missing.assert_says(3, "FAILED  runtime  no ONNX Runtime library at absent.so");
}

#[test]
fn the_program_does_not_link_libtorch() {
    let linked = run(Command::new("ldd").arg(evaps().get_program())).out;
    assert!(linked.contains("libc.so"), "{linked}");
    assert!(!linked.contains("torch") && !linked.contains("libc10"), "{linked}");
}

#[test]
fn check_config_names_the_file_and_the_key() {
    let setup = Setup::new("");
    let check = || run(evaps().arg("check-config").arg(setup.path("evaps.toml")));
    check().assert_says(0, "domain   grid");
    assert!(!setup.path("state").exists());
    let faults = [
        ("format = 2\nnovel = 1", "format 2"),
        ("robot = 'a/*'", "cannot name a robot"),
        ("inference.devise = 'cpu'", "devise"),
        ("inference.device = 'tpu'", "`auto`, `cuda`, `cpu`"),
        ("zenoh.connect = ['127.0.0.1:7448']", "tcp/HOST:PORT"),
        ("zenoh.mode = 'client'", "zenoh.connect"),
        ("limits.message_mib = 0", "limits.message_mib"),
        ("privacy.threshold = 2", "threshold"),
        ("fleet.offload_to = 'r1'", "another robot"),
        ("domain = 'doom'", "vizdoom"),
        ("synthesis.engine = 'evaps'", "needs a bundle"),
        ("state_dir = 'grid.toml'", "name a folder"),
    ];
    for (config, words) in faults {
        setup.configure(config);
        let ran = check();
        ran.assert_says(2, words);
        ran.assert_says(2, "evaps.toml: ");
    }
}

#[test]
fn the_reference_config_states_the_real_defaults() {
    let reference = fs::read_to_string(checkout().join("config/evaps.toml")).unwrap();
    let parse = |text: &str| Config::parse(text, Path::new("")).unwrap();
    let least = parse("format = 1\nrobot = 'r1'");
    assert_eq!(parse(&reference), least);
    let shouted = "format = 1\nrobot = 'r1'\nzenoh.mode = 'Peer'\ninference.device = 'AUTO'\n\
        privacy.mode = ' Mask'\nsynthesis.engine = 'FULL'";
    assert_eq!(parse(shouted), least);
    assert_eq!(least.zenoh.listen_endpoints(), ["tcp/127.0.0.1:7450"]);
    assert_eq!((least.world, least.metrics.listen), (None, None));
    Config::load(&checkout().join("packaging/evaps.toml")).unwrap();

    let shown = reference
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    toml::from_str::<Config>(&shown.collect::<Vec<_>>().join("\n"))
        .expect("the optional keys exist");
}
