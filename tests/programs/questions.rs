//! What a result says is still open.

use evaps_core::dsl::Program;
use evaps_core::synthesis::questions::act_alike;
use evaps_core::synthesis::{ResultDocument, Stop};
use evaps_testkit::teacher::reproduces;
use serde_json::json;

use crate::fixtures::{rover, shown, teach_rover};

#[test]
fn a_rival_comes_with_the_situation_that_tells_it_apart() {
    let lines = ["clear dark > go; clear dark > go; > turn; >", "> turn; >"];
    let result = teach_rover(&lines, 0);
    insta::assert_snapshot!(result.programs[0].indented.clone() + "\n" + &result.open_questions());

    let domain = rover();
    let compile = |text: &str| Program::parse(text, &domain).unwrap().compile();
    for rival in &result.open.rivals {
        let codes = [compile(&result.programs[0].text), compile(&rival.text)];
        assert!(lines.iter().all(|line| reproduces(&codes[1], &shown(&domain, line))));
        let mut machines = codes.each_ref().map(|code| code.start(9));
        for step in &rival.situation {
            let percepts = domain.percepts_from(&step.percepts).unwrap();
            let [best, other] = machines.each_mut().map(|run| run.advance(percepts, |_| {}));
            match &step.action {
                Some(name) => assert_eq!([best, other], [Ok(domain.action(name).unwrap()); 2]),
                None => assert_ne!(best, other),
            }
        }
    }
}

#[test]
fn programs_that_only_read_differently_are_no_rivals() {
    let compile = |source: &str| Program::parse(source, &rover()).unwrap().compile();
    let alike = |one, other| act_alike(&compile(one), &compile(other));
    assert!(alike("IF wet:\n go\nELSE:\n turn", "IF not wet:\n turn\nELSE:\n go"));
    assert!(alike("WHILE wet:\n go", "IF wet:\n go\n WHILE wet:\n  go"));
    assert!(alike("REPEAT 2:\n REPEAT 3:\n  go", "REPEAT 6:\n go"));
    assert!(!alike("REPEAT 40:\n go", "REPEAT 41:\n go"));
    assert!(!alike("WHILE wet:\n go", "IF wet:\n go"));
}

#[test]
fn a_branch_that_no_example_takes_is_named() {
    let result = teach_rover(&["clear >"], 0);
    assert!(result.remarks()[0].starts_with("In no example is the condition of line 1 (IF "));
    assert!(result.remarks()[0].ends_with(") true."));
    assert_eq!(
        (&result.open.always_held[..], result.open.never_held.len()),
        (&["clear".into()][..], 2)
    );
}

#[test]
fn a_clash_names_its_examples_and_step() {
    let usual = "clear > go; > turn; >";
    let result = teach_rover(&["> turn; >", "clear > go; >", usual, usual], 0);
    let best = &result.programs[0];
    assert_eq!((result.stop, best.verified, best.fits), (Stop::Exhausted, false, 3));
    let document = serde_json::to_value(&result).unwrap();
    let clash = json!({"examples": [2, 1], "step": 1, "does": [{"action": "turn"}, "stop"]});
    assert_eq!(
        document["open"],
        json!({
            "untaken": [], "never_held": [], "always_held": [], "rivals": [], "clashes": [clash]
        })
    );
    assert!(result.open_questions().starts_with("Examples 3 and 2 clash at step 2:"));
    assert_eq!(serde_json::from_value::<ResultDocument>(document).unwrap(), result);
}

#[test]
fn what_was_seen_earlier_or_is_unknown_decides_whether_steps_clash() {
    let told_apart = teach_rover(&["wet > go; > turn; >", "> go; > beep; >"], 0);
    assert!(told_apart.programs[0].verified && told_apart.open.clashes.is_empty());
    let blind = teach_rover(&["wet? > go; >", "wet > turn; >"], 0);
    assert_eq!(blind.open.clashes.len(), 1);
}
