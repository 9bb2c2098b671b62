//! The `frames` and `repair` graphs.

use evaps::internals::context::{
    EDIT_SLOTS, EXAMPLES, FRAME_HEIGHT, FRAME_WIDTH, FRAMES_PER_EXAMPLE, Layout,
};

use super::builder::{Builder, shape};
use super::proto::{FLOAT, INT64};
use crate::networks::{PictureEncoder, Repair};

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

pub fn repair_graph(network: &Repair, layout: &Layout) -> Vec<u8> {
    let (graph, width) = (Builder::default(), evidence_width(network));
    let [examples, features, slots, classes] =
        [EXAMPLES, layout.reading_features(), EDIT_SLOTS, layout.vocabulary().edit_classes()]
            .map(|size| size as i64);
    let tokens = graph.input("tokens", INT64, shape!["rows", "length"]);
    let adjacency = graph.input("adjacency", FLOAT, shape!["rows", "length", "length"]);
    let readings = graph.input("readings", FLOAT, shape!["rows", "length", examples, features]);
    let frames = graph.input("frames", INT64, shape!["rows", "length", examples, ROLES]);
    let encoded = graph.input("encoded", FLOAT, shape!["count", ROLES * width]);
    let summary = graph.input("summary", FLOAT, shape![1, network.summary.weight.tensor.size()[1]]);

    let embedded = graph.weight(&network.embedding.table).rows(tokens);
    let aligned = embedded.gat(&network.graph[0], adjacency).leaky_relu();
    let features = graph.concat(&[embedded, aligned.gat(&network.graph[1], adjacency)], 2);

    // Frame 0 stands for no picture, and adds nothing.
    let blank = encoded.slice(0, 0..1) * graph.scalar(0.0);
    let table =
        graph.concat(&[blank, encoded.slice(0, 1..i32::MAX.into())], 0).reshape(&[-1, width]);
    let rows = frames * graph.ints(&[ROLES]) + graph.ints(&Vec::from_iter(0..ROLES));
    let own = features.linear(&network.token).unsqueeze(2);
    let seen = readings.linear(&network.readings) + own + table.rows(rows).sum(3);
    let evidence = seen.leaky_relu().linear(&network.evidence).max(2);

    let joined = graph.concat(&[features, evidence], 2).linear(&network.join);
    let joined = (joined + summary.linear(&network.summary)).leaky_relu();
    let edits =
        joined.bi_lstm(&network.lstm).linear(&network.output).reshape(&[0, 0, slots, classes]);
    graph.output("edits", edits, shape!["rows", "length", slots, classes]);
    graph.finish("repair")
}
