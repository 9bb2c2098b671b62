//! A recording's pictures, depth and maps. A topic's name says nothing of which is which.

use evaps_core::error::{Error, Result};
use evaps_wire::ros::{CompressedImage, Image};

use super::fields::{Encoding, Fields};
use super::{MAX_UNEXPLAINED, Screen, Screened};
use crate::frame::Levels;
use crate::frame::raster::Raster;
use crate::privacy::Gate;
use crate::privacy::unmasked::Unmasked;

/// The score of a face in what looks like depth. Real depth has given up to 0.2 where there is
/// none, and the best face of a photograph 0.75 or more.
const SURE_FACE: f32 = 0.55;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wrapping {
    Raw,
    Compressed,
}

impl Wrapping {
    pub fn of_type(type_name: &str) -> Option<Self> {
        match type_name {
            Image::TYPE => Some(Self::Raw),
            CompressedImage::TYPE => Some(Self::Compressed),
            _ => None,
        }
    }

    /// For an `Image` under another type's name, or none.
    pub fn of_content(encoding: Encoding, data: &[u8]) -> Option<Self> {
        let image = (encoding == Encoding::Cdr).then(|| Image::decode(data).ok())??;
        Raster::new(&image).is_ok().then_some(Self::Raw)
    }

    /// A ROS 1 message's picture in CDR, and the bytes before its data.
    fn as_cdr(self, ros1: &[u8]) -> Option<(Vec<u8>, &[u8])> {
        let mut fields = Fields::new(Encoding::Ros1, ros1)?;
        fields.header()?;
        let (cdr, data) = if self == Self::Raw {
            let (height, width) = (fields.count()? as u32, fields.count()? as u32);
            let encoding = str::from_utf8(fields.string()?).ok()?;
            let (is_bigendian, step) = (fields.take(1, 1)?[0] != 0, fields.count()? as u32);
            let (header, data) = (Default::default(), fields.bytes()?);
            (Image { header, height, width, encoding, is_bigendian, step, data }.encode(), data)
        } else {
            let (format, data) = (str::from_utf8(fields.string()?).ok()?, fields.bytes()?);
            (CompressedImage { format, data, ..Default::default() }.encode(), data)
        };
        fields.is_finished().then(|| (cdr, &ros1[..ros1.len() - data.len() - 4]))
    }

    fn data(self, cdr: &[u8]) -> Result<&[u8]> {
        match self {
            Self::Raw => Image::decode(cdr).map(|image| image.data),
            Self::Compressed => CompressedImage::decode(cdr).map(|image| image.data),
        }
    }
}

impl Screen {
    pub(super) fn picture(
        &mut self,
        gate: &mut Gate,
        wrapping: Wrapping,
        encoding: Encoding,
        message: &[u8],
    ) -> Result<Screened> {
        let check_fields = |length: usize| match length {
            ..=MAX_UNEXPLAINED => Ok(()),
            _ => Err(Error::bad_input("the fields before its pixels are too long for an image")),
        };
        if encoding == Encoding::Cdr {
            check_fields(message.len() - wrapping.data(message)?.len())?;
            return self.picture_in_cdr(gate, message);
        }
        let (cdr, start) = (wrapping.as_cdr(message))
            .ok_or_else(|| Error::bad_input("it is no whole ROS 1 image"))?;
        check_fields(start.len())?;
        let mut screened = self.picture_in_cdr(gate, &cdr)?;
        if let Screened::Masked(masked) = &mut screened {
            let data = wrapping.data(&masked.bytes)?;
            masked.bytes = [start, &(data.len() as u32).to_le_bytes(), data].concat();
        }
        Ok(screened)
    }

    /// Infrared comes in depth's encodings. So depth is searched too, and is spared only the masks
    /// that the detector is unsure of.
    fn picture_in_cdr(&mut self, gate: &mut Gate, message: &[u8]) -> Result<Screened> {
        let Some(levels) = Levels::of_message(message) else {
            return gate.rewrite_message(&mut self.stream, message).map(Screened::Masked);
        };
        let picture = Unmasked::of_levels(&levels)?;
        if levels.is_smooth() && !self.has_shown_face {
            let score = gate.best_face(&picture, self.stream.rotation)?;
            self.has_shown_face = score >= SURE_FACE || (score > 0.0 && levels.is_shaded());
            if !self.has_shown_face {
                return Ok(Screened::Depth);
            }
        }
        if !levels.is_compressed_depth {
            return gate.rewrite_decoded(&mut self.stream, &picture, message).map(Screened::Masked);
        }
        match gate.best_face(&picture, self.stream.rotation)? {
            0.0 => Ok(Screened::Depth),
            _ => {
                Err(Error::bad_input("a face shows in its compressedDepth, which cannot be masked"))
            }
        }
    }
}
