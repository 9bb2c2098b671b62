//! Exported programs, run by BehaviorTree.CPP and by Python, against the interpreter.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Seek;
use std::process::Output;

use evaps_core::domain::{Domain, Percept, Percepts};
use evaps_core::dsl::{Ending, Program};
use evaps_testkit::{checkout, evaps, python, skip};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::fixtures::{ROVER, rover};

const LIMIT: usize = 12;
const CORRIDOR: &str = "WHILE clear:\n    go\nturn\n";

/// What is perceived after each number of actions, and the action that fails, if one does.
struct Run {
    tape: Vec<Percepts>,
    failing: Option<usize>,
}

/// The actions begun, and the ending.
type Outcome = (Vec<String>, String);

fn interpret(program: &Program, domain: &Domain, run: &Run) -> Outcome {
    let mut taken = Vec::new();
    let Ok(trace) = program.compile().run(run.tape[0], LIMIT, |action| {
        let succeeds = run.failing != Some(taken.len());
        taken.push(domain.action_name(action).to_owned());
        Ok::<_, Infallible>(succeeds.then(|| run.tape[taken.len()]))
    });
    let ending = match trace.ending {
        None => "failed",
        Some(Ending::Finished) => "finished",
        Some(Ending::Stalled) => "stalled",
        Some(Ending::Overran) => "overran",
        Some(Ending::Blind) => "blind",
    };
    (taken, ending.to_owned())
}

/// The outcome of each run of each exported text, or `None` if the engine is not installed.
fn execute(form: &str, domain: &Domain, cases: &[(String, &[Run])]) -> Option<Vec<Outcome>> {
    if form == "bt" && !python()?.args(["-c", "import behaviortreepy"]).status().unwrap().success()
    {
        skip("behaviortreepy, which holds BehaviorTree.CPP, has no build for this Python");
        return None;
    }
    let run = |run: &Run| {
        let row = |seen: &Percepts| domain.all_percepts().map(|one| seen.get(one)).collect();
        json!({"tape": run.tape.iter().map(row).collect::<Vec<Vec<_>>>(), "failing": run.failing})
    };
    let cases = cases.iter().map(|(exported, runs)| {
        let runs: Vec<Value> = runs.iter().map(run).collect();
        json!({"exported": exported, "actions": *domain.actions, "percepts": *domain.percepts, "runs": runs})
    });
    let mut input = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut input, Value::from_iter(cases).to_string().as_bytes()).unwrap();
    input.rewind().unwrap();
    let script = checkout().join("tests/programs/run_exported.py");
    let output = python()?.arg(script).arg(form).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

/// Compares random programs on random tapes, and checks that these met every ending.
fn compare(form: &str, domain: &str, programs: usize) {
    let domain =
        Domain::parse(&format!("{domain}\n[prior]\nnested = 0.4\nstatements.repeat = 0.2"));
    let (domain, mut rng) = (domain.unwrap(), ChaCha8Rng::seed_from_u64(15));
    let mut sources: Vec<Program> =
        (0..programs).map(|_| Program::sample(&domain, 4, &mut rng)).collect();
    let (action, percept) = (&domain.actions[0], &domain.percepts[0]);
    let corners = [
        format!("REPEAT 0:\n {action}\nIF not not {percept}:\n {action}"),
        format!("WHILE {percept}:\n REPEAT 0:\n  {action}"),
        format!("REPEAT {LIMIT}:\n {action}"),
        format!("REPEAT {LIMIT}:\n {action}\n{action}"),
    ];
    sources.extend(corners.map(|source| Program::parse(&source, &domain).unwrap()));
    let runs: Vec<Run> = (0..12)
        .map(|index| {
            let seen = |_| domain.all_percepts().filter(|_| rng.random_bool(0.6)).collect();
            let mut tape: Vec<Percepts> = (0..=LIMIT).map(seen).collect();
            // A tree's condition has no third answer.
            if form == "python" && index % 4 == 1 {
                tape[index / 4] = tape[index / 4].with_unknown(Percept(0));
            }
            Run { tape, failing: (index % 3 == 0).then_some(index / 3) }
        })
        .collect();
    let export = |program| match form {
        "bt" => evaps_render::behavior_tree(program, &domain, "skill", LIMIT).unwrap(),
        _ => evaps_render::python(program, &domain, LIMIT).unwrap(),
    };
    let cases: Vec<_> = sources.iter().map(|program| (export(program), &runs[..])).collect();
    let Some(outcomes) = execute(form, &domain, &cases) else { return };
    assert_eq!(outcomes.len(), sources.len() * runs.len());

    let mut endings = BTreeSet::new();
    for (program, outcomes) in sources.iter().zip(outcomes.chunks(runs.len())) {
        for (run, outcome) in runs.iter().zip(outcomes) {
            let (taken, ending) = interpret(program, &domain, run);
            let expected = match (form, &*ending) {
                ("bt", "finished") => "SUCCESS",
                ("bt", _) => "FAILURE",
                (_, ending) => ending,
            };
            assert_eq!(*outcome, (taken, expected.to_owned()), "{}", program.indented(&domain));
            endings.insert(ending);
        }
    }
    assert_eq!(endings.len(), if form == "bt" { 4 } else { 5 }, "{endings:?}");
}

#[test]
fn trees_act_as_the_interpreter_does() {
    compare("bt", ROVER, 200);
}

#[test]
fn python_acts_as_the_interpreter_does() {
    compare("python", ROVER, 200);
}

#[test]
fn any_name_survives_either_form() {
    let domain = r#"
        format = 1
        name = "\"\"\" -->"
        actions = ["Sleep", "go", "a-b", "a_b", "<&\"'>", "1st", "öffnen", '\n");pass#', "skill"]
        percepts = ["go", "a b", "]]> --> {{ x }}", "{port}", "Sequence", "扉 🚪"]
    "#;
    compare("bt", domain, 40);
    compare("python", domain, 40);
}

fn export(form: &str, file: &[u8], more: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rover.toml"), ROVER).unwrap();
    std::fs::write(folder.path().join("corridor.txt"), file).unwrap();
    let arguments = ["export", "corridor.txt", "--domain", "rover.toml", "--to", form];
    evaps().current_dir(&folder).args(arguments).args(more).output().unwrap()
}

fn exported(form: &str, file: &[u8], more: &[&str]) -> String {
    let output = export(form, file, more);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_loop_runs_down_a_corridor_and_a_failed_move_ends_all() {
    let (clear, blocked) = (Percepts::from_iter([Percept(0)]), Percepts::default());
    let runs = [None, Some(1)]
        .map(|failing| Run { tape: vec![clear, clear, clear, blocked, blocked], failing });
    let outcome = |actions: &str, ending: &str| {
        (actions.split(' ').map(str::to_owned).collect(), ending.to_owned())
    };
    for (form, [finished, failed, overran]) in
        [("bt", ["SUCCESS", "FAILURE", "FAILURE"]), ("python", ["finished", "failed", "overran"])]
    {
        let cases = [
            (exported(form, CORRIDOR.as_bytes(), &[]), &runs[..]),
            (exported(form, CORRIDOR.as_bytes(), &["--max-actions", "3"]), &runs[..1]),
        ];
        let Some(outcomes) = execute(form, &rover(), &cases) else { continue };
        let expected = [
            outcome("go go go turn", finished),
            outcome("go go", failed),
            outcome("go go go", overran),
        ];
        assert_eq!(outcomes, expected);
    }
}

#[test]
fn the_manual_shows_what_is_exported() {
    let manual = std::fs::read_to_string(checkout().join("docs/export.md")).unwrap();
    let part = |form, from, to| {
        let text = exported(form, CORRIDOR.as_bytes(), &[]);
        text[text.find(from).unwrap()..text.find(to).unwrap()].trim_end().to_owned()
    };
    let tree = part("bt", "  <BehaviorTree ", "<TreeNodesModel");
    let tree: Vec<&str> = tree.lines().map(|line| &line[2..]).collect();
    assert!(manual.contains(&tree.join("\n")), "{}", tree.join("\n"));
    assert!(manual.contains(&part("python", "def program", "def run")));
}

#[test]
fn a_program_is_read_however_it_was_saved() {
    let plain = exported("bt", CORRIDOR.as_bytes(), &[]);
    let wide = "\u{feff}WHILE clear:\r\n\tgo\r\nturn".encode_utf16().flat_map(u16::to_le_bytes);
    let files = [
        "\u{feff}\r\nwhile  CLEAR : # ahead\r\n\r\n\u{a0} Go \r\nTURN".as_bytes().to_vec(),
        b"def run m( while c( clear c)\rw( go w) turn m)\r".to_vec(),
        wide.collect(),
    ];
    files.iter().for_each(|file| assert_eq!(exported("BT", file, &[]), plain));
}

#[test]
fn what_cannot_be_exported_is_refused_with_its_place() {
    let nested = |depth| {
        let loops: String = (0..depth).map(|level| " ".repeat(level) + "WHILE clear:\n").collect();
        loops + &" ".repeat(depth) + "go"
    };
    let faults = [
        (
            "go\ntrun".to_owned(),
            r#"corridor.txt: line 2, column 1: unknown action "trun"; did you"#,
        ),
        (nested(21), "corridor.txt: Python allows 20 loops inside each other"),
    ];
    for (source, expected) in faults {
        let output = export("python", source.as_bytes(), &[]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected), "{output:?}");
    }
    let runs =
        [Run { tape: vec![Percepts::from_iter([Percept(0)]), Percepts::default()], failing: None }];
    for (form, depth, ending) in [("python", 20, "finished"), ("bt", 32, "SUCCESS")] {
        let deepest = [(exported(form, nested(depth).as_bytes(), &[]), &runs[..])];
        let Some(outcomes) = execute(form, &rover(), &deepest) else { continue };
        assert_eq!(outcomes, [(vec!["go".to_owned()], ending.to_owned())]);
    }
}
