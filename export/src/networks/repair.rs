//! The repair network: the paper's Table 2.

use evaps_neural::context::{
    Batch, EDIT_SLOTS, EXAMPLES, FRAMES_PER_EXAMPLE, Layout, RepairContext,
};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::{Appraiser, FrameEncoder};
use crate::nn::{BiLstm, Embedding, Gat, Linear, Pass, Scope};

pub(super) const HEADS: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepairShape {
    pub embedding: i64,
    /// The width of one attention head.
    pub head: i64,
    /// The stride of the pictures' convolutions.
    pub stride: i64,
    /// The width of an encoded picture.
    pub picture: i64,
    /// The width of what one example says about one token.
    pub evidence: i64,
    /// The width of the LSTM's input and of its output, both directions together.
    pub width: i64,
    /// The width of the head that appraises open candidates, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub appraisal: Option<i64>,
}

pub struct Repair {
    pub frames: FrameEncoder,
    pub embedding: Embedding,
    pub graph: [Gat; 2],
    /// With `readings`, the first layer of a token's evidence.
    pub token: Linear,
    pub readings: Linear,
    pub evidence: Linear,
    /// With `summary`, the LSTM's input.
    pub join: Linear,
    pub summary: Linear,
    pub lstm: BiLstm,
    pub output: Linear,
    pub appraiser: Option<Appraiser>,
}

/// [`RepairContext`]s as tensors, padded to the longest.
pub struct Candidates {
    pub tokens: Tensor,
    pub adjacency: Tensor,
    pub readings: Tensor,
    pub frames: Tensor,
    pub progress: Tensor,
    pub mask: Tensor,
    pub lengths: Vec<i64>,
}

impl Candidates {
    pub fn new(contexts: &[&RepairContext], pass: Pass) -> Self {
        let batch = Batch::new(contexts, 0, 0);
        let (rows, length) = (batch.rows as i64, batch.length as i64);
        let per_example = [rows, length, EXAMPLES as i64, -1];
        Self {
            tokens: pass.integers(&batch.tokens, &[rows, length]),
            adjacency: pass.floats(&batch.adjacency, &[rows, length, length]),
            readings: pass.floats(&batch.readings, &per_example),
            frames: pass.integers(&batch.frames, &per_example),
            progress: pass.floats(&batch.progress, &per_example),
            mask: pass.floats(&batch.mask, &[rows, length]),
            lengths: contexts.iter().map(|context| context.tokens.len() as i64).collect(),
        }
    }
}

impl Repair {
    /// `summary` is the width of the synthesizer's summary.
    pub fn new(mut scope: Scope<'_>, layout: &Layout, summary: i64, shape: RepairShape) -> Self {
        let RepairShape { embedding, head, evidence, width, .. } = shape;
        let (vocabulary, features) = (layout.vocabulary(), embedding + HEADS * head);
        let edits = (EDIT_SLOTS * vocabulary.edit_classes()) as i64;
        let gat = |(n, inputs)| Gat::new(scope.at("graph").at(n), inputs, HEADS, head);
        Self {
            graph: [(0, embedding), (1, HEADS * head)].map(gat),
            frames: FrameEncoder::new(scope.at("frames"), &shape),
            embedding: Embedding::new(scope.at("embedding"), vocabulary.size() as i64, embedding),
            token: Linear::new(scope.at("token"), features, evidence),
            readings: Linear::new(scope.at("readings"), layout.reading_features() as i64, evidence),
            evidence: Linear::new(scope.at("evidence"), evidence, evidence),
            join: Linear::new(scope.at("join"), features + evidence, width),
            summary: Linear::new(scope.at("summary"), summary, width),
            lstm: BiLstm::new(scope.at("lstm"), width, width / 2, 2),
            output: Linear::new(scope.at("output"), width, edits),
            appraiser: (shape.appraisal)
                .map(|width| Appraiser::new(scope.at("appraiser"), layout, &shape, width)),
        }
    }

    /// `[rows, tokens, EDIT_SLOTS, edit classes]` logits. `encoded` is the frame encoder's output,
    /// and `summary` has one row, or one for each candidate.
    pub fn forward(&self, candidates: &Candidates, encoded: &Tensor, summary: &Tensor) -> Tensor {
        let Candidates { tokens, adjacency, readings, frames, lengths, .. } = candidates;
        let embedded = self.embedding.forward(tokens);
        let aligned = self.graph[0].forward(&embedded, adjacency).leaky_relu();
        let features = Tensor::cat(&[embedded, self.graph[1].forward(&aligned, adjacency)], 2);
        let seen = self.readings.forward(readings) + self.token.forward(&features).unsqueeze(2);
        let seen = seen.shallow_clone() + pictured(frames, encoded).view_as(&seen);
        let evidence = self.evidence.forward(&seen.leaky_relu()).amax(2, false);
        let joined = self.join.forward(&Tensor::cat(&[features, evidence], 2));
        let joined = (joined + self.summary.forward(summary).unsqueeze(1)).leaky_relu();
        let edits = self.output.forward(&self.lstm.forward(&joined, lengths));
        edits.unflatten(2, [EDIT_SLOTS as i64, -1])
    }
}

/// For each token and example, the sum of its frames in their roles. Frame 0 adds nothing.
pub(super) fn pictured(frames: &Tensor, encoded: &Tensor) -> Tensor {
    let roles = FRAMES_PER_EXAMPLE as i64;
    let options = (Kind::Int64, frames.device());
    let rows = ((frames * roles + Tensor::arange(roles, options)) * frames.sign()).view([-1]);
    let table = encoded.reshape([encoded.size()[0] * roles, -1]);
    let offsets = Tensor::arange_start_step(0, rows.size()[0], roles, options);
    let sums = Tensor::embedding_bag_padding_idx(
        &table,
        &rows,
        &offsets,
        false,
        0,
        false,
        None::<Tensor>,
        false,
        0,
    );
    sums.0
}
