//! Demonstrations written in a line, and synthesis from them.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::example::{Demonstration, Example, Observation};
use evaps_core::synthesis::{Pipeline, ResultDocument, Settings, Synthesis};
use evaps_testkit::grid::{self, Grid};
use evaps_testkit::teacher::Teacher;

pub const ROVER: &str = r#"
format = 1
name = "rover"
actions = ["go", "turn", "beep"]
percepts = ["clear", "dark", "wet"]
"#;

pub fn rover() -> Domain {
    Domain::parse(ROVER).unwrap()
}

/// Steps such as `clear dark? > go; >`: what holds, with `?` if unknown, and the action.
pub fn shown(domain: &Domain, line: &str) -> Demonstration {
    let mut steps = Vec::new();
    for step in line.split(';') {
        let (names, action) = step.split_once('>').unwrap();
        let mut seen = Observation::default();
        for name in names.split_whitespace() {
            seen.percepts = match name.strip_suffix('?') {
                Some(name) => seen.percepts.with_unknown(domain.percept(name).unwrap()),
                None => seen.percepts.with(domain.percept(name).unwrap(), true),
            };
        }
        match action.trim() {
            "" => return Demonstration { steps, end: seen },
            action => steps.push((seen, domain.action(action).unwrap())),
        }
    }
    panic!("{line:?} has no last observation");
}

pub fn examples(shown: &[Demonstration]) -> Vec<Example> {
    shown.iter().cloned().map(Example::Demonstration).collect()
}

pub fn synthesize(domain: &Domain, shown: &[Demonstration], tolerate: usize) -> Synthesis {
    let examples = examples(shown);
    let settings = Settings { tolerate, ..Settings::default() };
    let mut pipeline = Pipeline::new(Arc::new(domain.clone()), None);
    pipeline.synthesize(&examples, &settings, None, &|| false).unwrap()
}

pub fn teach_rover(lines: &[&str], tolerate: usize) -> ResultDocument {
    let domain = rover();
    let shown: Vec<_> = lines.iter().map(|line| shown(&domain, line)).collect();
    synthesize(&domain, &shown, tolerate).document(None, &domain)
}

/// Runs of a program on the grid, in the first scenes from `first_scene` on where it ends.
pub fn on_grid(source: &str, first_scene: u64, count: usize) -> Vec<Demonstration> {
    let code = Program::parse(source, &grid::domain()).unwrap().compile();
    let mut teacher = Teacher::new(Grid::default());
    (first_scene..).filter_map(|scene| teacher.demonstrate(&code, scene, 50)).take(count).collect()
}
