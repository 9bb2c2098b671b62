//! A driven robot's messages, and the stored recording that they become.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::skill::Setup;
use evaps_robot::sensing::{MessageSource, Recorder, Recording};
use evaps_vision::privacy::Gate;
use evaps_wire::Stamp;
use evaps_wire::ros::*;

use super::checks::ROVER;
use super::seeds::{HEADER, TWIST, scan};

/// What comes before a stored recording's zstd frame.
const HEAD: &[u8] = b"evaps recording\n\x01";
const UPRIGHT: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

static AUTO: LazyLock<Arc<Domain>> = LazyLock::new(|| Domain::shipped("auto").unwrap().into());

/// One sound message for each topic.
fn messages() -> Vec<(&'static str, Vec<u8>)> {
    let header = HEADER;
    let odometry = Odometry { header, orientation: UPRIGHT, ..Default::default() };
    let mounting = Transform {
        header: Header { frame_id: "base_link", ..header },
        child_frame_id: header.frame_id,
        translation: [0.1, 0.0, 0.3],
        rotation: UPRIGHT,
    };
    let field =
        |(name, offset)| PointField { name, offset, datatype: PointField::FLOAT32, count: 1 };
    let cloud = PointCloud2 {
        header,
        height: 1,
        width: 2,
        fields: [("x", 0), ("y", 4), ("z", 8)].map(field).into(),
        point_step: 12,
        row_step: 24,
        data: &[1.0_f32, 0.5, 0.1, 2.0, -0.5, 0.2].map(f32::to_le_bytes).concat(),
        ..Default::default()
    };
    let ranger =
        Range { header, field_of_view: 0.5, max_range: 4.0, range: 1.0, ..Default::default() };
    let lens = CameraInfo { header, height: 2, width: 4, k: [3., 0., 2., 0., 3., 1., 0., 0., 1.] };
    let data = &[900_u16, 950, 1000, 1100, 800, 0, 820, 830].map(u16::to_le_bytes).concat();
    let depth = Image {
        header,
        height: 2,
        width: 4,
        encoding: "16UC1",
        is_bigendian: false,
        step: 8,
        data,
    };
    vec![
        ("/clock", Clock(Stamp { sec: 5, nanosec: 0 }).encode()),
        ("/tf_static", Transforms(vec![mounting]).encode()),
        ("/camera/depth/camera_info", lens.encode()),
        ("/camera/depth/image_raw", depth.encode()),
        ("/points", cloud.encode()),
        ("/sonar", ranger.encode()),
        ("/scan", scan()),
        ("/cmd_vel", TWIST.encode()),
        ("/odom", odometry.encode()),
    ]
}

pub fn sensor_seeds() -> Vec<Vec<u8>> {
    messages().into_iter().map(|(_, message)| message).collect()
}

/// Records the sound messages, then `bytes` on every topic. Also says whether any topic took them.
fn record(bytes: &[u8]) -> (Result<Recording>, bool) {
    let mut setup = Setup::usual();
    setup.set("cloud", "/points").and(setup.set("rangers", "/sonar")).unwrap();
    let (mut recorder, mut gate) = (Recorder::new(AUTO.clone(), setup), Gate::dropping());
    let (sources, mut is_read) = (recorder.sources(), false);
    let source = |topic: &str| -> &MessageSource {
        sources.iter().find(|source| source.to_string() == topic).expect(topic)
    };
    let (messages, now) = (messages(), Duration::from_secs(5));
    recorder.message(now, source("/clock"), messages[0].1.clone().into(), &mut gate);
    recorder.begin(now, 1);
    for (topic, sound) in &messages {
        recorder.message(now, source(topic), sound.clone().into(), &mut gate);
    }
    let later = Clock(Stamp { sec: 5, nanosec: 200_000_000 }).encode();
    recorder.message(now, source("/clock"), later.into(), &mut gate);
    for (topic, _) in &messages {
        is_read |=
            recorder.message(now, source(topic), bytes.to_vec().into(), &mut gate).is_empty();
    }
    (recorder.end(now, &mut gate).map(|recorded| recorded.recording.unwrap()), is_read)
}

pub fn sensors(bytes: &[u8]) -> Result<()> {
    let (recording, is_read) = record(bytes);
    let recording = Recording::from_bytes(&recording?.to_bytes().unwrap()).unwrap();
    for tick in replayed(&recording).iter().flat_map(|log| &*log.ticks) {
        assert!([tick.pose.x, tick.pose.y, tick.pose.heading].iter().all(|it| it.is_finite()));
    }
    is_read.then_some(()).ok_or_else(|| Error::bad_input("no topic takes it"))
}

/// A replay takes as long as its recording lasted, which one changed byte can make hours.
fn replayed(recording: &Recording) -> Option<evaps_core::senses::DriveLog> {
    (recording.duration() < Duration::from_secs(5)).then(|| {
        let _ = recording.demonstration(&ROVER);
        recording.drive_log(&AUTO, &Setup::default())
    })
}

/// `plain` is what the zstd frame holds: damage to the frame itself would only meet its checksum.
pub fn recording(plain: &[u8]) -> Result<()> {
    let _ = Recording::from_bytes(plain);
    let recording = Recording::from_bytes(&[HEAD, &zstd::encode_all(plain, 1).unwrap()].concat())?;
    replayed(&recording);
    let once = recording.to_bytes()?;
    assert_eq!(Recording::from_bytes(&once).unwrap().duration(), recording.duration());
    Ok(())
}

pub fn recording_seeds() -> Vec<Vec<u8>> {
    let plain = |message: &Vec<u8>| {
        let stored = record(message).0.unwrap().to_bytes().unwrap();
        zstd::decode_all(stored.strip_prefix(HEAD).unwrap()).unwrap()
    };
    sensor_seeds().iter().map(plain).collect()
}
