//! Depth from any encoding into metres, and back into a PNG.

use std::io::Cursor;
use std::sync::Once;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::picture::Depth;
use evaps_wire::ros::{CompressedImage, Image};
use image::codecs::pnm::PnmDecoder;
use image::{DynamicImage, ImageFormat};

use super::raster::{Layout, Raster};
use super::{Payload, compressed_depth, file, quoted};

const MILLIMETRE: f32 = 0.001;

/// The PNG text key under which [`depth_to_png`] states its unit.
const UNIT_KEY: &str = "evaps depth 1: metres per unit";

/// Samples as they were sent.
pub(super) enum Readings {
    /// Without a unit.
    Bytes(Vec<u8>),
    /// Millimetres, by convention.
    Words(Vec<u16>),
    Metres(Vec<f32>),
}

/// Decodes a picture file, or a ROS 2 `Image` or `CompressedImage` in CDR.
///
/// `scale` is metres per unit. 8-bit depth demands it, and 16-bit depth takes it in place of
/// millimetres. Floats, and files from [`depth_to_png`], state their own unit and ignore it.
pub fn decode_depth(bytes: &[u8], scale: Option<f32>) -> Result<Depth> {
    if let Some(scale) = scale.filter(|scale| !(scale.is_finite() && *scale > 0.0)) {
        return Err(Error::bad_input(format!("the depth scale is {scale}; it must be above 0")));
    }
    let (width, height, readings) = readings(Payload::sniff(bytes)?)?;
    let depth = Depth::new(width as usize, height as usize, readings.into_metres(scale)?)
        .ok_or_else(|| Error::internal("a depth picture's size and samples disagree"))?;
    if depth.is_constant() {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!("a depth picture holds one value throughout; check the sensor");
        });
    }
    Ok(depth)
}

pub(super) fn readings(payload: Payload<'_>) -> Result<(u32, u32, Readings)> {
    match payload {
        Payload::File(bytes) => from_file(bytes),
        Payload::Raw(image) => from_raw(&image),
        Payload::Compressed(image) => from_compressed(&image),
        Payload::Grid(_) => Err(not_depth("an OccupancyGrid")),
    }
}

impl Readings {
    fn into_metres(self, scale: Option<f32>) -> Result<Vec<f32>> {
        let scaled = |units: u16, scale: f32| match units {
            // Sensors and data sets use both ends for "no reading".
            0 | u16::MAX => f32::NAN,
            _ => f32::from(units) * scale,
        };
        Ok(match self {
            Self::Bytes(bytes) => {
                let scale = scale.ok_or_else(|| {
                    Error::bad_input(
                        "8-bit depth has no unit; give the depth scale (metres per unit) in the \
                         domain file, or send 16UC1 or 32FC1",
                    )
                })?;
                bytes.iter().map(|&byte| scaled(byte.into(), scale)).collect()
            }
            Self::Words(words) => {
                words.iter().map(|&word| scaled(word, scale.unwrap_or(MILLIMETRE))).collect()
            }
            Self::Metres(metres) => {
                let known = |metres: f32| metres > 0.0 || metres.is_infinite();
                metres.into_iter().map(|at| if known(at) { at } else { f32::NAN }).collect()
            }
        })
    }
}

fn not_depth(what: impl std::fmt::Display) -> Error {
    Error::bad_input(format!(
        "{what} is not depth; use the raw depth topic or `/compressedDepth`, not `/compressed`"
    ))
}

fn from_raw(image: &Image<'_>) -> Result<(u32, u32, Readings)> {
    let raster = Raster::new(image)?;
    let readings = match (raster.layout, raster.sample_bytes) {
        (Layout::Grey, 1) => Readings::Bytes(raster.bytes()),
        (Layout::Grey, _) => Readings::Words(raster.words()),
        (Layout::Float, _) => Readings::Metres(raster.floats()),
        _ => return Err(not_depth(format!("an Image in {}", quoted(image.encoding)))),
    };
    Ok((image.width, image.height, readings))
}

fn from_compressed(image: &CompressedImage<'_>) -> Result<(u32, u32, Readings)> {
    let format = image.format.to_ascii_lowercase();
    if format.contains("compresseddepth") {
        return compressed_depth::decode(image.format, image.data);
    }
    let decoded = from_file(image.data).map_err(|error| error.at(quoted(image.format)))?;
    let was_wide = ["16uc1", "32fc1", "mono16"].iter().any(|wide| format.starts_with(wide));
    if was_wide && matches!(decoded.2, Readings::Bytes(_)) {
        return Err(not_depth(format!("{}, which was cut to 8 bits,", quoted(image.format))));
    }
    Ok(decoded)
}

fn from_file(bytes: &[u8]) -> Result<(u32, u32, Readings)> {
    if file::format(bytes) == Some(ImageFormat::Jpeg) {
        return Err(not_depth("a JPEG"));
    }
    let picture = DynamicImage::from_decoder(file::open(bytes)?).map_err(file::failure)?;
    let (width, height) = (picture.width(), picture.height());
    // `image` stretches a PGM's samples from its stated maximum to the full range.
    let stated = PnmDecoder::new(Cursor::new(bytes)).ok().map(|pgm| pgm.header().maximal_sample());
    let restore =
        |value: u32, full: u32| stated.map_or(value, |top| (value * top + full / 2) / full);
    let readings = match (picture, stated_unit(bytes)) {
        (DynamicImage::ImageLuma16(grey), Some(unit)) => {
            Readings::Metres(grey.iter().map(|&units| from_units(units, unit)).collect())
        }
        (DynamicImage::ImageLuma16(grey), None) => {
            Readings::Words(grey.iter().map(|&word| restore(word.into(), 65535) as u16).collect())
        }
        (DynamicImage::ImageLuma8(grey), _) => {
            Readings::Bytes(grey.iter().map(|&byte| restore(byte.into(), 255) as u8).collect())
        }
        _ => return Err(not_depth("a picture with more than one channel")),
    };
    Ok((width, height, readings))
}

fn stated_unit(bytes: &[u8]) -> Option<f32> {
    let reader = png::Decoder::new(Cursor::new(bytes)).read_info().ok()?;
    let texts = &reader.info().uncompressed_latin1_text;
    texts.iter().find(|text| text.keyword == UNIT_KEY)?.text.parse().ok()
}

fn from_units(units: u16, unit: f32) -> f32 {
    match units {
        0 => f32::NAN,
        1 => f32::NEG_INFINITY,
        u16::MAX => f32::INFINITY,
        _ => f32::from(units) * unit,
    }
}

fn to_units(metres: f32, unit: f32) -> u16 {
    match metres {
        f32::NEG_INFINITY => 1,
        f32::INFINITY => u16::MAX,
        _ if metres.is_nan() => 0,
        _ => ((metres / unit).round() as u16).clamp(2, u16::MAX - 1),
    }
}

/// A 16-bit grey PNG of millimetres, with 0 for no reading, 1 for too close and 65535 for
/// nothing in range. A view deeper than 65 m gets a coarser unit. The file states its unit, so
/// [`decode_depth`] reads it back alike under any scale.
pub fn depth_to_png(depth: &Depth) -> Result<Vec<u8>> {
    let farthest = depth.metres().iter().copied().filter(|at| at.is_finite()).fold(0.0, f32::max);
    let unit = MILLIMETRE.max(farthest / f32::from(u16::MAX - 1));
    let samples: Vec<u8> =
        depth.metres().iter().flat_map(|&at| to_units(at, unit).to_be_bytes()).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, depth.width() as u32, depth.height() as u32);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.set_compression(png::Compression::Fast);
    (encoder.add_text_chunk(UNIT_KEY.to_owned(), unit.to_string()))
        .and_then(|()| encoder.write_header()?.write_image_data(&samples))
        .or_fail(ErrorCode::Internal, "cannot encode depth as PNG")?;
    Ok(file)
}
