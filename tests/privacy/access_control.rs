//! The gateway in docs/privacy.md, run as it is written there.

use evaps_testkit::{free_endpoint, wait_for};
use serde_json::json;
use zenoh::{Config, Session, Wait};

const RAW: [&str; 3] = [
    "evaps/r1/camera",
    "evaps/r1/step",
    "0/camera/image_raw/sensor_msgs::msg::dds_::Image_/TypeHashNotSupported",
];
const SAFE: &str = "evaps/r1/camera/safe";

fn open(mut config: Config, listen: &[&str], connect: &[&str]) -> Session {
    config.insert_json5("listen/endpoints", &json!(listen).to_string()).unwrap();
    config.insert_json5("connect/endpoints", &json!(connect).to_string()).unwrap();
    config.insert_json5("scouting/multicast/enabled", "false").unwrap();
    zenoh::open(config).wait().unwrap()
}

fn in_mode(mode: &str) -> Config {
    Config::from_json5(&json!({"mode": mode}).to_string()).unwrap()
}

/// The raw keys that an outside client hears through the gateway, while it gets all it should.
fn leaks(robot_mode: &str, access_control: bool) -> Vec<String> {
    let page = std::fs::read_to_string(evaps_testkit::checkout().join("docs/privacy.md")).unwrap();
    let example = page.split_once("```json5").unwrap().1.split_once("```").unwrap().0;
    let mut config = Config::from_json5(example).unwrap();
    if !access_control {
        config.insert_json5("access_control/enabled", "false").unwrap();
    }
    let (inside, outside) = (free_endpoint(), free_endpoint());
    let robot = open(in_mode(robot_mode), &[&inside], &[]);
    let _gateway = open(config, &[&outside], &[&inside]);
    let laptop = open(in_mode("client"), &[], &[&outside]);

    let (sender, heard) = flume::unbounded();
    for key in RAW.into_iter().chain(["**", "evaps/**", SAFE]) {
        let sender = sender.clone();
        let subscriber = laptop.declare_subscriber(key).callback(move |sample| {
            let _ = sender.send(sample.key_expr().to_string());
        });
        subscriber.background().wait().unwrap();
    }
    let status = robot.declare_queryable("evaps/r1/status").callback(|query| {
        query.reply(query.key_expr(), "ready").wait().unwrap();
    });
    status.background().wait().unwrap();
    wait_for("the status", || {
        laptop.get("evaps/r1/status").wait().unwrap().recv().ok()?.into_result().ok()
    });

    // One link keeps order, so raw samples that pass arrive before the masked one after them.
    let mut keys = Vec::new();
    wait_for("masked pictures", || {
        RAW.into_iter().chain([SAFE]).for_each(|key| robot.put(key, "pixels").wait().unwrap());
        keys.extend(heard.try_iter());
        (keys.iter().filter(|key| *key == SAFE).count() >= 20).then_some(())
    });
    keys.retain(|key| key != SAFE);
    keys.sort();
    keys.dedup();
    keys
}

#[test]
fn the_documented_gateway_keeps_raw_topics_on_the_robot() {
    for robot_mode in ["router", "peer"] {
        assert_eq!(leaks(robot_mode, true), [""; 0]);
        assert_eq!(leaks(robot_mode, false).len(), RAW.len());
    }
}
