//! Telling what a picture's bytes are, and the bounds on all of them.

use evaps_core::error::{Error, Result};
use evaps_wire::ros::{CompressedImage, Image, OccupancyGrid};

/// The most pixels in one picture: 8192 by 8192.
pub const MAX_PIXELS: u64 = 1 << 26;

/// JPEG's own limit. It also keeps a very thin picture from costing far more than its pixels.
const MAX_SIDE: u32 = 65_535;

/// The most bytes in one encoded picture.
pub const MAX_BYTES: usize = 256 << 20;

/// A picture, still encoded.
pub(crate) enum Payload<'a> {
    /// A picture file, such as PNG or JPEG.
    File(&'a [u8]),
    Raw(Image<'a>),
    Compressed(CompressedImage<'a>),
    Grid(OccupancyGrid<'a>),
}

impl<'a> Payload<'a> {
    /// Goes by the bytes, since a zenoh key need not carry a type.
    pub fn sniff(bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::too_large(format!(
                "the picture has {} bytes, over the limit of {} MiB; send a smaller one",
                bytes.len(),
                MAX_BYTES >> 20
            )));
        }
        match bytes.first() {
            None => Err(Error::bad_input("the picture is empty")),
            // CDR begins with a zero, and no picture file that we read does.
            Some(0) => Self::message(bytes),
            Some(_) => Ok(Self::File(bytes)),
        }
    }

    fn message(bytes: &'a [u8]) -> Result<Self> {
        Image::decode(bytes).map(Self::Raw).or_else(|as_image| {
            (CompressedImage::decode(bytes).map(Self::Compressed))
                .or_else(|_| OccupancyGrid::decode(bytes).map(Self::Grid))
                .map_err(|_| {
                    Error::bad_input(format!(
                        "these {} bytes are no picture file and no whole ROS 2 Image, \
                         CompressedImage or OccupancyGrid (as an Image: {as_image})",
                        bytes.len()
                    ))
                })
        })
    }
}

/// Checks a claimed size before anything is allocated for it.
pub(crate) fn check_size(width: u32, height: u32) -> Result<()> {
    match u64::from(width) * u64::from(height) {
        0 => Err(Error::bad_input(format!("the picture is {width}x{height}, so it has no pixels"))),
        1..=MAX_PIXELS if width.max(height) <= MAX_SIDE => Ok(()),
        _ => Err(Error::too_large(format!(
            "the picture is {width}x{height}, over the limit of {} million pixels and \
             {MAX_SIDE} a side; reduce it",
            MAX_PIXELS / 1_000_000
        ))),
    }
}

/// A sender's label, fit for a log. It is cut short, since in a damaged message it may be pixels.
pub(crate) fn quoted(label: &str) -> String {
    format!("{:?}", label.chars().take(48).collect::<String>())
}
