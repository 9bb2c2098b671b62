//! Colour from the raw encodings of a ROS 2 `Image`.

use evaps_core::error::{Error, Result};
use image::{DynamicImage, ImageBuffer, Pixel};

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
fn rgb<T: Copy>(raster: &Raster<'_>, mut samples: Vec<T>) -> Vec<T> {
    let Raster { width, height, .. } = *raster;
    match raster.layout {
        Layout::Colour { channels: 3, red: 0 } => samples,
        Layout::Colour { channels: 3, .. } => {
            samples.as_chunks_mut::<3>().0.iter_mut().for_each(|pixel| pixel.swap(0, 2));
            samples
        }
        Layout::Colour { channels, red } => {
            let pixels = samples.chunks_exact(channels);
            pixels
                .map(|pixel| [pixel[red], pixel[1], pixel[2 - red]])
                .collect::<Vec<_>>()
                .into_flattened()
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
    from_yuv(raster, |row, [ys, us, vs]| {
        let pairs =
            ys.as_chunks_mut().0.iter_mut().zip(us.as_chunks_mut().0).zip(vs.as_chunks_mut().0);
        for (((y, u), v), &bytes) in pairs.zip(raster.data[raster.main.row(row)].as_chunks().0) {
            let word = u32::from_le_bytes(bytes);
            let (lumas, chromas) = (word >> (8 * luma), word >> (8 - 8 * luma));
            *y = [lumas as u8, (lumas >> 16) as u8];
            (*u, *v) = ([chromas as u8; 2], [(chromas >> 16) as u8; 2]);
        }
    })
}

fn semi_planar(raster: &Raster<'_>, chroma: Plane, shared: usize, v_first: bool) -> Vec<u8> {
    from_yuv(raster, |row, [ys, us, vs]| {
        ys[..raster.width].copy_from_slice(&raster.data[raster.main.row(row)]);
        let (firsts, seconds) = if v_first { (vs, us) } else { (us, vs) };
        let (pairs, shift) = (raster.data[chroma.row(row / shared)].as_chunks().0, shared.ilog2());
        for (x, (first, second)) in firsts.iter_mut().zip(seconds).take(raster.width).enumerate() {
            [*first, *second] = pairs[x >> shift];
        }
    })
}

fn each_pixel<T>(raster: &Raster<'_>, pixel: impl Fn(usize, usize) -> [T; 3]) -> Vec<T> {
    let mut pixels = Vec::with_capacity(raster.width * raster.height);
    for y in 0..raster.height {
        pixels.extend((0..raster.width).map(|x| pixel(x, y)));
    }
    pixels.into_flattened()
}

/// ITU-R BT.601 with luma from 16 to 235, as cameras send it. `read` spreads a row over a Y, a U
/// and a V for each pixel, which with 16-bit sums lets the compiler convert eight at once. The
/// crate `yuv` would save 0.1 ms a frame, and add over a minute to each build.
fn from_yuv(raster: &Raster<'_>, read: impl Fn(usize, &mut [Vec<u8>; 3])) -> Vec<u8> {
    let mut pixels = Vec::with_capacity(raster.width * raster.height);
    let mut planes = [(); 3].map(|()| vec![0; raster.width.next_multiple_of(2)]);
    let narrow = |sixty_fourths: i16| (sixty_fourths >> 6).clamp(0, 255) as u8;
    for row in 0..raster.height {
        read(row, &mut planes);
        let [ys, us, vs] = &mut planes;
        for ((y, u), v) in ys.iter_mut().zip(&mut *us).zip(&mut *vs) {
            let luma = (u16::from(*y) * 149 / 2) as i16 - 1160;
            let (blue, red) = (i16::from(*u) - 128, i16::from(*v) - 128);
            *y = narrow(luma + 102 * red);
            *u = narrow(luma - 25 * blue - 52 * red);
            *v = narrow(luma.saturating_add(129 * blue));
        }
        let rgb = ys[..raster.width].iter().zip(&*us).zip(&*vs);
        pixels.extend(rgb.map(|((&red, &green), &blue)| [red, green, blue]));
    }
    pixels.into_flattened()
}
