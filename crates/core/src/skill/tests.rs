use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::*;
use crate::senses::{Detection, Ranges, Senses};

const WHOLE: &str = "SKILL format 1

WAIT UNTIL way clear
UNTIL STOPPED:
    FORWARD ALONG THE RIGHT WALL AT 0.6 m UNTIL not way clear or newly open right
    IF way clear and not left wider:
        FORWARD 0.25 m ALONG THE MIDDLE, WAITING WHILE not way clear
        TURN_RIGHT 90 deg
    ELSE:
        UNTIL way clear or left wider:
            BACKWARD 0.1 m
            WAIT 1.5 s
        TURN_LEFT UNTIL way clear, THEN 10 deg MORE

WHERE:
    way clear = nearest laser from -15 to 15 deg > 0.7 m
    open right = nearest depth from -120 to -60 deg > 1.1 m
    left wider = median laser from 60 to 120 deg > median laser from -120 to -60 deg

ROBOT:
    drive = /cmd_vel
    laser = /scan
    speed = 0.3 m/s
    turn speed = 45 deg/s
";

#[test]
fn a_file_prints_as_it_was_read() {
    assert_eq!(Skill::parse(WHOLE, None).unwrap().file(), WHOLE);
    let marked = WHOLE.replacen('\n', "\nNOT VERIFIED\n", 1);
    let skill = Skill::parse(&marked, None).unwrap();
    assert!(skill.unverified);
    assert_eq!(skill.file(), marked);
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = Skill::parse(WHOLE, None).unwrap();
    let variants = [
        format!("\u{feff}\n# mine\n{WHOLE}").replace('\n', "\r\n\r\n"),
        WHOLE.to_lowercase().replace("    ", "\t"),
        WHOLE.replace("0.25 m", "25cm").replace(" deg", "°").replace("way clear\n", "Way  Clear\n"),
        WHOLE.replace("-15 to 15 deg", "–15° to 15deg").replace("1.5 s", "1.5 seconds"),
    ];
    for variant in variants {
        let skill = Skill::parse(&variant, None).unwrap();
        assert_eq!(skill.file(), clean.file(), "{variant}");
    }
}

#[test]
fn a_domain_is_found_however_its_file_was_saved() {
    let file = "SKILL format 1\n\nrobot\nWAIT 1 s\n\nDOMAIN:\nformat = 1\nname = 'a'\n\
                actions = ['robot']\npercepts = ['lit']\n";
    let variants = [
        file.replace('\n', "\r"),
        file.replace('\n', "\r\n"),
        file.replace("DOMAIN:", "domain : # mine"),
    ];
    variants.iter().for_each(|it| assert_eq!(Skill::parse(it, None).unwrap().file(), file));
    let error = Skill::parse(&file.replace("WAIT", "WIAT"), None).unwrap_err();
    assert!(error.message.contains("\"WAIT\""), "{error}");
}

#[test]
fn faults_name_their_line_and_remedy() {
    let cases = [
        ("format 1", "format 2", "line 1, column 1: this skill has format 2"),
        ("90 deg", "90", "line 8, column 9: expected a number and its unit, such as `90 deg`"),
        ("0.1 m", "0,1 m", "such as `0.5 m`, found \"0,1 m\""),
        ("0.1 m", "nan m", "give 0 to 1000 m"),
        ("BACKWARD 0.1 m", "BACKWARD", "give a motion one end"),
        ("BACKWARD", "BACKWARDS", "did you mean \"BACKWARD\""),
        ("UNTIL way clear,", "UNTIL way claer,", "did you mean \"way clear\""),
        ("IF way", "IF newly way", "`newly` can only follow a motion's UNTIL"),
        ("left wider =", "left or right =", "\"or\" is a word of the language"),
        ("left wider =", "Way Clear =", "is given twice"),
        ("from 60 to 120", "from 120 to 60", "the smaller first"),
        ("laser = ", "lazer = ", "line 22, column 5: unknown setting \"lazer\"; did you mean"),
        ("WHERE:", "WHERE", "line 15, column 1: add a colon after"),
        ("0.3 m/s", "30 m/s", "give 0.01 to 3 m/s"),
    ];
    for (right, wrong, expected) in cases {
        let message = Skill::parse(&WHOLE.replacen(right, wrong, 1), None).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_program_of_actions_and_percepts_means_the_same_in_a_skill() {
    let source = "format = 1\nname = 'a'\nactions = ['FORWARD', 'UNTIL', 'wait']\n\
                  percepts = ['left and right', 'newly wet', 'stopped']";
    let domain = Arc::new(Domain::parse(source).unwrap());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..200 {
        let program = dsl::Program::sample(&domain, 3, &mut rng);
        let skill = Skill::parse(&program.text(&domain), Some(domain.clone())).unwrap();
        assert_eq!(skill.program.indented(&skill.vocabulary), program.indented(&domain));
        assert_eq!(Skill::parse(&skill.file(), None).unwrap().program, skill.program);
    }
}

#[test]
fn newly_waits_until_its_test_has_clearly_failed() {
    let skill = Skill::parse(&WHOLE.replace("depth", "laser"), None).unwrap();
    let test = Test::Newly(Box::new(Test::Defined(1)));
    let mut watch = Watch::new(&test, &skill.vocabulary);
    let held = [3.0, 1.05, 1.2, 0.6, 1.05, 1.2].map(|metres| {
        let senses = Senses { laser: Some(Ranges::new([metres; 360])), ..Senses::default() };
        watch.margin(&senses).unwrap() > 0.0
    });
    assert_eq!(held, [false, false, false, false, false, true]);
    assert_eq!(watch.margin(&Senses::default()), None);
}

fn with_things() -> String {
    let weights = "7f81".repeat(96);
    format!(
        "SKILL format 1

WAIT WHILE person in view
TURN_LEFT TO red box
FORWARD TOWARD red box UNTIL red box near or not red box ahead

WHERE:
    person in view = match of person > 40 %
    red box ahead = match of red box from -20 to 20 deg > 50 %
    red box near = size of red box > 30 %

THINGS:
    red box = look 1 0.0125 -1.5 {weights}
    person = class \"Person\"
"
    )
}

#[test]
fn a_file_carries_its_things() {
    let file = with_things();
    assert_eq!(Skill::parse(&file, None).unwrap().file(), file);
    let retyped =
        file.replace("7f81", "7F81").replace("TO red box", "to RED  Box").replace('\n', "\r\n");
    assert_eq!(Skill::parse(&retyped.replace("\"Person\"", "Person"), None).unwrap().file(), file);
}

#[test]
fn a_class_is_found_in_any_letter_case() {
    let boxed = Detection { class: "person".to_owned(), score: 0.9, bearing: 0.0, size: 0.2 };
    let senses = Senses { detections: Some([boxed].into()), ..Senses::default() };
    let found = Appearance::Class("Person".to_owned()).find(&senses, Appearance::ANYWHERE);
    assert_eq!(found.unwrap().matches, 0.9);
}

#[test]
fn a_mistake_about_a_thing_is_named() {
    let mistakes = [
        ("TO red box", "TO red bax", "did you mean \"red box\""),
        ("TO red box", "TO red box UNTIL red box near", "give a motion one end"),
        ("FORWARD TOWARD", "BACKWARD TOWARD", "only FORWARD"),
        ("FORWARD TOWARD", "FORWARD ALONG THE MIDDLE TOWARD", "not both"),
        ("from -20 to 20 deg > 50", "from 60 to 120 deg > 50", "sees only from -35 to 35 deg"),
        ("> 30 %", "< 30 %", "write `>` here"),
        ("-1.5 7f81", "-1.5 7f", "copy its whole line again"),
        ("-1.5 7f81", "NaN 7f81", "copy its whole line again"),
        ("look 1", "look 2", "encoder 2"),
        ("1 0.0125", "1 -0.0125", "damaged"),
    ];
    for (right, wrong, remedy) in mistakes {
        let error = Skill::parse(&with_things().replace(right, wrong), None).unwrap_err();
        assert!(error.message.contains(remedy) && error.message.contains("line "), "{error}");
    }
}
