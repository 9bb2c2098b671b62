//! libtorch, ONNX Runtime and the built-in engine agree.

use std::path::Path;

use evaps::internals::context::Layout;
use evaps::internals::runtime::{Runtime, RuntimeOptions};
use evaps_train::export::{Export, TOLERANCE, cpu_runtime};
use evaps_train::nn::Weights;
use evaps_train::run::{Checkpoint, Preset, Progress, Run, Stage};
use tch::{Device, Tensor};

use crate::bench::TINY;
use crate::grid;

fn builtin() -> Runtime {
    Runtime::open(&RuntimeOptions { builtin: true, ..RuntimeOptions::default() }).unwrap()
}

/// A run in which no bias is zero and no normalization is the identity.
fn random_run(folder: &Path, preset: Preset) -> Run {
    let domain = grid::domain();
    let run = Run::new(folder, &domain, Layout::new(&domain, vec![1.0; 4], 20), preset, 5);
    let mut noise = Weights::new(6, Device::Cpu);
    let stages = [
        (Stage::Synthesizer, run.synthesizer(Device::Cpu).weights),
        (Stage::Repair, run.repair(Device::Cpu).weights),
    ];
    for (stage, weights) in stages {
        let mut best = weights.snapshot();
        for tensor in best.values_mut().filter(|tensor| tensor.dim() == 1) {
            *tensor += noise.scope("test").uniform("noise", &tensor.size(), 0.3).tensor.detach();
        }
        let progress = Progress { teacher: Some(0), ..Progress::default() };
        Checkpoint { best, progress, ..Checkpoint::default() }.write(&run.path(stage)).unwrap();
    }
    run
}

#[test]
fn both_engines_match_libtorch_at_several_batch_sizes_and_lengths() {
    let folder = tempfile::tempdir().unwrap();
    let engines = [cpu_runtime().unwrap(), builtin()];
    for (preset, engines) in [(TINY, &engines[..]), ("paper", &engines[..1])] {
        let run = random_run(folder.path(), Preset::load(preset).unwrap());
        let export = Export::of(&run).unwrap();
        for engine in engines {
            let difference = export.difference(&run, engine).unwrap();
            assert!(difference < 1e-4, "{preset} on {engine:?}: {difference}");
        }
    }
}

#[test]
fn a_graph_that_differs_from_its_network_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let run = random_run(folder.path(), Preset::load(TINY).unwrap());
    let biases: [fn(&Export) -> &Tensor; 2] = [
        |export| &export.synthesizer.network.output.bias.tensor,
        |export| &export.repair.as_ref().unwrap().network.output.bias.tensor,
    ];
    for bias in biases {
        let export = Export::of(&run).unwrap();
        let mut first = bias(&export).detach().get(0);
        first += 10.0 * f64::from(TOLERANCE);
        let error =
            export.write(&run, &folder.path().join("out"), &cpu_runtime().unwrap()).unwrap_err();
        assert!(error.message.contains("differ from libtorch"), "{error}");
        assert!(!folder.path().join("out").exists());
    }
}

#[test]
fn the_shipped_bundle_is_a_checkpoint_that_exports_to_the_same_graphs() {
    let (folder, shipped) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../models"));
    let run = Run::from_bundle(folder.path(), &shipped).unwrap();
    Export::of(&run).unwrap().write(&run, folder.path(), &cpu_runtime().unwrap()).unwrap();
    for file in ["encoder.onnx", "decoder.onnx", "frames.onnx", "repair.onnx"] {
        let [again, shipped] =
            [folder.path(), &shipped].map(|folder| std::fs::read(folder.join(file)).unwrap());
        assert!(again == shipped, "{file}");
    }
}
