//! Colour from the raw encodings of a ROS 2 `Image`.

use image::{DynamicImage, ImageBuffer, Pixel};

use crate::error::{Error, Result};
use crate::frame::raster::{Layout, Plane, Raster};

pub(super) fn decode(raster: &Raster<'_>) -> Result<DynamicImage> {
    let picture = match (raster.layout, raster.chroma, raster.sample_bytes) {
        (Layout::Float, ..) => {
            return Err(Error::bad_input("a 32FC1 Image is depth; send it to the depth input"));
        }
        (Layout::Yuv422 { luma }, ..) => {
            buffer(raster, yuv422(raster, luma)).map(DynamicImage::ImageRgb8)
        }
        (Layout::SemiPlanar { shared, v_first }, Some(chroma), _) => {
            buffer(raster, semi_planar(raster, chroma, shared, v_first))
                .map(DynamicImage::ImageRgb8)
        }
        (Layout::Grey, _, 1) => buffer(raster, raster.bytes()).map(DynamicImage::ImageLuma8),
        (Layout::Grey, ..) => buffer(raster, raster.words()).map(DynamicImage::ImageLuma16),
        (_, _, 1) => buffer(raster, rgb(raster, raster.bytes())).map(DynamicImage::ImageRgb8),
        _ => buffer(raster, rgb(raster, raster.words())).map(DynamicImage::ImageRgb16),
    };
    picture.ok_or_else(|| Error::internal("a picture's size and samples disagree"))
}

fn buffer<P: Pixel>(
    raster: &Raster<'_>,
    samples: Vec<P::Subpixel>,
) -> Option<ImageBuffer<P, Vec<P::Subpixel>>> {
    ImageBuffer::from_raw(raster.width as u32, raster.height as u32, samples)
}

/// Puts interleaved or mosaic samples in red, green, blue order.
fn rgb<T: Copy>(raster: &Raster<'_>, samples: Vec<T>) -> Vec<T> {
    let Raster { width, height, .. } = *raster;
    match raster.layout {
        Layout::Colour { channels: 3, red: 0 } => samples,
        Layout::Colour { channels, red } => {
            let pixels = samples.chunks_exact(channels);
            pixels.map(|pixel| [pixel[red], pixel[1], pixel[2 - red]]).collect::<Vec<_>>().concat()
        }
        // Each cell is read alone: interpolating between cells would carry a face past its mask.
        Layout::Bayer { red: (red_x, red_y) } => each_pixel(raster, |x, y| {
            let at = |column: usize, row: usize| {
                samples[(y & !1 | row).min(height - 1) * width + (x & !1 | column).min(width - 1)]
            };
            let green_x = if y & 1 == red_y { 1 - red_x } else { red_x };
            [at(red_x, red_y), at(green_x, y & 1), at(1 - red_x, 1 - red_y)]
        }),
        _ => Vec::new(),
    }
}

fn yuv422(raster: &Raster<'_>, luma: usize) -> Vec<u8> {
    each_pixel(raster, |x, y| {
        let pair = &raster.data[y * raster.main.step + x / 2 * 4..][..4];
        from_yuv(pair[luma + x % 2 * 2], pair[1 - luma], pair[3 - luma])
    })
}

fn semi_planar(raster: &Raster<'_>, chroma: Plane, shared: usize, v_first: bool) -> Vec<u8> {
    let (u, shift) = (usize::from(v_first), shared.ilog2());
    each_pixel(raster, |x, y| {
        let pair = &raster.data[chroma.row(y >> shift).start + (x >> shift) * 2..][..2];
        from_yuv(raster.data[y * raster.main.step + x], pair[u], pair[1 - u])
    })
}

fn each_pixel<T>(raster: &Raster<'_>, pixel: impl Fn(usize, usize) -> [T; 3]) -> Vec<T> {
    let mut pixels = Vec::with_capacity(raster.width * raster.height);
    for y in 0..raster.height {
        pixels.extend((0..raster.width).map(|x| pixel(x, y)));
    }
    pixels.into_flattened()
}

/// ITU-R BT.601 with luma from 16 to 235, as cameras send it.
fn from_yuv(y: u8, u: u8, v: u8) -> [u8; 3] {
    let (y, u, v) = (298 * (i32::from(y) - 16) + 128, i32::from(u) - 128, i32::from(v) - 128);
    [y + 409 * v, y - 100 * u - 208 * v, y + 516 * u].map(|value| (value >> 8).clamp(0, 255) as u8)
}
