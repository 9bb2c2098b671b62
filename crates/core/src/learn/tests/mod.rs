mod driver;
mod things;

use self::driver::Driver;
use super::*;
use crate::senses::{Senses, Tick};
use crate::skill::Comparison;

/// Each with a start in it.
const ROOMS: [([f32; 2], [f32; 2]); 4] = [
    ([4.0, 3.5], [2.4, 1.1]),
    ([5.5, 4.5], [2.0, 3.4]),
    ([3.2, 5.0], [0.9, 1.0]),
    ([6.0, 3.8], [3.1, 2.9]),
];

fn in_each_room(drive: impl Fn(usize, &mut Driver)) -> Vec<DriveLog> {
    let drives = ROOMS.iter().enumerate().map(|(seed, (size, start))| {
        let mut driver = Driver::in_box(seed, *size, *start);
        drive(seed, &mut driver);
        driver.log()
    });
    drives.collect()
}

fn attempt(drives: &[DriveLog]) -> Result<Learned> {
    learn(&Lesson { drives, domain: None, setup: Setup::default() }, &|| false)
}

/// The program's lines without their steering, which any of the walls would serve for.
fn program(learned: &Learned) -> Vec<String> {
    let text = learned.skill.program.indented(&learned.skill.vocabulary);
    let unguided = |line: &str| match line.split_once(" ALONG") {
        Some((motion, rest)) => {
            format!("{motion}{}", rest.find(" UNTIL").map_or("", |at| &rest[at..]))
        }
        None => line.to_owned(),
    };
    text.lines().map(unguided).collect()
}

fn to_the_wall_and_left(_: usize, driver: &mut Driver) {
    driver.up_to_wall(0.6).turn(90.0);
}

#[test]
fn a_stop_that_follows_the_wall_becomes_a_condition() {
    let learned = attempt(&in_each_room(to_the_wall_and_left)).unwrap();
    assert_eq!(program(&learned), ["FORWARD UNTIL something ahead", "TURN_LEFT 90 deg"]);
    let comparison = learned.skill.vocabulary.definitions[0].comparison.clone();
    assert!(matches!(comparison, Comparison::Below(_, 0.5..0.7)), "{comparison}");
    assert_eq!(learned.held_out, Some(HeldOut { fits: 4, of: 4 }));
    assert!(!learned.skill.unverified && learned.warnings.is_empty(), "{:?}", learned.remarks());
    assert_eq!(
        (learned.skill.setup.speed, learned.skill.setup.turn_speed),
        (Some(0.4), Some(60.0))
    );
}

#[test]
fn a_stop_that_does_not_becomes_a_distance() {
    let learned = attempt(&in_each_room(|_, driver| _ = driver.forward(1.0).turn(-90.0))).unwrap();
    assert_eq!(program(&learned), ["FORWARD 1 m", "TURN_RIGHT 90 deg"]);
}

#[test]
fn a_choice_of_sides_becomes_a_comparison() {
    let drives = in_each_room(|_, driver| {
        let room_on_the_left = driver.distance(90.0) - driver.distance(-90.0);
        driver.up_to_wall(0.6).turn(90_f32.copysign(room_on_the_left));
    });
    let expected = [
        "FORWARD UNTIL something ahead",
        "IF more room on the left:",
        "    TURN_LEFT 90 deg",
        "ELSE:",
        "    TURN_RIGHT 90 deg",
    ];
    assert_eq!(program(&attempt(&drives).unwrap()), expected);
}

#[test]
fn a_tie_between_the_sides_is_not_taken_for_more_room() {
    let drives = (0..6).map(|seed| {
        let left = if seed % 2 == 0 { 3.0 } else { 0.5 };
        let mut driver = Driver::in_box(seed, [2.0 + 0.5 * seed as f32, 3.0 + left], [0.6, 3.0]);
        driver.up_to_wall(0.6).turn(if seed % 2 == 0 { 90.0 } else { -90.0 }).log()
    });
    let learned = attempt(&drives.collect::<Vec<_>>()).unwrap();
    assert!(learned.set_aside.is_empty(), "{}{:?}", learned.skill.file(), learned.set_aside);
}

#[test]
fn what_changes_before_the_robot_sets_off_adds_no_idling() {
    let drives = in_each_room(|seed, driver| {
        driver.rest(0.5);
        driver.pose.y = ROOMS[seed].0[1] - driver.pose.y;
        to_the_wall_and_left(seed, driver.rest(1.2));
    });
    let lines = program(&attempt(&drives).unwrap());
    assert_eq!(lines, ["FORWARD UNTIL something ahead", "TURN_LEFT 90 deg"]);
}

#[test]
fn a_long_rest_that_nothing_explains_is_named_when_most_drives_have_one() {
    let advice = |has_set_off: bool, seconds: [f32; 4]| {
        let drives = in_each_room(|seed, driver| {
            if has_set_off {
                driver.forward(0.4);
            }
            to_the_wall_and_left(seed, driver.rest(seconds[seed]));
        });
        let learned = attempt(&drives).unwrap();
        assert_eq!(program(&learned), ["FORWARD UNTIL something ahead", "TURN_LEFT 90 deg"]);
        learned.show_next.concat()
    };
    assert!(advice(true, [3.5, 9.0, 0.5, 6.0]).contains("You stood still in 3 demonstrations"));
    assert!(!advice(true, [3.5, 1.5, 0.5, 6.0]).contains("stood still"));
    assert!(!advice(false, [3.5, 9.0, 0.5, 6.0]).contains("stood still"));
}

#[test]
fn a_camera_or_a_detector_that_was_heard_and_not_used_is_named() {
    let warnings = |settings: &str| {
        let setup = Skill::parse(&format!("SKILL format 1\nFORWARD 1 m\nROBOT:\n{settings}"), None);
        let drives = in_each_room(to_the_wall_and_left);
        let lesson = Lesson { drives: &drives, domain: None, setup: setup.unwrap().setup };
        learn(&lesson, &|| false).unwrap().warnings.concat()
    };
    assert!(warnings("  camera = /image").contains("without the camera: none of its pictures"));
    assert!(warnings("  detections = /boxes").contains("without the detector: set `camera width`"));
    assert_eq!(warnings("  detections = /boxes\n  camera width = 640 px"), "");
}

#[test]
fn the_same_count_gives_a_counted_loop_and_varied_counts_an_endless_one() {
    let laps = |walls: fn(usize) -> usize, end: f32| {
        let drives = in_each_room(|seed, driver| {
            (0..walls(seed)).for_each(|_| to_the_wall_and_left(seed, driver));
            driver.forward(end * (1.0 + seed as f32 / 3.0));
        });
        program(&attempt(&drives).unwrap())
    };
    let body = ["    FORWARD UNTIL something ahead", "    TURN_LEFT 90 deg"];
    assert_eq!(laps(|_| 3, 0.0), ["REPEAT 3:", body[0], body[1]]);
    assert_eq!(laps(|seed| 2 + seed, 0.6), ["UNTIL STOPPED:", body[0], body[1]]);
}

#[test]
fn loops_nest() {
    let drives = [0, 1].map(|seed| {
        let mut driver = Driver::in_box(seed, [14.0, 12.0 + seed as f32], [6.0 + seed as f32, 6.0]);
        for _ in 0..3 {
            (0..3).for_each(|_| _ = driver.forward(0.8).turn(90.0));
            driver.forward(-0.8).turn(-90.0);
        }
        driver.log()
    });
    let expected = [
        "REPEAT 3:",
        "    REPEAT 3:",
        "        FORWARD 0.8 m",
        "        TURN_LEFT 90 deg",
        "    BACKWARD 0.8 m",
        "    TURN_RIGHT 90 deg",
    ];
    assert_eq!(program(&attempt(&drives).unwrap()), expected);
}

#[test]
fn a_slight_turn_and_a_look_round_are_kept_when_every_drive_has_them() {
    let learn = |drive: fn(&mut Driver)| {
        let drives = [0, 1, 2, 3].map(|seed| {
            let mut driver =
                Driver::in_box(seed, [14.0, 12.0 + seed as f32], [5.0 + seed as f32, 6.0]);
            drive(&mut driver);
            driver.log()
        });
        program(&attempt(&drives).unwrap())
    };
    let slight = learn(|it| _ = it.forward(1.0).turn(24.0).forward(2.0));
    assert_eq!(slight, ["FORWARD 1 m", "TURN_LEFT 25 deg", "FORWARD 2 m"]);
    let round =
        learn(|it| _ = it.forward(1.0).turn(90.0).rest(0.4).turn(-180.0).rest(0.4).turn(90.0));
    assert_eq!(round[1..], ["TURN_LEFT 90 deg", "TURN_RIGHT 180 deg", "TURN_LEFT 90 deg"]);
}

#[test]
fn the_same_slip_in_every_drive_is_no_slip() {
    let text = "SKILL format 1\nREPEAT 4:\n  FORWARD 0.6 m\n  TURN_LEFT 90 deg";
    let is_fitted = |wrong: usize| {
        let drives = in_each_room(|seed, driver| {
            (0..3).for_each(|_| _ = driver.forward(0.6).turn(90.0));
            driver.forward(0.6).turn(if seed < wrong { 180.0 } else { 90.0 });
        });
        is_verified(&replay(&Skill::parse(text, None).unwrap(), &drives))
    };
    assert_eq!([2, 4].map(is_fitted), [true, false]);
}

#[test]
fn a_slip_is_named_and_does_not_become_logic() {
    let drives = in_each_room(|seed, driver| {
        to_the_wall_and_left(seed, driver);
        if seed == 2 {
            driver.forward(0.6);
        }
    });
    let learned = attempt(&drives).unwrap();
    assert_eq!(program(&learned), ["FORWARD UNTIL something ahead", "TURN_LEFT 90 deg"]);
    assert!(!learned.skill.unverified);
    let [slip] = &learned.set_aside[..] else { panic!("{:?}", learned.set_aside) };
    assert!(slip.starts_with("In demonstration 3 at ") && slip.contains("FORWARD of 0."), "{slip}");
}

#[test]
fn backing_up_after_an_overshoot_is_part_of_the_leg_and_is_named() {
    let drives = in_each_room(|seed, driver| {
        let overshoot = if seed % 2 == 1 { 0.35 } else { 0.0 };
        driver.up_to_wall(0.7 - overshoot).forward(-overshoot - 0.01).turn(90.0);
    });
    let learned = attempt(&drives).unwrap();
    assert_eq!(program(&learned), ["FORWARD UNTIL something ahead", "TURN_LEFT 90 deg"]);
    let named = learned.set_aside.iter().filter(|it| it.contains("a BACKWARD of 0."));
    assert_eq!(named.count(), 2, "{:?}", learned.set_aside);
}

#[test]
fn a_rest_that_ends_when_the_way_clears_is_a_wait_and_a_hesitation_is_not() {
    let drives = in_each_room(|seed, driver| {
        driver.turn(if driver.pose.y < 2.0 { 90.0 } else { -90.0 });
        let door = driver.pose.then(crate::senses::Pose { x: 0.5, ..Default::default() });
        driver.walls.push([[door.x - 0.4, door.y], [door.x + 0.4, door.y]]);
        driver.rest(1.0 + 1.5 * seed as f32).walls.pop();
        driver.rest(0.4).forward(0.7).rest(seed as f32).forward(0.7);
    });
    let lines = program(&attempt(&drives).unwrap());
    assert_eq!(lines[lines.len() - 2..], ["WAIT UNTIL clear ahead", "FORWARD 1.4 m"]);
}

#[test]
fn someone_in_the_way_is_told_from_the_wall_that_ends_the_leg() {
    let drives = [1, 2, 0, 1].into_iter().zip(0..).map(|(people, seed)| {
        let mut driver = Driver::in_box(seed, [5.0 + 0.6 * seed as f32, 3.0], [1.0, 1.5]);
        for person in 0..people {
            let x = driver.pose.x + 1.5 + 0.2 * seed as f32;
            driver.walls.push([[x, 1.3], [x, 1.7]]);
            driver.up_to_wall(0.85).rest(1.5 + (seed + person) as f32).walls.pop();
            driver.rest(0.4);
        }
        driver.up_to_wall(0.6).log()
    });
    let learned = attempt(&drives.collect::<Vec<_>>()).unwrap();
    let expected = "FORWARD UNTIL something ahead, WAITING WHILE something ahead 2 and room ahead";
    assert_eq!(program(&learned), [expected]);
    assert!(!learned.skill.unverified);
}

#[test]
fn driving_with_no_rule_in_it_is_not_verified() {
    let mut driver = Driver::in_box(0, [20.0, 20.0], [10.0, 10.0]);
    let scribble =
        [(0.5, 150.0), (2.0, -48.0), (-0.9, 96.0), (1.2, -168.0), (3.0, 54.0), (-2.0, 0.0)];
    for (metres, degrees) in scribble {
        driver.forward(metres).turn(degrees + 0.1);
    }
    let learned = attempt(&[driver.log()]).unwrap();
    assert!(learned.skill.unverified, "{}", learned.skill.file());
    assert!(learned.remarks().contains(&"Warning: No short program explains this driving.".into()));
}

#[test]
fn teaching_from_one_spot_is_doubted() {
    let drives = [0, 1, 2].map(|seed| {
        let mut driver = Driver::in_box(seed, ROOMS[1].0, ROOMS[1].1);
        to_the_wall_and_left(seed, &mut driver);
        driver.log()
    });
    let remarks = attempt(&drives).unwrap().remarks().join("\n");
    assert!(remarks.contains("took place in one spot"), "{remarks}");
    assert!(remarks.contains("might as well"), "{remarks}");
}

#[test]
fn a_skill_with_another_limit_no_longer_fits() {
    let drives = in_each_room(to_the_wall_and_left);
    let fits = |limit: &str| {
        let text = format!(
            "SKILL format 1\nFORWARD UNTIL near\nTURN_LEFT 90 deg\nWHERE:\n  \
             near = nearest laser from -15 to 15 deg < {limit}"
        );
        is_verified(&replay(&Skill::parse(&text, None).unwrap(), &drives))
    };
    assert_eq!(["0.6 m", "1.4 m"].map(fits), [true, false]);
}

#[test]
fn no_motion_and_no_sensor_each_say_what_to_do() {
    let still = attempt(&in_each_room(|_, driver| _ = driver.rest(2.0))).unwrap_err();
    assert!(still.message.contains("drive it at least 20 cm"), "{still}");

    let blind = in_each_room(to_the_wall_and_left).into_iter().map(|drive| {
        let ticks = drive.ticks.iter().map(|it| Tick { senses: Senses::default(), ..*it });
        DriveLog { ticks: ticks.collect(), ..drive }
    });
    let blind = attempt(&blind.collect::<Vec<_>>()).unwrap_err();
    assert!(blind.message.contains("record a laser"), "{blind}");
}
