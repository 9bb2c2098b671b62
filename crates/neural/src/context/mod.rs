//! The tensors that the networks read and write. Training and serving build them with this code.

mod batch;
mod camera;
mod edits;
mod examples;
mod frames;
mod graph;
mod map;
mod progress;
mod repair;
mod softmax;
mod vocabulary;

pub use batch::Batch;
pub use camera::{CAMERA, camera_pixels};
pub use edits::{EDIT_SLOTS, EditChoice, Scored, decode_edits, edit_choices};
use evaps_core::domain::{Domain, Percept, Percepts};
pub use examples::{GRID, group_examples};
pub use frames::{FRAME_HEIGHT, FRAME_PIXELS, FRAME_WIDTH, Frames};
pub use graph::adjacency;
pub use map::{MAP, MAP_FEATURES, MapFrame, map_pixels, sample_features};
pub use progress::PROGRESS_FEATURES;
pub use repair::{ContextBuilder, FRAMES_PER_EXAMPLE, RepairContext};
use serde::{Deserialize, Serialize};
pub use softmax::log_softmax_over;
pub use vocabulary::Vocabulary;

/// The examples that the networks read at once.
pub const EXAMPLES: usize = 5;

/// Everything that fixes the tensors' shapes and meanings. A bundle's manifest carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub actions: usize,
    pub percepts: usize,
    /// For each declared state number, the change that one action typically makes.
    pub scales: Vec<f32>,
    /// The longest program, in tokens, that the networks read or write.
    pub max_tokens: usize,
}

impl Layout {
    pub fn new(domain: &Domain, scales: Vec<f32>, max_tokens: usize) -> Self {
        Self { actions: domain.actions.len(), percepts: domain.percepts.len(), scales, max_tokens }
    }

    /// Whether a layout from a file suits a domain of so many actions, percepts and numbers.
    pub fn is_sound_for(&self, counts: [usize; 3]) -> bool {
        counts == [self.actions, self.percepts, self.scales.len()]
            && self.scales.iter().all(|scale| *scale > 0.0)
            && (3..=256).contains(&self.max_tokens)
    }

    pub fn vocabulary(&self) -> Vocabulary {
        Vocabulary::new(self.actions, self.percepts)
    }
}

/// 1 if the percept holds, -1 if not, and 0 if that is not known.
fn reading(percepts: Option<Percepts>, percept: Percept) -> f32 {
    percepts.and_then(|percepts| percepts.get(percept)).map_or(0.0, sign)
}

fn sign(holds: bool) -> f32 {
    if holds { 1.0 } else { -1.0 }
}
