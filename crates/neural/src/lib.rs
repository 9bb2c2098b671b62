//! The ONNX engines, and the networks that propose and repair programs.
//!
//! Training and serving build their tensors with [`context`]. This crate must not know of libtorch,
//! zenoh or an unmasked picture.

pub mod context;
pub mod model;
pub mod onnx;
pub mod proposer;
pub mod runtime;

pub use proposer::pipeline;
