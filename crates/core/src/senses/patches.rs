//! What the camera encoder makes of a picture.

use std::sync::Arc;

/// The features of one patch. They have unit length, or are all zero.
pub type Features = [f32; Patches::CHANNELS];

/// A picture as a grid of patches, row by row from the top left. Cheap to clone.
#[derive(Clone, PartialEq)]
pub struct Patches(Arc<[Features]>);

impl Patches {
    pub const COLUMNS: usize = 16;
    pub const ROWS: usize = 12;
    pub const COUNT: usize = Self::COLUMNS * Self::ROWS;
    pub const CHANNELS: usize = 256;

    /// `None` unless there is a finite number for each channel of each patch.
    pub fn new(values: &[f32]) -> Option<Self> {
        let normalized = |patch: &Features| {
            let length = patch.iter().map(|value| value * value).sum::<f32>().sqrt();
            length.is_finite().then(|| patch.map(|value| value / length.max(1e-6)))
        };
        let values = Some(values).filter(|values| values.len() == Self::COUNT * Self::CHANNELS)?;
        values.as_chunks().0.iter().map(normalized).collect::<Option<_>>().map(Self)
    }

    pub fn features(&self) -> &[Features] {
        &self.0
    }
}

impl std::fmt::Debug for Patches {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Patches")
    }
}
