//! The repair network's second head: how far a candidate's context, as far as the trials know it,
//! speaks for or against it.

use evaps_neural::context::{FRAMES_PER_EXAMPLE, Layout, PROGRESS_FEATURES};
use tch::Tensor;

use super::repair::{HEADS, pictured};
use super::{Candidates, RepairShape};
use crate::nn::{Embedding, Gat, Linear, Scope};

pub struct Appraiser {
    pub embedding: Embedding,
    pub graph: [Gat; 2],
    /// With the next three, the first layer of what one example says of one token.
    pub token: Linear,
    pub readings: Linear,
    pub progress: Linear,
    pub roles: Linear,
    pub evidence: Linear,
    /// The code in which the frame where a run stands is held against its goal's.
    pub likeness: Linear,
    pub hidden: [Linear; 2],
    /// An example's share of the appraisal.
    pub score: Linear,
    /// Whether the run will reach the goal. Only training asks, for the many labels that it gives.
    pub fits: Linear,
}

impl Appraiser {
    /// Spreads the small differences between the codes of neighbouring frames.
    pub const CONTRAST: f64 = 4.0;
    /// Keeps a sum over tokens about as large as their maximum.
    pub const SUM_SCALE: f64 = 0.2;

    pub fn new(mut scope: Scope<'_>, layout: &Layout, shape: &RepairShape, width: i64) -> Self {
        let (embedding, head, roles) = (shape.embedding, width / 4, FRAMES_PER_EXAMPLE as i64);
        let gat = |(n, inputs)| Gat::new(scope.at("graph").at(n), inputs, HEADS, head);
        let graph = [(0, embedding), (1, HEADS * head)].map(gat);
        let tokens = layout.vocabulary().size() as i64;
        let mut linear = |name, inputs, outputs| Linear::new(scope.at(name), inputs, outputs);
        let appraiser = Self {
            token: linear("token", embedding + HEADS * head, width),
            readings: linear("readings", layout.reading_features() as i64, width),
            progress: linear("progress", PROGRESS_FEATURES as i64, width),
            roles: linear("roles", roles * shape.evidence, roles * width),
            evidence: linear("evidence", width, width),
            likeness: linear("likeness", roles * shape.evidence, width),
            hidden: [linear("first", 3 * width, 2 * width), linear("second", 2 * width, width)],
            score: linear("score", width, 1),
            fits: linear("fits", width, 1),
            embedding: Embedding::new(scope.at("embedding"), tokens, embedding),
            graph,
        };
        // Untrained, it leaves the synthesizer's order as it is.
        let _ = appraiser.score.weight.tensor.detach().g_mul_scalar_(0.01);
        appraiser
    }

    /// The `[rows, 1]` appraisals, and the `[rows, EXAMPLES]` logits of fitting.
    pub fn forward(&self, candidates: &Candidates, encoded: &Tensor) -> (Tensor, Tensor) {
        let Candidates { tokens, adjacency, readings, frames, progress, mask, .. } = candidates;
        let embedded = self.embedding.forward(tokens);
        let aligned = self.graph[0].forward(&embedded, adjacency).leaky_relu();
        let features = Tensor::cat(&[embedded, self.graph[1].forward(&aligned, adjacency)], 2);
        let seen = self.readings.forward(readings)
            + self.progress.forward(progress)
            + self.token.forward(&features).unsqueeze(2);
        let seen = pictured(frames, &self.roles.forward(encoded)).view_as(&seen) + seen;
        let evidence = self.evidence.forward(&seen.relu()).relu() * mask.unsqueeze(2).unsqueeze(3);
        let total = evidence.sum_dim_intlist(1, false, None) * Self::SUM_SCALE;
        let gap = self.gap(&frames.select(1, -1), encoded);
        let joined = Tensor::cat(&[evidence.max_dim(1, false).0, total, gap], 2);
        let hidden = self.hidden.iter().fold(joined, |x, layer| layer.forward(&x).leaky_relu());
        let appraisal = self.score.forward(&hidden).sum_dim_intlist(1, false, None);
        (appraisal, self.fits.forward(&hidden).squeeze_dim(2))
    }

    /// From the last token's frames: −1 where they look alike, up to 1, and 0 if one is missing.
    fn gap(&self, frames: &Tensor, encoded: &Tensor) -> Tensor {
        let (codes, [end, goal]) =
            (self.likeness.forward(encoded), [1, 2].map(|n| frames.select(2, n)));
        let code = |frames| Tensor::embedding(&codes, frames, -1, false, false);
        let distance = ((code(&end) - code(&goal)).abs() * Self::CONTRAST).tanh();
        (distance * 2.0 - 1.0) * (end * goal).sign().unsqueeze(2)
    }
}
