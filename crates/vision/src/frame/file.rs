//! Opening picture files within bounds.

use std::io::Cursor;

use evaps_core::error::{Error, Result};
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::{MAX_PIXELS, check_size};

/// The format that a file's first bytes show, if it is one that we read.
pub fn format(bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled)
}

/// Reads a file's header, and no pixel.
pub(crate) fn open(bytes: &[u8]) -> Result<impl ImageDecoder + '_> {
    let format = format(bytes).ok_or_else(|| {
        Error::bad_input("it is not a picture that evaps reads: PNG, JPEG, PNM, BMP, TIFF or WebP")
    })?;
    if format == ImageFormat::Jpeg && !jpeg_ends(bytes) {
        let size = bytes.len();
        return Err(Error::bad_input(format!("the JPEG is cut off or damaged at {size} bytes")));
    }
    let mut limits = Limits::default();
    limits.max_alloc = Some(8 * MAX_PIXELS);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());
    let decoder = reader.into_decoder().map_err(failure)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    limits.reserve(decoder.total_bytes()).map_err(failure)?;
    Ok(decoder)
}

/// The decoder fills a cut-off JPEG with grey, and half a face would go unseen. Segments are
/// skipped up to the first scan, since an EXIF thumbnail has an end marker of its own.
fn jpeg_ends(bytes: &[u8]) -> bool {
    let mut rest = &bytes[2..];
    loop {
        rest = match rest {
            [0xff, 0xda, scans @ ..] => return memchr::memmem::rfind(scans, b"\xff\xd9").is_some(),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, after @ ..] => after,
            [] => return false,
        };
    }
}

pub(crate) fn failure(error: ImageError) -> Error {
    let cause = error.to_string();
    let cause = cause.trim_end();
    match error {
        ImageError::Limits(_) => Error::too_large(format!("the picture is too large: {cause}")),
        ImageError::Unsupported(_) => Error::bad_input(format!("{cause}; save it as PNG or JPEG")),
        _ => Error::bad_input(format!("the picture is cut off or damaged: {cause}")),
    }
}
