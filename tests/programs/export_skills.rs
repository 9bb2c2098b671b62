//! Exported skills, run by BehaviorTree.CPP and by Python, against the executor's own pilot.
//!
//! The robot passes through a row of scenes, each with senses of its own. A scene ends after some
//! travel, after standing for a while, or with an action. `run_exported_skills.py` has that world too.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::process::Output;
use std::time::Duration;

use evaps_core::domain::{Percept, Percepts};
use evaps_core::senses::{Ranges, Senses};
use evaps_core::skill::{Comparison, Skill};
use evaps_render::Form;
use evaps_robot::executor::control::{Governor, Moment, Order, Pilot};
use evaps_robot::executor::{Ending, Settings, Velocity};
use evaps_testkit::{checkout, evaps, python, skip};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const TICK: f32 = 0.02;
const GUIDES: [(&str, &str); 3] = [
    (" ALONG THE LEFT WALL AT 0.6 m", " left wall 0.6"),
    (" ALONG THE RIGHT WALL", " right wall"),
    (" ALONG THE MIDDLE", " middle"),
];
const SECTIONS: &str = "
WHERE:
    near = nearest laser from -10 to 10 deg < 2 m
    open = median depth from -20 to 20 deg > 2.5 m
    roomy = median laser from 160 to 200 deg > nearest laser from -10 to 10 deg
ROBOT:
    speed = 0.5 m/s
    turn speed = 50 deg/s
DOMAIN:
format = 1
name = 'host'
actions = ['GRIP', 'Wait']
percepts = ['lit']
";

struct Scene {
    senses: Senses,
    /// The travel and the seconds of standing that end it. A hundred degrees count as a metre.
    length: f32,
    patience: f32,
    refuses_actions: bool,
}

impl Scene {
    fn new([ahead, behind, depth]: [f32; 3], is_lit: bool) -> Self {
        // Two false echoes and a gap, which neither statistic may heed.
        let ranges = |ahead| {
            Some(Ranges::new(std::array::from_fn(|degrees| match degrees {
                3 | 355 | 170 => 1.2,
                5 | 6 | 190 => f32::NAN,
                ..=20 | 340.. => ahead,
                160..=200 => behind,
                _ => f32::INFINITY,
            })))
        };
        let percepts = Percepts::default().with(Percept(0), is_lit);
        let senses =
            Senses { laser: ranges(ahead), depth: ranges(depth), percepts, ..Senses::default() };
        Self { senses, length: 1.0, patience: 3.0, refuses_actions: false }
    }

    /// Some distances hover about a limit, where `newly` must not take a condition to have failed.
    fn random(rng: &mut ChaCha8Rng) -> Self {
        let choices = [&[1.5, 1.96, 2.04, 3.0][..], &[1.5, 2.04, 9e9], &[2.0, 2.46, 2.54, 9e9]];
        let metres = choices.map(|choices| *choices.choose(rng).unwrap());
        Self { refuses_actions: rng.random_bool(0.15), ..Self::new(metres, rng.random_bool(0.5)) }
    }

    /// With what each form's host would measure in it.
    fn as_json(&self, skill: &Skill) -> Value {
        let ranges = |ranges: &Ranges| (0..360).map(|at| ranges.at(at).to_string()).collect();
        let [laser, depth]: [Option<Vec<_>>; 2] =
            [&self.senses.laser, &self.senses.depth].map(|it| it.as_ref().map(ranges));
        let distances = skill.vocabulary.definitions.iter().flat_map(|it| match it.comparison {
            Comparison::Below(distance, _) | Comparison::Above(distance, _) => vec![distance],
            Comparison::Exceeds(one, other) => vec![one, other],
            Comparison::Sees(..) => unreachable!(),
        });
        let distances: BTreeMap<_, _> =
            distances.map(|it| (it.to_string(), it.measure(&self.senses))).collect();
        let topics = skill.flags().into_iter().map(|flag| {
            (format!("/evaps/{}", flag.name), flag.value(&skill.vocabulary, &self.senses))
        });
        json!({
            "laser": laser, "depth": depth, "distances": distances,
            "topics": topics.collect::<BTreeMap<_, _>>(), "lit": self.senses.percepts.holds(Percept(0)),
            "length": self.length, "patience": self.patience, "refuses_actions": self.refuses_actions,
        })
    }
}

/// What the robot did, each with its travel or its seconds, and how that ended.
type Outcome = (Vec<(String, f32)>, String);

fn pilot(skill: &Skill, scenes: &[Scene], max_actions: Option<usize>) -> Outcome {
    // A base that obeys at once.
    let settings = Settings { acceleration: 1e3, turn_acceleration: 1e5, ..Settings::default() };
    let (code, lines) = (skill.compile(), skill.lines());
    let governor = Governor::new(&settings, None);
    let mut pilot = Pilot::new(skill, &code, governor, max_actions.unwrap_or(usize::MAX));
    let (mut done, mut at, mut travel, mut stood) = (Vec::new(), 0, 0.0, 0.0);
    for tick in 0.. {
        let Some(scene) = scenes.get(at) else { break };
        let time = Duration::from_secs_f32(TICK) * tick;
        // Each tick has a new scan, or the pilot would count its way towards the old one.
        let anew = |it: &Ranges| Ranges::new(std::array::from_fn(|at| it.at(at as i16)));
        let [laser, depth] =
            [&scene.senses.laser, &scene.senses.depth].map(|it| it.as_ref().map(anew));
        let senses = Senses { laser, depth, ..scene.senses.clone() };
        let order = pilot.tick(Moment { time, odometry: None, senses: &senses }, None);
        let line = pilot.line().map_or("", |line| &lines[line].text);
        match order {
            Ok(Order::End(Ending::Finished)) => return (done, "finished".to_owned()),
            Ok(Order::End(_)) | Err(_) => return (done, "failed".to_owned()),
            Ok(Order::Call(_)) if scene.refuses_actions => return (done, "failed".to_owned()),
            Ok(Order::Call(_)) => {
                done.push((line.to_owned(), 1.0));
                pilot.called();
                (at, travel, stood) = (at + 1, 0.0, 0.0);
            }
            Ok(Order::Drive(Velocity::REST)) => {
                done.push(("stand".to_owned(), TICK));
                stood += TICK;
                if stood >= scene.patience {
                    (at, travel, stood) = (at + 1, 0.0, 0.0);
                }
            }
            Ok(Order::Drive(Velocity { linear, angular, .. })) => {
                let (name, speed) = match (linear, angular.to_degrees() / 100.0) {
                    (0.0, turn) => (if turn > 0.0 { "left" } else { "right" }, turn),
                    _ => (if linear > 0.0 { "forward" } else { "backward" }, linear),
                };
                let guide = GUIDES.iter().find(|(words, _)| line.contains(words));
                let step = speed.abs() as f32 * TICK;
                done.push((format!("{name}{}", guide.map_or("", |it| it.1)), step));
                (travel, stood) = (travel + step, 0.0);
                if travel >= scene.length {
                    (at, travel) = (at + 1, travel - scene.length);
                }
            }
        }
    }
    (done, "out of scenes".to_owned())
}

/// Joins what continues, leaves out the moments between two motions, and the last rest.
fn stretches(done: &[(String, f32)]) -> Vec<(String, f32)> {
    let joined = |done: &[(String, f32)]| -> Vec<(String, f32)> {
        let runs = done.chunk_by(|one, next| one.0 == next.0);
        runs.map(|run| (run[0].0.clone(), run.iter().map(|(_, amount)| amount).sum())).collect()
    };
    let mut long = joined(done);
    long.retain(|(name, amount)| *amount > if name == "stand" { 0.25 } else { 0.06 });
    long.pop_if(|(name, _)| name == "stand");
    joined(&long)
}

fn told((done, ending): &Outcome) -> String {
    let done = stretches(done).into_iter().map(|(name, amount)| format!("{name} {amount:.1}, "));
    done.chain([ending.clone()]).collect()
}

struct Case {
    skill: Skill,
    scenes: Vec<Scene>,
    max_actions: Option<usize>,
}

impl Case {
    fn new(program: &str, scenes: Vec<Scene>) -> Self {
        let skill = Skill::parse(&format!("SKILL format 1\n{program}\n{SECTIONS}"), None);
        Self { skill: skill.unwrap(), scenes, max_actions: None }
    }
}

/// `None` if the engine is not installed.
fn execute(form: Form, cases: &[Case]) -> Option<Vec<Outcome>> {
    let has_engine = || Some(python()?.args(["-c", "import behaviortreepy"]).status().unwrap());
    if form != Form::Python && !has_engine()?.success() {
        skip("behaviortreepy, which holds BehaviorTree.CPP, has no build for this Python");
        return None;
    }
    let cases = cases.iter().map(|Case { skill, scenes, max_actions }| {
        let exported = evaps_render::export(skill, form, "Wait", *max_actions).unwrap();
        let scenes: Vec<_> = scenes.iter().map(|scene| scene.as_json(skill)).collect();
        json!({"exported": exported.text, "scenes": scenes})
    });
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(Value::from_iter(cases).to_string().as_bytes()).unwrap();
    input.rewind().unwrap();
    let script = checkout().join("tests/programs/run_exported_skills.py");
    let output = python()?.arg(script).arg(format!("{form:?}")).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

/// Returns what the pilot did, which each form has done too.
fn compare(cases: &[Case]) -> Vec<Outcome> {
    let ours = cases.iter().map(|case| pilot(&case.skill, &case.scenes, case.max_actions));
    let ours: Vec<Outcome> = ours.map(|(done, ending)| (stretches(&done), ending)).collect();
    for form in [Form::Python, Form::Tree, Form::Nav2] {
        let Some(theirs) = execute(form, cases) else { continue };
        assert_eq!(theirs.len(), cases.len());
        for ((case, ours), (done, ending)) in cases.iter().zip(&ours).zip(theirs) {
            let done = stretches(&done);
            let is_near = |((name, expected), (other, found)): (&(String, f32), &(String, f32))| {
                let tolerance = if name == "stand" { 0.2 } else { 0.04 + 0.01 * expected };
                name == other && (expected - found).abs() <= tolerance
            };
            let is_same = done.len() == ours.0.len() && ours.0.iter().zip(&done).all(is_near);
            assert!(
                is_same && ending == ours.1,
                "{form:?} of\n{}did {done:?}, {ending}\nnot {ours:?}",
                case.skill.program.indented(&case.skill.vocabulary)
            );
        }
    }
    ours
}

fn random_test(rng: &mut ChaCha8Rng, may_be_new: bool) -> String {
    let prefixes = ["", "", "not ", "newly ", "newly not ", "not newly ", "newly not newly "];
    let mut words = String::new();
    for index in 0..*[1, 1, 2, 3].choose(rng).unwrap() {
        words += if index == 0 { "" } else { [" and ", " or "].choose(rng).unwrap() };
        words += prefixes[..if may_be_new { 7 } else { 3 }].choose(rng).unwrap();
        words += ["near", "open", "roomy", "lit"].choose(rng).unwrap();
    }
    words
}

/// No small number of these amounts adds up to the end of a scene, where a tick would decide.
fn random_step(rng: &mut ChaCha8Rng) -> String {
    let kinds = ["FORWARD", "FORWARD", "BACKWARD", "TURN_LEFT", "TURN_RIGHT", "WAIT", "act"];
    let kind = *kinds.choose(rng).unwrap();
    let amount = if kind.starts_with("TURN") { "37 deg" } else { "0.37 m" };
    let is_guided = kind == "FORWARD" && rng.random_bool(0.4);
    let guide = if is_guided { GUIDES.choose(rng).unwrap().0 } else { "" };
    let motion = match (kind, rng.random_range(0..3)) {
        ("act", choice) => return ["GRIP", "GRIP", "Wait"][choice].to_owned(),
        ("WAIT", 0) => return "WAIT 1.1 s".to_owned(),
        ("WAIT", 1) => return format!("WAIT WHILE {}", random_test(rng, false)),
        ("WAIT", _) => return format!("WAIT UNTIL {}", random_test(rng, false)),
        (_, 0) => format!("{kind} {amount}{guide}"),
        (_, 1) => format!("{kind}{guide} UNTIL {}", random_test(rng, true)),
        _ => format!("{kind}{guide} UNTIL {}, THEN {amount} MORE", random_test(rng, true)),
    };
    match rng.random_bool(0.3) {
        true => format!("{motion}, WAITING WHILE {}", random_test(rng, false)),
        false => motion,
    }
}

fn random_body(rng: &mut ChaCha8Rng, depth: usize) -> String {
    let (indent, mut text) = (" ".repeat(depth), String::new());
    for _ in 0..rng.random_range(if depth == 0 { 2..5 } else { 1..3 }) {
        let kind = rng.random_range(if depth < 2 { 0..14 } else { 6..7 });
        let header = match kind {
            0 | 1 => format!("IF {}:", random_test(rng, false)),
            2 => format!("WHILE {}:", random_test(rng, false)),
            3 => format!("UNTIL {}:", random_test(rng, false)),
            4 => "UNTIL STOPPED:".to_owned(),
            5 => format!("REPEAT {}:", rng.random_range(0..4)),
            _ => random_step(rng),
        };
        text += &format!("{indent}{header}\n");
        if kind < 6 {
            text += &random_body(rng, depth + 1);
        }
        if kind == 1 {
            text += &format!("{indent}ELSE:\n{}", random_body(rng, depth + 1));
        }
    }
    text
}

#[test]
fn every_form_makes_the_motions_that_the_pilot_makes() {
    let mut rng = ChaCha8Rng::seed_from_u64(12);
    let mut case = || {
        let program = random_body(&mut rng, 0);
        let case = Case::new(&program, (0..6).map(|_| Scene::random(&mut rng)).collect());
        // A listing stalls where a skill waits, and has tests of its own.
        Some(case).filter(|case| !case.skill.is_listing())
    };
    let cases: Vec<_> = std::iter::repeat_with(&mut case).flatten().take(80).collect();
    let outcomes = compare(&cases);
    let endings: BTreeSet<_> = outcomes.iter().map(|(_, ending)| ending).collect();
    let done: BTreeSet<_> = outcomes.iter().flat_map(|(done, _)| done).map(|it| &it.0).collect();
    assert_eq!((endings.len(), done.len()), (3, 10), "{endings:?} {done:?}");
}

#[test]
fn the_corners_of_the_language_come_out_right() {
    let ahead = |row: &[f32]| row.iter().map(|it| Scene::new([*it, 9.0, 9.0], true)).collect();
    let endless = || vec![Scene { length: 99.0, ..Scene::new([3.0; 3], true) }];
    let mut blind: Vec<Scene> = ahead(&[3.0, 3.0, 3.0]);
    blind[1].senses.depth = None;
    let cases = [
        (
            Case::new("FORWARD UNTIL newly near", ahead(&[1.5, 2.04, 1.5, 3.0, 1.5, 1.5])),
            "forward 4.0, finished",
        ),
        (
            Case::new("FORWARD 2.5 m, WAITING WHILE near", ahead(&[3.0, 1.5, 3.0, 3.0])),
            "forward 1.0, stand 3.4, forward 1.5, finished",
        ),
        (
            Case::new("FORWARD UNTIL near, THEN 1 m MORE, WAITING WHILE lit", ahead(&[1.5])),
            "finished",
        ),
        (Case::new("FORWARD 0 m\nWAIT 0 s\nBACKWARD 0.3 m", endless()), "backward 0.3, finished"),
        (
            Case::new("WHILE near:\n BACKWARD UNTIL near\nFORWARD 0.3 m", ahead(&[1.5, 3.0])),
            "stand 3.0, forward 0.3, finished",
        ),
        (Case::new("TURN_LEFT UNTIL near\nGRIP", endless()), "left 7.2, failed"),
        (Case::new("UNTIL near:\n FORWARD UNTIL not open\nGRIP", blind), "forward 1.0, failed"),
        (
            Case { max_actions: Some(2), ..Case::new("UNTIL STOPPED:\n FORWARD 0.3 m", endless()) },
            "forward 0.6, failed",
        ),
    ];
    let (cases, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(compare(&cases).iter().map(told).collect::<Vec<_>>(), expected);
}

#[test]
fn a_conditions_name_stays_text() {
    let names = ["\"\"\" --> ]]> {port}", "\\\"]);pass {{ x }} <&'>", "1 扉 🚪", "1 窓"];
    let [one, two, three, four] = names;
    let sections = SECTIONS.replace("near =", &format!("{one} =")).replace("open", two);
    let sections = sections
        .replace("roomy", &format!("{three} = median laser from -9 to 9 deg < 2 m\n {four}"));
    let program = format!("FORWARD UNTIL {one} and {two}\nBACKWARD UNTIL not {three} and {four}");
    let skill = Skill::parse(&format!("SKILL format 1\n{program}\n{sections}"), None).unwrap();
    let topics: BTreeSet<_> = skill.flags().into_iter().map(|flag| flag.name).collect();
    assert!(topics.len() == 12 && topics.contains("conditions/condition_1_2/nearly"), "{topics:?}");
    let scenes = [3.0, 1.5, 1.5, 3.0].map(|ahead| Scene::new([ahead, 9.0, 9.0], true)).into();
    let outcomes = compare(&[Case { skill, scenes, max_actions: None }]);
    assert_eq!((outcomes[0].0.len(), &*outcomes[0].1), (2, "finished"));
}

#[test]
fn a_listings_timed_steps_become_nav2s_behaviours() {
    let drive = "[drive]\ntopic = '/cmd_vel'\n[drive.actions]\n\
                 GRIP = { linear = -0.5, seconds = 0.6 }\nWait = { angular = 0.8, seconds = 1.0 }";
    let source = format!("SKILL format 1\nWHILE lit:\n GRIP\nWait\n{SECTIONS}{drive}");
    let scenes = [true, false, false].map(|is_lit| Scene::new([9.0; 3], is_lit)).into();
    let case = Case { skill: Skill::parse(&source, None).unwrap(), scenes, max_actions: None };
    let Some(outcomes) = execute(Form::Nav2, &[case]) else { return };
    assert_eq!(told(&outcomes[0]), "backward 1.2, left 0.5, finished");
}

#[test]
fn goals_for_nav2_become_its_nodes_and_other_calls_are_left_to_the_user() {
    let goals = [
        ("NavigateToPose", "pose = { header.frame_id = 'map', pose.position.x = 2.5 }"),
        ("Spin", "target_yaw = -0.8, time_allowance.sec = 9"),
        ("DriveOnHeading", "target.x = 0.3, speed = 0.5, time_allowance.sec = 9"),
        ("Wait", "time = { sec = 1, nanosec = 500000000 }"),
        ("BackUp", "target.x = 0.2, speed = 0.5, time_allowance.sec = 9"),
        ("DockRobot", "dock_id = 'bay <1>'"),
        ("UndockRobot", "dock_type = 'plug'"),
        ("DockRobot", "dock_id = '{secret}'"),
    ];
    let (mut program, mut tables) = (String::new(), String::new());
    for (index, (action, goal)) in goals.into_iter().enumerate() {
        program += &format!("GOAL{index}\n");
        tables += &format!(
            "do.GOAL{index} = {{ action = '/to{index}', type = 'nav2_msgs/action/{action}', \
             message = {{ {goal} }} }}\n"
        );
    }
    let grip = "do.GRIP = { service = '/grip', type = 'std_srvs/srv/Trigger' }";
    let source = format!("SKILL format 1\n{program}GRIP\n{SECTIONS}{tables}{grip}");
    let skill = Skill::parse(&source, None).unwrap();
    let to_supply = evaps_render::export(&skill, Form::Nav2, "goals", None).unwrap().to_supply;
    assert_eq!((to_supply.len(), &*to_supply[0].0), (2, "Do_GOAL7"));
    assert_eq!(to_supply[1].1, "sends the std_srvs/srv/Trigger of [do.GRIP] to /grip");

    let scenes = (0..9).map(|_| Scene::new([9.0; 3], true)).collect();
    let Some(outcomes) = execute(Form::Nav2, &[Case { skill, scenes, max_actions: None }]) else {
        return;
    };
    assert_eq!(
        told(&outcomes[0]),
        "/to0 0;map;2.5;0.0;0.0;0.0;0.0;0.0;1.0 1.0, right 0.5, forward 0.3, stand 1.5, \
         backward 0.2, /to5 bay <1> 1.0, /to6 plug 1.0, GOAL7 1.0, GRIP 1.0, finished"
    );
}

fn export(form: &str, file: &str, more: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("park.txt"), file).unwrap();
    let arguments = ["export", "park.txt", "--to", form];
    evaps().current_dir(&folder).args(arguments).args(more).output().unwrap()
}

#[test]
fn the_manual_shows_what_the_skill_alone_exports() {
    let manual = std::fs::read_to_string(checkout().join("docs/export.md")).unwrap();
    let skill = &manual[manual.find("SKILL format").unwrap()..];
    let skill = &skill[..skill.find("```").unwrap()];
    let parts = [
        ("python", "def program", "def run"),
        ("bt", "<BehaviorTree ", "<TreeNodesModel"),
        ("nav2", "<BehaviorTree ", "<TreeNodesModel"),
    ];
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for (form, from, to) in parts {
        let output = export(form, skill, &[]);
        let [text, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let part = &text[text.find(from).expect(&said)..text.find(to).unwrap()];
        assert!(words(&manual).contains(&words(part)), "{part}");
        assert!(said.is_empty() != (form == "nav2") && manual.contains(&said), "{said}");
    }
}

#[test]
fn an_unverified_skill_is_exported_only_on_request_and_says_what_it_is() {
    let skill = "SKILL format 1\nNOT VERIFIED\nFORWARD 1 m";
    for form in ["python", "bt", "nav2"] {
        let refused = export(form, skill, &[]);
        assert_eq!((refused.status.code(), refused.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&refused.stderr).contains("add --unverified"));
        let exported = export(form, skill, &["--unverified"]).stdout;
        assert!(String::from_utf8_lossy(&exported).contains("NOT VERIFIED"));
    }
    let listing = export("bt", "# Not verified\nATTACK", &[]);
    assert!(String::from_utf8_lossy(&listing.stderr).contains("marked as not verified"));
}

#[test]
fn only_an_export_that_can_ask_evaps_takes_a_thing() {
    let export = |program: &str, form| {
        let sections = "WHERE:\n seen = match of cat > 50 %\nTHINGS:\n cat = class cat";
        let skill = Skill::parse(&format!("SKILL format 1\n{program}\n{sections}"), None).unwrap();
        evaps_render::export(&skill, form, "main", None)
    };
    assert!(export("WAIT WHILE seen", Form::Nav2).unwrap().text.contains("conditions/seen"));
    let refused = [
        ("WAIT WHILE seen", Form::Python),
        ("WAIT WHILE seen", Form::Tree),
        ("TURN_LEFT TO cat", Form::Nav2),
    ];
    for (program, form) in refused {
        assert!(export(program, form).unwrap_err().message.contains("\"cat\"; use `evaps run`"));
    }
}
