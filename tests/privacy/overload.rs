//! A camera that is faster than the detector.

use std::time::Duration;

use evaps_testkit::daemon::{Served, Setup, best, shown};
use evaps_testkit::photos::*;
use evaps_testkit::{PATIENCE, wait_for};
use serde_json::Value;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

const FRAMES: u8 = 90;
const FRAME_BYTES: usize = 3 * 1920 * 1080;

fn peak_bytes(served: &Served) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.process.0.id()));
    let peak = status.unwrap().split_once("VmHWM:").unwrap().1.to_owned();
    peak.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
}

#[test]
fn a_flood_of_large_frames_is_thinned_and_counted_and_a_program_still_arrives() {
    let Some(_) = weights() else { return };
    let setup = Setup::new("privacy.mode = 'mask'\ninference.device = 'cpu'");
    let served = setup.start();
    let client = &served.client;
    let (sender, safe) = flume::unbounded();
    let viewer = client.session.declare_subscriber(client.key("camera/safe"));
    let viewer =
        viewer.callback(move |sample| drop(sender.send(sample.payload().to_bytes().to_vec())));
    let _viewer = viewer.wait().unwrap();
    let programs = client.programs();
    // Each frame is one shade of grey, by which it is known again.
    let send = |shade: u8| {
        let frame = raw("rgb8", (1920, 1080), 3 * 1920, &vec![shade; FRAME_BYTES]);
        let put = client.session.put(client.key("camera"), frame);
        put.congestion_control(CongestionControl::Block).wait().unwrap();
    };
    let next_shade = || decoded(&safe.recv_timeout(PATIENCE).unwrap()).unwrap()[(9, 9)][0];

    // The answer shows that the daemon knows of both subscribers.
    client.status();
    send(1);
    assert_eq!(next_shade(), 1);
    let peak_of_one = peak_bytes(&served);

    let mut asked = None;
    for number in 1..=FRAMES {
        send(2 * number);
        if number == FRAMES / 2 {
            asked = Some(client.send("synthesize", shown(&["putMarker", "move"])));
        }
        std::thread::sleep(Duration::from_millis(33));
    }
    let program = programs.recv_timeout(PATIENCE).unwrap();
    assert_eq!(best(&program), best(&asked.unwrap().reply()));
    while next_shade() != 2 * FRAMES {}

    let sent = u64::from(FRAMES) + 1;
    let count = |status: &Value, name: &str| status[name].as_u64().expect(name);
    let status = wait_for("each frame to be counted as masked or as skipped", || {
        Some(client.status()).filter(|status| {
            count(status, "safe_frames") + count(status, "messages_skipped") == sent
        })
    });
    assert_eq!(count(&status, "messages_received"), sent);
    assert!(count(&status, "messages_skipped") > 0, "{status}");
    let growth = peak_bytes(&served) - peak_of_one;
    assert!(growth < 20 * FRAME_BYTES, "the peak grew by {} MB", growth >> 20);
}
