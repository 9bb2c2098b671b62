//! The `encoder` and `decoder` graphs.

use evaps_neural::context::{EXAMPLES, GRID, Layout};
use evaps_neural::onnx::proto::{FLOAT, INT64};
use evaps_neural::onnx::{Builder, Value};
use evaps_neural::shape;
use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::layers::Layers;
use super::tensors::Tensors;
use crate::networks::{Evaps, PerExample};

fn embedding_width(network: &Evaps) -> i64 {
    network.embedding.table.tensor.size()[1]
}

fn state_width(network: &Evaps) -> i64 {
    network.decoder.state_width() + network.syntax.lstm.state_width()
}

/// What the summary adds to the LSTM's gates, and then each example's key.
fn context_widths(network: &Evaps) -> [i64; 2] {
    let keys = network.per_example.as_ref().map_or(0, |part| EXAMPLES as i64 * 2 * part.width);
    [4 * network.decoder.width, keys]
}

fn context_width(network: &Evaps) -> i64 {
    context_widths(network).iter().sum()
}

/// [`PerExample::keys`], in one row.
fn keys<'a>(part: &PerExample, encoded: Value<'a>, summary: Value<'a>) -> Value<'a> {
    let hidden = encoded.norm(&part.norm).linear(&part.example) + summary.linear(&part.summary);
    hidden.leaky_relu().linear(&part.key).reshape(&[1, -1])
}

/// One step of [`PerExample::forward`].
fn per_example<'a>(part: &PerExample, prefixes: Value<'a>, keys: Value<'a>) -> Value<'a> {
    let (graph, halves) = (prefixes.graph, [part.width; 2]);
    let query = prefixes.linear(&part.query).unsqueeze(1).split(2, &halves);
    let key = keys.reshape(&[1, EXAMPLES as i64, -1]).split(2, &halves);
    // As one matrix, each layer is a single product that the engine joins to its bias.
    let met = (query[0] * key[0] + query[1] + key[1]).reshape(&[-1, part.width]).leaky_relu();
    let deeper = met.linear(&part.layers[0]).leaky_relu() + met;
    let each = deeper.linear(&part.layers[1]).leaky_relu();
    let each = each.reshape(&[-1, EXAMPLES as i64, part.width]);
    let mean = each.sum(1) / graph.scalar(EXAMPLES as f64);
    graph.concat(&[prefixes, each.max(1), mean], 1).linear(&part.join).leaky_relu() + prefixes
}

pub fn encoder_graph(network: &Evaps, layout: &Layout) -> Vec<u8> {
    let (graph, encoder) = (Builder::default(), &network.encoder);
    let grids = [EXAMPLES, layout.example_channels(), GRID[0], GRID[1]].map(|size| size as i64);
    let examples =
        graph.input("examples", FLOAT, shape![1, grids[0], grids[1], grids[2], grids[3]]);
    let widened = examples.reshape(&grids).convs(&encoder.stem).convs(&encoder.blocks[0][..1]);
    let first = widened.convs(&encoder.blocks[0][1..]) + widened;
    let second = first.convs(&encoder.blocks[1]) + first;
    let encoded = second.flatten_cells().linear(&encoder.output);
    let pooled = encoded.unsqueeze(0).max(1);
    let summary = network.norm.iter().fold(pooled, |pooled, norm| pooled.norm(norm));
    graph.output("summary", summary, shape![1, encoder.output.bias.tensor.size()[0]]);

    let context = network.bridge.iter().fold(summary, |x, bridge| x.linear(bridge).leaky_relu());
    let layer = &network.decoder.layers[0];
    let columns = embedding_width(network)..layer.input.tensor.size()[1];
    let gates = context.project(graph.weight(&layer.input).slice(1, columns));
    let context =
        network.per_example.iter().fold(gates + graph.weight(&layer.bias), |gates, part| {
            graph.concat(&[gates, keys(part, encoded, summary)], 1)
        });
    graph.output("context", context, shape![1, context_width(network)]);
    let rest = graph.constant(&Tensor::zeros([1, state_width(network)], FLOAT_CPU));
    graph.output("state", rest, shape![1, state_width(network)]);
    graph.finish("encoder")
}

/// Each row continues the row of `state` that `parents` names, so the state can stay on a device.
pub fn decoder_graph(network: &Evaps, layout: &Layout) -> Vec<u8> {
    let (graph, vocabulary) = (Builder::default(), layout.vocabulary());
    let (decoder, syntax) = (&network.decoder, &network.syntax.lstm);
    let token = graph.input("token", INT64, shape!["rows"]);
    let context = graph.input("context", FLOAT, shape![1, context_width(network)]);
    let context = match network.per_example {
        Some(_) => context.split(1, &context_widths(network)),
        None => vec![context],
    };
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
        (token_gates.rows(token) + context[0]).lstm_step(decoder, decoder_state),
        syntax_gates.rows(token).lstm_step(syntax, syntax_state),
    ];
    let [decoded, prefix] = stepped.each_ref().map(|state| state[state.len() - 2]);
    let decoded =
        network.per_example.iter().fold(decoded, |x, part| per_example(part, x, context[1]));
    let logits = decoded.linear(&network.output);
    let term = prefix.linear(&network.syntax.output).apply("Exp");
    let next = graph.concat(&stepped.concat(), 1);
    graph.output("logits", logits - term, shape!["rows", vocabulary.size() as i64]);
    graph.output("next_state", next, shape!["rows", state_width(network)]);
    graph.finish("decoder")
}
