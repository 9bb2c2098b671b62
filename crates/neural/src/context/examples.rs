//! The I/O encoder's input.
//!
//! Each cell of the 5×3 grid is one percept, at the start and at the goal, and every cell also
//! holds the goal's state as seen from the start. The convolutions then learn once, for all
//! percepts, how a percept goes with a movement.

use std::f32::consts::TAU;

use evaps_core::domain::{Domain, Percept, State};
use evaps_core::example::Example;

use super::{EXAMPLES, Layout, reading};

/// Rows and columns.
pub const GRID: [usize; 2] = [5, 3];
const CELLS: usize = GRID[0] * GRID[1];
pub(super) const FEATURES_PER_NUMBER: usize = 6;

impl Layout {
    /// They come first, the start's and the goal's in turn.
    pub fn percept_channels(&self) -> usize {
        2 * self.percepts.div_ceil(CELLS)
    }

    pub fn example_channels(&self) -> usize {
        self.percept_channels() + FEATURES_PER_NUMBER * self.scales.len()
    }

    /// `[EXAMPLES, example_channels, 5, 3]`. Fewer examples than five are repeated.
    pub fn encode_examples(&self, domain: &Domain, examples: &[&Example]) -> Vec<f32> {
        let size = self.example_channels() * CELLS;
        let mut values = vec![0.0; EXAMPLES * size];
        for (grid, example) in values.chunks_exact_mut(size.max(1)).zip(examples.iter().cycle()) {
            let (percepts, numbers) = grid.split_at_mut(self.percept_channels() * CELLS);
            for index in 0..self.percepts {
                let (percept, cell) =
                    (Percept(index as u8), index / CELLS * 2 * CELLS + index % CELLS);
                percepts[cell] = reading(Some(example.first().percepts), percept);
                percepts[cell + CELLS] = reading(example.last_percepts(), percept);
            }
            let change = domain.change(&example.first().state, &example.last().state);
            for (channel, feature) in
                numbers.chunks_exact_mut(CELLS).zip(self.change_features(&change))
            {
                channel.fill(feature);
            }
        }
        values
    }

    /// Each number's change in typical steps: its sign, its size, and how near it is to a whole
    /// number of steps, which tells a free move from a blocked one. Zeros where it is not known.
    pub(super) fn change_features<'a>(
        &'a self,
        change: &'a State,
    ) -> impl Iterator<Item = f32> + 'a {
        self.scales.iter().enumerate().flat_map(|(index, scale)| {
            let steps = change.get(index) as f32 / scale;
            if !steps.is_finite() {
                return [0.0; FEATURES_PER_NUMBER];
            }
            let (some, one) = ((6.0 * steps).tanh(), steps.clamp(-1.0, 1.0));
            let (second, more) = (steps.clamp(-2.0, 2.0) - one, (steps / 4.0).clamp(-4.0, 4.0));
            [some, 2.0 * some.abs() - 1.0, one, second, more, (TAU * steps).cos()]
        })
    }
}

/// Splits examples into at most `groups` groups of five, the most varied first. A last, short group
/// is filled from the first.
pub fn group_examples(examples: &[Example], groups: usize) -> Vec<Vec<usize>> {
    let distance = |one: &Example, other: &Example| {
        let (first, last) = (
            one.first().percepts.holding ^ other.first().percepts.holding,
            one.last().percepts.holding ^ other.last().percepts.holding,
        );
        let acts_alike =
            one.as_demonstration().zip(other.as_demonstration()).is_none_or(|(one, other)| {
                one.steps.iter().map(|step| step.1).eq(other.steps.iter().map(|step| step.1))
            });
        2 * first.count_ones() + last.count_ones() + if acts_alike { 0 } else { 100 }
    };
    if examples.len() <= EXAMPLES {
        return vec![(0..examples.len()).collect()];
    }
    let mut nearest: Vec<Option<u32>> = vec![Some(u32::MAX); examples.len()];
    let mut order = Vec::new();
    while order.len() < examples.len().min(groups * EXAMPLES) {
        let farthest = (0..examples.len()).rev().max_by_key(|index| nearest[*index]).unwrap_or(0);
        order.push(farthest);
        nearest[farthest] = None;
        for (near, example) in nearest.iter_mut().zip(examples) {
            *near = near.map(|near| near.min(distance(example, &examples[farthest])));
        }
    }
    order
        .chunks(EXAMPLES)
        .map(|group| group.iter().chain(&order).take(EXAMPLES).copied().collect())
        .collect()
}
