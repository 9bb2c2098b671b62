//! The `frames`, `repair` and `appraisal` graphs.

use evaps_neural::context::{
    EDIT_SLOTS, EXAMPLES, FRAME_HEIGHT, FRAME_WIDTH, FRAMES_PER_EXAMPLE, Layout, PROGRESS_FEATURES,
};
use evaps_neural::onnx::proto::{Attribute, FLOAT, INT64};
use evaps_neural::onnx::{Builder, Value};
use evaps_neural::shape;

use super::layers::Layers;
use super::tensors::Tensors;
use crate::networks::{Appraiser, PictureEncoder, Repair};
use crate::nn::{Embedding, Gat};

const ROLES: i64 = FRAMES_PER_EXAMPLE as i64;

fn evidence_width(network: &Repair) -> i64 {
    network.evidence.bias.tensor.size()[0]
}

pub fn frames_graph(network: &Repair) -> Vec<u8> {
    let (graph, frames) = (Builder::default(), &network.frames);
    let encode = |name, columns: usize, encoder: &PictureEncoder| {
        let pictures =
            graph.input(name, FLOAT, shape!["count", 1, FRAME_HEIGHT as i64, columns as i64]);
        pictures.convs(&encoder.convs).flatten_cells().linear(&encoder.output)
    };
    let both =
        [encode("depth", FRAME_WIDTH, &frames.depth), encode("map", 3 * FRAME_WIDTH, &frames.map)];
    let encoded = graph.concat(&both, 1).apply("Tanh").linear(&frames.roles);
    graph.output("encoded", encoded, shape!["count", ROLES * evidence_width(network)]);
    graph.finish("frames")
}

/// The inputs that both heads have.
struct Candidates<'a> {
    tokens: Value<'a>,
    adjacency: Value<'a>,
    readings: Value<'a>,
    frames: Value<'a>,
    encoded: Value<'a>,
}

impl<'a> Candidates<'a> {
    fn new(graph: &'a Builder, network: &Repair, layout: &Layout) -> Self {
        let [examples, features] = [EXAMPLES, layout.reading_features()].map(|size| size as i64);
        Self {
            tokens: graph.input("tokens", INT64, shape!["rows", "length"]),
            adjacency: graph.input("adjacency", FLOAT, shape!["rows", "length", "length"]),
            readings: graph.input("readings", FLOAT, shape!["rows", "length", examples, features]),
            frames: graph.input("frames", INT64, shape!["rows", "length", examples, ROLES]),
            encoded: graph.input(
                "encoded",
                FLOAT,
                shape!["count", ROLES * evidence_width(network)],
            ),
        }
    }

    /// Each token's embedding, and what attention over the program's graph adds.
    fn features(&self, embedding: &Embedding, gats: &[Gat; 2]) -> Value<'a> {
        let graph = self.tokens.graph;
        let embedded = graph.weight(&embedding.table).rows(self.tokens);
        let aligned = embedded.gat(&gats[0], self.adjacency).leaky_relu();
        graph.concat(&[embedded, aligned.gat(&gats[1], self.adjacency)], 2)
    }

    /// The sum of each token's frames in their roles, from `[count, ROLES × width]`.
    fn pictured(&self, encoded: Value<'a>, width: i64) -> Value<'a> {
        let graph = self.tokens.graph;
        // Frame 0 stands for no picture, and adds nothing.
        let blank = encoded.slice(0, 0..1) * graph.scalar(0.0);
        let table = graph.concat(&[blank, encoded.slice(0, 1..i32::MAX.into())], 0);
        let tables = table.split(1, &[width; ROLES as usize]);
        let role = |role: usize| tables[role].rows(self.frames.pick(3, role as i64));
        (1..tables.len()).map(role).fold(role(0), |sum, next| sum + next)
    }
}

pub fn repair_graph(network: &Repair, layout: &Layout) -> Vec<u8> {
    let graph = Builder::default();
    let [slots, classes] = [EDIT_SLOTS, layout.vocabulary().edit_classes()].map(|size| size as i64);
    let inputs = Candidates::new(&graph, network, layout);
    let summary = graph.input("summary", FLOAT, shape![1, network.summary.weight.tensor.size()[1]]);

    let features = inputs.features(&network.embedding, &network.graph);
    let seen = inputs.readings.linear(&network.readings)
        + features.linear(&network.token).unsqueeze(2)
        + inputs.pictured(inputs.encoded, evidence_width(network));
    let evidence = seen.leaky_relu().linear(&network.evidence).max(2);

    let joined = graph.concat(&[features, evidence], 2).linear(&network.join);
    let joined = (joined + summary.linear(&network.summary)).leaky_relu();
    let edits =
        joined.bi_lstm(&network.lstm).linear(&network.output).reshape(&[0, 0, slots, classes]);
    graph.output("edits", edits, shape!["rows", "length", slots, classes]);
    graph.finish("repair")
}

pub fn appraisal_graph(network: &Repair, head: &Appraiser, layout: &Layout) -> Vec<u8> {
    let (graph, width) = (Builder::default(), head.evidence.bias.tensor.size()[0]);
    let inputs = Candidates::new(&graph, network, layout);
    let [examples, features] = [EXAMPLES, PROGRESS_FEATURES].map(|size| size as i64);
    let progress = graph.input("progress", FLOAT, shape!["rows", "length", examples, features]);
    let mask = graph.input("mask", FLOAT, shape!["rows", "length"]);

    let seen = inputs.readings.linear(&head.readings)
        + progress.linear(&head.progress)
        + inputs.features(&head.embedding, &head.graph).linear(&head.token).unsqueeze(2)
        + inputs.pictured(inputs.encoded.linear(&head.roles), width);
    let evidence = seen.apply("Relu").linear(&head.evidence).apply("Relu");
    let evidence = evidence * mask.reshape(&[0, 0, 1, 1]);

    let [end, goal] = [1, 2].map(|role| inputs.frames.pick(1, -1).pick(2, role));
    let codes = inputs.encoded.linear(&head.likeness);
    let distance = (codes.rows(end) - codes.rows(goal)).apply("Abs");
    let distance = (distance * graph.scalar(Appraiser::CONTRAST)).apply("Tanh");
    let has_both = (end * goal).with("Cast", &[], &[Attribute::int("to", FLOAT.into())]);
    let has_both = has_both.with("Min", &[graph.scalar(1.0)], &[]).unsqueeze(2);
    let gap = (distance * graph.scalar(2.0) - graph.scalar(1.0)) * has_both;

    let total = evidence.sum(1) * graph.scalar(Appraiser::SUM_SCALE);
    let joined = graph.concat(&[evidence.max(1), total, gap], 2);
    let hidden = head.hidden.iter().fold(joined, |x, layer| x.linear(layer).leaky_relu());
    graph.output("appraisal", hidden.linear(&head.score).sum(1), shape!["rows", 1]);
    graph.output("fits", hidden.linear(&head.fits), shape!["rows", examples, 1]);
    graph.finish("appraisal")
}
