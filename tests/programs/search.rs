//! The search over demonstrations.

use std::cell::Cell;

use evaps_core::domain::{Action, Domain, Percepts};
use evaps_core::dsl::Program;
use evaps_core::example::{Demonstration, Observation};
use evaps_core::synthesis::traces::{self, Judge};
use evaps_core::synthesis::{Source, Stop};
use evaps_testkit::grid::{self, Grid};
use evaps_testkit::teacher::{Teacher, reproduces};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::fixtures::{on_grid, rover, shown, synthesize, teach_rover};

fn best(lines: &[&str]) -> String {
    let result = teach_rover(lines, 0);
    assert_eq!((result.stop, result.programs[0].source), (Stop::Solved, Source::Searched));
    result.programs[0].indented.clone()
}

/// Says that time is up once it has been asked `looks` times.
fn after(looks: usize) -> impl Fn() -> bool {
    let asked = Cell::new(0);
    move || asked.replace(asked.get() + 1) >= looks
}

#[test]
fn one_demonstration_of_a_loop_gives_the_loop() {
    assert_eq!(best(&["clear > go; clear > go; > turn; >"]), "WHILE clear:\n    go\nturn\n");
    assert_eq!(best(&["> turn; > turn; clear >"]), "WHILE not clear:\n    turn\n");
}

#[test]
fn a_loop_that_never_turns_twice_is_a_branch() {
    assert_eq!(best(&["wet > beep; >", ">"]), "IF wet:\n    beep\n");
}

#[test]
fn a_count_is_a_count_when_no_percept_explains_it() {
    assert_eq!(best(&[&("clear > go; ".repeat(4) + "clear >")]), "REPEAT 4:\n    go\n");
}

#[test]
fn a_branch_first_taken_in_a_late_turn_is_found() {
    let lines = [
        "clear > go; clear > go; clear wet > beep; clear wet > go; clear > go; >",
        "clear > go; clear wet > beep; clear wet > go; clear wet > beep; clear wet > go; >",
        "clear > go; wet >",
    ];
    assert_eq!(best(&lines), "WHILE clear:\n    IF wet:\n        beep\n    go\n");
}

#[test]
fn an_unknown_percept_is_never_tested() {
    let lines = ["clear dark > go; clear? dark > go; >", "clear dark > go; >"];
    assert_eq!(best(&lines), "WHILE dark:\n    go\n");
}

#[test]
fn demonstrations_of_doing_nothing_have_a_program_too() {
    let result = teach_rover(&["clear >"], 0);
    assert!(result.programs[0].verified);
    assert_eq!(result.open.untaken.len(), 1);
}

#[test]
fn nested_programs_are_recovered() {
    let sources = [
        "WHILE frontIsClear:\n WHILE markersPresent:\n  pickMarker\n move",
        "REPEAT 4:\n IF frontIsClear:\n  move\n ELSE:\n  turnRight",
        "REPEAT 3:\n WHILE frontIsClear:\n  move\n turnLeft",
    ];
    for source in sources {
        let result = synthesize(&grid::domain(), &on_grid(source, 0, 12), 0);
        let code = result.programs[0].program.compile();
        assert!(on_grid(source, 1000, 50).iter().all(|fresh| reproduces(&code, fresh)), "{source}");
    }
}

#[test]
fn a_branch_that_one_of_hundreds_shows_is_kept() {
    let mut lines = vec!["clear > go; >"; 300];
    lines[250] = "clear wet > beep; clear wet > go; >";
    assert_eq!(best(&lines), "IF wet:\n    beep\ngo\n");
}

#[test]
fn no_program_is_missed_that_is_more_probable() {
    let (domain, mut rng) = (grid::domain(), ChaCha8Rng::seed_from_u64(7));
    let mut teacher = Teacher::new(Grid::default());
    let mut compared = 0;
    while compared < 40 {
        let truth = Program::sample(&domain, 2, &mut rng);
        let code = truth.compile();
        let runs = (0..compared % 6 + 1).map(|_| teacher.demonstrate(&code, rng.random(), 20));
        let Some(runs) = runs.collect::<Option<Vec<_>>>() else { continue };
        let shown: Vec<&Demonstration> = runs.iter().collect();
        let judge = Judge::new(&domain, &shown, 0);
        let truth = judge.judge(truth, &mut 0).unwrap();
        if truth.has_dead_code || truth.score < -25.0 {
            continue;
        }
        let found = traces::search(&judge, 5, &|| false);
        assert!(found[0].score >= truth.score - 1e-6, "{}", truth.program.indented(&domain));
        assert!(found.is_sorted_by(|one, next| one.score >= next.score));
        for code in found.iter().map(|found| found.program.compile()) {
            assert!(shown.iter().all(|shown| reproduces(&code, shown)));
        }
        compared += 1;
    }
}

/// Random actions under random percepts, which no short program explains.
fn scribbles(domain: &Domain, count: usize, length: usize) -> Vec<Demonstration> {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut scribble = |first: u64| {
        let holding =
            (0..length).map(|step| if step == 0 { first } else { rng.random_range(0..32) });
        let seen = |holding| Observation {
            percepts: Percepts { holding, unknown: 0 },
            ..Default::default()
        };
        let seen: Vec<Observation> = holding.map(seen).collect();
        let act = |seen| (seen, Action(rng.random_range(0..domain.actions.len() as u8)));
        Demonstration { steps: seen.into_iter().map(act).collect(), end: Observation::default() }
    };
    (0..count as u64).map(&mut scribble).collect()
}

#[test]
fn a_program_is_returned_however_early_the_deadline() {
    let domain = grid::domain();
    for (count, length, looks) in [(20, 40, 0), (20, 40, 30), (1, 5000, 30)] {
        let runs = scribbles(&domain, count, length);
        let found = traces::programs(&domain, &runs.iter().collect::<Vec<_>>(), 3, &after(looks));
        assert!(runs.iter().all(|run| reproduces(&found[0].compile(), run)));
    }
}

#[test]
fn a_domain_may_have_no_percepts_and_its_own_prior() {
    let source = "format = 1\nname = \"arm\"\nactions = [\"tap\"]\npercepts = []\n";
    let text = |source: &str| {
        let domain = Domain::parse(source).unwrap();
        let taps = shown(&domain, "> tap; > tap; > tap; >");
        traces::programs(&domain, &[&taps], 1, &|| false)[0].indented(&domain)
    };
    assert_eq!(text(source), "tap\ntap\ntap\n");
    assert_eq!(text(&format!("{source}[prior]\nstatements.repeat = 5.0")), "REPEAT 3:\n    tap\n");
}

#[test]
fn contradictory_demonstrations_have_no_program() {
    let domain = rover();
    let runs = [shown(&domain, "clear > go; >"), shown(&domain, "clear > turn; >")];
    assert_eq!(traces::programs(&domain, &[&runs[0], &runs[1]], 5, &|| false), []);
}
