//! Feeding a bundle's graphs, and checking what they return.

use std::collections::BTreeMap;

use evaps_core::error::{Error, Result};

use super::Part;
use crate::context::{Batch, EXAMPLES, FRAMES_PER_EXAMPLE, PROGRESS_FEATURES};
use crate::runtime::{Graph, Input, Tensor, Values};

pub(super) struct Graphs(pub BTreeMap<Part, Box<dyn Graph>>);

impl Graphs {
    pub fn run<const N: usize>(
        &mut self,
        part: Part,
        inputs: &[Input<'_>],
        outputs: [&str; N],
    ) -> Result<[Tensor; N]> {
        let outputs = self.get(part)?.run(inputs, &outputs)?;
        let matrices =
            outputs.iter().all(|output| output.shape.len() >= 2 && !output.values.is_empty());
        outputs.try_into().ok().filter(|_| matrices).ok_or_else(|| faulty(part))
    }

    pub fn get(&mut self, part: Part) -> Result<&mut Box<dyn Graph>> {
        self.0.get_mut(&part).ok_or_else(|| faulty(part))
    }

    /// Runs a graph that reads candidates and their contexts, and `more` besides.
    pub fn run_on_batch(
        &mut self,
        part: Part,
        batch: &Batch,
        more: &[Input<'_>],
        output: &str,
    ) -> Result<Tensor> {
        let (rows, length) = (batch.rows, batch.length);
        let features = batch.readings.len() / (rows * length * EXAMPLES).max(1);
        let [readings, frames, progress] = [features, FRAMES_PER_EXAMPLE, PROGRESS_FEATURES]
            .map(|width| [rows, length, EXAMPLES, width]);
        let (tokens, edges) = ([rows, length], [rows, length, length]);
        let mut inputs = vec![
            integers("tokens", &tokens, &batch.tokens),
            floats("adjacency", &edges, &batch.adjacency),
            floats("readings", &readings, &batch.readings),
            integers("frames", &frames, &batch.frames),
        ];
        if part == Part::Appraisal {
            inputs.push(floats("progress", &progress, &batch.progress));
            inputs.push(floats("mask", &tokens, &batch.mask));
        }
        inputs.extend(more);
        self.run(part, &inputs, [output]).map(|[output]| output)
    }
}

pub(super) fn faulty(part: Part) -> Error {
    Error::internal(format!("the bundle has no working {part:?} graph; export it again"))
}

pub(super) fn floats<'a>(name: &'a str, shape: &'a [usize], values: &'a [f32]) -> Input<'a> {
    Input { name, shape, values: Values::F32(values) }
}

pub(super) fn whole<'a>(name: &'a str, tensor: &'a Tensor) -> Input<'a> {
    floats(name, &tensor.shape, &tensor.values)
}

pub(super) fn integers<'a>(name: &'a str, shape: &'a [usize], values: &'a [i64]) -> Input<'a> {
    Input { name, shape, values: Values::I64(values) }
}

/// `values`, and zeros up to `length`.
pub(super) fn padded<T: Clone + Default>(
    values: impl IntoIterator<Item = T>,
    length: usize,
) -> Vec<T> {
    values.into_iter().chain(std::iter::repeat(T::default())).take(length).collect()
}
