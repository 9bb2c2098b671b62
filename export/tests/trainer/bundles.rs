//! libtorch, ONNX Runtime and the built-in engine agree.

use std::path::{Path, PathBuf};

use evaps_neural::context::Layout;
use evaps_neural::model::Manifest;
use evaps_neural::onnx::{proto, read_graph};
use evaps_neural::runtime::{Runtime, RuntimeOptions};
use evaps_testkit::grid;
use evaps_train::baselines::Method;
use evaps_train::export::{Export, TOLERANCE, cpu_runtime};
use evaps_train::nn::Weights;
use evaps_train::onnx::read_operators;
use evaps_train::run::{Checkpoint, Preset, Progress, Run, Stage};
use tch::{Device, Tensor};

use crate::bench::TINY;

const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../models");
/// Of the CUDA provider's kernels for opset 17 in ONNX Runtime's `docs/OperatorKernels.md`, those
/// that have been looked up. Look a new one up before adding it.
const ON_CUDA: &str = "Abs Add Cast Concat Conv Div Exp Gather Identity LSTM LeakyRelu MatMul Min Mul \
    ReduceMax ReduceSum Relu Reshape Sigmoid Slice Softmax Split Sqrt Sub Tanh Transpose Unsqueeze";

fn shipped_bundles() -> [PathBuf; 2] {
    ["", "rover-world"].map(|folder| Path::new(SHIPPED).join(folder))
}

fn graphs_of(bundle: &Path) -> Vec<String> {
    let manifest = std::fs::read(bundle.join(Manifest::FILE)).unwrap();
    Manifest::parse(&manifest).unwrap().graphs.into_values().map(|graph| graph.file).collect()
}

fn graph(file: &Path) -> proto::Graph {
    read_graph(&std::fs::read(file).unwrap()).unwrap().0
}

fn builtin() -> Runtime {
    Runtime::open(&RuntimeOptions { builtin: true, ..RuntimeOptions::default() }).unwrap()
}

/// A run in which no bias is zero and no normalization is the identity.
fn random_run(folder: &Path, preset: Preset) -> Run {
    let domain = grid::domain();
    let run =
        Run::new(folder, &domain, Layout::new(&domain, vec![1.0; 4], 20), Method::Evaps, preset, 5);
    let mut noise = Weights::new(6, Device::Cpu);
    let stages = [
        (Stage::Synthesizer, run.synthesizer(Device::Cpu).weights),
        (Stage::Repair, run.repair(Device::Cpu).weights),
    ];
    let others = [
        run.perception(Device::Cpu).map(|model| (Stage::Perception, model.weights)),
        run.look_ahead(Device::Cpu).map(|model| (Stage::LookAhead, model.weights)),
    ];
    for (stage, weights) in stages.into_iter().chain(others.into_iter().flatten()) {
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
    let engines = [cpu_runtime().unwrap(), builtin()];
    for (preset, engines) in [(TINY, &engines[..]), ("paper", &engines[..1])] {
        let folder = tempfile::tempdir().unwrap();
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
    let biases: [fn(&Export) -> &Tensor; 3] = [
        |export| &export.synthesizer.network.output.bias.tensor,
        |export| &export.repair.as_ref().unwrap().network.output.bias.tensor,
        |export| {
            &export.repair.as_ref().unwrap().network.appraiser.as_ref().unwrap().score.bias.tensor
        },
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
fn each_shipped_bundle_is_a_checkpoint_that_exports_to_the_same_graphs() {
    for shipped in &shipped_bundles() {
        let folder = tempfile::tempdir().unwrap();
        let run = Run::from_bundle(folder.path(), shipped, None).unwrap();
        Export::of(&run).unwrap().write(&run, folder.path(), &cpu_runtime().unwrap()).unwrap();
        for file in &graphs_of(shipped) {
            let [again, shipped] = [folder.path(), shipped].map(|folder| graph(&folder.join(file)));
            assert!(again == shipped, "{file}");
        }
    }
}

#[test]
fn every_operator_has_a_cuda_kernel() {
    for bundle in &shipped_bundles() {
        for file in &graphs_of(bundle) {
            let (opsets, operators) =
                read_operators(&std::fs::read(bundle.join(file)).unwrap()).unwrap();
            assert!(opsets == [17] && !operators.is_empty(), "{file}");
            for operator in operators {
                assert!(ON_CUDA.split(' ').any(|known| known == operator), "{operator} in {file}");
            }
        }
    }
}

#[test]
fn training_goes_on_from_each_released_bundle() {
    ["bundle-1", "bundle-2"].into_iter().for_each(assert_exports_again);
}

fn assert_exports_again(bundle: &str) {
    let (folder, old) =
        (tempfile::tempdir().unwrap(), Path::new(SHIPPED).join("../tests/released").join(bundle));
    let run = Run::from_bundle(folder.path(), &old, None).unwrap();
    Export::of(&run).unwrap().write(&run, folder.path(), &cpu_runtime().unwrap()).unwrap();
    let [again, old] = [folder.path(), &old].map(|folder| graph(&folder.join("encoder.onnx")));
    assert!(again == old);
}
