//! Every method can learn 32 tasks by heart.

use evaps_core::world::{Pictures, Trials};
use evaps_neural::model::{Networks, beam_search};
use evaps_train::baselines::sed::Execution;
use evaps_train::dataset::Split;
use evaps_train::networks::Live;
use evaps_train::nn::Pass;
use evaps_train::run::{Run, Stage};
use tch::Device;

use crate::bench::{Bench, checkpoint, text};

const TASKS: usize = 32;
const PLAIN_TASKS: [(&str, &str); 6] = [
    ("\ndecay = 0.0", "\ndecay = 0.5"),
    ("fresh = 0.3", "fresh = 0.0"),
    ("fewer_examples = 0.1", "fewer_examples = 0.0"),
    ("bare_goals = 0.1", "bare_goals = 0.0"),
    ("noisy_readings = 0.1", "noisy_readings = 0.0"),
    ("demonstrations = 0.1", "demonstrations = 0.0"),
];

/// Trains, and asks that each training task's likeliest program be the true one.
fn overfit(method: &str, samples: [&str; 2]) -> (Bench, Run, Live) {
    let mut bench = Bench::new(TASKS);
    let preset = bench.preset("plain", &PLAIN_TASKS);
    // Another CPU rounds otherwise, and may need longer for the last task.
    for times in 1..=4 {
        let more = (times * samples[0].parse::<u64>().unwrap()).to_string();
        let flags = ["--method", method, "--preset", text(&preset), "--samples", &more, samples[1]];
        let run = bench.train("run", &flags).unwrap();
        // The latest weights, since those that did best in validation have not overfitted.
        let model = run.proposer(Device::Cpu).unwrap();
        model.weights.fill(&checkpoint(&run, Stage::Synthesizer).latest).unwrap();
        let mut live = Live::new(model.network, &run.record.layout, Pass::EXACT);
        let is_learned = bench.dataset.tasks(Split::Train).iter().all(|task| {
            let examples = bench.dataset.examples(task, Pictures::None).unwrap();
            let grids = run.record.layout.encode_examples(&run.domain, &Vec::from_iter(&examples));
            live.read_examples(&grids).unwrap();
            beam_search(&mut live, 1, &|| false).unwrap()[0].program == task.program
        });
        if is_learned {
            return (bench, run, live);
        }
    }
    panic!("{method} does not learn its {TASKS} tasks");
}

#[test]
fn lgrl_overfits() {
    let (bench, ..) = overfit("lgrl", ["4800", "0"]);
    let refused = bench.export("run", "bundle");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("only EVAPS is exported"));
}

#[test]
fn inferred_trace_overfits() {
    overfit("inferred-trace", ["4800", "0"]);
}

#[test]
fn latent_execution_overfits() {
    overfit("latent-execution", ["9600", "0"]);
}

#[test]
fn the_transformer_overfits() {
    overfit("transformer", ["9600", "0"]);
}

#[test]
fn evaps_overfits() {
    overfit("evaps", ["9600", "0"]);
}

#[test]
fn sed_overfits_and_its_debugger_corrects_the_runners_up() {
    let (mut bench, run, mut live) = overfit("sed", ["4800", "3200"]);
    let (debugger, mut corrected) = (run.debugger(Device::Cpu).unwrap(), 0);
    debugger.weights.fill(&checkpoint(&run, Stage::Repair).latest).unwrap();
    for task in bench.dataset.tasks(Split::Train).iter() {
        let (layout, examples) =
            (&run.record.layout, bench.dataset.examples(task, Pictures::None).unwrap());
        live.read_examples(&layout.encode_examples(&run.domain, &Vec::from_iter(&examples)))
            .unwrap();
        let wrong = beam_search(&mut live, 2, &|| false).unwrap().remove(1).program;
        let trials = Trials::new(&run.domain, &examples, &|| false);
        let mut trials = trials.in_world(bench.dataset.world(), 999, Pictures::None);
        for example in 0..examples.len() {
            trials.attempt(&wrong.compile(), example, |_| true).unwrap();
        }
        let seen = Execution::new(layout, &trials, &wrong).unwrap();
        corrected +=
            usize::from(debugger.network.correct(&seen, Pass::EXACT).contains(&task.program));
    }
    assert!(corrected >= TASKS / 2, "{corrected}");
}
