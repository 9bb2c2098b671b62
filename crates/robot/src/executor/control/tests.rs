//! The pilot in closed loop with a lagging base and a noisy laser.

use std::collections::VecDeque;
use std::f32::consts::FRAC_PI_2;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::senses::{Detection, Pose, Ranges, Senses};
use evaps_core::skill::Skill;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::executor::{Ending, Phase, Settings};

const TICK: f32 = 0.1;
const DEFINITIONS: &str = "WHERE:
    near = nearest laser from -15 to 15 deg < 0.6 m
    docked = nearest laser from -15 to 15 deg < 0.35 m
    someone = nearest laser from -15 to 15 deg < 1 m
    open right = nearest laser from -95 to -85 deg > 0.75 m
THINGS:
    box = class box
ROBOT:
    speed = 0.4 m/s
    turn speed = 60 deg/s";

type Segment = [f32; 4];

fn wall_at(x: f32) -> Segment {
    [x, -9.0, x, 9.0]
}

struct World {
    walls: Vec<Segment>,
    /// Where the detector sees a box, and how sure it is.
    boxes: Vec<(Pose, f32)>,
    pose: Pose,
    /// Commands on their way to the wheels.
    delayed: VecDeque<Velocity>,
    has_odometry: bool,
    odometry_origin: Pose,
    is_held: bool,
    /// Given in place of each new scan.
    repeated: Option<Ranges>,
    /// Changes each scan.
    fault: fn(&mut [f32; 360]),
    path: Vec<Pose>,
    commands: Vec<Velocity>,
    phase: Phase,
    rng: Xoshiro256PlusPlus,
}

impl World {
    fn new(walls: &[Segment]) -> Self {
        Self {
            walls: walls.to_vec(),
            boxes: Vec::new(),
            pose: Pose::default(),
            delayed: [Velocity::REST].into(),
            has_odometry: true,
            odometry_origin: Pose { x: 3.0, y: -2.0, heading: 3.0 },
            is_held: false,
            repeated: None,
            fault: |_| {},
            path: Vec::new(),
            commands: Vec::new(),
            phase: Phase::Starting,
            rng: Xoshiro256PlusPlus::seed_from_u64(1),
        }
    }

    fn scan(&mut self) -> Ranges {
        let Pose { x, y, heading } = self.pose;
        let mut metres = std::array::from_fn(|degrees| {
            let (sin, cos) = (heading + (degrees as f32).to_radians()).sin_cos();
            let hits = self.walls.iter().filter_map(|&[x0, y0, x1, y1]| {
                let cross = cos * (y1 - y0) - sin * (x1 - x0);
                let range = ((x0 - x) * (y1 - y0) - (y0 - y) * (x1 - x0)) / cross;
                let along = ((x0 - x) * sin - (y0 - y) * cos) / cross;
                (range > 0.0 && (0.0..=1.0).contains(&along)).then_some(range)
            });
            hits.fold(f32::INFINITY, f32::min) + self.rng.random_range(-0.01..0.01)
        });
        (self.fault)(&mut metres);
        Ranges::new(metres)
    }

    fn detections(&self) -> Arc<[Detection]> {
        let seen = self.boxes.iter().filter_map(|(place, score)| {
            let Pose { x, y, .. } = self.pose.to(*place);
            let bearing = Some(y.atan2(x).to_degrees()).filter(|it| it.abs() < 35.0)?;
            Some(Detection { class: "box".into(), score: *score, bearing, size: 0.3 / x })
        });
        seen.collect()
    }

    fn seconds(&self) -> f32 {
        self.commands.len() as f32 * TICK
    }

    fn run(&mut self, program: &str) -> Result<Ending> {
        self.run_with(program, |_| {})
    }

    /// `meddle` comes before each tick.
    fn run_with(&mut self, program: &str, mut meddle: impl FnMut(&mut Self)) -> Result<Ending> {
        let rover = Some(Arc::new(Domain::shipped("rover").unwrap()));
        let source = format!("SKILL format 1\n{program}\n{DEFINITIONS}");
        let skill =
            Skill::parse(&source, rover.filter(|_| program.contains("BACKWARD\n"))).unwrap();
        let settings = Settings { max_distance: 12.0, ..Settings::default() };
        let code = skill.compile();
        let mut pilot = Pilot::new(&skill, &code, Governor::new(&settings, None), usize::MAX);
        while self.seconds() < 100.0 {
            meddle(self);
            let senses = Senses {
                laser: self.repeated.clone().or_else(|| Some(self.scan())),
                detections: Some(self.detections()),
                ..Senses::default()
            };
            let odometry = self.has_odometry.then(|| self.odometry_origin.then(self.pose));
            let time = Duration::from_millis(100) * self.commands.len() as u32;
            let command = match pilot.tick(Moment { time, odometry, senses: &senses }, None)? {
                Order::Drive(velocity) => velocity,
                Order::End(ending) => return Ok(ending),
                Order::Call(_) => unreachable!(),
            };
            self.phase = pilot.phase();
            self.commands.push(command);
            self.delayed.push_back(command);
            let step = self.delayed.pop_front().unwrap().over(TICK);
            self.pose = if self.is_held { self.pose } else { self.pose.then(step) };
            self.path.push(self.pose);
        }
        Ok(Ending::Stopped)
    }
}

#[track_caller]
fn assert_near(found: f32, expected: f32, tolerance: f32) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected} ± {tolerance}");
}

#[test]
fn a_square_closes_whatever_the_lag_and_without_odometry() {
    for (lag, has_odometry) in [(0, true), (1, true), (3, true), (1, false)] {
        let mut world = World { has_odometry, ..World::new(&[]) };
        world.delayed = vec![Velocity::REST; lag].into();
        let ending = world.run("REPEAT 4:\n  FORWARD 1 m\n  TURN_LEFT 90 deg");
        assert_eq!(ending, Ok(Ending::Finished));
        assert_near(world.pose.heading.to_degrees(), 360.0, 1.0 + 0.3 * lag as f32);
        assert_near(world.pose.distance(Pose::default()), 0.0, 0.04);
        for pair in world.commands.windows(2) {
            assert!((pair[1].linear - pair[0].linear).abs() < 0.101, "{pair:?}");
            assert!(pair[1].angular.abs() < 0.2 || pair[1].linear == 0.0, "{pair:?}");
        }
        assert_eq!(world.commands.last(), Some(&Velocity::REST));
    }
}

#[test]
fn a_motion_rests_where_its_condition_first_holds_or_that_much_farther() {
    let cases = [
        ("FORWARD UNTIL near", 2.4),
        ("FORWARD UNTIL near, THEN 0.2 m MORE", 2.6),
        ("FORWARD UNTIL docked", 2.65),
        ("FORWARD UNTIL open right or near", 2.4),
        ("FORWARD UNTIL not near, THEN 1 m MORE", 0.0),
    ];
    for (program, expected) in cases {
        let mut world = World::new(&[wall_at(3.0), [-1.0, -0.68, 3.0, -0.68]]);
        assert_eq!(world.run(program), Ok(Ending::Finished));
        assert_near(world.pose.x, expected, 0.04);
        // A margin that hovers near its limit does not make it crawl.
        assert!(world.seconds() < 2.5 + expected / 0.4, "{program}: {}", world.seconds());
    }
}

#[test]
fn a_test_after_a_motion_agrees_with_what_ended_it() {
    let program = "FORWARD UNTIL near or open right\nIF near:\n  TURN_LEFT 90 deg";
    for seed in 0..10 {
        let mut world = World::new(&[wall_at(1.0), [-1.0, -0.5, 1.0, -0.5]]);
        world.rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        world.run(program).unwrap();
        assert_near(world.pose.heading, FRAC_PI_2, 0.03);
    }
}

#[test]
fn steps_in_one_direction_flow_into_each_other() {
    let mut world = World::new(&[wall_at(4.0)]);
    let program = "REPEAT 10:\n  FORWARD 0.1 m\nWHILE not someone:\n  FORWARD 0.05 m";
    assert_eq!(world.run(program), Ok(Ending::Finished));
    let cruise = &world.commands[5..65];
    assert!(cruise.iter().all(|command| command.linear > 0.39), "{cruise:?}");
    let mut world = World::new(&[]);
    world.run("REPEAT 10:\n  FORWARD 0.1 m\nREPEAT 9:\n  TURN_RIGHT 10 deg").unwrap();
    assert_near(world.pose.x, 1.0, 0.02);
    assert_near(world.pose.heading, -FRAC_PI_2, 0.025);
}

#[test]
fn a_jump_of_odometry_moves_nothing() {
    let mut world = World::new(&[]);
    let reset = |world: &mut World| {
        if world.commands.len() == 20 {
            world.odometry_origin = Pose::default();
        }
    };
    world.run_with("FORWARD 2 m", reset).unwrap();
    assert_near(world.pose.distance(Pose { x: 2.0, ..Pose::default() }), 0.0, 0.03);
}

#[test]
fn steering_recovers_within_a_metre_and_a_half_and_passes_a_doorway() {
    let corridor = [
        [-2.0, 0.6, 9.0, 0.6],
        [-2.0, -0.6, 2.5, -0.6],
        [2.0, -1.5, 5.0, -1.5],
        [3.7, -0.6, 5.0, -0.6],
    ];
    for guide in ["THE RIGHT WALL AT 0.6 m", "THE MIDDLE"] {
        for (y, degrees) in [(0.3, 0.0_f32), (-0.3, 0.0), (0.0, 20.0), (0.0, -20.0)] {
            let mut world = World::new(&corridor);
            world.pose = Pose { x: 0.0, y, heading: degrees.to_radians() };
            assert_eq!(world.run(&format!("FORWARD 7 m ALONG {guide}")), Ok(Ending::Finished));
            for pose in world.path.iter().filter(|pose| pose.x > 1.5) {
                assert!(pose.y.abs() < 0.06 && pose.heading.abs() < 0.1, "{guide}: {pose:?}");
            }
        }
    }
}

#[test]
fn it_waits_while_someone_is_in_the_way_and_goes_on() {
    for program in
        ["FORWARD 3 m, WAITING WHILE someone", "FORWARD 1 m\nWAIT WHILE someone\nFORWARD 2 m"]
    {
        let mut world = World::new(&[[1.9, -0.2, 1.9, 0.2]]);
        let ending = world.run_with(program, |world| {
            if world.commands.len() == 200 {
                assert_eq!(world.phase, Phase::Waiting);
                assert_near(world.pose.x, 1.0, 0.1);
                world.walls.clear();
            }
        });
        assert_eq!(ending, Ok(Ending::Finished));
        assert_near(world.pose.x, 3.0, 0.03);
        assert_eq!(world.commands[202], Velocity::REST);
    }
}

#[test]
fn what_is_unknown_stops_it_at_once_and_fails_it_after_a_second() {
    let blind_for = |ticks: usize| {
        let mut world = World::new(&[wall_at(3.0)]);
        let ending = world.run_with("FORWARD UNTIL near", |world| {
            let is_blind = (20..20 + ticks).contains(&world.commands.len());
            world.fault = if is_blind { |scan| scan.fill(f32::NAN) } else { |_| {} };
        });
        assert!(world.commands[19].linear > 0.3 && world.commands[20] == Velocity::REST);
        ending
    };
    assert_eq!(blind_for(8), Ok(Ending::Finished));
    assert!(blind_for(12).unwrap_err().message.contains("\"near\" is unknown"));
}

#[test]
fn nothing_goes_on_for_ever_in_silence() {
    let failures = [
        ("FORWARD UNTIL near", false, "did not come true in 12 m"),
        ("TURN_LEFT UNTIL near", false, "two whole turns"),
        ("FORWARD 1 m", true, "got nowhere"),
        ("TURN_LEFT 90 deg", true, "got nowhere"),
    ];
    for (program, is_held, expected) in failures {
        let message = World { is_held, ..World::new(&[]) }.run(program).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
    for body in ["FORWARD UNTIL near", "IF not near:\n    FORWARD 0.1 m"] {
        let mut world = World::new(&[wall_at(0.5)]);
        let ending = world.run_with(&format!("UNTIL STOPPED:\n  {body}"), |world| {
            if world.commands.len() == 50 {
                world.walls = vec![wall_at(1.5)];
            }
        });
        assert_eq!(ending, Ok(Ending::Stalled));
        assert!(world.pose.x > 0.85 && world.seconds() > 60.0);
    }
}

#[test]
fn the_collision_stop_sees_a_wall_a_thin_post_and_what_has_come_too_near_to_see() {
    type Blinding = fn(&mut [f32; 360]);
    let as_a_depth_camera: Blinding = |scan| {
        scan[35..325].fill(f32::NAN);
        scan.iter_mut().filter(|metres| **metres < 0.5).for_each(|metres| *metres = f32::NAN);
    };
    let cases: [(_, _, Blinding); 5] = [
        ("FORWARD 3 m", wall_at(1.5), |_| {}),
        ("FORWARD 3 m", [1.5, 0.1, 1.5, 0.115], |_| {}),
        ("FORWARD 3 m", [1.5, 0.12, 1.5, 0.4], as_a_depth_camera),
        ("FORWARD 3 m", wall_at(1.5), as_a_depth_camera),
        ("REPEAT 40:\n  BACKWARD\n", wall_at(-0.8), |_| {}),
    ];
    for (program, thing, fault) in cases {
        let mut world = World { fault, ..World::new(&[thing]) };
        let message = world.run(program).unwrap_err().message;
        assert!(message.contains("stayed blocked for 10 s"), "{message}");
        let gap = (thing[0] - world.pose.x).hypot(thing[1].max(0.0));
        assert!((0.21..0.3).contains(&gap), "{thing:?}: {gap}");
    }
}

#[test]
fn the_collision_stop_ignores_false_echoes_and_lets_the_robot_turn_and_leave() {
    let mut world = World::new(&[wall_at(0.18)]);
    world.fault = |scan| (scan[0], scan[5]) = (scan[0].min(0.22), scan[5].min(0.24));
    world.pose.heading = FRAC_PI_2;
    assert_eq!(world.run("TURN_LEFT 30 deg\nFORWARD 1 m"), Ok(Ending::Finished));
    assert!(world.seconds() < 6.0);

    let mut world = World::new(&[wall_at(1.0)]);
    let ending = world.run_with("FORWARD 2 m", |world| {
        if world.commands.len() == 80 {
            assert_eq!(world.phase, Phase::Blocked);
            world.walls.clear();
        }
    });
    assert_eq!(ending, Ok(Ending::Finished));
}

#[test]
fn the_collision_stop_looks_along_the_arc() {
    let mut world = World::new(&[[0.2, 0.22, 0.25, 0.22]]);
    let senses = Senses { laser: Some(world.scan()), ..Senses::default() };
    let mut governor = Governor::new(&Settings::default(), None);
    governor.observe(Moment { time: Duration::ZERO, odometry: None, senses: &senses });
    let mut pace = |angular| governor.by_hand(Velocity::new(0.5, angular)).linear / 0.5;
    assert_eq!((pace(0.0), pace(-1.5)), (1.0, 1.0));
    assert!(pace(1.5) < 0.6);
}

#[test]
fn the_best_match_is_driven_to_and_a_poor_one_is_not() {
    let (look_alike, thing) =
        (Pose { x: 0.0, y: 2.0, heading: 0.0 }, Pose { x: -2.0, y: -2.0, heading: 0.0 });
    let program = "TURN_LEFT TO box\nFORWARD 2.3 m TOWARD box";
    let mut world = World { boxes: vec![(look_alike, 0.6), (thing, 0.8)], ..World::new(&[]) };
    // The wheels slip to one side, so only steering gets there.
    let ending =
        world.run_with(program, |world| world.pose.x += 0.004 * f32::from(world.pose.y < -0.1));
    assert_eq!(ending, Ok(Ending::Finished));
    assert_near(world.pose.to(thing).y, 0.0, 0.1);
    assert_near(world.pose.to(thing).x, 0.55, 0.2);

    for program in [program, "FORWARD 1 m TOWARD box"] {
        let mut world = World { boxes: vec![(look_alike, 0.4)], ..World::new(&[]) };
        let error = world.run(program).unwrap_err();
        assert!(error.message.starts_with("\"box\" is not in sight"), "{error}");
        assert_near(world.pose.distance(Pose::default()), 0.0, 0.001);
    }
}

#[test]
fn a_thing_that_goes_early_on_the_way_is_not_taken_for_reached() {
    for (gone_at, is_reached) in [(0.1, false), (0.6, true)] {
        let thing = Pose { x: 1.6, y: 0.0, heading: 0.0 };
        let mut world = World { boxes: vec![(thing, 0.8)], ..World::new(&[]) };
        let ending = world.run_with("FORWARD 1 m TOWARD box", |world| {
            if world.pose.x > gone_at {
                world.boxes.clear();
            }
        });
        let is_lost = |error: &evaps_core::error::Error| error.message.contains("lost from sight");
        assert!(if is_reached { ending.is_ok() } else { ending.as_ref().is_err_and(is_lost) });
    }
}

#[test]
fn a_laser_that_freezes_or_goes_blind_ahead_stops_the_robot() {
    let freeze: fn(&mut World) =
        |world| world.repeated = Some(world.repeated.take().unwrap_or_else(|| world.scan()));
    let cover: fn(&mut World) =
        |world| world.fault = |scan| scan.iter_mut().for_each(|it| *it = f32::NAN);
    for (fail, cause) in [(freeze, "laser reads the same"), (cover, "no sensor has a reading")] {
        let mut world = World::new(&[wall_at(6.0)]);
        let ending = world.run_with("FORWARD 5 m", |world| {
            if world.pose.x > 1.0 {
                fail(world);
            }
        });
        assert!(ending.as_ref().unwrap_err().message.contains(cause), "{ending:?}");
        assert!(world.pose.x < 1.5, "{}", world.pose.x);
    }
}

#[test]
fn the_collision_stop_counts_the_way_since_the_last_scan() {
    let mut world = World { has_odometry: false, ..World::new(&[wall_at(1.5)]) };
    world.repeated = Some(world.scan());
    assert!(world.run("FORWARD 3 m").unwrap_err().message.contains("stayed blocked"));
    assert_near(world.pose.x, 1.25, 0.05);
}
