//! Inferred Trace (Shin et al., 2018): each example's actions are predicted first, and its decoder
//! attends to them.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::{Kind, Reduction, Tensor};

use super::pairs::CELLS;
use super::{DecoderShape, ExampleDecoder, PairEncoder, PairShape};
use crate::networks::{Advanced, DecoderState, IGNORED, Synthesizer, channels_last, flatten_cells};
use crate::nn::{BiLstm, Conv, Embedding, Linear, Lstm, Scope, UNSEEN, attend};

/// Of the supplement's two branches: that which infers traces, and that which takes them in.
const BRANCH_CHANNELS: [i64; 2] = [15, 8];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InferredTraceShape {
    pub pairs: PairShape,
    pub decoder: DecoderShape,
    /// Of the LSTM that predicts a trace. One bidirectional layer as wide encodes it.
    pub trace_width: i64,
    pub trace_depth: i64,
}

struct Branch {
    conv: Conv,
    output: Linear,
}

impl Branch {
    /// `[tasks × examples, width]`
    fn forward(&self, examples: &Tensor, train: bool) -> Tensor {
        let grids = self.conv.forward(&channels_last(&examples.flatten(0, 1)), train);
        self.output.forward(&flatten_cells(&grids.leaky_relu()))
    }
}

pub struct InferredTrace {
    pairs: PairEncoder,
    branches: [Branch; 2],
    /// With `branches[0]`, what the trace's LSTM reads of an example.
    cue: Linear,
    actions: Embedding,
    predictor: Lstm,
    next_action: Linear,
    encoder: BiLstm,
    keys: Linear,
    decoder: ExampleDecoder,
    combine: Linear,
    /// The class that begins and ends a trace.
    end: i64,
    longest: i64,
}

impl InferredTrace {
    /// A trace has up to `max_actions`.
    pub fn new(
        mut scope: Scope<'_>,
        layout: &Layout,
        max_actions: usize,
        shape: InferredTraceShape,
    ) -> Self {
        let InferredTraceShape { decoder, trace_width: width, trace_depth: depth, .. } = shape;
        let pairs = PairEncoder::new(scope.at("pairs"), layout, shape.pairs);
        let branches = BRANCH_CHANNELS.map(|channels| {
            let mut scope = scope.at(format_args!("branch{channels}"));
            let conv = Conv::new(scope.at("conv"), layout.example_channels() as i64, channels, 1);
            Branch { conv, output: Linear::new(scope.at("output"), CELLS * channels, width) }
        });
        let (end, inputs) = (layout.actions as i64, decoder.embedding + width);
        Self {
            cue: Linear::new(scope.at("cue"), pairs.width, width),
            actions: Embedding::new(scope.at("actions"), end + 1, decoder.embedding),
            predictor: Lstm::new(scope.at("predictor"), inputs, width, depth),
            next_action: Linear::new(scope.at("next_action"), width, end + 1),
            encoder: BiLstm::new(scope.at("encoder"), inputs, (width + 1) / 2, 1),
            keys: Linear::new(scope.at("keys"), (width + 1) / 2 * 2, decoder.width),
            decoder: ExampleDecoder::new(scope.at("decoder"), layout, pairs.width, decoder),
            combine: Linear::new(scope.at("combine"), 2 * decoder.width, decoder.width),
            longest: max_actions as i64 + 1,
            pairs,
            branches,
            end,
        }
    }

    /// As [`Synthesizer::read`], with `[tasks × examples, steps]` traces in place of the predicted.
    pub fn read_with(
        &self,
        examples: &Tensor,
        traces: Option<&Tensor>,
        train: bool,
    ) -> DecoderState {
        let pairs = self.pairs.forward(examples, train);
        let cues =
            self.cue.forward(&pairs.flatten(0, 1)) + self.branches[0].forward(examples, train);
        // The decoder learns from predicted traces, and so learns their faults.
        let traces =
            traces.map_or_else(|| tch::no_grad(|| self.predict(&cues)), Tensor::shallow_clone);
        let ends = traces.eq(self.end).to_kind(Kind::Int64);
        let is_past = (ends.cumsum(1, None) - ends).gt(0);
        let lengths = is_past.logical_not().sum_dim_intlist(1, false, None);
        let lengths = Vec::<i64>::try_from(lengths).unwrap_or_default();
        let inputs = self.joined(&traces, &self.branches[1].forward(examples, train));
        let keys = self.keys.forward(&self.encoder.forward(&inputs, &lengths));
        let barred = is_past.to_kind(keys.kind()).unsqueeze(1) * UNSEEN;
        let mut memory: Vec<_> =
            [keys, barred, cues].map(|part| part.unflatten(0, &examples.size()[..2])).into();
        let state = self.decoder.begin(&pairs);
        memory.insert(0, pairs);
        DecoderState { memory, state }
    }

    fn joined(&self, actions: &Tensor, each: &Tensor) -> Tensor {
        let each = each.unsqueeze(1).expand([-1, actions.size()[1], -1], false);
        Tensor::cat(&[self.actions.forward(actions), each], 2)
    }

    /// Greedily. Choosing among a beam by replaying it would cost world actions.
    fn predict(&self, cues: &Tensor) -> Tensor {
        let mut latest = Tensor::full([cues.size()[0], 1], self.end, (Kind::Int64, cues.device()));
        let (mut state, mut has_ended, mut trace) =
            (self.predictor.rest(cues), latest.lt(0), vec![]);
        while (trace.len() as i64) < self.longest && has_ended.all().int64_value(&[]) == 0 {
            let outputs;
            (outputs, state) = self.predictor.forward(&self.joined(&latest, cues), &state);
            latest = self.next_action.forward(&outputs).argmax(2, false);
            has_ended = has_ended.logical_or(&latest.eq(self.end));
            trace.push(latest.shallow_clone());
        }
        Tensor::cat(&trace, 1)
    }
}

impl Synthesizer for InferredTrace {
    fn skips_forced(&self) -> bool {
        self.decoder.skips_forced
    }

    fn read(&self, examples: &Tensor, train: bool) -> DecoderState {
        self.read_with(examples, None, train)
    }

    fn advance(
        &self,
        DecoderState { memory, state }: &DecoderState,
        tokens: &Tensor,
        _: bool,
    ) -> Advanced {
        let (outputs, next) = self.decoder.decode(&memory[0], state, tokens);
        let attended = attend(&outputs, &memory[1], &memory[1], Some(&memory[2]));
        let combined = self.combine.forward(&Tensor::cat(&[outputs, attended], 3)).tanh();
        self.decoder.pool(&combined, next, state, tokens)
    }

    fn trace_loss(&self, reading: &DecoderState, traces: &Tensor) -> Option<Tensor> {
        let (cues, actions) = (reading.memory[3].flatten(0, 1), traces.flatten(0, 1));
        let counts = actions.ne(IGNORED).sum_dim_intlist(1, true, None);
        let steps = counts.max().int64_value(&[]) + 1;
        let targets = actions.scatter_value(1, &counts, self.end).narrow(1, 0, steps);
        let before = targets.constant_pad_nd([1, -1]).clamp_min(0);
        let _ = before.select(1, 0).fill_(self.end);
        let outputs =
            self.predictor.forward(&self.joined(&before, &cues), &self.predictor.rest(&cues)).0;
        let logits = self.next_action.forward(&outputs).flatten(0, 1);
        let each = logits.cross_entropy_loss::<Tensor>(
            &targets.flatten(0, 1),
            None,
            Reduction::None,
            IGNORED,
            0.0,
        );
        Some(each.view([traces.size()[0], -1]).sum_dim_intlist(1, false, None) / traces.size()[1])
    }
}
