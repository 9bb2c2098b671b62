//! The search over demonstrations.

use std::cell::Cell;

use evaps_core::domain::{Action, Domain, Percepts};
use evaps_core::dsl::Program;
use evaps_core::example::{Demonstration, Observation};
use evaps_core::synthesis::traces::{self, Judge};
use evaps_core::synthesis::{Pipeline, ResultDocument, Settings, Source, Stop, TraceSettings};
use evaps_testkit::grid::{self, Grid};
use evaps_testkit::teacher::{Teacher, reproduces};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::fixtures::{examples, on_grid, rover, shown, synthesize, teach_rover};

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

fn domain_of(actions: &str, percepts: usize) -> Domain {
    let percepts: Vec<String> = (0..percepts).map(|number| format!("p{number}")).collect();
    let source = format!("format = 1\nname = 'many'\nactions = {actions}\npercepts = {percepts:?}");
    Domain::parse(&source).unwrap()
}

/// A run of `program` in which `p0` holds for the first `turns` steps, and all else is a coin.
fn among_coins(program: &Program, turns: usize, rng: &mut ChaCha8Rng, all: u64) -> Demonstration {
    let mut seen = Vec::new();
    let mut look = || {
        let holding = rng.random::<u64>() & all & !1 | u64::from(seen.len() < turns);
        let percepts = Percepts { holding, unknown: 0 };
        seen.push(Observation { percepts, ..Default::default() });
        percepts
    };
    let trace = program.compile().run(look(), usize::MAX, |_| Ok::<_, ()>(Some(look()))).unwrap();
    let end = seen.pop().unwrap();
    Demonstration { steps: seen.into_iter().zip(trace.actions).collect(), end }
}

/// Gives the search little work, since unoptimized it is slow to spend the usual.
fn solve_briefly(domain: &Domain, runs: &[Demonstration], traces: TraceSettings) -> ResultDocument {
    solve(domain, runs, TraceSettings { min_work: 500_000, max_work: 4_000_000, ..traces })
}

fn solve(domain: &Domain, runs: &[Demonstration], traces: TraceSettings) -> ResultDocument {
    let traces = TraceSettings { variant_work: 500_000, ..traces };
    let settings = Settings { traces, ..Settings::default() };
    let mut pipeline = Pipeline::new(domain.clone().into(), None);
    pipeline.synthesize(&examples(runs), &settings, None, &|| false).unwrap().document(None, domain)
}

fn recovers(source: &str, percepts: usize, (count, most_turns): (usize, usize), seed: u64) -> bool {
    let domain = domain_of("['a', 'b', 'c', 'd']", percepts);
    let (truth, rng) =
        (Program::parse(source, &domain).unwrap(), &mut ChaCha8Rng::seed_from_u64(seed));
    let mut runs = |count| -> Vec<Demonstration> {
        let all = u64::MAX >> (64 - percepts);
        (0..count).map(|run| among_coins(&truth, most_turns - run % most_turns, rng, all)).collect()
    };
    let work = TraceSettings { min_work: 3_000_000, max_work: 30_000_000, ..Default::default() };
    let result = solve(&domain, &runs(count), work);
    let found = Program::parse(&result.programs[0].text, &domain).unwrap().compile();
    result.stop == Stop::Solved && runs(5).iter().all(|fresh| reproduces(&found, fresh))
}

#[test]
fn one_long_run_of_a_rule_gives_the_rule() {
    let rule = "WHILE p0:\n IF p1:\n  a\n ELSE:\n  IF p2:\n   b\n  ELSE:\n   IF p3:\n    c\n   ELSE:\n    d";
    assert!(recovers(rule, 4, (1, 2000), 1));
}

/// The UCI Wall-Following Robot Navigation data, by Freire, Veloso and Barreto: a real robot's 24
/// sonars and what it then did, 5,456 times.
#[test]
fn half_of_a_real_robots_log_gives_the_rule_of_the_other_half() {
    let Some(log) = evaps_testkit::data("uci/sensor_readings_24.data") else { return };
    let actions = ["Move-Forward", "Sharp-Right-Turn", "Slight-Left-Turn", "Slight-Right-Turn"];
    let domain = domain_of(&format!("{actions:?}").replace('-', "_"), 9);
    let step = |row: &str| {
        let (sonars, action) = row.rsplit_once(',').unwrap();
        let metres: Vec<f32> = sonars.split(',').map(|it| it.parse().unwrap()).collect();
        // Ahead, left, right and behind, each at two distances. The first percept is "driving".
        let near = [10..15, 17..20, 4..9, 22..24].into_iter().flat_map(|side| {
            [0.4945, 0.9005].map(|limit| metres[side.clone()].iter().any(|it| *it < limit))
        });
        let holding = near.zip(1..).map(|(holds, bit)| u64::from(holds) << bit).sum::<u64>() | 1;
        let percepts = Percepts { holding, unknown: 0 };
        let action = domain.action(&action.replace('-', "_")).unwrap();
        (Observation { percepts, ..Default::default() }, action)
    };
    let steps: Vec<_> = std::fs::read_to_string(log).unwrap().lines().skip(1).map(step).collect();
    let [shown, unseen] = <[_; 2]>::from(steps.split_at(steps.len() / 2))
        .map(|half| Demonstration { steps: half.to_vec(), end: Observation::default() });
    let work = TraceSettings { min_work: 3_000_000, max_work: 30_000_000, ..Default::default() };
    let result = solve(&domain, &[shown], work);
    let found = Program::parse(&result.programs[0].text, &domain).unwrap();
    assert_eq!(result.stop, Stop::Solved);
    assert!(reproduces(&found.compile(), &unseen), "{}", result.programs[0].indented);
}

#[test]
fn a_loop_is_found_among_dozens_of_percepts_that_are_coins() {
    let rule = "WHILE p0:\n IF p7:\n  a\n ELSE:\n  b";
    let steps_apart = "WHILE p0:\n IF p7:\n  a\n b\nc";
    for (seed, percepts) in [(1, 40), (3, 64)] {
        assert!(recovers(rule, percepts, (100, 12), seed), "{percepts}");
        assert!(recovers(steps_apart, percepts, (100, 12), seed), "{percepts}");
    }
}

#[test]
fn a_long_list_of_what_was_done_is_solved_only_once_it_is_shown_again() {
    let domain = grid::domain();
    let once = scribbles(&domain, 1, 200);
    let result = solve_briefly(&domain, &once, TraceSettings::default());
    assert!(result.stop != Stop::Solved && !result.programs[0].verified);
    assert!(result.remarks().iter().any(|remark| remark.contains("only lists what was done")));
    let twice = [once[0].clone(), once[0].clone()];
    assert_eq!(solve_briefly(&domain, &twice, TraceSettings::default()).stop, Stop::Solved);
}

#[test]
fn pruning_does_not_change_the_best_program() {
    let (domain, usual) = (grid::domain(), TraceSettings::default());
    let runs = on_grid("WHILE frontIsClear:\n move\nIF markersPresent:\n pickMarker", 0, 12);
    let unpruned = TraceSettings { prunes_dominated: false, clash_lookahead: None, ..usual };
    let [pruned, unpruned] = [usual, unpruned].map(|traces| solve_briefly(&domain, &runs, traces));
    assert_eq!(pruned.programs[0], unpruned.programs[0]);
}
