//! `evaps run --drive`: a program moves a simulated rover by its ROS topics.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use evaps_testkit::{Guard, evaps, wait_for};
use evaps_wire::ros::{Bool, TwistStamped};
use rustix::process::Signal;
use tempfile::TempDir;
use zenoh::Wait;

use crate::base::{Base, Camera};
use crate::cable::{Cable, Condition};
use crate::network::{Network, Scheme, TWIST};
use crate::rover::PARK;

const STOP: (f64, f64) = (0.0, 0.0);
const DOMAIN: &str = "format = 1
name = 'quick'
actions = ['FORWARD', 'TURN_LEFT', 'BEEP']
percepts = ['front clear', 'lit']
max_actions = 10000
[sense.'front clear']
depth = '/camera/depth/image_raw'
farther_than = 0.6
max_age = 3
[drive]
topic = '/cmd_vel'
actions.FORWARD = { linear = 0.5, seconds = 0.2 }
actions.TURN_LEFT = { angular = 2.0, seconds = 0.4 }
";

pub struct Run {
    pub process: Guard,
    _folder: TempDir,
}

impl Run {
    fn start(network: &Network, drive_keys: &str, program: &str, flags: &[&str]) -> Self {
        Self::with(&network.config(), &format!("{DOMAIN}{drive_keys}"), program, flags)
    }

    /// `tables` are the config's.
    pub fn with(tables: &str, domain: &str, program: &str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = format!("format = 1\nrobot = 'r1'\ndomain = 'quick.toml'\n{tables}");
        for (name, text) in [("evaps.toml", &*config), ("quick.toml", domain), ("program", program)]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut command = evaps();
        command.current_dir(&folder).args(["run", "program", "--config", "evaps.toml"]).args(flags);
        Self {
            process: Guard::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped())),
            _folder: folder,
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.0.try_wait().unwrap().is_some()
    }

    /// The exit status, and all that it printed.
    pub fn finish(mut self) -> (i32, String) {
        let (status, mut said) = (self.process.wait(), String::new());
        self.process.0.stdout.take().unwrap().read_to_string(&mut said).unwrap();
        self.process.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        (status.code().unwrap(), said)
    }
}

/// The commands that the base got, once the last is a stop, with repeats left out.
fn until_stopped(base: &Base) -> Vec<(f64, f64)> {
    let mut commands = wait_for("a stop", || {
        Some(base.state().commands.clone()).filter(|all| all.last() == Some(&STOP))
    });
    commands.dedup();
    commands
}

#[test]
fn the_rover_parks_under_either_scheme_and_either_type() {
    let ways =
        [(Scheme::RmwZenoh(3), TwistStamped::TYPE, "stamped = true"), (Scheme::Bridge, TWIST, "")];
    for (scheme, type_name, keys) in ways {
        let network = Network::start(scheme);
        let base = Base::start(&network, type_name, 1.0);
        let (status, said) = Run::start(&network, keys, PARK, &["--drive"]).finish();
        assert_eq!(status, 0, "{said}");
        assert_eq!(until_stopped(&base), [(0.5, 0.0), (0.0, 2.0), STOP]);
        assert!(base.state().distance <= 0.6 && said.contains("TURN_LEFT"), "{said}");
    }
}

#[test]
fn the_step_limit_stops_it() {
    let network = Network::start(Scheme::Bridge);
    let base = Base::start(&network, TWIST, 1000.0);
    let (status, said) =
        Run::start(&network, "", PARK, &["--drive", "--max-actions", "2"]).finish();
    assert!(status == 1 && said.contains("stopped after 2 actions"), "{said}");
    assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
}

#[test]
fn a_dead_or_garbled_sensor_stops_it() {
    for (camera, reason) in
        [(Camera::Silent, "has been silent"), (Camera::Garbled, "no whole ROS 2 Image")]
    {
        let network = Network::start(Scheme::RmwZenoh(0));
        let base = Base::start(&network, TWIST, 1000.0);
        let run = Run::start(&network, "", PARK, &["--drive"]);
        wait_for("the rover to move", || base.state().commands.first().copied());
        base.state().camera = camera;
        let (status, said) = run.finish();
        assert!(
            status == 3 && said.contains("\"front clear\" is unknown") && said.contains(reason),
            "{said}"
        );
        assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
    }
}

#[test]
fn ctrl_c_and_other_signals_stop_it() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::TSTP] {
        let network = Network::start(Scheme::Bridge);
        let base = Base::start(&network, TWIST, 1000.0);
        let run = Run::start(&network, "", PARK, &["--drive"]);
        wait_for("the rover to move", || base.state().commands.first().copied());
        run.process.signal(signal);
        let (status, said) = run.finish();
        assert!(status == 1 && said.contains("interrupted"), "{said}");
        assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
    }
}

#[test]
fn nothing_is_sent_unless_it_is_asked_for_and_can_work() {
    let network = Network::start(Scheme::RmwZenoh(0));
    let _base = Base::start(&network, TwistStamped::TYPE, 1000.0);
    let sent = network.listen("0/cmd_vel/**");
    let cases = [
        (PARK, &[][..], 2, "--drive"),
        ("FORWARD\nBEEP", &["--drive"], 2, "no BEEP in [drive.actions]"),
        ("FORWARD\nIF lit:\n  FORWARD", &["--drive"], 2, "no [sense.\"lit\"] table"),
        (PARK, &["--drive"], 3, "change `stamped` in [drive]"),
    ];
    for (program, flags, expected, reason) in cases {
        let (status, said) = Run::start(&network, "", program, flags).finish();
        assert!(status == expected && said.contains(reason), "{said}");
    }
    assert!(sent.is_empty());
}

#[test]
fn a_lost_link_fails_the_run_and_the_base_is_stopped_on_its_return() {
    for (condition, seconds) in [(Condition::Closed, 3), (Condition::Mute, 3), (Condition::Mute, 1)]
    {
        let network = Network::start(Scheme::Bridge);
        let (base, cable) = (Base::start(&network, TWIST, 1000.0), Cable::to(&network.endpoint));
        base.state().camera = Camera::Silent;
        let tables = network.scheme.config(&cable.endpoint);
        let run = Run::with(&tables, DOMAIN, "REPEAT 5000:\n  FORWARD", &["--drive"]);
        wait_for("the rover to move", || base.state().commands.first().copied());
        cable.set(condition);
        std::thread::sleep(Duration::from_secs(seconds));
        cable.set(Condition::Sound);
        let (status, said) = run.finish();
        assert!(status == 3 && !said.contains("by hand"), "{condition:?}: {said}");
        assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
    }
}

/// A run over a cable, once it has begun to move.
fn in_its_only_step(network: &Network) -> (Base, Cable, Run) {
    let (base, cable) = (Base::start(network, TWIST, 1000.0), Cable::to(&network.endpoint));
    let run = Run::with(&network.scheme.config(&cable.endpoint), DOMAIN, "FORWARD", &["--drive"]);
    wait_for("the rover to move", || base.state().commands.first().copied());
    (base, cable, run)
}

#[test]
fn a_last_stop_that_a_closing_link_drops_is_sent_again() {
    let network = Network::start(Scheme::Bridge);
    let (base, cable, run) = in_its_only_step(&network);
    for condition in [Condition::Mute, Condition::Closed] {
        cable.set(condition);
        std::thread::sleep(Duration::from_millis(600));
    }
    cable.set(Condition::Sound);
    run.finish();
    assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
}

#[test]
fn a_last_stop_that_comes_late_fails_the_run() {
    let network = Network::start(Scheme::Bridge);
    let (base, cable, run) = in_its_only_step(&network);
    cable.set(Condition::Mute);
    std::thread::sleep(Duration::from_millis(1100));
    // On a loaded machine the stop may have passed before the cable fell mute.
    let was_in_time = base.state().commands.last() == Some(&STOP);
    cable.set(Condition::Sound);
    let (status, said) = run.finish();
    assert!(was_in_time || status == 3 && said.contains("does not answer"), "{said}");
    assert_eq!(until_stopped(&base), [(0.5, 0.0), STOP]);
}

#[test]
fn a_latched_bool_comes_from_the_bridges_cache_and_a_doubtful_listing_gets_a_warning() {
    let network = Network::start(Scheme::Bridge);
    let base = Base::start(&network, TWIST, 1000.0);
    let cache = network.session.declare_queryable("bot1/lit/@adv/pub/ab/1/_");
    let cache =
        cache.callback(|query| query.reply("bot1/lit", Bool(true).encode()).wait().unwrap());
    let _cache = cache.wait().unwrap();
    let listing = "IF lit:\n  TURN_LEFT\n\n# Not verified: known to fit 1 of 2:";
    let rule = "[sense.lit]\nbool = '/lit'\nmax_age = inf";
    let (status, said) = Run::start(&network, rule, listing, &["--drive"]).finish();
    assert!(
        status == 0 && said.starts_with("start  [lit]\n    1  TURN_LEFT\n  end  [lit]\n"),
        "{said}"
    );
    assert!(said.contains("marked as not verified"), "{said}");
    assert_eq!(until_stopped(&base), [(0.0, 2.0), STOP]);
}
