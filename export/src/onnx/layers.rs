//! The layers of [`crate::nn`] as ONNX operators.

use evaps_neural::onnx::Value;
use evaps_neural::onnx::proto::Attribute;

use super::tensors::Tensors;
use crate::nn::{ATTENTION_SLOPE, BiLstm, Conv, Gat, Linear, Lstm, NORM_EPSILON, Norm, Param};

pub trait Layers: Sized {
    /// Times the transpose of a weight matrix.
    fn project(self, matrix: Self) -> Self;

    fn linear(self, layer: &Linear) -> Self;

    fn scale_and_shift(self, norm: &Norm) -> (Self, Self);

    fn norm(self, norm: &Norm) -> Self;

    /// Each convolution, its normalization and a LeakyReLU.
    fn convs(self, convs: &[Conv]) -> Self;

    fn flatten_cells(self) -> Self;

    fn gat(self, gat: &Gat, adjacency: Self) -> Self;

    /// From and to `[rows, steps, features]`, with no padding.
    fn bi_lstm(self, lstm: &BiLstm) -> Self;

    /// One step of `lstm`. This value is what the input adds to the first layer's gates, and
    /// `state` is each layer's output and cell. Returns the next state.
    fn lstm_step(self, lstm: &Lstm, state: &[Self]) -> Vec<Self>;
}

impl Layers for Value<'_> {
    fn project(self, matrix: Self) -> Self {
        self.matmul(matrix.permute(&[1, 0]))
    }

    fn linear(self, layer: &Linear) -> Self {
        self.project(self.graph.weight(&layer.weight)) + self.graph.weight(&layer.bias)
    }

    fn scale_and_shift(self, norm: &Norm) -> (Self, Self) {
        let graph = self.graph;
        let deviation = (graph.weight(&norm.variance) + graph.scalar(NORM_EPSILON)).apply("Sqrt");
        let scale = graph.weight(&norm.gain) / deviation;
        (scale, graph.weight(&norm.bias) - graph.weight(&norm.mean) * scale)
    }

    fn norm(self, norm: &Norm) -> Self {
        let (scale, shift) = self.scale_and_shift(norm);
        self * scale + shift
    }

    fn convs(self, convs: &[Conv]) -> Self {
        convs.iter().fold(self, |input, conv| {
            let (scale, shift) = self.scale_and_shift(&conv.norm);
            let kernel = self.graph.weight(&conv.kernel) * scale.reshape(&[-1, 1, 1, 1]);
            let attributes = [
                Attribute::ints("kernel_shape", &[3, 3]),
                Attribute::ints("pads", &[1; 4]),
                Attribute::ints("strides", &[conv.stride; 2]),
            ];
            input.with("Conv", &[kernel, shift], &attributes).leaky_relu()
        })
    }

    fn flatten_cells(self) -> Self {
        self.permute(&[0, 2, 3, 1]).reshape(&[0, -1])
    }

    fn gat(self, gat: &Gat, adjacency: Self) -> Self {
        let graph = self.graph;
        let by_head =
            |side| self.linear(side).reshape(&[0, 0, gat.heads, gat.width]).permute(&[0, 2, 1, 3]);
        let (source, target) = (by_head(&gat.source), by_head(&gat.target));
        let slope = Attribute::float("alpha", ATTENTION_SLOPE as f32);
        let pairs = (source.unsqueeze(3) + target.unsqueeze(2)).with("LeakyRelu", &[], &[slope]);
        let score = graph.weight(&gat.score).reshape(&[gat.heads, 1, gat.width, 1]);
        let scores = pairs.matmul(score).reshape(&[0; 4]);
        let barred = (graph.scalar(1.0) - adjacency.unsqueeze(1)) * graph.scalar(Gat::NO_EDGE);
        let attention = (scores + barred).with("Softmax", &[], &[Attribute::int("axis", -1)]);
        attention.matmul(target).permute(&[0, 2, 1, 3]).reshape(&[0, 0, -1])
            + graph.weight(&gat.bias)
    }

    fn bi_lstm(self, lstm: &BiLstm) -> Self {
        let graph = self.graph;
        let outputs = lstm.layers.iter().fold(self.permute(&[1, 0, 2]), |input, ways| {
            let width = ways[0].width;
            let both = |pick: fn(&Lstm) -> &Param| {
                let reordered = ways.each_ref().map(|way| {
                    // ONNX wants the input, output, forget and cell gates.
                    let gates = graph.weight(pick(way)).split(0, &[width; 4]);
                    graph.concat(&[0, 3, 1, 2].map(|gate| gates[gate]), 0).unsqueeze(0)
                });
                graph.concat(&reordered, 0)
            };
            let bias = both(|way| &way.layers[0].bias);
            let weights = [
                both(|way| &way.layers[0].input),
                both(|way| &way.layers[0].recurrent),
                graph.concat(&[bias, bias * graph.scalar(0.0)], 1),
            ];
            let attributes = [
                Attribute::text("direction", "bidirectional"),
                Attribute::int("hidden_size", width),
            ];
            input.with("LSTM", &weights, &attributes).permute(&[0, 2, 1, 3]).reshape(&[0, 0, -1])
        });
        outputs.permute(&[1, 0, 2])
    }

    fn lstm_step(self, lstm: &Lstm, state: &[Self]) -> Vec<Self> {
        let graph = self.graph;
        let mut next: Vec<Self> = Vec::new();
        for (layer, state) in lstm.layers.iter().zip(state.chunks_exact(2)) {
            let recurrent = graph.weight(&layer.recurrent);
            let gates = match next[..] {
                [.., below, _] => {
                    let matrix = graph.concat(&[graph.weight(&layer.input), recurrent], 1);
                    graph.concat(&[below, state[0]], 1).project(matrix) + graph.weight(&layer.bias)
                }
                _ => state[0].project(recurrent) + self,
            };
            let gates = gates.split(1, &[lstm.width; 4]);
            let [input, forget, output] = [0, 1, 3].map(|gate| gates[gate].apply("Sigmoid"));
            let cell = forget * state[1] + input * gates[2].apply("Tanh");
            next.extend([output * cell.apply("Tanh"), cell]);
        }
        next
    }
}
