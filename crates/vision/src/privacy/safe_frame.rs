//! The only form in which a decoded colour picture leaves this module.

use std::sync::Arc;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::picture::{MaskedPicture, Picture};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ImageEncoder, RgbImage};

pub(super) const JPEG_QUALITY: u8 = 90;

/// A picture that has passed the privacy gate.
#[derive(Clone)]
pub(super) struct SafeFrame(Arc<RgbImage>);

impl SafeFrame {
    pub(super) fn picture(masked: RgbImage) -> Picture {
        Arc::new(Self(Arc::new(masked)))
    }

    fn encode(&self, encoder: impl ImageEncoder) -> Result<()> {
        self.0.write_with_encoder(encoder).or_fail(ErrorCode::Internal, "cannot encode the picture")
    }
}

impl MaskedPicture for SafeFrame {
    fn width(&self) -> usize {
        self.0.width() as usize
    }

    fn height(&self) -> usize {
        self.0.height() as usize
    }

    fn rgb(&self) -> &[u8] {
        self.0.as_raw()
    }

    fn resized(&self, width: usize, height: usize) -> Picture {
        if (width, height) == (self.width(), self.height()) {
            return Arc::new(self.clone());
        }
        Self::picture(super::view::resized(&self.0, width.max(1) as u32, height.max(1) as u32))
    }

    fn to_png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        self.encode(PngEncoder::new(&mut file))?;
        Ok(file)
    }

    fn to_jpeg(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        self.encode(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))?;
        Ok(file)
    }
}

impl std::fmt::Debug for SafeFrame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "SafeFrame({}x{})", self.width(), self.height())
    }
}
