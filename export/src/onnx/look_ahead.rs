//! The `map` and `look_ahead` graphs. Between them `evaps_neural::context::sample_features` runs.

use evaps_neural::context::{Layout, MAP, MAP_FEATURES};
use evaps_neural::onnx::Builder;
use evaps_neural::onnx::proto::FLOAT;
use evaps_neural::shape;

use super::layers::Layers;
use super::tensors::Tensors;
use crate::networks::{LookAhead, MAP_CHANNELS, PATCH_POINTS, Perception};

pub fn map_graph(network: &LookAhead) -> Vec<u8> {
    let graph = Builder::default();
    let map = graph.input("map", FLOAT, shape![1, MAP[0] as i64, MAP[1] as i64, 3]);
    let input = map.permute(&[0, 3, 1, 2]) / graph.scalar(Perception::BRIGHTEST);
    let size = MAP_FEATURES.map(|size| size as i64);
    let features = input.convs(&network.convs).permute(&[0, 2, 3, 1]).reshape(&size);
    graph.output("features", features, shape![size[0], size[1], size[2]]);
    let constants =
        [("points", &network.points), ("usual", &network.usual), ("typical", &network.typical)];
    for (name, param) in constants {
        graph.output(name, graph.weight(param).unsqueeze(0), shape![1, param.tensor.size()[0]]);
    }
    graph.finish("map")
}

pub fn look_ahead_graph(network: &LookAhead, layout: &Layout) -> Vec<u8> {
    let (graph, rays) = (Builder::default(), network.shape.rays);
    let points = [PATCH_POINTS, rays * network.shape.ranges];
    let sampled = graph.input("sampled", FLOAT, shape![points[0] + points[1], MAP_CHANNELS]);
    let situation = graph.input("situation", FLOAT, shape![1, layout.situation_features() as i64]);
    let (sampled, situation) = (sampled.split(0, &points), situation.linear(&network.situation));
    let each =
        sampled[1].reshape(&[rays, -1]).linear(&network.ray[0]) + graph.weight(&network.bearing);
    let each = each.leaky_relu().linear(&network.ray[1]).leaky_relu();
    let parts = [
        (sampled[0].reshape(&[1, -1]).linear(&network.patch) + situation).leaky_relu(),
        each.reshape(&[1, -1]).linear(&network.fan).leaky_relu(),
        each.unsqueeze(0).max(1),
    ];
    let joined = (graph.concat(&parts, 1).linear(&network.join) + situation).leaky_relu();
    let hidden = network.hidden.iter().fold(joined, |x, layer| x.linear(layer).leaky_relu() + x);
    let outputs = layout.look_ahead_outputs() as i64;
    graph.output("outputs", hidden.linear(&network.output), shape![1, outputs]);
    graph.finish("look_ahead")
}
