//! Writing ONNX graphs, for the trainer's networks and the camera encoder.

mod builder;
pub mod proto;
mod quantize;

pub use builder::{Builder, Value, read_graph};
pub use quantize::quantized;
