//! The `perception` graph.

use evaps_neural::context::{CAMERA, Layout};
use evaps_neural::onnx::Builder;
use evaps_neural::onnx::proto::FLOAT;
use evaps_neural::shape;

use super::layers::Layers;
use super::tensors::Tensors;
use crate::networks::Perception;

pub fn perception_graph(network: &Perception, layout: &Layout) -> Vec<u8> {
    let (graph, [rows, columns]) = (Builder::default(), CAMERA.map(|size| size as i64));
    let camera = graph.input("camera", FLOAT, shape![1, rows, columns, 3]);
    let input = camera.permute(&[0, 3, 1, 2]) / graph.scalar(Perception::BRIGHTEST);
    let features =
        (input.convs(&network.stem) + graph.weight(&network.position)).convs(&network.body);
    let hidden = features.reshape(&[0, 0, -1]).max(2).linear(&network.hidden).leaky_relu();
    graph.output("percepts", hidden.linear(&network.output), shape![1, layout.percepts as i64]);
    graph.finish("perception")
}
