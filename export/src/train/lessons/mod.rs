//! What repair learns from: candidates as the product's own trials leave them.

mod labels;
mod trials;

use std::sync::Arc;

use evaps_neural::context::{EXAMPLES, EditChoice, Frames, RepairContext};
pub use trials::Teacher;

/// The candidates of a lesson in editing. As many go to repair together in the product.
pub const CANDIDATES: usize = 3;

/// Candidates of one task, at one moment of its trials.
pub struct Lesson<T> {
    pub frames: Frames,
    pub contexts: Vec<RepairContext>,
    pub truth: T,
}

/// For failed candidates.
pub struct Edits {
    /// The synthesizer's summary of the examples.
    pub summary: Arc<[f32]>,
    /// For each context, the edits towards the true program.
    pub targets: Vec<Vec<EditChoice>>,
}

/// For the leading candidates that are still open.
pub struct Prospects {
    pub candidates: Vec<Prospect>,
    /// The synthesizer's log-probability of all other programs that may yet fit.
    pub log_rest: f32,
}

pub struct Prospect {
    pub log_network: f32,
    /// For each example that is still open, whether the candidate would fit it.
    pub fits: [Option<bool>; EXAMPLES],
}

#[derive(Default)]
pub struct Lessons {
    pub edits: Vec<Lesson<Edits>>,
    pub prospects: Vec<Lesson<Prospects>>,
}
