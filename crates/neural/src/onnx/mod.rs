//! Writing ONNX graphs, for the trainer's networks and the camera encoder.

mod builder;
pub mod proto;

pub use builder::{Builder, Value, read_graph};
