//! `evaps run` with a skill: in lockstep with a simulator, as a dry run, and taken over.

use std::f32::consts::FRAC_PI_2;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::skill::{Setup, Skill};
use evaps_robot::bus::{self, ros};
use evaps_robot::executor::{self, Ending, Options, Phase, Platform, Remote, Settings, Velocity};
use evaps_robot::sensing::bags::{Choices, Lessons};
use evaps_testkit::wait_for;
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{Bool, CameraInfo, Detection, Detection2DArray, Header, TwistStamped};
use rustix::process::Signal;

use crate::base::Base;
use crate::lockstep::Rover;
use crate::network::{Network, Scheme, TWIST};
use crate::rover::twist;
use crate::running::Run;

pub const TO_THE_WALL: &str = "SKILL format 1
FORWARD UNTIL near
TURN_LEFT 90 deg
WHERE:
    near = nearest laser from -15 to 15 deg < 0.6 m
ROBOT:
    laser = /scan
    odometry = /odom
    speed = 0.5 m/s
";

fn start(network: &Network, skill: &str, flags: &[&str]) -> Run {
    Run::with(&network.config(), "format = 1\nname = 'r'\nauto = true", skill, flags)
}

#[test]
fn each_tick_of_a_clock_gets_one_command_in_the_clocks_time() {
    for scheme in [Scheme::Bridge, Scheme::RmwZenoh(2)] {
        let network = Network::start(scheme);
        let mut rover = Rover::new(&network, TwistStamped::TYPE, 2.0);
        let mut run = start(&network, TO_THE_WALL, &["--drive"]);
        rover.start();
        while rover.tick(&mut run) {
            let is_last_stop = rover.velocity == Velocity::REST && rover.pose.heading > 1.5;
            assert!(rover.stamp == Some(rover.now()) || is_last_stop, "{:?}", rover.stamp);
        }
        let (status, said) = run.finish();
        assert!(status == 0 && said.contains("s  TURN_LEFT 90 deg"), "{said}");
        assert!((rover.pose.x - 1.4).abs() < 0.04, "{:?}", rover.pose);
        assert!((rover.pose.heading - FRAC_PI_2).abs() < 0.02, "{:?}", rover.pose);
    }
}

#[test]
fn a_clock_that_stops_or_a_signal_ends_it_with_a_stop() {
    for (signal, expected, reason) in
        [(None, 3, "/clock has stood still"), (Some(Signal::INT), 1, "interrupted")]
    {
        let network = Network::start(Scheme::Bridge);
        let mut rover = Rover::new(&network, TWIST, 7.0);
        let mut run =
            start(&network, "SKILL format 1\nUNTIL STOPPED:\n  FORWARD 1 m", &["--drive"]);
        rover.start();
        assert!((0..10).all(|_| rover.tick(&mut run)) && rover.velocity.linear > 0.0);
        signal.into_iter().for_each(|signal| run.process.signal(signal));
        let (status, said) = run.finish();
        assert!(status == expected && said.contains(reason), "{said}");
        assert_eq!(rover.next_command(), Velocity::REST);
    }
}

#[test]
fn its_conditions_are_published_for_a_tree_and_nothing_moves() {
    let network = Network::start(Scheme::Bridge);
    let heard = ["near", "near/nearly", "near/clearly"]
        .map(|name| network.listen(&network.key(&format!("/evaps/conditions/{name}"), Bool::TYPE)));
    let commands = network.listen(&network.key("/cmd_vel", TWIST));
    let mut rover = Rover::new(&network, TWIST, 2.0);
    let run = start(&network, TO_THE_WALL, &["--conditions"]);
    let walls = [(2.0, [false; 3]), (0.65, [false, true, false]), (0.55, [true, true, false])];
    for (wall, expected) in walls.into_iter().chain([(0.4, [true; 3])]) {
        rover.wall = wall;
        wait_for("the conditions", || {
            rover.advance();
            let latest = heard.each_ref().map(|samples| {
                let sample = samples.try_iter().last()?;
                Some(Bool::decode(&sample.payload().to_bytes()).unwrap().0)
            });
            (latest == expected.map(Some)).then_some(())
        });
    }
    run.process.signal(Signal::INT);
    let (status, said) = run.finish();
    assert!(status == 0 && said.contains("publishing /evaps/conditions/near\n"), "{said}");
    assert!(commands.is_empty());
}

#[test]
fn a_detectors_boxes_get_their_pictures_width_from_the_cameras_info() {
    let network = Network::start(Scheme::Bridge);
    let heard = network.listen(&network.key("/evaps/conditions/seen", Bool::TYPE));
    let skill = "SKILL format 1\nWAIT UNTIL seen\nWHERE:\n  seen = match of c from 10 to 35 deg > 50 %\n\
                 ROBOT:\n  camera = /eye/image_raw\n  detections = /boxes\nTHINGS:\n  c = class \"cup\"";
    let mut rover = Rover::new(&network, TWIST, 2.0);
    let _run = start(&network, skill, &["--conditions"]);
    let k = [500.0, 0.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0];
    let cup = Detection { classes: vec![("cup", 0.9)], center: [100.0, 240.0], size: [40.0; 2] };
    wait_for("the cup on the left", || {
        rover.advance();
        let header = Header { stamp: rover.now(), frame_id: "eye" };
        let info = CameraInfo { header, height: 480, width: 640, k };
        network.publish("/eye/camera_info", CameraInfo::TYPE, info.encode());
        let boxes = Detection2DArray { header, detections: vec![cup.clone()] };
        network.publish("/boxes", Detection2DArray::TYPE, boxes.encode());
        heard.try_iter().find(|it| Bool::decode(&it.payload().to_bytes()).unwrap().0)
    });
}

#[test]
fn a_wall_stops_a_skill_that_does_not_look() {
    let network = Network::start(Scheme::Bridge);
    let mut rover = Rover::new(&network, TWIST, 1.0);
    let skill = "SKILL format 1\nFORWARD 3 m\nROBOT:\n  radius = 0.4 m";
    let mut run = start(&network, skill, &["--drive"]);
    rover.start();
    while rover.tick(&mut run) {}
    let (status, said) = run.finish();
    assert!(status == 3 && said.contains("`FORWARD 3 m`: the way stayed blocked"), "{said}");
    assert!((0.5..0.58).contains(&rover.pose.x), "{:?}", rover.pose);
}

#[test]
fn with_no_distance_sensor_it_warns_and_drives_but_a_dry_run_sends_nothing() {
    let network = Network::start(Scheme::Bridge);
    let base = Base::start(&network, TWIST, 1000.0);
    base.state().camera = crate::base::Camera::Silent;
    let skill = "SKILL format 1\nNOT VERIFIED\nFORWARD 0.1 m";
    let (status, said) = start(&network, skill, &["--drive"]).finish();
    assert!(status == 2 && said.contains("add --unverified"), "{said}");
    let (status, said) = start(&network, skill, &["--dry-run"]).finish();
    assert!(status == 0 && said.contains("m/s  angular  0.00 rad/s"), "{said}");
    assert!(base.state().commands.is_empty());

    let (status, said) = start(&network, skill, &["--drive", "--unverified"]).finish();
    assert!(status == 0 && said.contains("there is no collision stop"), "{said}");
    wait_for("the commands", || base.state().commands.first().copied());
}

#[test]
fn a_takeover_stops_the_program_and_is_saved_as_a_correction() {
    let (network, folder) = (Network::start(Scheme::Bridge), tempfile::tempdir().unwrap());
    let (mut rover, bag) = (Rover::new(&network, TWIST, 5.0), folder.path().join("fix.mcap"));
    let mut run = start(&network, TO_THE_WALL, &["--drive", "--correction", bag.to_str().unwrap()]);
    rover.start();
    for tick in 1..=30 {
        // A stick that rests off centre takes nothing over.
        let angular = if tick > 20 { -0.8 } else { 0.02 };
        network.publish("/evaps/takeover", TWIST, twist(0.0, angular));
        assert!(rover.tick(&mut run));
        assert_eq!(rover.velocity.angular == -0.8, tick > 20);
    }
    network.publish("/evaps/takeover", TWIST, twist(0.0, 0.0));
    while rover.tick(&mut run) {
        assert_eq!(rover.velocity, Velocity::REST);
    }
    let (status, said) = run.finish();
    assert!(status == 1 && said.contains("stopped in step 1: a person took over"), "{said}");

    let (domain, setup) = (Arc::new(Domain::shipped("auto").unwrap()), Setup::default());
    let choices = Choices { domain: &domain, setup: &setup, skill: None };
    let lessons = Lessons::read(&[bag], choices, &mut Gate::dropping()).unwrap();
    let [shown] = &lessons.shown[..] else { panic!("{lessons:?}") };
    let log = shown.recording.as_ref().unwrap().drive_log(&domain, &setup);
    assert_eq!(log.takeover, Some(21));
    let end = log.ticks.last().unwrap();
    assert!(end.pose.distance(rover.pose) < 0.01 && (end.pose.heading + 0.8).abs() < 0.01);
    assert!(log.ticks.iter().all(|tick| tick.senses.laser.is_some()));
}

#[test]
fn someone_else_on_the_command_topic_is_left_to_drive() {
    let network = Network::start(Scheme::Bridge);
    let mut rover = Rover::new(&network, TWIST, 7.0);
    let mut run = start(&network, TO_THE_WALL, &["--drive"]);
    rover.start();
    assert!((0..5).all(|_| rover.tick(&mut run)));
    network.publish("/cmd_vel", TWIST, twist(-0.1, 0.0));
    assert_eq!(rover.next_command().linear, -0.1);
    assert!(rover.tick(&mut run) && rover.velocity == Velocity::REST);
    wait_for("the run to end", || {
        rover.advance();
        run.has_ended().then_some(())
    });
    network.publish("/cmd_vel", TWIST, twist(-0.2, 0.0));
    assert_eq!(rover.next_command().linear, -0.2);
    assert!(run.finish().1.contains("a person took over"));
}

#[test]
fn a_remote_follows_a_run_takes_it_over_and_drives_by_hand() {
    let network = Network::start(Scheme::RmwZenoh(0));
    let base = Base::start(&network, TWIST, 1000.0);
    let session = bus::connect(&[&network.endpoint]).unwrap();
    let ros: ros::Settings = toml::from_str("scheme = 'rmw_zenoh'").unwrap();
    let (settings, setup) = (Settings::default(), Setup::default());
    let platform = Platform { session: &session, ros: &ros, settings: &settings, setup: &setup };
    base.state().camera = crate::base::Camera::Silent;
    let steer_until = |remote: &Remote, command| {
        wait_for("the command", || {
            remote.steer(Velocity::new(-4.0, 0.0));
            (base.state().commands.last() == Some(&command)).then_some(())
        });
        wait_for("the hand to let go", || {
            (base.state().commands.last() == Some(&(0.0, 0.0))).then_some(())
        });
        remote.stop();
    };
    let skill = Skill::parse("WAIT 0.1 s\nFORWARD 100 m", None).unwrap();
    let (remote, by_hand) = (Remote::default(), Remote::default());
    std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            executor::run(
                &platform,
                &skill,
                Options { record: true, ..Options::default() },
                &remote,
            )
        });
        let progress =
            wait_for("the motion", || Some(remote.progress()).filter(|it| it.line == Some(1)));
        assert_eq!((progress.phase, progress.reading.unwrap().limit), (Phase::Running, 100.0));
        steer_until(&remote, (-1.0, 0.0));
        let report = run.join().unwrap().unwrap();
        assert_eq!((report.ending, report.steps), (Ending::TakenOver, vec![0]));
        report.correction.unwrap().unwrap();

        let hand = scope.spawn(|| executor::drive_by_hand(&platform, None, &by_hand));
        steer_until(&by_hand, (-1.0, 0.0));
        hand.join().unwrap().unwrap();
    });
}
