//! Teaching with calls: a scripted person is recorded in a bag, and the learned skill is run.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::fs::{self, File};
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::Call;
use evaps_core::skill::Skill;
use evaps_robot::executor::control::{Governor, Moment, Order, Pilot};
use evaps_robot::executor::{Ending, Settings};
use evaps_robot::sensing::Sensing;
use evaps_testkit::{evaps, finished};
use evaps_wire::cdr::Writer;
use evaps_wire::ros::calls::{Joy, PoseStamped};
use evaps_wire::ros::{Bool, Header, LaserScan, Odometry, Text, Twist};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::rover::twist;

const STEP: f64 = 0.1;
const PLACES: [[f64; 2]; 3] = [[2.5, 0.0], [2.5, 1.6], [0.0, 1.6]];
const DOMAIN: &str = "format = 1
name = 'porter'
auto = true
percepts = ['person in view']
sense.'person in view' = { bool = '/person' }
do.GRIP = { service = '/grip', type = 'std_srvs/srv/SetBool', message.data = true, button = 2 }
do.RELEASE = { service = '/grip', type = 'std_srvs/srv/SetBool' }
do.LAMP = { publish = '/lamp', type = 'std_msgs/msg/Bool', message.data = true }
";

/// A robot in a room from x = −0.7 to `length`, and 6 m wide.
struct World {
    random: ChaCha8Rng,
    time: f64,
    pose: [f64; 3],
    length: f64,
    person_leaves: f64,
    /// Each with its time, topic and type.
    messages: Vec<(f64, &'static str, &'static str, Vec<u8>)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let (random, messages) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
        Self { random, time: 1.0, pose: [0.0; 3], length: 4.0, person_leaves: 0.0, messages }
    }

    fn between(&mut self, least: f64, most: f64) -> f64 {
        self.random.random_range(least..most)
    }

    fn send(&mut self, topic: &'static str, type_name: &'static str, bytes: Vec<u8>) {
        self.messages.push((self.time, topic, type_name, bytes));
    }

    fn step(&mut self, linear: f64, angular: f64) {
        let [x, y, heading] = &mut self.pose;
        (*x, *y) = (*x + linear * STEP * heading.cos(), *y + linear * STEP * heading.sin());
        (*heading, self.time) = (*heading + angular * STEP, self.time + STEP);
        let [x, y, heading] = self.pose;
        let ranges = (0..180).map(|beam| {
            let (sin, cos) = (heading + f64::from(2 * beam).to_radians()).sin_cos();
            let along = (if cos > 0.0 { self.length } else { -0.7 } - x) / cos;
            along.abs().min(((3f64.copysign(sin) - y) / sin).abs()) as f32
        });
        let scan = LaserScan {
            angle_max: 358f32.to_radians(),
            angle_increment: 2f32.to_radians(),
            range_min: 0.1,
            range_max: 12.0,
            ranges: ranges.collect(),
            ..LaserScan::default()
        };
        let orientation = [0.0, 0.0, (heading / 2.0).sin(), (heading / 2.0).cos()];
        let odometry = Odometry { position: [x, y, 0.0], orientation, ..Odometry::default() };
        self.send("/scan", LaserScan::TYPE, scan.encode());
        self.send("/odom", Odometry::TYPE, odometry.encode());
        self.send("/person", Bool::TYPE, Bool(self.time < self.person_leaves).encode());
        self.send("/cmd_vel", Twist::TYPE, twist(linear, angular));
    }

    fn rest(&mut self, least: f64, most: f64) {
        let end = self.time + self.between(least, most);
        while self.time < end {
            self.step(0.0, 0.0);
        }
    }

    fn turn_to(&mut self, heading: f64) {
        let left = |world: &Self| (heading - world.pose[2] + PI).rem_euclid(2.0 * PI) - PI;
        while left(self).abs() > 0.06 {
            self.step(0.0, left(self).signum());
        }
    }

    /// As Nav2 would.
    fn navigate(&mut self, [x, y]: [f64; 2]) {
        self.rest(0.2, 0.6);
        self.turn_to((y - self.pose[1]).atan2(x - self.pose[0]));
        let steps = (x - self.pose[0]).hypot(y - self.pose[1]) / (0.6 * STEP);
        (0..steps as usize).for_each(|_| self.step(0.6, 0.0));
    }

    fn click(&mut self, [x, y]: [f64; 2]) {
        let header = Header { frame_id: "map", ..Header::default() };
        let goal = PoseStamped { header, position: [x, y, 0.0], orientation: [0.0, 0.0, 0.0, 1.0] };
        self.send("/goal_pose", PoseStamped::TYPE, goal.encode());
    }

    fn status(&mut self, status: u8) {
        let mut list = Writer::default();
        list.count(1).array(&[7u8; 16]).array(&[0u32; 2]).number(status);
        self.send(
            "/navigate_to_pose/_action/status",
            "action_msgs/msg/GoalStatusArray",
            list.finish(),
        );
    }

    /// As the gripper's client and its server each tell of it.
    fn request(&mut self, data: bool) {
        for kind in 0..4u8 {
            let mut event = Writer::default();
            event
                .number(kind)
                .array(&[0u32; 2])
                .array(&[1u8; 16])
                .number((self.time * 10.0) as i64);
            event.count(1).number(u8::from(data)).count(0);
            self.send("/grip/_service_event", "std_srvs/srv/SetBool_Event", event.finish());
        }
    }

    fn press_grip(&mut self) {
        for is_down in [1, 1, 1, 0] {
            let joy = Joy { buttons: vec![0, 0, is_down], ..Joy::default() };
            self.send("/joy", Joy::TYPE, joy.encode());
            self.step(0.0, 0.0);
        }
    }

    fn show(&mut self, job: impl FnOnce(&mut Self)) {
        (self.pose, self.time) = ([0.0; 3], self.time + 10.0);
        self.step(0.0, 0.0);
        self.send("/evaps/teach", Text::TYPE, Text("begin job").encode());
        job(self);
        self.rest(0.5, 1.5);
        self.send("/evaps/teach", Text::TYPE, Text("end").encode());
    }

    /// The text of the skill, and the warnings.
    fn learn(&mut self, domain: &str) -> (String, String) {
        let folder = tempfile::tempdir().unwrap();
        let mut bag =
            mcap::Writer::new(File::create(folder.path().join("bag.mcap")).unwrap()).unwrap();
        let mut channels = BTreeMap::new();
        for (time, topic, type_name, bytes) in self.messages.drain(..) {
            let channel_id = *channels.entry(topic).or_insert_with(|| {
                let schema = bag.add_schema(type_name, "", &[]).unwrap();
                bag.add_channel(schema, topic, "cdr", &BTreeMap::new()).unwrap()
            });
            let log_time = (time * 1e9) as u64;
            let header =
                mcap::records::MessageHeader { channel_id, sequence: 0, log_time, publish_time: 0 };
            bag.write_to_known_channel(&header, &bytes).unwrap();
        }
        bag.finish().unwrap();
        fs::write(folder.path().join("porter.toml"), domain).unwrap();
        let words = ["synth", "bag.mcap", "--domain=porter.toml"];
        let (_, skill, warnings) = finished(evaps().current_dir(&folder).args(words));
        (skill, warnings)
    }

    /// Whether the skill is verified, and runs to its end. `make` carries out its calls.
    fn run(&mut self, text: &str, mut make: impl FnMut(&mut Self, &str, &Call)) -> bool {
        let Ok(skill @ Skill { unverified: false, .. }) = Skill::parse(text, None) else {
            return false;
        };
        let domain: Arc<Domain> = skill.vocabulary.domain.clone().unwrap();
        let (code, mut sensing) =
            (skill.compile(), Sensing::new(domain.clone(), skill.setup.clone()));
        let mut pilot = Pilot::new(&skill, &code, Governor::new(&Settings::default(), None), 100);
        let (end, mut velocity) = (self.time + 120.0, Default::default());
        while self.time < end {
            let evaps_robot::executor::Velocity { linear, angular, .. } =
                std::mem::take(&mut velocity);
            self.step(linear, angular);
            let time = Duration::from_secs_f64(self.time);
            for (_, topic, _, bytes) in self.messages.drain(..) {
                sensing.message(time, &topic.parse().unwrap(), &bytes).unwrap();
            }
            let moment =
                Moment { time, odometry: sensing.pose(time).ok(), senses: &sensing.senses(time) };
            match pilot.tick(moment, None) {
                Ok(Order::Drive(next)) => velocity = next,
                Ok(Order::Call(action)) => {
                    make(self, domain.action_name(action), domain.robot.call(action).unwrap());
                    pilot.called();
                }
                ended => return ended == Ok(Order::End(Ending::Finished)),
            }
        }
        false
    }
}

/// Three goals that are clicked on a map. Someone is at half of the stops, and at each at least once.
fn patrol(seed: u64) -> Result<(), String> {
    let (mut world, has_status) = (World::new(seed), seed.is_multiple_of(2));
    for round in 0..5 {
        world.show(|world| {
            for (stop, [x, y]) in PLACES.into_iter().enumerate() {
                if stop == round || world.random.random_bool(0.4) {
                    let seconds = world.between(3.0, 7.0);
                    world.person_leaves = world.time + seconds;
                    world.rest(seconds, seconds + 0.1);
                }
                world.rest(0.8, 2.5);
                let [x, y] = [x, y].map(|it| it + world.between(-0.2, 0.2));
                world.click([x, y]);
                has_status.then(|| world.status(2));
                world.navigate([x, y]);
                has_status.then(|| world.status(4));
            }
        });
    }
    let (skill, warnings) = world.learn(DOMAIN);
    assert_eq!(
        format!("{skill}{warnings}").contains("--include-hidden-topics"),
        !has_status,
        "{warnings}"
    );
    // With someone at every stop, and with nobody at all.
    let is_right = [6.0, 0.0].into_iter().all(|stay| {
        (world.pose, world.person_leaves) = ([0.0; 3], world.time + stay);
        let (mut stops, mut is_right) = (PLACES.into_iter(), true);
        let has_ended = world.run(&skill, |world, _, call| {
            let goal = call.place().map_or([f64::NAN; 2], |place| [place.x, place.y]);
            is_right &= (0.0..2.5).contains(&(world.time - world.person_leaves))
                && stops.next().is_some_and(|[x, y]| (x - goal[0]).hypot(y - goal[1]) < 0.3);
            world.navigate(goal);
            world.person_leaves = world.time + stay;
        });
        has_ended && is_right && stops.next().is_none()
    });
    is_right.then_some(()).ok_or(skill + &warnings)
}

/// Up to the far wall, grip, turn round, back to the start, and let go there.
fn fetch(seed: u64) -> Result<(), String> {
    let mut world = World::new(seed);
    for _ in 0..5 {
        world.length = world.between(2.0, 5.0);
        world.show(|world| {
            world.rest(0.5, 2.0);
            let (speed, gap) = (world.between(0.3, 0.5), world.between(0.5, 0.7));
            while world.pose[0] < world.length - gap {
                world.step(speed, 0.0);
            }
            world.rest(0.3, 1.5);
            world.press_grip();
            world.request(true);
            world.rest(1.0, 3.0);
            let (about, home) = (PI + world.between(-0.1, 0.1), world.between(-0.1, 0.1));
            while world.pose[2] < about {
                world.step(0.0, 0.8);
            }
            while world.pose[0] > home {
                world.step(speed, 0.0);
            }
            world.rest(0.3, 1.5);
            world.request(false);
            for _ in 0..3 {
                world.rest(0.9, 1.0);
                world.send("/lamp", Bool::TYPE, Bool(true).encode());
            }
        });
    }
    let (skill, warnings) = world.learn(DOMAIN);
    let is_right = [2.2, 5.5].into_iter().all(|length| {
        (world.pose, world.length) = ([0.0; 3], length);
        let mut made = Vec::new();
        let has_ended = world.run(&skill, |world, name, _| {
            let x = if name == "GRIP" { length - 0.6 } else { 0.0 };
            made.push((name.to_owned(), (world.pose[0] - x).hypot(world.pose[1]) < 0.4));
        });
        has_ended && made == ["GRIP", "RELEASE", "LAMP"].map(|name| (name.to_owned(), true))
    });
    is_right.then_some(()).ok_or(skill + &warnings)
}

#[test]
fn a_patrol_of_clicked_goals_waits_for_a_person_with_or_without_the_goals_status() {
    (0..2).for_each(|seed| patrol(seed).unwrap_or_else(|skill| panic!("{skill}")));
}

#[test]
fn driving_mixes_with_calls_from_a_button_a_service_event_and_a_topic() {
    fetch(0).unwrap_or_else(|skill| panic!("{skill}"));
}

#[test]
fn a_goals_driving_makes_no_step_of_a_hand_written_drive() {
    let domain = "format = 1\nname = 'steps'\nactions = ['FORWARD', 'LEFT']\n\
        [drive]\ntopic = '/cmd_vel'\nactions.FORWARD = { linear = 0.5, seconds = 1 }\n\
        actions.LEFT = { angular = 1, seconds = 1 }\n\
        [do.DOCK]\naction = '/navigate_to_pose'\ntype = 'nav2_msgs/action/NavigateToPose'\n\
        message.pose = { header.frame_id = 'map', pose.position = { x = 2.5, y = 1.6 } }";
    let mut world = World::new(0);
    for [x, y] in [[2.4, 1.5], [2.7, 1.7], [0.0, 1.6]] {
        world.show(|world| {
            world.click([x, y]);
            world.status(2);
            world.navigate([x, y]);
            world.status(4);
            world.rest(1.0, 2.0);
            (0..10).for_each(|_| world.step(0.5, 0.0));
        });
    }
    let (listing, warnings) = world.learn(domain);
    let steps: Vec<_> =
        listing.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    assert_eq!(steps, ["DOCK", "FORWARD"], "{listing}{warnings}");
    assert!(warnings.contains("the goal at x 0.00, y 1.60 is near none"), "{warnings}");
}

#[test]
#[ignore = "a measurement that takes minutes"]
fn nine_in_ten_teachings_succeed() {
    let successes = [patrol, fetch].map(|job| {
        let failures = (100..120).filter_map(|seed| job(seed).err());
        20 - failures.inspect(|skill| println!("{skill}")).count()
    });
    println!("of 20 teachings, the patrol and the fetch succeeded in {successes:?}");
    assert!(successes.iter().all(|count| *count >= 18));
}
