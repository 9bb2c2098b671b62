//! Latent Execution, or LaSynth (Chen et al., 2021): after each token a network imagines the state
//! that the prefix leaves, and the decoder goes on from that state. No interpreter is asked.

use evaps_neural::context::Layout;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::pairs::{CELLS, Sides};
use crate::networks::{Advanced, DecoderState, Synthesizer};
use crate::nn::{BiLstm, Embedding, Linear, Lstm, Scope, attend};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LatentExecutionShape {
    /// Of a token, and of a cell.
    pub embedding: i64,
    /// Of the decoder's LSTM.
    pub width: i64,
    pub depth: i64,
    /// Of the LSTMs that run over cells: each direction of the encoders, and the executor.
    pub cell_width: i64,
    pub cell_depth: i64,
    pub attention_layers: i64,
    pub mlp: i64,
    pub skips_forced: bool,
}

struct Attention {
    query: Linear,
    output: Linear,
}

impl Attention {
    fn new(mut scope: Scope<'_>, own: i64, other: i64, outputs: i64) -> Self {
        let query = Linear::new(scope.at("query"), own, other);
        Self { query, output: Linear::new(scope.at("output"), own + other, outputs) }
    }

    fn forward(&self, own: &Tensor, other: &Tensor) -> Tensor {
        let attended = attend(&self.query.forward(own), other, other, None);
        self.output.forward(&Tensor::cat(&[own, &attended], 2)).tanh()
    }
}

/// Its state is each example's decoder state, and then its latent input.
pub struct LatentExecution {
    sides: Sides,
    cells: Linear,
    /// Of the input and of the output.
    encoders: [BiLstm; 2],
    /// By which the output attends to the input.
    alignment: Vec<Attention>,
    embedding: Embedding,
    decoder: Lstm,
    /// By which the decoder attends to the input, and then to the output.
    attention: [Attention; 2],
    mlp: [Linear; 2],
    /// Fits the decoder's state to an executor of another size.
    handover: Option<Linear>,
    executor: Lstm,
    values: Linear,
    skips_forced: bool,
}

impl LatentExecution {
    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: LatentExecutionShape) -> Self {
        let LatentExecutionShape { embedding, width, depth, cell_width, cell_depth, mlp, .. } =
            shape;
        let (sides, tokens, encoded) =
            (Sides::new(layout), layout.vocabulary().size() as i64, 2 * cell_width);
        let decoder = Lstm::new(scope.at("decoder"), embedding, width, depth);
        let executor = Lstm::new(scope.at("executor"), encoded, cell_width, cell_depth);
        let is_alike = (width, depth) == (cell_width, cell_depth);
        Self {
            cells: Linear::new(scope.at("cells"), sides.channels, embedding),
            encoders: ["input", "goal"]
                .map(|side| BiLstm::new(scope.at(side), embedding, cell_width, cell_depth)),
            alignment: (0..shape.attention_layers)
                .map(|n| Attention::new(scope.at("alignment").at(n), encoded, encoded, encoded))
                .collect(),
            embedding: Embedding::new(scope.at("embedding"), tokens, embedding),
            attention: [0, 1]
                .map(|n| Attention::new(scope.at("attention").at(n), width, encoded, width)),
            mlp: [("hidden", 2 * width, mlp), ("output", mlp, tokens)]
                .map(|(name, inputs, outputs)| Linear::new(scope.at(name), inputs, outputs)),
            handover: (!is_alike).then(|| {
                Linear::new(scope.at("handover"), decoder.state_width(), executor.state_width())
            }),
            values: Linear::new(scope.at("values"), cell_width, sides.channels),
            skips_forced: shape.skips_forced,
            sides,
            decoder,
            executor,
        }
    }

    fn encode(&self, side: usize, cells: &Tensor) -> Tensor {
        self.encoders[side]
            .forward(&self.cells.forward(cells), &vec![CELLS; cells.size()[0] as usize])
    }
}

impl Synthesizer for LatentExecution {
    fn skips_forced(&self) -> bool {
        self.skips_forced
    }

    fn read(&self, examples: &Tensor, _: bool) -> DecoderState {
        let sides = self.sides.split(&examples.flatten(0, 1));
        let [input, output] = sides.map(|grids| grids.flatten(2, 3).transpose(1, 2));
        let encoded = self.encode(0, &input);
        let aligned = (self.alignment.iter())
            .fold(self.encode(1, &output), |own, layer| layer.forward(&own, &encoded) + own);
        let by_task = |part: Tensor| part.unflatten(0, &examples.size()[..2]);
        DecoderState {
            state: [self.decoder.rest(&input), input].map(by_task).into(),
            memory: [aligned, output].map(by_task).into(),
        }
    }

    fn advance(
        &self,
        DecoderState { memory, state }: &DecoderState,
        tokens: &Tensor,
        _: bool,
    ) -> Advanced {
        let rows = &memory[0].size()[..2];
        let [goal, output, mut hidden, mut latent] =
            [&memory[0], &memory[1], &state[0], &state[1]].map(|part| part.flatten(0, 1));
        let embedded = self.embedding.forward(tokens).repeat_interleave_self_int(rows[1], 0, None);
        let (mut contexts, mut misses) = (Vec::new(), Vec::new());
        for token in embedded.split(1, 1) {
            let (input, decoded) = (self.encode(0, &latent), self.decoder.forward(&token, &hidden));
            hidden = decoded.1;
            let of_input = self.attention[0].forward(&decoded.0, &input);
            let of_goal = self.attention[1].forward(&of_input, &goal);
            contexts.push(Tensor::cat(&[of_input, of_goal], 2));
            let begun =
                self.handover.iter().fold(hidden.shallow_clone(), |x, layer| layer.forward(&x));
            latent = self.values.forward(&self.executor.forward(&input, &begun).0);
            misses.push((&latent - &output).square().view([rows[0], -1]).mean_dim(1, false, None));
        }
        let pooled = Tensor::cat(&contexts, 1).unflatten(0, rows).amax(1, false);
        Advanced {
            logits: self.mlp[1].forward(&self.mlp[0].forward(&pooled).relu()),
            syntax: None,
            ending_loss: Some(Tensor::stack(&misses, 1)),
            state: [hidden, latent].map(|part| part.unflatten(0, rows)).into(),
        }
    }
}
