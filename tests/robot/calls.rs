//! `evaps run --drive` with `[do]` tables: messages, services and actions.

use std::fs;
use std::time::Duration;

use evaps_core::skill::Skill;
use evaps_host::files;
use evaps_testkit::daemon::{Served, Setup, next, payloads};
use evaps_testkit::wait_for;
use evaps_wire::ros::Bool;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use crate::base::Base;
use crate::cable::{Cable, Condition};
use crate::network::{Network, Scheme, TWIST};
use crate::rover::twist;
use crate::running::Run;
use crate::servers::{Conduct, Navigator, gripper};

pub const CALLS: &str = r#"format = 1
name = "porter"

[do.LAMP]
publish = "/lamp"
type = "std_msgs/msg/Bool"
message = { data = true }

[do.GRIP]
service = "/gripper/close"
type = "std_srvs/srv/SetBool"
message = { data = true }

[do.RELEASE]
service = "/gripper/close"
type = "std_srvs/srv/SetBool"

[do.DOCK]
action = "/navigate_to_pose"
type = "nav2_msgs/action/NavigateToPose"
message = { pose = { header = { frame_id = "map" }, pose = { position = { x = 2.5 } } } }
"#;

fn start(network: &Network, domain: &str, program: &str) -> Run {
    Run::with(&network.config(), domain, program, &["--drive"])
}

fn assert_own_goal_is_cancelled(navigator: &Mutex<Navigator>) {
    let navigator = navigator.lock();
    assert_eq!(navigator.goals.len(), 1);
    assert!(!navigator.cancelled.is_empty());
    assert!(navigator.cancelled.iter().all(|id| *id == navigator.goals[0].0 && *id != [0; 16]));
}

#[test]
fn each_kind_of_call_is_made_under_either_scheme() {
    for scheme in [Scheme::Bridge, Scheme::RmwZenoh(4)] {
        let network = Network::start(scheme);
        let (lamp, grips) = (
            network.listen(&network.key("/lamp", Bool::TYPE)),
            gripper(&network, "/gripper/close"),
        );
        if scheme != Scheme::Bridge {
            network.announce("MS", "/lamp", Bool::TYPE);
        }
        let navigator = Navigator::start(&network, Conduct::Succeeds);
        let (status, said) = start(&network, CALLS, "REPEAT 2:\n  DOCK\nGRIP\nlamp").finish();
        assert!(status == 0 && said.contains("3  GRIP\n    4  LAMP\n"), "{said}");
        assert_eq!(*lamp.recv().unwrap().payload().to_bytes(), *b"\0\x01\0\0\x01");
        assert_eq!((lamp.len(), grips.drain().collect()), (0, vec![true]));
        let Navigator { goals, cancelled, .. } = &*navigator.lock();
        assert!(
            goals.len() == 2
                && goals[0].0 != goals[1].0
                && goals[1].1 == 2.5
                && cancelled.is_empty()
        );
    }
}

#[test]
fn a_call_that_goes_wrong_ends_the_run_with_the_base_stopped() {
    let drive = "[drive]\ntopic = '/cmd_vel'\nactions.FORWARD = { linear = 0.5, seconds = 0.2 }";
    let domain = format!("actions = ['FORWARD']\n{CALLS}timeout = 2\n{drive}");
    let cases = [
        (Conduct::Refuses, "DOCK", "/navigate_to_pose: its server refused the goal"),
        (Conduct::Aborts, "DOCK", "aborted the goal with error 208: \"no path\""),
        (Conduct::Hangs, "DOCK", "the goal did not end in 2 s"),
        (Conduct::Persists, "DOCK", "refused to cancel the goal, so it may still run"),
        (Conduct::Succeeds, "RELEASE", "/gripper/close: it replied that it failed: \"jammed\""),
    ];
    let runs = cases.map(|(conduct, call, _)| {
        let network = Network::start(Scheme::Bridge);
        let servers = (Navigator::start(&network, conduct), gripper(&network, "/gripper/close"));
        let base = Base::start(&network, TWIST, 1000.0);
        (start(&network, &domain, &format!("FORWARD\n{call}\nFORWARD")), base, servers, network)
    });
    for ((run, base, (navigator, _), _network), (conduct, _, reason)) in runs.into_iter().zip(cases)
    {
        let (status, said) = run.finish();
        assert!(status == 3 && said.contains("in step 2") && said.contains(reason), "{said}");
        let mut commands = base.state().commands.clone();
        commands.dedup();
        assert_eq!(commands, [(0.5, 0.0), (0.0, 0.0)], "{conduct:?}");
        match conduct {
            Conduct::Hangs => assert_own_goal_is_cancelled(&navigator),
            _ => assert!(navigator.lock().cancelled.is_empty()),
        }
    }
}

#[test]
fn nothing_is_called_unless_every_call_can_work() {
    let network = Network::start(Scheme::RmwZenoh(0));
    let grips = gripper(&network, "/gripper/close");
    let trigger = CALLS.replacen("srv/SetBool\"\nmessage = { data = true }", "srv/Trigger\"", 1);
    let cases = [
        (CALLS.to_owned(), "GRIP\nDOCK", 3, "/navigate_to_pose: it has no server"),
        (CALLS.to_owned(), "GRIP\nLAMP", 3, "nobody hears"),
        (trigger, "GRIP", 3, "its server takes std_srvs/srv/SetBool"),
        (CALLS.replace("frame_id", "frameid"), "GRIP", 2, "did you mean \"frame_id\"?"),
    ];
    let runs = cases.each_ref().map(|(domain, program, ..)| start(&network, domain, program));
    let dry = Run::with(&network.config(), CALLS, "GRIP\nDOCK", &["--dry-run"]);
    for (run, (.., expected, reason)) in runs.into_iter().zip(cases) {
        let (status, said) = run.finish();
        assert!(status == expected && said.contains(reason), "{said}");
    }
    let (status, said) = dry.finish();
    assert!(status == 0 && said.contains("DOCK") && grips.is_empty(), "{said}");
}

#[test]
fn ctrl_c_or_a_takeover_cancels_our_goal_alone() {
    for is_takeover in [false, true] {
        let network = Network::start(Scheme::Bridge);
        let navigator = Navigator::start(&network, Conduct::Hangs);
        let run = start(&network, CALLS, "DOCK\nDOCK");
        wait_for("a goal", || navigator.lock().is_asked_for_result().then_some(()));
        if is_takeover {
            network.publish("/evaps/takeover", TWIST, twist(0.2, 0.0));
            wait_for("a cancellation", || navigator.lock().cancelled.first().cloned());
        }
        run.process.signal(Signal::INT);
        let (status, said) = run.finish();
        assert!(status == 1 && said.contains("stopped after 0 actions"), "{said}");
        assert_own_goal_is_cancelled(&navigator);
    }
}

#[test]
fn after_a_lost_link_the_goal_is_cancelled_when_it_returns() {
    let runs = [Condition::Closed, Condition::Mute].map(|condition| {
        let network = Network::start(Scheme::Bridge);
        let (navigator, cable) =
            (Navigator::start(&network, Conduct::Hangs), Cable::to(&network.endpoint));
        let run =
            Run::with(&network.scheme.config(&cable.endpoint), CALLS, "DOCK\nDOCK", &["--drive"]);
        (run, navigator, cable, condition, network)
    });
    for (_, navigator, ..) in &runs {
        wait_for("a goal", || navigator.lock().is_asked_for_result().then_some(()));
    }
    runs.iter().for_each(|(_, _, cable, condition, _)| cable.set(*condition));
    std::thread::sleep(Duration::from_secs(4));
    runs.iter().for_each(|(_, _, cable, ..)| cable.set(Condition::Sound));
    for (run, navigator, _cable, condition, _network) in runs {
        let (status, said) = run.finish();
        assert!(status == 3 && !said.contains("by hand"), "{condition:?}: {said}");
        assert_own_goal_is_cancelled(&navigator);
    }
}

#[test]
fn a_type_from_a_file_travels_with_the_skill() {
    let folder = tempfile::tempdir().unwrap();
    let package = folder.path().join("install/arm_msgs/share/arm_msgs");
    let files = [
        ("srv/Pick.srv", "\u{feff}# Don't drop it.\r\nGrasp grasp\r\n---\r\nbool success\r\n"),
        ("msg/Grasp.msg", "bool is_firm True\n"),
    ];
    for (name, text) in files {
        fs::create_dir_all(package.join(name).parent().unwrap()).unwrap();
        fs::write(package.join(name), text).unwrap();
    }
    let domain = "format = 1\nname = 'arm'\ninterfaces = ['install']\n\
        [do.PICK]\nservice = '/pick'\ntype = 'arm_msgs/srv/pick'";
    fs::write(folder.path().join("arm.toml"), domain).unwrap();
    let domain = files::load_domain_from(folder.path(), "arm.toml").unwrap();
    let skill = Skill::parse("PICK", Some(domain.into())).unwrap().file();
    drop(folder);

    let network = Network::start(Scheme::Bridge);
    let requests = gripper(&network, "/pick");
    let (status, said) = start(&network, CALLS, &skill).finish();
    assert_eq!((status, requests.drain().collect()), (0, vec![true]), "{said}");
}

#[test]
fn the_daemon_makes_a_call_that_is_taught_by_name_only_if_it_may_move() {
    for allow_motion in [true, false] {
        let domain = format!("auto = true\n{CALLS}");
        let setup = Setup::in_domain(&domain, &format!("allow_motion = {allow_motion}"));
        let Served { client, process: _process } = setup.start();
        let lamp = payloads(&client.session, "lamp".to_owned());
        client.teach("begin", "shine");
        client.put("action", "lamp");
        if allow_motion {
            // The daemon hears its own message too, and that is the same call.
            assert_eq!(next(&lamp), Bool(true).encode());
        }
        assert_eq!(client.teach("end", "shine")["examples"], 1);
        let result = client.synthesize("shine", "search");
        assert_eq!(result["programs"][0]["indented"], "LAMP\n", "{result}");
        assert!(lamp.is_empty());
        if allow_motion {
            client.ask("approve", json!({"skill": "shine", "version": 1}));
            // The lamp hears the taught call before the daemon has made sure that it left.
            let run = evaps_testkit::wait_for("the taught call to end", || {
                let reply = client.ask("run", json!({"skill": "shine", "wait": true}));
                (reply["error"]["code"] != "busy").then_some(reply)
            });
            assert_eq!(run["state"], "finished", "{run}");
            assert_eq!(next(&lamp), Bool(true).encode());
        }
    }
}
