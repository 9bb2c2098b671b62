//! The training side of evaps: data sets, training on libtorch, ONNX export and evaluation.
//!
//! Imports point up this list, never down.

pub mod dataset;

pub mod generate;

pub mod cli;
