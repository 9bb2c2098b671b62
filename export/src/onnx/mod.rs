//! Writing the networks as ONNX graphs, and reading their weights back.
//!
//! A graph holds each tensor as it was trained, under its name. Folding batch normalization and
//! tabulating the tokens' gates are constant expressions, which an engine evaluates as it loads
//! the graph. So a bundle is also a checkpoint.

mod layers;
mod look_ahead;
mod perception;
mod repair;
mod synthesizer;
mod tensors;

pub use look_ahead::{look_ahead_graph, map_graph};
pub use perception::perception_graph;
pub use repair::{appraisal_graph, frames_graph, repair_graph};
pub use synthesizer::{decoder_graph, encoder_graph};
pub use tensors::{read_operators, read_weights};
