//! The training side of evaps: data sets, training on libtorch, ONNX export and evaluation.
//!
//! This is the only crate that links libtorch, and nothing that runs on a robot may depend on it.
//! Imports point up this list, never down.

pub mod dataset;

pub mod generate;

pub mod nn;

pub mod networks;

pub mod baselines;

pub mod onnx;

pub mod run;

pub mod export;

pub mod train;

pub mod eval;

pub mod compare;

pub mod cli;
