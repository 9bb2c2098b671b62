//! The network that reads an execution and writes edits.

use evaps_core::dsl::Program;
use evaps_neural::context::log_softmax_over;
use evaps_neural::context::{EXAMPLES, GRID, Layout, Vocabulary};
use serde::{Deserialize, Serialize};
use tch::{Reduction, Tensor};

use super::{Cursor, Edit, Execution};
use crate::baselines::decoder::each_example;
use crate::baselines::{PairEncoder, PairShape};
use crate::networks::{Encoder, EncoderShape, IGNORED};
use crate::nn::{BiLstm, Embedding, Linear, Lstm, Pass, Scope, values};

/// The CPU's convolutions are compiled anew for each count of states, so counts are rounded up.
const STATE_COUNT_STEP: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DebuggerShape {
    pub pairs: PairShape,
    pub states: EncoderShape,
    pub embedding: i64,
    /// Of each direction of the candidate's encoder.
    pub encoder_width: i64,
    pub width: i64,
    pub depth: i64,
    /// How many scripts are decoded for a candidate.
    pub beam: usize,
}

pub struct Debugger {
    pairs: PairEncoder,
    states: Encoder,
    /// Its last row stands for no token.
    tokens: Embedding,
    encoder: BiLstm,
    edits: Embedding,
    decoder: Lstm,
    output: Linear,
    layout: Layout,
    vocabulary: Vocabulary,
    beam: usize,
}

/// Each `[rows, EXAMPLES, ..]`.
struct Memory {
    /// `[.., tokens + 1, width]`, with zeros past the last token.
    encoded: Tensor,
    pairs: Tensor,
}

impl Debugger {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: DebuggerShape) -> Self {
        let DebuggerShape { states, embedding, encoder_width, width, depth, beam, .. } = shape;
        let (vocabulary, pairs) =
            (layout.vocabulary(), PairEncoder::new(scope.at("pairs"), layout, shape.pairs));
        let classes = Edit::all(&vocabulary).count() as i64;
        let inputs = 2 * embedding + 2 * encoder_width + pairs.width;
        Self {
            states: Encoder::new(scope.at("states"), 2 * layout.example_channels(), states),
            tokens: Embedding::new(scope.at("tokens"), vocabulary.size() as i64 + 1, embedding),
            encoder: BiLstm::new(
                scope.at("encoder"),
                embedding + states.width,
                encoder_width,
                depth,
            ),
            edits: Embedding::new(scope.at("edits"), classes, embedding),
            decoder: Lstm::new(scope.at("decoder"), inputs, width, depth),
            output: Linear::new(scope.at("output"), width, classes),
            layout: layout.clone(),
            pairs,
            vocabulary,
            beam,
        }
    }

    fn read(&self, executions: &[&Execution], pass: Pass) -> Memory {
        let (rows, examples) = (executions.len() as i64, EXAMPLES as i64);
        let length = executions.iter().map(|one| one.tokens.len()).max().unwrap_or(0);
        let channels = self.layout.example_channels();
        let (mut tokens, mut grids, mut states, mut lengths) = (vec![], vec![], vec![], vec![]);
        let (mut places, mut sources, mut weights) = (vec![], vec![], vec![]);
        for (row, execution) in executions.iter().enumerate() {
            let first = states.len() / (2 * channels * GRID[0] * GRID[1]);
            for share in &execution.shares {
                places.push(((row * EXAMPLES + share.example) * length + share.token) as i64);
                sources.push((first + share.state) as i64);
                weights.push(share.weight);
            }
            tokens.extend_from_slice(&execution.tokens);
            tokens.resize((row + 1) * length, 0);
            grids.extend_from_slice(&execution.examples);
            states.extend_from_slice(&execution.states);
            lengths.extend([execution.tokens.len() as i64; EXAMPLES]);
        }
        let [channels, height, width, length] =
            [channels, GRID[0], GRID[1], length].map(|size| size as i64);
        let states = pass.floats(&states, &[-1, 2 * channels, height, width]);
        let count = (states.size()[0] + STATE_COUNT_STEP - 1) / STATE_COUNT_STEP * STATE_COUNT_STEP;
        let cycled: Vec<i64> = (0..states.size()[0]).cycle().take(count as usize).collect();
        let states = states.index_select(0, &pass.integers(&cycled, &[-1])).unsqueeze(0);
        let states = self.states.forward(&states, pass.train).squeeze_dim(0);
        let count = [weights.len() as i64];
        let shares = states.index_select(0, &pass.integers(&sources, &count))
            * pass.floats(&weights, &count).unsqueeze(1);
        let spread = states
            .new_zeros([rows * examples * length, states.size()[1]], (states.kind(), pass.device));
        let spread = spread.index_add(0, &pass.integers(&places, &count), &shares);
        let embedded = self.tokens.forward(&pass.integers(&tokens, &[rows, length]));
        let embedded = embedded.repeat_interleave_self_int(examples, 0, None);
        let inputs = Tensor::cat(&[embedded, spread.view([rows * examples, length, -1])], 2);
        let is_token = Tensor::arange(length, (inputs.kind(), pass.device))
            .lt_tensor(&pass.integers(&lengths, &[-1, 1]));
        let encoded = self.encoder.forward(&inputs, &lengths) * is_token.unsqueeze(2);
        let grids = pass.floats(&grids, &[rows, examples, channels, height, width]);
        Memory {
            encoded: encoded.constant_pad_nd([0, 0, 0, 1]).unflatten(0, [rows, examples]),
            pairs: self.pairs.forward(&grids, pass.train),
        }
    }

    fn rest(&self, memory: &Memory) -> Tensor {
        self.decoder.rest(&memory.pairs).unsqueeze(1).expand([-1, EXAMPLES as i64, -1], false)
    }

    /// From `[rows, steps, 3]` [inputs](Cursor::inputs), the logits and the next state.
    fn decode(&self, memory: &Memory, inputs: &Tensor, state: &Tensor) -> (Tensor, Tensor) {
        let [edit, token, pointer] = [0, 1, 2].map(|part| inputs.select(2, part));
        let [rows, steps, width] = [inputs.size()[0], inputs.size()[1], memory.encoded.size()[3]];
        let size = [rows, EXAMPLES as i64, steps];
        let pointer =
            pointer.view([rows, 1, steps, 1]).expand([size[0], size[1], steps, width], false);
        let under = memory.encoded.expand([rows, -1, -1, -1], false).gather(2, &pointer, false);
        let pairs = memory.pairs.unsqueeze(2).expand([size[0], size[1], steps, -1], false);
        let shared = Tensor::cat(&[self.edits.forward(&edit), self.tokens.forward(&token)], 2);
        let (outputs, next) =
            each_example(&self.decoder, &shared, &Tensor::cat(&[under, pairs], 3), state);
        (self.output.forward(&outputs.amax(1, false)), next)
    }

    /// `[rows, steps, classes]`, given each script's true beginnings. Edits that are not allowed
    /// get a very low logit, as in decoding.
    pub fn logits(&self, lessons: &[(&Execution, &[Edit])], pass: Pass) -> Tensor {
        let steps = lessons.iter().map(|(_, script)| script.len()).max().unwrap_or(0);
        let (mut inputs, mut barred) = (Vec::new(), Vec::new());
        for (execution, script) in lessons {
            let mut cursor = Cursor::new(&self.vocabulary, &execution.tokens);
            for step in 0..steps {
                inputs.extend(cursor.inputs());
                barred.extend(
                    Edit::all(&self.vocabulary)
                        .map(|edit| if cursor.allows(edit) { 0.0 } else { -1e4 }),
                );
                cursor = script.get(step).and_then(|edit| cursor.after(*edit)).unwrap_or(cursor);
            }
        }
        let shape = [lessons.len() as i64, steps as i64, -1];
        let memory = self.read(&lessons.iter().map(|lesson| lesson.0).collect::<Vec<_>>(), pass);
        self.decode(&memory, &pass.integers(&inputs, &shape), &self.rest(&memory)).0
            + pass.floats(&barred, &shape)
    }

    /// The summed surprise of the scripts.
    pub fn loss(&self, lessons: &[(&Execution, &[Edit])], pass: Pass) -> Tensor {
        let logits = self.logits(lessons, pass);
        let padded = lessons.iter().flat_map(|(_, script)| {
            let classes = script.iter().map(|edit| edit.class());
            classes.chain(std::iter::repeat(IGNORED)).take(logits.size()[1] as usize)
        });
        let targets = pass.integers(&padded.collect::<Vec<_>>(), &[-1]);
        logits.flatten(0, 1).cross_entropy_loss::<Tensor>(
            &targets,
            None,
            Reduction::Sum,
            IGNORED,
            0.0,
        )
    }

    /// The programs that the likeliest scripts make of a candidate, best first.
    pub fn correct(&self, execution: &Execution, pass: Pass) -> Vec<Program> {
        let _no_grad = tch::no_grad_guard();
        let (memory, edits) =
            (self.read(&[execution], pass), Vec::from_iter(Edit::all(&self.vocabulary)));
        let mut live = vec![(0.0, Cursor::new(&self.vocabulary, &execution.tokens))];
        let (mut state, mut finished) = (self.rest(&memory), Vec::<(f32, Program)>::new());
        while !live.is_empty() && finished.len() < self.beam {
            let inputs: Vec<i64> = live.iter().flat_map(|(_, cursor)| cursor.inputs()).collect();
            let (logits, next) = self.decode(&memory, &pass.integers(&inputs, &[-1, 1, 3]), &state);
            let mut choices = Vec::new();
            for (parent, logits) in values(&logits).chunks(edits.len()).enumerate() {
                let (log, cursor) = &live[parent];
                let allowed = (0..edits.len()).filter(|class| cursor.allows(edits[*class]));
                let logs = log_softmax_over(allowed, logits);
                choices.extend(logs.map(|(class, own)| (log + own, parent, edits[class])));
            }
            choices.sort_by(|one, other| other.0.total_cmp(&one.0));
            let grown = choices.into_iter().filter_map(|(log, parent, edit)| {
                let cursor = live[parent].1.after(edit)?;
                (cursor.least_tokens() <= self.layout.max_tokens).then_some((
                    log,
                    parent as i64,
                    cursor,
                ))
            });
            let (mut parents, mut going) = (Vec::new(), Vec::new());
            for (log, parent, cursor) in grown.take(self.beam - finished.len()) {
                match cursor.program() {
                    Some(program) => finished.push((log, program)),
                    None => {
                        parents.push(parent);
                        going.push((log, cursor));
                    }
                }
            }
            (state, live) =
                (next.index_select(0, &pass.integers(&parents, &[parents.len() as i64])), going);
        }
        finished.sort_by(|one, other| other.0.total_cmp(&one.0));
        finished.into_iter().map(|(_, program)| program).collect()
    }
}
