//! Masking a file or a ROS 2 message, and handing it back in the form that it came in.

use evaps_core::error::{Error, Result};
use evaps_wire::ros::{CompressedImage, Image};
use image::ImageFormat;

use super::detector::FULL_SIZE;
use super::unmasked::{Covered, Unmasked};
use super::{Gate, Mask, Stream};
use crate::frame::Payload;
use crate::frame::raster::{Layout, Plane, Raster};

/// An encoded picture that has passed the gate.
#[derive(Debug)]
pub struct Masked {
    pub bytes: Vec<u8>,
    pub masks: Vec<Mask>,
}

impl Gate {
    /// A picture file, upright and without metadata, at its own bit depth where `format` has it.
    pub fn rewrite_file(&mut self, bytes: &[u8], format: ImageFormat) -> Result<Masked> {
        let (picture, masks) = self.demand(&mut self.stream(), bytes)?;
        Ok(Masked { bytes: picture.encode(format)?, masks })
    }

    /// An `Image` or a `CompressedImage` with the same header and encoding. A raw picture keeps
    /// every sample outside its masks.
    pub fn rewrite_message(&mut self, stream: &mut Stream, bytes: &[u8]) -> Result<Masked> {
        let (picture, masks) = self.demand(stream, bytes)?;
        let bytes = match Payload::sniff(bytes)? {
            Payload::Raw(image) => {
                Image { data: &painted(&Raster::new(&image)?, &masks), ..image }.encode()
            }
            Payload::Compressed(image) => {
                CompressedImage { data: &picture.encode_like(&image)?, ..image }.encode()
            }
            _ => return Err(Error::bad_input("the message is no Image or CompressedImage")),
        };
        Ok(Masked { bytes, masks })
    }

    /// As [`Self::rewrite_message`], with faces sought in `view` of the message's samples.
    pub(super) fn rewrite_decoded(
        &mut self,
        stream: &mut Stream,
        view: &Unmasked,
        bytes: &[u8],
    ) -> Result<Masked> {
        let Payload::Raw(image) = Payload::sniff(bytes)? else {
            return self.rewrite_message(stream, bytes);
        };
        let masks = self.masks(stream, view, FULL_SIZE)?;
        Ok(Masked {
            bytes: Image { data: &painted(&Raster::new(&image)?, &masks), ..image }.encode(),
            masks,
        })
    }

    fn demand(&mut self, stream: &mut Stream, bytes: &[u8]) -> Result<(Covered, Vec<Mask>)> {
        self.cover(stream, Payload::sniff(bytes), FULL_SIZE)?.ok_or_else(Self::no_weights)
    }
}

/// The raster's data with black under the masks in every plane, and zeros in the padding, which a
/// driver's buffer may have filled with pixels.
fn painted(raster: &Raster<'_>, masks: &[Mask]) -> Vec<u8> {
    let mut data = vec![0; raster.data.len()];
    // Each `black` is the bytes of one pixel, or of one square of `shared` pixels a side.
    let mut paint = |plane: Plane, black: &[u8], (shared_x, shared_y): (usize, usize)| {
        for row in (0..plane.rows).map(|index| plane.row(index)) {
            data[row.clone()].copy_from_slice(&raster.data[row]);
        }
        let span = |start: u32, length: u32, shared: usize| {
            start as usize / shared..((start + length) as usize).div_ceil(shared)
        };
        for mask in masks {
            let columns = span(mask.x, mask.width, shared_x);
            let run = black.repeat(columns.len());
            for row in span(mask.y, mask.height, shared_y) {
                data[plane.row(row)][columns.start * black.len()..][..run.len()]
                    .copy_from_slice(&run);
            }
        }
    };
    let sample = raster.sample_bytes;
    match raster.layout {
        Layout::Yuv422 { luma } => paint(raster.main, &[16, 128, 16, 128, 16][luma..][..4], (2, 1)),
        Layout::SemiPlanar { shared, .. } => {
            paint(raster.main, &[16], (1, 1));
            raster.chroma.into_iter().for_each(|plane| paint(plane, &[128; 2], (shared, shared)));
        }
        Layout::Colour { channels, .. } => {
            let mut black = vec![0; 3 * sample];
            black.resize(channels * sample, u8::MAX);
            paint(raster.main, &black, (1, 1));
        }
        Layout::Grey | Layout::Bayer { .. } | Layout::Float => {
            paint(raster.main, &vec![0; sample], (1, 1));
        }
    }
    data
}
