//! The trainer's files: a data set's index, and its cache of steps.

use evaps_core::domain::Action;
use evaps_core::error::Result;
use evaps_core::example::Observation;
use evaps_core::text;
use evaps_dataset::index::Index;
use evaps_dataset::memo_file::{self, Step, Trajectory};
use evaps_neural::context::Layout;
use serde_json::json;

use super::checks::DOOM;

pub fn check(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(b"{") {
        return Index::parse(&text::decode(bytes)?).map(drop);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let steps = memo_file::read(file.path(), &DOOM)?;
    assert!(
        steps
            .keys()
            .flat_map(|trajectory| &trajectory.actions)
            .all(|one| one.index() < DOOM.actions.len())
    );
    let rewritten = written(&steps.iter().collect::<Vec<_>>());
    std::fs::write(&file, rewritten).unwrap();
    assert_eq!(memo_file::read(file.path(), &DOOM).unwrap().len(), steps.len());
    Ok(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let header = json!({
        "format": 1,
        "domain": "format = 1\nname = 'd'\nactions = ['GO']\npercepts = ['FREE']",
        "recipe": {"seed": 1, "tasks": [1, 0, 0], "scenes": [6, 0, 0], "max_words": 9, "max_depth": 1},
        "draws": [1, 0, 0],
        "layout": Layout { actions: 1, percepts: 1, scales: Vec::new(), max_tokens: 9 },
    });
    let program = "DEF run m( GO m)";
    let task =
        json!({"split": "train", "program": program, "scenes": [0, 1, 2, 3, 4, 5], "steps": 2});
    let percepts = Observation::default().percepts;
    let state = DOOM.state_from(&[("x".to_owned(), 1.5)].into()).unwrap();
    let step = Step { percepts, state, pictures: Some([vec![1], Vec::new()].into()) };
    let trajectory = Trajectory { seed: 7, actions: vec![Action(1), Action(0)] };
    vec![format!("{header}\n{task}").into(), written(&[(&trajectory, &step)])]
}

fn written(steps: &[(&Trajectory, &Step)]) -> Vec<u8> {
    let (file, mut records) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    steps
        .iter()
        .for_each(|(trajectory, step)| memo_file::encode(&mut records, trajectory, step, &DOOM));
    memo_file::append(file.path(), &records).unwrap();
    std::fs::read(&file).unwrap()
}
