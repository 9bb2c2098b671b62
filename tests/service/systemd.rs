//! Readiness, the watchdog and reloads, as systemd sees them on its socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::{Duration, Instant};

use evaps_testkit::daemon::*;
use evaps_testkit::{Guard, PATIENCE, checkout, free_endpoint, wait_for};
use rustix::process::Signal;
use serde_json::json;

const WATCHDOG: Duration = Duration::from_secs(2);
const PING: &str = "WATCHDOG=1";

/// The other end of `NOTIFY_SOCKET`.
struct Systemd(flume::Receiver<String>);

impl Systemd {
    fn supervise(setup: &Setup) -> (Self, Command) {
        let (path, (sender, lines)) = (setup.path("notify"), flume::unbounded());
        let _ = std::fs::remove_file(&path);
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(size) = socket.recv(&mut buffer) {
                let message = String::from_utf8_lossy(&buffer[..size]);
                message.lines().for_each(|line| drop(sender.send(line.to_owned())));
            }
        });
        let mut command = Command::new("sh");
        command.args(["-c", r#"WATCHDOG_PID=$$ exec "$@""#, "sh", env!("CARGO_BIN_EXE_evaps")]);
        command.args(setup.command().get_args()).env("NOTIFY_SOCKET", path);
        command.env("WATCHDOG_USEC", WATCHDOG.as_micros().to_string());
        command.stderr(std::fs::File::create(setup.path("log")).unwrap());
        (Self(lines), command)
    }

    #[track_caller]
    fn hear(&self, words: &str) {
        wait_for(words, || self.0.try_iter().find(|line| line.contains(words)));
    }

    fn pings(&self) -> usize {
        self.0.try_iter().filter(|line| line == PING).count()
    }
}

#[test]
fn the_watchdog_is_fed_while_idle_and_through_a_long_synthesis() {
    let endpoint = free_endpoint();
    let world = listening(&endpoint);
    let _grid = serve_grid(&world);
    let setup = Setup::new(&world_at(&endpoint));
    let (systemd, mut command) = Systemd::supervise(&setup);
    let Served { client, mut process } = setup.start_as(&mut command);
    systemd.hear("READY=1");
    (0..3).for_each(|_| systemd.hear(PING));
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", process.0.id())).unwrap();
    let core = limits.lines().find(|line| line.contains("core file")).unwrap();
    assert_eq!(core.split_whitespace().collect::<Vec<_>>()[4..6], ["0", "0"]);

    let mut endless = with(with(outcomes(), "budget", 1_000_000), "id", 1);
    endless["examples"][0]["goal"]["state"]["x"] = json!(-5);
    let pending = client.send("synthesize", endless);
    systemd.hear("synthesizing");
    let began = Instant::now();
    while began.elapsed() < WATCHDOG * 3 / 2 {
        systemd.hear(PING);
    }
    assert_eq!(client.ask("cancel", json!({"id": 1}))["cancelled"], 1);
    assert!(pending.reply()["world_actions"].as_u64() > Some(0));

    process.signal(Signal::TERM);
    systemd.hear("STOPPING=1");
    assert!(process.wait().success());
}

#[test]
fn the_watchdog_is_not_fed_while_the_worker_hangs() {
    let setup = Setup::new("");
    let (systemd, mut command) = Systemd::supervise(&setup);
    let (mut log, mut filler) = std::io::pipe().unwrap();
    let served = setup.start_as(command.stderr(filler.try_clone().unwrap()));
    systemd.hear("READY=1");
    systemd.hear(PING);

    // The worker logs the end of each job, and a full pipe stops it there.
    std::thread::spawn(move || filler.write_all(&vec![0; 4 << 20]));
    let stuck = wait_for("the worker to hang", || {
        let pending = served.client.send("synthesize", shown(&["move"]));
        systemd.pings();
        std::thread::sleep(WATCHDOG);
        systemd.pings();
        std::thread::sleep(WATCHDOG);
        (systemd.pings() == 0).then_some(pending)
    });
    assert_eq!(served.client.status()["jobs_running"], 1, "the rest of the daemon runs");

    std::thread::spawn(move || log.read_to_end(&mut Vec::new()));
    best(&stuck.reply());
    systemd.hear(PING);
}

#[test]
fn what_cannot_run_ends_the_daemon_before_it_is_ready() {
    let setup = Setup::new("");
    std::fs::create_dir(setup.path("bundle")).unwrap();
    for file in std::fs::read_dir(checkout().join("models")).unwrap().map(Result::unwrap) {
        let Ok(mut bytes) = std::fs::read(file.path()) else { continue };
        if file.file_name() == "encoder.onnx" {
            bytes.truncate(bytes.len() / 2);
        }
        std::fs::write(setup.path("bundle").join(file.file_name()), bytes).unwrap();
    }
    let faults = [
        ("inference.library = 'absent.so'", 3, "absent.so"),
        ("inference.library = 'grid.toml'", 3, "grid.toml"),
        ("models = 'nowhere'", 3, "nowhere"),
        ("domain = 'vizdoom'\nmodels = 'bundle'", 3, "encoder.onnx"),
        ("models = 'bundle'", 2, "trained for the domain \"vizdoom\""),
        ("privacy.mode = 'mask'\nprivacy.model = 'bundle/encoder.onnx'", 3, "encoder.onnx"),
        ("state_dir = 'grid.toml'", 3, "state_dir"),
        ("domain = 'absent.toml'", 2, "absent.toml"),
        ("wrold = 'w'", 2, "wrold"),
    ];
    for (config, status, words) in faults {
        setup.configure(config);
        let (systemd, mut command) = Systemd::supervise(&setup);
        assert_eq!(Guard::spawn(&mut command).wait().code(), Some(status), "{}", setup.log());
        assert!(setup.log().contains(words), "{config}: {}", setup.log());
        assert!(systemd.0.try_iter().all(|line| line != "READY=1"), "{config}");
    }
}

#[test]
fn a_reload_applies_a_sound_config_and_keeps_the_old_for_a_faulty_one() {
    let setup = Setup::new("");
    let (systemd, mut command) = Systemd::supervise(&setup);
    let Served { client, process } = setup.start_as(&mut command);
    let reload = |config: &str, counter: &str, count: u32| {
        setup.configure(config);
        process.signal(Signal::HUP);
        systemd.hear("RELOADING=1");
        systemd.hear("READY=1");
        client.wait_until(counter, count)
    };
    assert_eq!(reload("domain = 'rover'", "reloads", 1)["domain"], "rover");
    assert_eq!(best(&client.ask("synthesize", shown(&["FORWARD"]))), "DEF run m( FORWARD m)");

    for (count, (config, words)) in
        (1..).zip([("nonsense", "nonsense"), ("models = 'nowhere'", "nowhere")])
    {
        let status = reload(config, "reloads_failed", count);
        assert!(status["warnings"].to_string().contains(words), "{status}");
        systemd.hear("the old settings stay");
        assert_eq!(best(&client.ask("synthesize", shown(&["BACKWARD"]))), "DEF run m( BACKWARD m)");
    }

    let status = reload("robot = 'other'\nlimits.budget = 300", "reloads", 2);
    assert_eq!(status["warnings"], json!(["a change of `robot` needs a restart"]));
    assert_failure(&client.ask("synthesize", outcomes()), "too_large", "limit of 300");
    client.assert_serves();
}

#[test]
fn the_unit_for_nvidia_has_the_modules_loaded_before_it_starts() {
    let unit = std::fs::read_to_string(checkout().join("systemd/nvidia.conf")).unwrap();
    for key in ["Wants=", "After="] {
        let line = unit.lines().find(|line| line.starts_with(key)).unwrap();
        assert!(line.contains("modprobe@nvidia_uvm.service"), "{line}");
    }
}

#[test]
fn a_client_is_ready_before_its_router_and_stops_without_it() {
    let router = free_endpoint();
    let setup = Setup::new(&format!(
        "zenoh.mode = 'client'\nzenoh.listen = []\nzenoh.connect = ['{router}']"
    ));
    let (systemd, mut command) = Systemd::supervise(&setup);
    let mut process = Guard::spawn(&mut command);
    systemd.hear("READY=1");
    systemd.hear("waiting for the router");
    systemd.hear(PING);
    process.signal(Signal::INT);
    assert!(process.wait().success());
}
