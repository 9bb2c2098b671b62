//! Several candidates' contexts as tensors of one length.

use super::{EXAMPLES, FRAMES_PER_EXAMPLE, RepairContext};

/// The fields of [`RepairContext`], each with a first dimension of rows.
#[derive(Default)]
pub struct Batch {
    pub rows: usize,
    pub length: usize,
    pub tokens: Vec<i64>,
    /// Padding is joined to itself alone.
    pub adjacency: Vec<f32>,
    pub readings: Vec<f32>,
    /// Padding repeats the last token's, so that the last place always shows where a run stands.
    pub frames: Vec<i64>,
    pub progress: Vec<f32>,
    /// `[rows, length]`, 1 for a token and 0 for padding.
    pub mask: Vec<f32>,
}

impl Batch {
    /// With at least `rows` rows, for which the contexts are repeated, and `length` tokens.
    pub fn new(contexts: &[&RepairContext], rows: usize, length: usize) -> Self {
        let length = contexts.iter().map(|context| context.tokens.len()).fold(length, usize::max);
        let mut batch = Self { rows: rows.max(contexts.len()), length, ..Self::default() };
        let features = contexts.first().map_or(0, |one| one.readings.len() / one.tokens.len());
        batch.readings.reserve(batch.rows * length * features);
        contexts.iter().cycle().take(batch.rows).for_each(|context| batch.push(context));
        batch
    }

    fn push(&mut self, context: &RepairContext) {
        let (own, length) = (context.tokens.len(), self.length);
        push_padded(&mut self.tokens, &context.tokens, own, length);
        push_padded(&mut self.readings, &context.readings, own, length);
        push_padded(&mut self.progress, &context.progress, own, length);
        self.mask.extend((0..length).map(|place| f32::from(place < own)));
        self.frames.extend_from_slice(&context.frames);
        let last = &context.frames[(own - 1) * EXAMPLES * FRAMES_PER_EXAMPLE..];
        (own..length).for_each(|_| self.frames.extend_from_slice(last));
        let mut edges = context.adjacency.chunks(own);
        for node in 0..length {
            let row = self.adjacency.len();
            self.adjacency.extend_from_slice(edges.next().unwrap_or_default());
            self.adjacency.resize(row + length, 0.0);
            self.adjacency[row + node] = 1.0;
        }
    }
}

/// Adds the values of `own` tokens, and zeros for the others up to `length`.
fn push_padded<T: Copy + Default>(all: &mut Vec<T>, values: &[T], own: usize, length: usize) {
    all.extend_from_slice(values);
    all.resize(all.len() + values.len() / own * (length - own), T::default());
}
