//! The daemon behind a ROS router, under both key schemes.

use std::time::{Duration, Instant};

use evaps_testkit::daemon::{Client, Setup};
use evaps_testkit::{Guard, PATIENCE, evaps, finished, free_endpoint, wait_for};
use evaps_wire::bag::{Bag, Entry, Message};
use evaps_wire::ros::{OccupancyGrid, Text};
use serde_json::{Value, json};
use zenoh::Wait;

use crate::base::Base;
use crate::network::{IMAGE, Network, STRING, Scheme, TWIST};
use crate::rover::{self, DEPTH, PARK, SHOWN, wall};

fn behind(endpoint: &str, scheme: Scheme, domain: &str) -> (Guard, Setup) {
    let setup = Setup::in_domain(domain, &scheme.config(endpoint));
    (setup.spawn(), setup)
}

/// The rover's domain, in which no delay makes depth stale.
fn patient_domain() -> String {
    rover::domain_text().replace("= 1.2\n", "= 1.2\nmax_age = inf\n")
}

/// Publishes depth until the daemon has one more frame of it.
fn reach(network: &Network, client: &Client) {
    let before = client.input(DEPTH)["received"].clone();
    wait_for("a frame to arrive", || {
        network.publish(DEPTH, IMAGE, wall(3.0));
        (client.input(DEPTH)["received"] != before).then_some(())
    });
}

/// Plays one demonstration at its own pace. Since time makes the steps, it is discarded if this
/// machine was too busy to keep that pace.
fn play(network: &Network, messages: &[Message]) -> Option<()> {
    let start = Instant::now();
    for Message { channel, log_time, data, .. } in messages {
        let due = Duration::from_nanos(log_time - messages[0].log_time);
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        if start.elapsed() > due + Duration::from_millis(200) {
            network.publish("/evaps/teach", STRING, Text("discard").encode());
            std::thread::sleep(Duration::from_secs(1));
            return None;
        }
        network.publish(&channel.topic, &channel.type_name(), data.clone());
    }
    Some(())
}

/// A task's examples in the form of [`SHOWN`].
fn shown(task: &Value) -> Vec<String> {
    let step = |step: &Value| {
        let sign = if step["percepts"] == json!(["front clear"]) { '+' } else { '-' };
        assert_eq!(step["unknown"], json!(["left clear", "right clear"]));
        assert!(step["depth"].is_string());
        format!("{sign}{}", step["action"].as_str().unwrap_or_default())
    };
    let steps =
        |example: &Value| example["steps"].as_array().unwrap().iter().map(step).collect::<Vec<_>>();
    task["examples"].as_array().unwrap().iter().map(|example| steps(example).join(" ")).collect()
}

/// Returns the network, with the daemon still on it, and the two programs that it sent.
fn replay_the_rovers_bag(
    scheme: Scheme,
) -> Option<(Network, (Guard, Setup), [zenoh::sample::Sample; 2])> {
    let folder = tempfile::tempdir().unwrap();
    let bag = Bag::open(&rover::bag(folder.path(), &["--marks"])?).unwrap();
    let messages = bag.filter_map(|entry| match entry.unwrap() {
        Entry::Message(message) => Some(message),
        _ => None,
    });
    let messages: Vec<Message> = messages.collect();
    let network = Network::start(scheme);
    network.announce("MP", DEPTH, IMAGE);
    let programs = network.listen(&network.key("/evaps/program", STRING));
    let (process, setup) = behind(&network.endpoint, scheme, &rover::domain_text());
    let client = Client::connect(&network.endpoint);
    reach(&network, &client);
    for demonstration in messages.chunk_by(|one, next| next.log_time - one.log_time < 2_000_000_000)
    {
        wait_for("a demonstration played on time", || play(&network, demonstration));
    }
    let sent = [(); 2].map(|()| {
        network.publish("/evaps/teach", STRING, Text("synthesize park").encode());
        programs.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{}", setup.log()))
    });
    assert_eq!(shown(&client.teach("task", "park")), SHOWN);
    assert_eq!(Text::decode(&sent[0].payload().to_bytes()), Ok(Text(PARK)));
    Some((network, (process, setup), sent))
}

#[test]
fn the_rovers_bag_gives_the_loop_from_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let Some(bag) = rover::bag(folder.path(), &["--compression=STORAGE"]) else { return };
    let domain = folder.path().join("rover.toml");
    std::fs::write(&domain, rover::domain_text()).unwrap();
    let (status, result, said) =
        finished(evaps().arg("synth").arg(bag).arg("--domain").arg(domain).arg("--json"));
    assert_eq!(status, 0, "{said}");
    let best = &serde_json::from_str::<Value>(&result).unwrap()["programs"][0];
    assert_eq!(
        (&best["text"], &best["verified"], &best["fits"]),
        (&json!(PARK), &json!(true), &json!(3))
    );
}

#[test]
fn the_rovers_bag_gives_the_loop_live_through_the_bridge() {
    let Some((_network, _daemon, sent)) = replay_the_rovers_bag(Scheme::Bridge) else { return };
    assert_eq!(sent[0].key_expr().as_str(), "bot1/evaps/program");
}

#[test]
fn the_rovers_bag_gives_the_loop_live_through_rmw_zenoh_with_tokens_and_attachments() {
    let Some((network, _daemon, sent)) = replay_the_rovers_bag(Scheme::RmwZenoh(30)) else {
        return;
    };
    assert_eq!(sent[0].key_expr().as_str(), network.key("/evaps/program", STRING));
    let tokens = network.tokens("@ros2_lv/30/**");
    let token = |part: &str| {
        tokens.iter().find(|token| token.contains(part)).unwrap_or_else(|| panic!("{tokens:#?}"))
    };
    token("/0/0/NN/%/%/evaps");
    token("/MS/%/%/evaps/%camera%depth%image_raw/sensor_msgs::msg::dds_::Image_/RIHS01_0123abcd/");
    let publisher =
        token("/MP/%/%/evaps/%evaps%program/std_msgs::msg::dds_::String_/RIHS01_df668c74");
    for (sequence, sample) in (1_i64..).zip(sent) {
        let attachment = sample.attachment().unwrap().to_bytes();
        assert_eq!(
            (attachment.len(), &attachment[..8], attachment[16]),
            (33, &sequence.to_le_bytes()[..], 16)
        );
        assert_eq!(
            attachment[17..],
            xxhash_rust::xxh3::xxh3_128(publisher.as_bytes()).to_le_bytes()
        );
    }
}

#[test]
fn the_daemon_waits_for_its_router_and_outlasts_a_restart_of_it() {
    let (endpoint, scheme) = (free_endpoint(), Scheme::RmwZenoh(0));
    let (_running, setup) = behind(&endpoint, scheme, &rover::domain_text());
    wait_for("the daemon to wait", || setup.log().contains("waiting for the router").then_some(()));
    // Each is longer than one round of the daemon's retries.
    for late in [10_000, 1500] {
        std::thread::sleep(Duration::from_millis(late));
        let network = Network::start_on(endpoint.clone(), scheme);
        network.announce("MP", DEPTH, IMAGE);
        let client = Client::connect(&network.endpoint);
        reach(&network, &client);
        wait_for("the topic to be listed", || {
            (client.status()["topics"][0]["topic"] == DEPTH).then_some(())
        });
        let is_own = |token: &&String| token.contains("/MS/%/%/evaps/%camera%depth%image_raw/");
        wait_for("the daemon's token", || {
            network.tokens("@ros2_lv/0/**").iter().find(is_own).map(drop)
        });
        network.stop();
    }
}

#[test]
fn status_and_doctor_say_why_a_topic_is_silent() {
    let network = Network::start(Scheme::RmwZenoh(30));
    let _base = Base::start(&network, TWIST, 2.0);
    let (_running, setup) = behind(&network.endpoint, Scheme::RmwZenoh(0), &patient_domain());
    let client = Client::connect(&network.endpoint);
    let status =
        wait_for("topics", || Some(client.status()).filter(|status| status["topics"] != json!([])));
    assert_eq!(
        status["topics"],
        json!([{"topic": DEPTH, "type": IMAGE, "scheme": "rmw_zenoh", "domain_id": 30}])
    );
    let why = format!(
        "no frames on key 0{DEPTH}/*/*: {DEPTH} is in ROS domain 30; set ros.domain_id = 30"
    );
    assert!(client.status()["warnings"].as_array().unwrap().contains(&json!(why)), "{status}");
    let (status, report, _) = setup.evaps(&["doctor", "--config", "evaps.toml"]);
    assert!(status == 3 && report.contains(&why), "{report}");
    assert!(report.contains(&format!("{DEPTH} ({IMAGE}, rmw_zenoh domain 30)")), "{report}");

    let config = std::fs::read_to_string(setup.path("evaps.toml")).unwrap();
    std::fs::write(setup.path("evaps.toml"), config.replace("domain_id = 0", "domain_id = 30"))
        .unwrap();
    let (status, report, _) = setup.evaps(&["doctor", "--config", "evaps.toml"]);
    assert!(status == 0 && report.contains("yes      2.00 m (limit 1.20 m)"), "{report}");
    assert!(report.contains("nothing publishes /scan"), "{report}");
}

#[test]
fn a_latched_map_and_depth_on_the_buffer_key_reach_a_step() {
    let network = Network::start(Scheme::RmwZenoh(0));
    let key = network.key("/map", OccupancyGrid::TYPE);
    let grid =
        OccupancyGrid { width: 2, height: 1, data: &[0, 100], ..OccupancyGrid::default() }.encode();
    let cache = network.session.declare_queryable(format!("{key}/@adv/pub/ab/1/_"));
    let _cache = cache
        .callback(move |query| query.reply(&key, grid.clone()).wait().unwrap())
        .wait()
        .unwrap();
    network.announce("MP", "/map", OccupancyGrid::TYPE);
    let domain = patient_domain().replace("[topics]", "[topics]\nmap = '/map'");
    let _daemon = behind(&network.endpoint, network.scheme, &domain);
    let client = Client::connect(&network.endpoint);
    wait_for("the map and a frame", || {
        network.session.put(network.key(DEPTH, IMAGE) + "/_buf_cpu", wall(3.0)).wait().unwrap();
        ["/map", DEPTH].iter().all(|name| client.input(name)["received"] != 0).then_some(())
    });
    client.teach("begin", "look");
    client.teach("end", "look");
    let step = &client.teach("task", "look")["examples"][0]["steps"][0];
    assert!(step["map"].is_string() && step["percepts"] == json!(["front clear"]), "{step}");
}

#[test]
fn a_subscription_has_the_type_of_the_base_and_is_ready_for_a_camera_that_starts_later() {
    let network = Network::start(Scheme::RmwZenoh(0));
    network.announce("MS", "/cmd_vel", evaps_wire::ros::TwistStamped::TYPE);
    let _daemon = behind(&network.endpoint, network.scheme, &patient_domain());
    wait_for("the daemon's tokens", || {
        let tokens = network.tokens("@ros2_lv/0/**");
        let own = |topic| tokens.iter().find(|it| it.contains(&format!("/MS/%/%/evaps/{topic}/")));
        let (commands, depth) = (own("%cmd_vel")?, own("%camera%depth%image_raw")?);
        (commands.contains("TwistStamped_") && depth.ends_with("/backends:cpu:")).then_some(())
    });
}
