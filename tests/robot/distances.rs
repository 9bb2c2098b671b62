//! The sensing loop with no rule written: distances in the robot's frame, its pose, its topics.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::senses::{Mounting, RangeSensor, Ranges, Sector, Statistic};
use evaps_core::skill::Setup;
use evaps_robot::sensing::{Discovery, MessageSource, Offer, Recorder, Sensing, discover};
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{
    Header, Image, LaserScan, Odometry, PointCloud2, PointField, Range, Transform, Transforms,
    Twist,
};

use crate::rover::{DEPTH, image, twist};

fn auto() -> Arc<Domain> {
    Arc::new(Domain::shipped("auto").unwrap())
}

struct Robot(Sensing);

impl Robot {
    fn new(lines: &[(&str, &str)]) -> Self {
        let mut setup = if lines.is_empty() { Setup::usual() } else { Setup::default() };
        lines.iter().for_each(|(key, value)| setup.set(key, value).unwrap());
        Self(Sensing::new(auto(), setup))
    }

    fn send(&mut self, millis: u64, topic: &str, bytes: &[u8]) {
        self.0.message(Duration::from_millis(millis), &topic.parse().unwrap(), bytes).unwrap();
    }

    fn mount(&mut self, frame: &str, translation: [f64; 3], rotation: [f64; 4]) {
        let link = Transform {
            header: in_frame("base_link"),
            child_frame_id: frame,
            translation,
            rotation,
        };
        self.send(0, "/tf_static", &Transforms(vec![link]).encode());
    }

    fn sees(&self, sensor: RangeSensor) -> Ranges {
        self.0.ranges(sensor, Duration::ZERO).unwrap()
    }
}

fn in_frame(frame_id: &str) -> Header<'_> {
    Header { frame_id, ..Header::default() }
}

fn nearest(ranges: &Ranges, bearing: i16) -> f32 {
    ranges.measure(Sector::around(bearing, 5), Statistic::Nearest).unwrap_or(f32::NAN)
}

/// A post 1 m away on the laser's own left, in a round room of 3 m.
fn post() -> Vec<u8> {
    let ranges = (0..360).map(|beam| if (85..=95).contains(&beam) { 1.0 } else { 3.0 }).collect();
    let (header, angle_increment) = (in_frame("laser"), 1f32.to_radians());
    LaserScan { header, angle_increment, range_max: 8.0, ranges, ..LaserScan::default() }.encode()
}

#[test]
fn a_scan_is_seen_from_the_robots_centre_however_the_laser_is_mounted() {
    let half = std::f64::consts::FRAC_1_SQRT_2;
    let mountings = [
        ([0.0, 0.0, 0.2], [0.0, 0.0, 0.0, 1.0], 90, 1.0),
        ([-0.2, 0.0, 0.2], [0.0, 0.0, -half, half], 0, 0.8),
        ([0.0, 0.1, 0.2], [1.0, 0.0, 0.0, 0.0], -90, 0.9),
    ];
    for (translation, rotation, bearing, metres) in mountings {
        let mut robot = Robot::new(&[]);
        robot.mount("laser", translation, rotation);
        robot.send(0, "/scan", &post());
        // A run measures the same with no /tf_static, from the skill's lines alone.
        let lines = robot.0.setup().entries();
        let mut later =
            Robot::new(&lines.iter().map(|(key, it)| (*key, &**it)).collect::<Vec<_>>());
        later.send(0, "/scan", &post());
        for seen in [robot.sees(RangeSensor::Laser), later.sees(RangeSensor::Laser)] {
            assert!((nearest(&seen, bearing) - metres).abs() < 0.01, "{bearing}");
            assert!((0..360).all(|degrees| seen.at(degrees).is_finite()));
        }
        let stale = robot.0.ranges(RangeSensor::Laser, Duration::from_secs(2)).unwrap_err();
        assert_eq!(stale.message, "/scan has been silent for 2.0 s");
    }
}

/// What a camera of 70° sees of a floor and of a wall across it, with 0.5% of noise.
fn room(height: f32, pitch: f32, wall: f32) -> Vec<u8> {
    let (camera, focal) =
        (Mounting::new([0.0; 3], [0.0, pitch, 0.0]), 32.0 / 35f32.to_radians().tan());
    let pixels = (0..64 * 48_u32).flat_map(|index| {
        let (left, up) = (31.5 - (index % 64) as f32, 23.5 - (index / 64) as f32);
        let [x, _, z] = camera.direction([1.0, left / focal, up / focal]);
        let metres = (wall / x).min(if z < 0.0 { height / -z } else { f32::INFINITY });
        let noise = (index.wrapping_mul(2_654_435_761) >> 22) as f32 / 1024.0 - 0.5;
        (if metres < 6.0 { (metres * (1000.0 + 10.0 * noise)) as u16 } else { 0 }).to_le_bytes()
    });
    image("16UC1", 64, 48, &pixels.collect::<Vec<_>>())
}

#[test]
fn the_floor_is_no_obstacle_to_a_depth_camera_with_no_calibration() {
    for (height, pitch) in [(0.1, 0.0), (0.3, 0.0), (0.3, -5.0), (0.5, 20.0), (1.2, 35.0)] {
        let mut robot = Robot::new(&[]);
        for wall in [50.0, 2.5, 1.2, 0.6, 0.4] {
            robot.send(0, DEPTH, &room(height, pitch, wall));
            let ahead = nearest(&robot.sees(RangeSensor::Depth), 0);
            let is_right =
                if wall > 6.0 { ahead == f32::INFINITY } else { (ahead - wall).abs() < 0.06 };
            assert!(is_right, "{ahead} m to a wall at {wall} m, from {height} m and {pitch} deg");
        }
        let found = robot.0.setup().depth_mounting.unwrap();
        assert!((found.position[2] - height).abs() < 0.05, "{found} for {height} m");
    }
    let mut robot = Robot::new(&[]);
    robot.send(0, DEPTH, &room(0.3, 0.0, 0.4));
    assert!((nearest(&robot.sees(RangeSensor::Depth), 0) - 0.4).abs() < 0.02, "no floor in view");
}

#[test]
fn a_cloud_and_rangers_stand_in_for_a_laser() {
    let floor = (0..900)
        .map(|index| [(index % 30 - 15) as f32 * 0.2, (index / 30 - 15) as f32 * 0.2, -0.4]);
    let wall =
        (0..500).map(|index| [1.5, (index % 100 - 50) as f32 * 0.01, (index / 100) as f32 * -0.05]);
    let data: Vec<u8> = floor.chain(wall).flatten().flat_map(f32::to_le_bytes).collect();
    let field =
        |(name, offset)| PointField { name, offset, datatype: PointField::FLOAT32, count: 1 };
    let fields = [("x", 0), ("y", 4), ("z", 8)].map(field).into();
    let cloud = PointCloud2 {
        height: 1,
        width: 1400,
        fields,
        point_step: 12,
        data: &data,
        ..Default::default()
    };

    let mut robot = Robot::new(&[("cloud", "/points"), ("rangers", "/rear")]);
    robot.mount("sonar", [-0.1, 0.0, 0.1], [0.0, 0.0, 1.0, 0.0]);
    robot.send(0, "/points", &cloud.encode());
    let header = in_frame("sonar");
    let echo = Range { header, field_of_view: 0.5, max_range: 4.0, range: 0.7, ..Range::default() };
    robot.send(0, "/rear", &echo.encode());
    let seen = robot.sees(RangeSensor::Laser);
    assert_eq!(
        [0, 90, 180].map(|at| (nearest(&seen, at) * 10.0).round()),
        [15.0, f32::INFINITY, 8.0]
    );
}

fn odometry(x: f64, heading: f64) -> Vec<u8> {
    let orientation = [0.0, 0.0, (heading / 2.0).sin(), (heading / 2.0).cos()];
    Odometry { position: [x, 7.0, 0.0], orientation, ..Odometry::default() }.encode()
}

#[test]
fn the_pose_comes_from_commands_until_odometry_speaks_and_never_jumps() {
    let mut robot = Robot::new(&[]);
    robot.send(0, "/cmd_vel", &twist(0.4, 0.0));
    let ahead = |robot: &Robot, millis| robot.0.pose(Duration::from_millis(millis)).map(|it| it.x);
    assert_eq!(ahead(&robot, 900), Ok(0.2), "a command holds for half a second");
    for (tick, (x, heading)) in
        [(5.0, 0.0), (5.125, 0.0), (-3.0, 0.0), (-2.875, 0.0)].into_iter().enumerate()
    {
        robot.send(1000 + 100 * tick as u64, "/odom", &odometry(x, heading));
    }
    assert!((ahead(&robot, 1300).unwrap() - 0.45).abs() < 1e-5);
    assert!(ahead(&robot, 3000).unwrap_err().message.contains("/odom has been silent"));
}

#[test]
fn a_drive_through_a_lost_link_is_not_kept() {
    let drive = |setup: Setup, is_heard: fn(&u64) -> bool| {
        let (mut recorder, mut gate) = (Recorder::new(auto(), setup), Gate::dropping());
        recorder.begin(Duration::ZERO, 0);
        for tick in (0..60).filter(is_heard) {
            let messages = [
                ("/scan", post()),
                ("/odom", odometry(tick as f64 * 0.02, 0.0)),
                ("/cmd_vel", twist(0.2, 0.0)),
            ];
            for (topic, bytes) in messages {
                let is_it = |source: &MessageSource| source.to_string() == topic;
                let Some(source) = recorder.sources().into_iter().find(is_it) else { continue };
                recorder.message(
                    Duration::from_millis(100 * tick),
                    &source,
                    bytes.into(),
                    &mut gate,
                );
            }
        }
        recorder.end(Duration::from_secs(6), &mut gate)
    };
    let whole = drive(Setup::usual(), |_| true).unwrap().recording.unwrap();
    assert_eq!(whole.setup().depth, None, "it was never heard");
    let log = whole.drive_log(&auto(), whole.setup());
    assert_eq!((log.ticks.len(), (log.ticks[50].pose.x * 1e3).round()), (61, 1000.0));
    let lost = drive(Setup::usual(), |tick| !(20..45).contains(tick)).unwrap_err();
    assert!(lost.message.contains("nothing came on any topic for 2.6 s"), "{lost}");

    let stalled = |tick: &u64| !(2..8).contains(tick);
    assert!(drive(Setup::usual(), stalled).unwrap().warnings.concat().contains("for 0.7 s"));
    let no_odometry = Setup { odometry: None, ..Setup::usual() };
    assert!(drive(no_odometry.clone(), stalled).unwrap_err().message.contains("for 0.7 s"));
    let stalled_at_once = drive(no_odometry.clone(), |tick| !(1..11).contains(tick)).unwrap_err();
    assert!(stalled_at_once.message.contains("for 1.1 s, from 0.0 s"), "{stalled_at_once}");
    assert!(drive(no_odometry, |tick| tick % 5 == 0).is_ok(), "a slow robot has no stall");
}

fn found(topics: &[(&str, &str)]) -> Result<Discovery> {
    let offers: Vec<_> = topics.iter().map(|(topic, kind)| Offer::new(topic, kind)).collect();
    discover(&offers, &auto(), &Setup::default())
}

#[test]
fn among_several_lasers_scan_wins_and_otherwise_the_user_is_asked() {
    let [front, rear, scan] = ["/front", "/rear", "/scan"].map(|topic| (topic, LaserScan::TYPE));
    let Discovery { setup, notes } = found(&[front, scan]).unwrap();
    assert_eq!(setup.laser, Setup::usual().laser);
    assert!(notes[0].starts_with("of /front, /scan, /scan is used"), "{notes:?}");
    let asked = found(&[front, rear]).unwrap_err().message;
    assert!(asked.contains("/front, /rear") && asked.contains("--laser-topic"), "{asked}");

    let topics = [
        ("/r1/drive", "geometry_msgs::msg::dds_::TwistStamped_"),
        ("/evaps/takeover", Twist::TYPE),
        ("/r1/depth/image", Image::TYPE),
        ("/r1/depth/image/compressedDepth", "sensor_msgs/CompressedImage"),
        ("/r1/depth/points", PointCloud2::TYPE),
    ];
    let lines = found(&topics).unwrap().setup.entries();
    let values: Vec<_> = lines.iter().map(|(_, value)| value).collect();
    assert_eq!(values, ["/r1/drive", "TwistStamped", "/r1/depth/image"]);
}

#[test]
fn a_commands_stamp_is_in_the_bases_time_or_else_left_out() {
    let (mut robot, millis) = (Robot::new(&[]), Duration::from_millis);
    assert_eq!(robot.0.stamp(millis(0)), None);
    let header = Header { stamp: millis(5000).into(), ..Header::default() };
    let odometry = Odometry { header, orientation: [0.0, 0.0, 0.0, 1.0], ..Odometry::default() };
    robot.send(100, "/odom", &odometry.encode());
    assert_eq!(robot.0.stamp(millis(130)), Some(millis(5030).into()));
}
