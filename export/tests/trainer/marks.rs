//! What tells each baseline from the others, on seeded weights.

use evaps_core::dsl::Program;
use evaps_core::example::Example;
use evaps_core::world::{Episode, Pictures, Trials};
use evaps_neural::context::Layout;
use evaps_testkit::grid::{self, Grid};
use evaps_train::baselines::sed::{Cursor, Debugger, Edit, Execution, shortest_script};
use evaps_train::baselines::{InferredTrace, LatentExecution, Lgrl, Method, Transformer};
use evaps_train::dataset::{outcome, scene};
use evaps_train::networks::{DecoderState, Synthesizer};
use evaps_train::nn::{Pass, Weights};
use evaps_train::run::{Baselines, Preset, Run};
use tch::{Device, Tensor};

use crate::bench::TINY;

const PREFIX: [i64; 5] = [0, 15, 27, 22, 9];

fn layout() -> Layout {
    Layout::new(&grid::domain(), vec![1.0; 4], 20)
}

fn shapes() -> Baselines {
    Preset::load(TINY).unwrap().baselines
}

fn weights() -> Weights {
    Weights::new(3, Device::Cpu)
}

fn examples(seed: u64) -> Tensor {
    let shape = [1, 5, layout().example_channels() as i64, 5, 3];
    Weights::new(seed, Device::Cpu).scope("test").uniform("examples", &shape, 1.0).tensor.detach()
}

fn ids(tokens: &[i64]) -> Tensor {
    Pass::EXACT.integers(tokens, &[1, -1])
}

fn close(one: &Tensor, other: &Tensor) -> bool {
    one.allclose(other, 0.0, 1e-5, false)
}

fn lgrl() -> Lgrl {
    Lgrl::new(weights().scope("lgrl"), &layout(), shapes().lgrl.unwrap().shape)
}

#[test]
fn lgrl_decodes_each_example_alone_and_pools_at_every_token() {
    let (network, examples, tokens) = (lgrl(), examples(1), ids(&PREFIX));
    let together = network.advance(&network.read(&examples, false), &tokens, false);
    let alone = |example: &Tensor| {
        let DecoderState { memory, state } = network.read(example, false);
        network.decoder.decode(&memory[0], &state, &tokens).0
    };
    let outputs = Tensor::cat(&examples.split(1, 1).iter().map(alone).collect::<Vec<_>>(), 1);
    let project = |pooled: Tensor| {
        network.decoder.output.forward(&pooled) - together.syntax.as_ref().unwrap()
    };
    assert!(close(&project(outputs.amax(1, false)), &together.logits));
    assert!(!close(&project(outputs.mean_dim(1, false, None)), &together.logits));
}

#[test]
fn the_syntax_term_only_lowers_logits_and_ignores_the_task() {
    let network = lgrl();
    let [one, other] = [1, 2]
        .map(|seed| network.advance(&network.read(&examples(seed), false), &ids(&PREFIX), false));
    let taken_off = one.syntax.unwrap();
    assert!(taken_off.min().double_value(&[]) > 0.0 && taken_off.equal(&other.syntax.unwrap()));
    assert!(!close(&one.logits, &other.logits));
}

#[test]
fn sed_edits_by_the_states_that_the_candidate_visited() {
    let (domain, layout, vocabulary) = (grid::domain(), layout(), layout().vocabulary());
    let parse = |source| Program::parse(source, &domain).unwrap();
    let (truth, candidate) = (parse("move\nturnLeft"), parse("IF frontIsClear:\n move\nturnRight"));
    let play = |seed| {
        Episode::play(&mut Grid::default(), &scene(seed), &truth.compile(), 9, Pictures::None)
    };
    let examples =
        Vec::from_iter((0..5).map(|seed| Example::Outcome(outcome(seed, &play(seed).unwrap()))));
    let mut world = Grid::default();
    let mut trials =
        Trials::new(&domain, &examples, &|| false).in_world(&mut world, 99, Pictures::None);
    for example in 0..5 {
        trials.attempt(&candidate.compile(), example, |_| true).unwrap();
    }
    let seen = Execution::new(&layout, &trials, &candidate).unwrap();
    let mut altered = seen.clone();
    let size = 2 * seen.examples.len() / 5;
    altered.states[size..2 * size].iter_mut().for_each(|value| *value = 3.0 - *value);

    let network =
        Debugger::new(weights().scope("sed"), &layout, shapes().sed_debugger.unwrap().shape);
    let keep = [vec![Edit::Keep; seen.tokens.len()], vec![Edit::End]].concat();
    let [before, after] =
        [&seen, &altered].map(|seen| network.logits(&[(seen, &keep)], Pass::EXACT));
    assert!(!close(&before, &after));
    assert_eq!(before.size()[2], 2 * vocabulary.size() as i64 + 4);

    let apply = |script: &[Edit]| {
        let start = Cursor::new(&vocabulary, &seen.tokens);
        script.iter().try_fold(start, |cursor, edit| cursor.after(*edit))?.program()
    };
    assert_eq!(apply(&keep), Some(candidate));
    let script = shortest_script(&vocabulary, &seen.tokens, &vocabulary.encode(&truth).unwrap());
    assert_eq!(apply(&script.unwrap()), Some(truth));
    assert_eq!(apply(&keep[1..]), None);
}

/// Inference is given the examples alone, so a true trace can reach only the loss.
#[test]
fn inferred_trace_reads_its_own_prediction_and_never_the_true_trace() {
    let network = InferredTrace::new(
        weights().scope("trace"),
        &layout(),
        8,
        shapes().inferred_trace.unwrap().shape,
    );
    let first = |reading: &DecoderState| network.advance(reading, &ids(&[0]), false).logits;
    let (reading, end) = (network.read(&examples(1), false), layout().actions as i64);
    let losses = [[0, 1, -1], [3, -1, -1]]
        .map(|trace| network.trace_loss(&reading, &ids(&trace).expand([1, 5, 3], false)).unwrap());
    assert!(!close(&losses[0], &losses[1]));

    let forced = |trace: [i64; 3]| {
        first(&network.read_with(&examples(1), Some(&ids(&trace).repeat([5, 1])), false))
    };
    assert!(!close(&forced([0, 1, end]), &forced([2, end, end])));
    assert!(close(&forced([2, end, 0]), &forced([2, end, end])));
}

/// The network is given tensors alone, so it has no interpreter to call.
#[test]
fn latent_execution_carries_an_imagined_state_forward_only() {
    let network = LatentExecution::new(
        weights().scope("latent"),
        &layout(),
        shapes().latent_execution.unwrap().shape,
    );
    let reading = network.read(&examples(1), false);
    let whole = network.advance(&reading, &ids(&PREFIX), false).logits;
    let perturbed_by = |size: f64| {
        let mut early = network.advance(&reading, &ids(&PREFIX[..2]), false);
        early.state[1] = &early.state[1] + size;
        let memory = reading.memory.iter().map(Tensor::shallow_clone).collect();
        let late = network.advance(
            &DecoderState { memory, state: early.state },
            &ids(&PREFIX[2..]),
            false,
        );
        Tensor::cat(&[early.logits, late.logits], 1)
    };
    assert!(close(&perturbed_by(0.0), &whole));
    let other_ending = network.advance(&reading, &ids(&[0, 15, 28, 23, 8]), false).logits;
    for changed in [perturbed_by(3.0), other_ending] {
        let is_same = (0..5).map(|step| close(&changed.select(1, step), &whole.select(1, step)));
        assert_eq!(Vec::from_iter(is_same), [true, true, false, false, false]);
    }
}

#[test]
fn the_transformer_knows_order_by_its_positions_alone() {
    let mut network = Transformer::new(
        weights().scope("transformer"),
        &layout(),
        shapes().transformer.unwrap().shape,
    );
    for has_positions in [false, true] {
        network.has_positions = has_positions;
        let [plain, shuffled] = [PREFIX, [22, 0, 27, 15, 9]].map(|tokens| {
            let advanced =
                network.advance(&network.read(&examples(1), false), &ids(&tokens), false);
            (advanced.logits + advanced.syntax.unwrap()).select(1, -1)
        });
        assert_eq!(close(&plain, &shuffled), !has_positions);
    }
}

#[test]
fn each_shipped_preset_decodes_token_by_token_as_it_does_at_once() {
    let (_no_grad, domain) = (tch::no_grad_guard(), grid::domain());
    let methods = [
        Method::Lgrl,
        Method::Sed,
        Method::InferredTrace,
        Method::LatentExecution,
        Method::Transformer,
    ];
    for (preset, method) in
        ["cpu", "paper"].into_iter().flat_map(|preset| methods.map(|method| (preset, method)))
    {
        let run = Run::new(
            "unsaved".as_ref(),
            &domain,
            layout(),
            method,
            Preset::load(preset).unwrap(),
            1,
        );
        let network = run.proposer(Device::Cpu).unwrap().network;
        let mut reading = network.read(&examples(1), false);
        let whole = network.advance(&reading, &ids(&PREFIX[..2]), false).logits;
        reading.state = network.advance(&reading, &ids(&PREFIX[..1]), false).state;
        let second = network.advance(&reading, &ids(&PREFIX[1..2]), false).logits;
        assert!(second.allclose(&whole.narrow(1, 1, 1), 0.0, 1e-4, false), "{method}, {preset}");
    }
}
