//! Pictures as the rest of evaps may know them: masked colour, and depth in metres.

mod depth;

use std::fmt::Debug;
use std::sync::Arc;

pub use depth::Depth;

use crate::error::Result;

/// A colour picture that has passed the privacy gate. Cheap to clone.
pub type Picture = Arc<dyn MaskedPicture>;

/// What can be asked of a [`Picture`]. Only the privacy gate's frame implements it.
pub trait MaskedPicture: Debug + Send + Sync {
    fn width(&self) -> usize;

    fn height(&self) -> usize;

    /// Red, green and blue of each pixel, row by row.
    fn rgb(&self) -> &[u8];

    /// The same view at another size, each pixel the mean of those that it covers.
    #[must_use]
    fn resized(&self, width: usize, height: usize) -> Picture;

    /// A PNG file with no metadata.
    fn to_png(&self) -> Result<Vec<u8>>;

    /// A JPEG file with no metadata.
    fn to_jpeg(&self) -> Result<Vec<u8>>;
}

/// The picture, shrunk if need be so that no side is longer than `side`.
pub fn within(picture: &Picture, side: usize) -> Picture {
    let (width, height) = size_within(picture.width(), picture.height(), side);
    picture.resized(width, height)
}

/// The same shape, with no side longer than `side`.
pub fn size_within(width: usize, height: usize, side: usize) -> (usize, usize) {
    let longer = width.max(height).max(side);
    ((width * side / longer).max(1), (height * side / longer).max(1))
}
