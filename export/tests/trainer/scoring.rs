//! `eval` in the grid world.

use std::process::Command;

use evaps_core::example::Engine;
use evaps_core::synthesis::Pipeline;
use evaps_train::dataset::Split;
use evaps_train::eval::{
    Figure, Metric, Plan, Row, Run, Solver, Variant, score, score_in_parallel,
};

use crate::bench::{Bench, text};

fn plan(budgets: &[u64]) -> Plan {
    let variant = Variant { engine: Engine::Prior, ..Variant::default() };
    Plan {
        symmetries: Default::default(),
        split: Split::Test,
        per_bucket: Some(2),
        budget: budgets.to_vec(),
        variant,
        skips_strict: false,
    }
}

fn rows(bench: &mut Bench, budgets: &[u64]) -> Vec<Row> {
    let mut pipeline = Pipeline::new(bench.dataset.domain().clone(), None);
    score(&mut pipeline, &mut bench.dataset, &plan(budgets)).unwrap()
}

#[test]
fn figures_are_ordered_and_a_budget_scores_the_same_alone_as_among_others() {
    let mut bench = Bench::new(6);
    let both = rows(&mut bench, &[15, 150]);
    assert_eq!(both[0], rows(&mut bench, &[15])[0]);
    let domain = bench.dataset.domain().clone();
    let open = || Ok(Box::new(Pipeline::new(domain.clone(), None)) as Box<dyn Solver>);
    assert_eq!(score_in_parallel(open, &mut bench.dataset, &plan(&[15])).unwrap()[0], both[0]);
    let value = |row: usize, metric| Figure::of(metric, &both[row].tasks).unwrap().value;
    assert!(value(0, Metric::Semantic(1)) < value(1, Metric::Semantic(1)));
    for task in both.iter().flat_map(|row| &row.tasks) {
        for top in [1, 5, 20] {
            let held = [Metric::Exact(top), Metric::General(top), Metric::Semantic(top)];
            assert!(held.map(|metric| metric.holds(task)).is_sorted(), "{task:?}");
        }
        assert!(task.verified.is_none() || Metric::Semantic(1).holds(task), "{task:?}");
    }

    let out = bench.path("results");
    let run = Run::new(&plan(&[]), None, both.clone());
    run.save(&out).unwrap();
    assert_eq!(Run::load_all(&out).unwrap(), [run]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_evaps-train"));
    assert!(
        command.args(["eval", "--tables-only", "--out", text(&out)]).status().unwrap().success()
    );
    let read = |name: &str| std::fs::read_to_string(out.join(name)).unwrap();
    let figure = Figure::of(Metric::General(1), &both[1].tasks).unwrap();
    assert!(read("README.md").contains(&format!("| prior | 150 | {figure} |")));
    assert!(read("actions.svg").contains("Budget of world actions"));
}
