//! GATv2 (Brody et al., 2022) over a dense adjacency matrix.

use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::{Linear, Param, Scope};

/// The slope of the LeakyReLU inside attention.
pub const ATTENTION_SLOPE: f64 = 0.2;

pub struct Gat {
    /// Projects the node that attends.
    pub source: Linear,
    /// Projects the node attended to.
    pub target: Linear,
    /// `[heads, width]`
    pub score: Param,
    pub bias: Param,
    pub heads: i64,
    pub width: i64,
}

impl Gat {
    /// Added to the score of a pair without an edge.
    pub const NO_EDGE: f64 = -1e9;

    pub fn new(mut scope: Scope<'_>, inputs: i64, heads: i64, width: i64) -> Self {
        Self {
            source: Linear::new(scope.at("source"), inputs, heads * width),
            target: Linear::new(scope.at("target"), inputs, heads * width),
            score: scope.uniform("score", &[heads, width], (3.0 / width as f64).sqrt()),
            bias: scope.learned("bias", &Tensor::zeros([heads * width], FLOAT_CPU)),
            heads,
            width,
        }
    }

    /// `[rows, nodes, heads × width]`, from `[rows, nodes, inputs]` and `[rows, nodes, nodes]`.
    pub fn forward(&self, nodes: &Tensor, adjacency: &Tensor) -> Tensor {
        let (rows, count) = (nodes.size()[0], nodes.size()[1]);
        let [source, target] = [&self.source, &self.target].map(|side| side.forward(nodes));
        // Only the pairs with an edge are scored: a program's graph is sparse.
        let edges = adjacency.flatten(0, -1).nonzero().squeeze_dim(1);
        let from = edges.floor_divide_scalar(count);
        let to = from.floor_divide_scalar(count) * count + edges.remainder(count);
        let pairs =
            source.flatten(0, 1).index_select(0, &from) + target.flatten(0, 1).index_select(0, &to);
        let bent = pairs.relu() * (1.0 - ATTENTION_SLOPE) + pairs * ATTENTION_SLOPE;
        let scores = bent.view([-1, self.heads, self.width]) * &self.score.tensor;
        let scores = scores.sum_dim_intlist(2, false, None);
        let options = (nodes.kind(), nodes.device());
        let dense = Tensor::full([rows * count * count, self.heads], Self::NO_EDGE, options);
        let dense = dense.index_copy(0, &edges, &scores).view([rows, count, count, self.heads]);
        let attention = dense.permute([0, 3, 1, 2]).softmax(3, None);
        let values = target.view([rows, count, self.heads, self.width]).transpose(1, 2);
        attention.matmul(&values).transpose(1, 2).flatten(2, 3) + &self.bias.tensor
    }
}

#[cfg(test)]
mod tests {
    use tch::Device;

    use super::*;
    use crate::nn::{Pass, Weights, values};

    /// The first GAT ranks shared neighbours alike for every node, and so cannot do this.
    #[test]
    fn two_nodes_each_attend_most_to_themselves() {
        let gat = Gat::new(Weights::new(0, Device::Cpu).scope("gat"), 1, 1, 2);
        let set = |param: &Param, to: [f32; 2]| {
            param.tensor.detach().copy_(&Tensor::from_slice(&to).view_as(&param.tensor));
        };
        set(&gat.source.weight, [1.0, -1.0]);
        set(&gat.target.weight, [-1.0, 1.0]);
        set(&gat.score, [-1.0, -1.0]);
        let nodes = Pass::EXACT.floats(&[-1.0, 1.0], &[1, 2, 1]);
        let own_shares = |edges: [f32; 4]| {
            let output = values(&gat.forward(&nodes, &Pass::EXACT.floats(&edges, &[1, 2, 2])));
            // The second channel is the attention-weighted mean of −1 and +1.
            [(1.0 - output[1]) / 2.0, (1.0 + output[3]) / 2.0]
        };
        assert!(own_shares([1.0; 4]).iter().all(|share| (share - 0.832).abs() < 5e-4));
        assert_eq!(own_shares([1.0, 0.0, 0.0, 1.0]), [1.0, 1.0]);
    }
}
