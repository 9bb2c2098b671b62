//! The only form in which a decoded colour picture leaves this module.

use std::sync::Arc;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ImageEncoder, RgbImage};

use crate::error::{Code, OrFail, Result};

pub(super) const JPEG_QUALITY: u8 = 90;

/// A picture that has passed the privacy gate. Cheap to clone.
#[derive(Clone)]
pub struct SafeFrame(Arc<RgbImage>);

impl SafeFrame {
    pub(super) fn new(masked: RgbImage) -> Self {
        Self(Arc::new(masked))
    }

    pub fn width(&self) -> usize {
        self.0.width() as usize
    }

    pub fn height(&self) -> usize {
        self.0.height() as usize
    }

    /// Red, green and blue of each pixel, row by row.
    pub fn rgb(&self) -> &[u8] {
        self.0.as_raw()
    }

    /// The same view at another size, each pixel the mean of those that it covers.
    #[must_use]
    pub fn resized(&self, width: usize, height: usize) -> Self {
        if (width, height) == (self.width(), self.height()) {
            return self.clone();
        }
        Self::new(super::view::resized(&self.0, width.max(1) as u32, height.max(1) as u32))
    }

    /// A PNG file with no metadata.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        self.encode(PngEncoder::new(&mut file))?;
        Ok(file)
    }

    /// A JPEG file with no metadata.
    pub fn to_jpeg(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        self.encode(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))?;
        Ok(file)
    }

    fn encode(&self, encoder: impl ImageEncoder) -> Result<()> {
        self.0.write_with_encoder(encoder).or_fail(Code::Internal, "cannot encode the picture")
    }
}

impl std::fmt::Debug for SafeFrame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "SafeFrame({}x{})", self.width(), self.height())
    }
}
