//! The task format's checks.

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::example::Task;
use evaps_vision::document::{PictureReader, TaskDocument, ToDocument};
use evaps_vision::privacy::Gate;
use serde_json::{Value, json};

const TASK: &str = r#"{"format": 1, "id": "both kinds", "budget": 9, "examples": [
  {"scene": {"seed": 17},
   "start": {"percepts": ["ISTHERE Demon"], "state": {"x": -329.6, "angle": 189.0}},
   "goal": {"state": {"x": -369.1}}},
  {"steps": [{"percepts": ["INTARGET Demon"], "action": "ATTACK"}, {"percepts": []}]}
]}"#;

fn read(text: &str) -> Result<Task> {
    let mut gate = Gate::dropping();
    let pictures = &mut PictureReader::for_message(&mut gate);
    TaskDocument::parse(text.as_bytes())?.resolve(&Domain::shipped("vizdoom")?, pictures)
}

fn written_again(text: &str) -> Value {
    json!(read(text).unwrap().document(&Domain::shipped("vizdoom").unwrap()).unwrap())
}

#[test]
fn a_task_is_the_same_however_it_was_saved() {
    let clean: Value = serde_json::from_str(TASK).unwrap();
    assert_eq!(written_again(TASK), clean);
    let untidy =
        TASK.replace('\n', "\r\n\r\n").replace("ATTACK", "attack").replace("Demon", " DEMON");
    assert_eq!(written_again(&format!("\u{feff}{untidy}")), clean);
}

#[test]
fn a_fault_is_named_with_its_place_and_remedy() {
    let cases = [
        ("\"format\": 1", "\"format\": 2, \"new\": 0", &["upgrade evaps"][..]),
        ("INTARGET Demon", "INTARGET Deamon", &["examples[1]", "steps[0]", "did you mean"]),
        (", \"action\": \"ATTACK\"", "", &["steps[0]", "`action` is missing"]),
        (", {\"percepts\": []}", "", &["steps[0]", "add one more step"]),
        ("{\"x\": -369.1}", "{\"z\": 1}", &["examples[0]", "goal", "unknown number \"z\""]),
        ("{\"x\": -369.1}", "{}", &["goal", "it says nothing"]),
        ("\"scene\": {\"seed\": 17},", "", &["examples[0]", "all of `scene`"]),
        ("\"budget\": 9", "\"budget\": -9", &["budget", "line 1"]),
    ];
    for (right, wrong, parts) in cases {
        let message = read(&TASK.replace(right, wrong)).unwrap_err().message;
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}
