//! Depth and map pictures at the size that the repair network reads.

use evaps_core::example::Observation;

pub const FRAME_HEIGHT: usize = 30;
pub const FRAME_WIDTH: usize = 40;
pub const FRAME_PIXELS: usize = FRAME_HEIGHT * FRAME_WIDTH;

/// A task's distinct frames, so that each is encoded once. Frame 0 is blank, and stands for every
/// observation that has no picture.
#[derive(Clone, Debug)]
pub struct Frames {
    /// `[frames, 1, 30, 40]`: nearness from 0 to 1, and 0 where there is no reading.
    pub depth: Vec<f32>,
    /// `[frames, 1, 30, 120]`: red, green and blue of each column side by side, from 0 to 1.
    pub map: Vec<f32>,
}

impl Default for Frames {
    fn default() -> Self {
        Self { depth: vec![0.0; FRAME_PIXELS], map: vec![0.0; 3 * FRAME_PIXELS] }
    }
}

impl Frames {
    pub fn count(&self) -> usize {
        self.depth.len() / FRAME_PIXELS
    }

    /// Adds an observation's pictures and returns their frame's number.
    pub(super) fn push(&mut self, seen: &Observation) -> usize {
        if seen.depth.is_none() && seen.map.is_none() {
            return 0;
        }
        let index = self.count();
        if let Some(depth) = &seen.depth {
            // Nearness spends its range on the first metres, where moves are blocked.
            let nearness = |metres: &f32| {
                if metres.is_nan() { 0.0 } else { 1.0 / (1.0 + metres.max(0.0) / 2.0) }
            };
            self.depth
                .extend(depth.resized(FRAME_WIDTH, FRAME_HEIGHT).metres().iter().map(nearness));
        }
        if let Some(map) = &seen.map {
            let small = map.resized(FRAME_WIDTH, FRAME_HEIGHT);
            self.map.extend(small.rgb().iter().map(|value| f32::from(*value) / 255.0));
        }
        self.depth.resize((index + 1) * FRAME_PIXELS, 0.0);
        self.map.resize((index + 1) * 3 * FRAME_PIXELS, 0.0);
        index
    }
}
