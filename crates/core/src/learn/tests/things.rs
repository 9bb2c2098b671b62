use super::*;

#[test]
fn turns_of_any_size_and_side_that_end_at_one_thing_go_to_it() {
    let drives = [120.0, -66.0, 168.0, -138.0].into_iter().zip(0..).map(|(degrees, seed)| {
        let (mut driver, metres) =
            (Driver::in_box(seed, [14.0, 13.0], [7.0, 6.0]), 1.6 + 0.7 * seed as f32);
        driver.place("box", metres, degrees).place(
            "chair",
            2.0,
            degrees + 90.0 + 50.0 * seed as f32,
        );
        driver.turn(degrees).forward(metres - 0.8).log()
    });
    let learned = attempt(&drives.collect::<Vec<_>>()).unwrap();
    assert_eq!(program(&learned), ["TURN_LEFT TO box", "FORWARD TOWARD box UNTIL box near"]);
    assert_eq!((learned.skill.unverified, learned.set_aside), (false, Vec::new()));
}

#[test]
fn a_thing_decides_a_branch_only_where_it_explains_more() {
    let learn = |is_left: fn(usize, &Driver) -> bool| {
        let drives = in_each_room(|seed, driver| {
            driver.place(if seed < 2 { "sign" } else { "poster" }, driver.distance(0.0), 0.0);
            let degrees = if is_left(seed, driver) { 90.0 } else { -90.0 };
            driver.up_to_wall(0.6).turn(degrees);
        });
        program(&attempt(&drives).unwrap()).remove(1)
    };
    assert!(["IF sign in view:", "IF poster in view:"].contains(&&*learn(|seed, _| seed < 2)));
    let by_room = learn(|_, driver| driver.distance(90.0) > driver.distance(-90.0));
    assert_eq!(by_room, "IF more room on the left:");
}

#[test]
fn what_lies_beyond_a_corner_is_not_what_was_turned_to() {
    let drives = in_each_room(|seed, driver| {
        let degrees = if seed < 2 { 90.0 } else { -90.0 };
        driver.up_to_wall(0.6).place("door", 1.0, degrees).turn(degrees);
    });
    let lines = program(&attempt(&drives).unwrap());
    assert!(lines.contains(&"    TURN_LEFT 90 deg".to_owned()), "{lines:?}");
}

#[test]
fn a_rest_that_ends_when_a_thing_goes_waits_for_that() {
    let drives = in_each_room(|seed, driver| {
        driver.place("person", 1.5, 25.0).rest(2.0 + 1.7 * seed as f32).things.clear();
        driver.rest(0.4).up_to_wall(0.6);
    });
    let expected = ["WAIT WHILE person in view", "FORWARD UNTIL something ahead"];
    assert_eq!(program(&attempt(&drives).unwrap()), expected);
}
