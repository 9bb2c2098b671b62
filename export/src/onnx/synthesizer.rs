//! The `encoder` and `decoder` graphs.

use evaps_neural::context::{EXAMPLES, GRID, Layout};
use evaps_neural::onnx::Builder;
use evaps_neural::onnx::proto::{FLOAT, INT64};
use evaps_neural::shape;
use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::layers::Layers;
use super::tensors::Tensors;
use crate::networks::Evaps;

fn embedding_width(network: &Evaps) -> i64 {
    network.embedding.table.tensor.size()[1]
}

fn state_width(network: &Evaps) -> i64 {
    network.decoder.state_width() + network.syntax.lstm.state_width()
}

pub fn encoder_graph(network: &Evaps, layout: &Layout) -> Vec<u8> {
    let (graph, encoder) = (Builder::default(), &network.encoder);
    let grids = [EXAMPLES, layout.example_channels(), GRID[0], GRID[1]].map(|size| size as i64);
    let examples =
        graph.input("examples", FLOAT, shape![1, grids[0], grids[1], grids[2], grids[3]]);
    let widened = examples.reshape(&grids).convs(&encoder.stem).convs(&encoder.blocks[0][..1]);
    let first = widened.convs(&encoder.blocks[0][1..]) + widened;
    let second = first.convs(&encoder.blocks[1]) + first;
    let pooled = second.flatten_cells().linear(&encoder.output).unsqueeze(0).max(1);
    let summary = network.norm.iter().fold(pooled, |pooled, norm| pooled.norm(norm));
    graph.output("summary", summary, shape![1, encoder.output.bias.tensor.size()[0]]);

    let context = network.bridge.iter().fold(summary, |x, bridge| x.linear(bridge).leaky_relu());
    let layer = &network.decoder.layers[0];
    let columns = embedding_width(network)..layer.input.tensor.size()[1];
    let gates = context.project(graph.weight(&layer.input).slice(1, columns));
    graph.output(
        "context",
        gates + graph.weight(&layer.bias),
        shape![1, 4 * network.decoder.width],
    );
    let rest = graph.constant(&Tensor::zeros([1, state_width(network)], FLOAT_CPU));
    graph.output("state", rest, shape![1, state_width(network)]);
    graph.finish("encoder")
}

/// Each row continues the row of `state` that `parents` names, so the state can stay on a device.
pub fn decoder_graph(network: &Evaps, layout: &Layout) -> Vec<u8> {
    let (graph, vocabulary) = (Builder::default(), layout.vocabulary());
    let (decoder, syntax) = (&network.decoder, &network.syntax.lstm);
    let token = graph.input("token", INT64, shape!["rows"]);
    let context = graph.input("context", FLOAT, shape![1, 4 * decoder.width]);
    let parents = graph.input("parents", INT64, shape!["rows"]);
    let state = graph.input("state", FLOAT, shape!["before", state_width(network)]).rows(parents);

    let widths = [decoder, syntax].map(|lstm| vec![lstm.width; 2 * lstm.layers.len()]);
    let parts = state.split(1, &widths.concat());
    let (decoder_state, syntax_state) = parts.split_at(widths[0].len());
    let embeddings = graph.weight(&network.embedding.table);
    // Only the tokens' columns are stored here; the encoder has the whole matrix.
    let token_columns = decoder.layers[0].input.tensor.narrow(1, 0, embedding_width(network));
    let token_gates = embeddings.project(graph.constant(&token_columns));
    let syntax_gates = embeddings.project(graph.weight(&syntax.layers[0].input))
        + graph.weight(&syntax.layers[0].bias);
    let stepped = [
        (token_gates.rows(token) + context).lstm_step(decoder, decoder_state),
        syntax_gates.rows(token).lstm_step(syntax, syntax_state),
    ];
    let [decoded, prefix] = stepped.each_ref().map(|state| state[state.len() - 2]);
    let logits = decoded.linear(&network.output);
    let term = prefix.linear(&network.syntax.output).apply("Exp");
    let next = graph.concat(&stepped.concat(), 1);
    graph.output("logits", logits - term, shape!["rows", vocabulary.size() as i64]);
    graph.output("next_state", next, shape!["rows", state_width(network)]);
    graph.finish("decoder")
}
