//! Setting examples and readings aside.

use evaps_core::synthesis::traces::SetAside;
use evaps_testkit::grid;
use evaps_testkit::teacher::flip;

use crate::fixtures::{on_grid, synthesize, teach_rover};

const SWEEP: &str = "WHILE frontIsClear:\n    move\nturnLeft\n";

#[test]
fn a_wrong_reading_is_named_and_the_result_is_not_verified() {
    let (domain, mut shown) = (grid::domain(), on_grid(SWEEP, 0, 10));
    let example = shown.iter().position(|shown| shown.steps.len() > 3).unwrap();
    let percept = domain.percept("frontIsClear").unwrap();
    flip(&mut shown[example], 1, percept);

    let result = synthesize(&domain, &shown, 1);
    let best = &result.programs[0];
    assert_eq!(best.program.indented(&domain), SWEEP);
    assert_eq!((best.verified, best.fits), (false, 9));
    assert_eq!(best.set_aside, [SetAside { example, reading: Some((1, percept)) }]);
    assert_eq!(
        result.document(None, &domain).remarks()[0],
        format!("Set aside: the reading of frontIsClear in example {}, step 2.", example + 1)
    );
}

#[test]
fn clean_examples_stay_verified() {
    let result = synthesize(&grid::domain(), &on_grid(SWEEP, 0, 10), 2);
    assert!(result.programs[0].verified && result.programs[0].set_aside.is_empty());
}

#[test]
fn no_more_are_set_aside_than_is_allowed() {
    let usual = "clear > go; >";
    let lines = [usual, "clear > beep; >", usual, "clear > turn; > turn; >", usual];
    assert!(teach_rover(&lines, 1).programs.iter().all(|program| program.set_aside.is_empty()));
    for tolerate in [2, usize::MAX] {
        let result = teach_rover(&lines, tolerate);
        assert_eq!(result.programs[0].indented, "go\n");
        let named = ["Set aside: the whole of example 2.", "Set aside: the whole of example 4."];
        assert_eq!(result.remarks()[..2], named);
    }
}

#[test]
fn a_branch_that_only_the_faulty_demonstration_shows_is_learned() {
    let (usual, faulty) =
        ("clear > go; clear > go; clear > go; >", "clear > go; > go; clear > go; wet > beep; >");
    let lines = [usual, "clear > go; >", ">", "clear > go; clear > go; >", usual, faulty];
    let result = teach_rover(&lines, 1);
    assert!(
        result.programs[0].indented.ends_with("IF wet:\n    beep\n"),
        "{}",
        result.programs[0].indented
    );
    assert_eq!(result.remarks()[0], "Set aside: the reading of clear in example 6, step 2.");
}
