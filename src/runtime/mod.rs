//! Running ONNX graphs over plain data. The only module that knows an inference engine.

use crate::error::Result;

/// One named input of a graph, borrowed from the caller.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub shape: &'a [usize],
    pub values: Values<'a>,
}

/// A tensor's elements in row-major order.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    I64(&'a [i64]),
}

/// A tensor of floats in row-major order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// A loaded ONNX graph.
pub trait Graph: Send {
    /// Returns the named outputs, in the order asked for.
    fn run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>>;
}
