//! The trainer's files: a data set's index, and its cache of steps.

use evaps::internals::context::Layout;
use evaps::internals::domain::Action;
use evaps::internals::error::Result;
use evaps::internals::example::Observation;
use evaps::internals::text;
use serde_json::json;

use super::checks::DOOM;
use super::index::Index;
use super::memo_file::{self, Step, Way};

pub fn check(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(b"{") {
        return Index::parse(&text::decode(bytes)?).map(drop);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let steps = memo_file::read(file.path(), &DOOM)?;
    assert!(steps.keys().flat_map(|way| &way.actions).all(|one| one.index() < DOOM.actions.len()));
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
    let way = Way { seed: 7, actions: vec![Action(1), Action(0)] };
    vec![format!("{header}\n{task}").into(), written(&[(&way, &step)])]
}

fn written(steps: &[(&Way, &Step)]) -> Vec<u8> {
    let (file, mut records) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    steps.iter().for_each(|(way, step)| memo_file::encode(&mut records, way, step, &DOOM));
    memo_file::append(file.path(), &records).unwrap();
    std::fs::read(&file).unwrap()
}
