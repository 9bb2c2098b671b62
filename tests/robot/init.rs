//! `evaps init` listens to a robot, and `evaps doctor` checks what it wrote.

use std::fs;

use evaps_daemon::Config;
use evaps_testkit::{evaps, finished, free_endpoint};
use evaps_wire::ros::{LaserScan, Odometry, TwistStamped};

use crate::base::Base;
use crate::calls::CALLS;
use crate::network::{Network, Scheme, TWIST};
use crate::servers::gripper;

fn init(endpoint: &str, words: &[&str]) -> (i32, String, String) {
    finished(evaps().args(["init", "--seconds=1", "--connect", endpoint]).args(words))
}

fn found(config: &str) -> (Config, String) {
    let config = Config::parse(config, "".as_ref()).unwrap();
    let lines = config.sensing.entries().into_iter().map(|(_, value)| value);
    let lines = lines.collect::<Vec<_>>().join(" ");
    (config, lines)
}

#[test]
fn it_finds_the_scheme_the_topics_and_the_command_type() {
    for scheme in [Scheme::RmwZenoh(30), Scheme::Bridge] {
        let network = Network::start(scheme);
        network.announce("MP", "/rosout", "rcl_interfaces/msg/Log");
        network.announce("MP", "/lidar/points_2d", LaserScan::TYPE);
        network.announce("MP", "/base/odom", Odometry::TYPE);
        network.announce("MS", "/base/cmd_vel", TwistStamped::TYPE);
        let (status, out, err) = init(&network.endpoint, &["-"]);
        assert_eq!(status, 0, "{err}");
        let (config, topics) = found(&out);
        assert_eq!(topics, "/base/cmd_vel TwistStamped /lidar/points_2d /base/odom");
        let expected = found(&format!("format = 1\nrobot = 'r1'\n{}", network.config())).0;
        assert_eq!(
            (config.ros, config.zenoh, &*config.domain),
            (expected.ros, expected.zenoh, "auto")
        );
    }
}

#[test]
fn it_asks_where_it_cannot_know_and_replaces_no_file() {
    let (status, _, err) = init(&free_endpoint(), &["-"]);
    assert!(status == 3 && err.contains("rmw_zenohd"), "{err}");
    let network = Network::start(Scheme::RmwZenoh(1));
    let (status, _, err) = init(&network.endpoint, &["-"]);
    assert!(status == 3 && err.contains("no sensor and no base"), "{err}");

    let mut other = network.clone();
    other.scheme = Scheme::RmwZenoh(2);
    [&network, &other].iter().for_each(|robot| robot.announce("MS", "/cmd_vel", TWIST));
    let (status, _, err) = init(&network.endpoint, &["-"]);
    assert!(status == 2 && err.contains("domain 1; on rmw_zenoh, in ROS domain 2"), "{err}");

    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    assert_eq!(init(&network.endpoint, &[path, "--domain-id=2"]).0, 2);
    assert_eq!(fs::read(path).unwrap(), b"");
    let (status, _, err) = init(&network.endpoint, &[path, "--domain-id=2", "--force"]);
    assert!(status == 0 && err.contains("no collision stop"), "{err}");
    assert_eq!(found(&fs::read_to_string(path).unwrap()).0.ros.unwrap().domain_id, 2);
}

#[test]
fn doctor_says_which_calls_have_a_server() {
    let (network, folder) = (Network::start(Scheme::Bridge), tempfile::tempdir().unwrap());
    let (_base, requests) =
        (Base::start(&network, TWIST, 2.0), gripper(&network, "/gripper/close"));
    let config = format!("format = 1\nrobot = 'r1'\ndomain = 'calls.toml'\n{}", network.config());
    fs::write(folder.path().join("evaps.toml"), config + "[privacy]\nmode = 'drop'").unwrap();
    fs::write(folder.path().join("calls.toml"), CALLS).unwrap();
    let (status, out, _) =
        finished(evaps().current_dir(&folder).args(["doctor", "--config=evaps.toml"]));
    assert!(status == 3 && out.contains("ok      call     GRIP: /gripper/close"), "{out}");
    assert!(out.contains("FAILED  call     DOCK: /navigate_to_pose: it has no server"), "{out}");
    assert!(requests.is_empty());
}
