//! A depth picture in one unit, whatever encoding it came in.

use std::sync::Arc;

/// Metres along the optical axis, row by row. Cheap to clone.
///
/// As in REP 117: NaN is no reading, −∞ too close to measure, and +∞ nothing in range.
#[derive(Clone, Debug)]
pub struct Depth {
    width: usize,
    height: usize,
    metres: Arc<[f32]>,
}

impl Depth {
    /// `None` unless there are `width * height` values, and at least one.
    pub fn new(width: usize, height: usize, metres: impl Into<Arc<[f32]>>) -> Option<Self> {
        let metres = metres.into();
        let whole = !metres.is_empty() && width.checked_mul(height) == Some(metres.len());
        whole.then_some(Self { width, height, metres })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn metres(&self) -> &[f32] {
        &self.metres
    }

    /// Whether several pixels all hold one reading, which is more often a fault than a wall.
    pub fn is_constant(&self) -> bool {
        self.metres.len() > 1 && self.metres.iter().all(|&metres| metres == self.metres[0])
    }

    /// The same view at another size. Samples are picked, since an average across an edge would
    /// be a surface that does not exist.
    #[must_use]
    pub fn resized(&self, width: usize, height: usize) -> Self {
        let (width, height) = (width.max(1), height.max(1));
        if (width, height) == (self.width, self.height) {
            return self.clone();
        }
        let middle = |index: usize, from: usize, to: usize| (2 * index + 1) * from / (2 * to);
        let metres = (0..width * height).map(|index| {
            let row = middle(index / width, self.height, height);
            self.metres[row * self.width + middle(index % width, self.width, width)]
        });
        Self { width, height, metres: metres.collect() }
    }
}
