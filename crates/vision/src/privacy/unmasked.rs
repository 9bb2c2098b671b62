//! A decoded picture that may show faces. No other module can name this type.

use std::borrow::Cow;
use std::io::Cursor;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::picture::Picture;
use evaps_wire::ros::{CompressedImage, OccupancyGrid};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, GenericImageView, GrayImage, ImageBuffer, ImageDecoder, ImageFormat, RgbImage,
};

use super::safe_frame::{JPEG_QUALITY, SafeFrame};
use super::{Mask, raw, view};
use crate::frame::raster::Raster;
use crate::frame::{Levels, Payload, check_size, file, quoted};

/// Has no `Debug`, so that it cannot reach a log.
pub(super) struct Unmasked(DynamicImage);

impl Unmasked {
    /// Upright as its EXIF says, and with no metadata.
    pub fn decode(payload: &Payload<'_>) -> Result<Self> {
        let picture = match payload {
            Payload::File(bytes) => from_file(bytes),
            Payload::Raw(image) => raw::decode(&Raster::new(image)?),
            Payload::Compressed(image) => from_compressed(image),
            Payload::Grid(grid) => from_grid(grid),
        };
        picture.map(Self)
    }

    /// As shades of grey, spread over 16 bits. A few wild values do not set the range.
    pub fn of_levels(levels: &Levels) -> Result<Self> {
        let [low, high] = levels.usual_range(1, f32::is_finite);
        let gain = f32::from(u16::MAX) / (high - low);
        let shades = levels.values.iter().map(|value| ((value - low) * gain) as u16);
        ImageBuffer::from_raw(levels.width, levels.height, shades.collect())
            .map(|grey| Self(DynamicImage::ImageLuma16(grey)))
            .ok_or_else(|| Error::internal("a picture's size and samples disagree"))
    }

    /// Whether one background shows in every part of it, as in a line drawing and no photograph.
    pub fn looks_drawn(&self) -> bool {
        self.views().iter().all(view::has_background)
    }

    pub fn size(&self) -> (u32, u32) {
        self.0.dimensions()
    }

    /// What the detector is shown.
    pub fn views(&self) -> Cow<'_, [RgbImage]> {
        match &self.0 {
            DynamicImage::ImageRgb8(rgb) => Cow::Borrowed(std::slice::from_ref(rgb)),
            wide if is_wide(wide) => Cow::Owned(view::narrowed(&wide.to_rgb16())),
            other => Cow::Owned(vec![other.to_rgb8()]),
        }
    }

    /// Paints the masks black, at the picture's own bit depth: the conversion to 8 bits reads
    /// every pixel, so it has to come after.
    pub fn cover(mut self, masks: &[Mask]) -> Covered {
        let width = self.0.width() as usize;
        match &mut self.0 {
            DynamicImage::ImageLuma8(samples) => fill(samples, width, masks, [0]),
            DynamicImage::ImageLumaA8(samples) => fill(samples, width, masks, [0, u8::MAX]),
            DynamicImage::ImageRgb8(samples) => fill(samples, width, masks, [0; 3]),
            DynamicImage::ImageRgba8(samples) => fill(samples, width, masks, [0, 0, 0, u8::MAX]),
            DynamicImage::ImageLuma16(samples) => fill(samples, width, masks, [0]),
            DynamicImage::ImageRgb16(samples) => fill(samples, width, masks, [0; 3]),
            other => return Self(other.to_rgb16().into()).cover(masks),
        }
        Covered(self.0)
    }
}

/// A picture with its masks painted, still in the colour type that it came in.
pub(super) struct Covered(DynamicImage);

impl Covered {
    /// A new file, which shares nothing with the old one but pixels.
    pub fn encode(&self, format: ImageFormat) -> Result<Vec<u8>> {
        let mut file = Cursor::new(Vec::new());
        let written = match format {
            ImageFormat::Jpeg => {
                self.0.write_with_encoder(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))
            }
            ImageFormat::Pnm => return Ok(self.portable_map()),
            _ => self.0.write_to(&mut file, format),
        };
        written
            .or_fail(ErrorCode::BadInput, format_args!("cannot save the picture as {format:?}"))?;
        Ok(file.into_inner())
    }

    /// PGM or PPM. `image` would write PAM, which few programs read.
    fn portable_map(&self) -> Vec<u8> {
        let wide = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect();
        let (kind, top, samples) = match &self.0 {
            DynamicImage::ImageLuma8(grey) => (5, 255, grey.to_vec()),
            DynamicImage::ImageLuma16(grey) => (5, 65535, wide(grey)),
            DynamicImage::ImageRgb16(colour) => (6, 65535, wide(colour)),
            other => (6, 255, other.to_rgb8().into_raw()),
        };
        let (width, height) = self.0.dimensions();
        [format!("P{kind}\n{width} {height}\n{top}\n").into_bytes(), samples].concat()
    }

    /// The data of a `CompressedImage` like the one that this picture came from.
    pub fn encode_like(mut self, original: &CompressedImage<'_>) -> Result<Vec<u8>> {
        match_channel_order(&mut self.0, original.format);
        self.encode(file::format(original.data).unwrap_or(ImageFormat::Png))
    }

    pub fn into_frame(self) -> Picture {
        SafeFrame::picture(match self.0 {
            DynamicImage::ImageRgb8(rgb) => rgb,
            other => eight_bit(&other),
        })
    }
}

fn fill<T: Copy, const N: usize>(samples: &mut [T], width: usize, masks: &[Mask], black: [T; N]) {
    let pixels = samples.as_chunks_mut::<N>().0;
    for mask in masks {
        for row in mask.y as usize..(mask.y + mask.height) as usize {
            pixels[row * width + mask.x as usize..][..mask.width as usize].fill(black);
        }
    }
}

fn is_wide(picture: &DynamicImage) -> bool {
    picture.color().bytes_per_pixel() > picture.color().channel_count()
}

/// Infrared and Bayer sensors put 10, 12 or 14 bits at the low end of 16, and do not say how many.
fn eight_bit(picture: &DynamicImage) -> RgbImage {
    if !is_wide(picture) {
        return picture.to_rgb8();
    }
    let wide = picture.to_rgb16();
    let used = u16::BITS - wide.iter().max().map_or(0, |top| top.leading_zeros());
    let shift = used.next_multiple_of(2).saturating_sub(8);
    let mut narrow = RgbImage::new(wide.width(), wide.height());
    narrow.iter_mut().zip(wide.iter()).for_each(|(byte, word)| *byte = (word >> shift) as u8);
    narrow
}

fn from_file(bytes: &[u8]) -> Result<DynamicImage> {
    let mut decoder = file::open(bytes)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder).map_err(file::failure)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

fn from_compressed(image: &CompressedImage<'_>) -> Result<DynamicImage> {
    if file::format(image.data).is_none() {
        let remedy = match image.format.to_ascii_lowercase().contains("compresseddepth") {
            true => "send it to the depth input",
            false => "use the raw topic or `/compressed`",
        };
        let format = quoted(image.format);
        return Err(Error::bad_input(format!(
            "a CompressedImage in format {format} holds no JPEG, PNG or TIFF; {remedy}"
        )));
    }
    let mut picture = from_file(image.data)?;
    match_channel_order(&mut picture, image.format);
    Ok(picture)
}

/// image_transport hands OpenCV's encoder, which expects BGR, what the format's last word names,
/// so a colour file that is not `compressed bgr` has red and blue exchanged. Its own inverse.
fn match_channel_order(picture: &mut DynamicImage, format: &str) {
    let exchanged = format.split_once(';').is_some_and(|(encoding, how)| {
        let colour = encoding.starts_with("rgb") || encoding.starts_with("bgr");
        colour && how.contains("compressed") && !how.contains("compressed bgr")
    });
    match picture {
        _ if !exchanged => {}
        DynamicImage::ImageRgb8(rgb) => rgb.pixels_mut().for_each(|pixel| pixel.0.swap(0, 2)),
        DynamicImage::ImageRgb16(rgb) => rgb.pixels_mut().for_each(|pixel| pixel.0.swap(0, 2)),
        _ => {}
    }
}

/// As map savers draw it: free is white, occupied black, unknown grey, and row 0 at the bottom.
fn from_grid(grid: &OccupancyGrid<'_>) -> Result<DynamicImage> {
    let OccupancyGrid { width, height, data, .. } = *grid;
    check_size(width, height)?;
    let cells = || data.iter().map(|&cell| cell as i8);
    // Map servers mark an occupied cell with 100, and the message's own definition with 1.
    let occupied = if cells().all(|cell| cell <= 1) { 1 } else { 100 };
    let shade = |cell: i8| match i32::from(cell) {
        ..0 => 205,
        known => (255 - 255 * known.min(occupied) / occupied) as u8,
    };
    let mut picture = GrayImage::from_raw(width, height, cells().map(shade).collect())
        .filter(|picture| picture.as_raw().len() == width as usize * height as usize)
        .ok_or_else(|| {
            let held = data.len();
            Error::bad_input(format!("a {width}x{height} OccupancyGrid holds {held} cells"))
        })?;
    image::imageops::flip_vertical_in_place(&mut picture);
    Ok(picture.into())
}
