//! Other views of a picture: brighter for the detector, and smaller.

use std::borrow::Cow;

use evaps_core::picture::size_within;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::{ImageBuffer, Rgb, RgbImage};

/// A picture with this range of levels is left as it is.
const AMPLE_RANGE: f32 = 128.0;

/// The network finds faces unaided down to a median about this far above black.
const DEEP_SHADOW: f32 = 12.0;
const SHADOW_GAIN: f32 = 6.0;

/// From this gain on, sensor noise outweighs the finest detail.
const NOISY_GAIN: f32 = 3.0;

/// Where a 16-bit picture's white goes. The rest is left for highlights.
const NARROW_WHITE: f32 = 192.0;

/// Coprime with 3 and the usual widths, so that the samples take in all channels and columns.
const SAMPLE_EVERY: usize = 37;

/// Eight bits that span the levels in use. An infrared camera's faces may lie in the lowest
/// hundredth of its range, beside reflectors that saturate it, and a thermal one's far above zero.
/// A picture with a small part far brighter than the rest comes a second time, for that part.
pub(super) fn narrowed(wide: &ImageBuffer<Rgb<u16>, Vec<u16>>) -> Vec<RgbImage> {
    let mut levels: Vec<u16> = wide.iter().step_by(SAMPLE_EVERY).copied().collect();
    let saturated = levels.iter().max().copied().unwrap_or_default();
    levels.retain(|level| (1..saturated).contains(level));
    levels.sort_unstable();
    let per_mille = |share: usize| levels.get(levels.len() * share / 1000).copied();
    let black = per_mille(10).unwrap_or(0);
    let [most, brightest] = [990, 999].map(|share| {
        (NARROW_WHITE / f32::from(per_mille(share).unwrap_or(saturated) - black)).min(1.0)
    });
    let narrow = |gain: f32| {
        let mut narrow = RgbImage::new(wide.width(), wide.height());
        for (byte, word) in narrow.iter_mut().zip(wide.iter()) {
            *byte = (f32::from(word.saturating_sub(black)) * gain) as u8;
        }
        narrow
    };
    [most].into_iter().chain((brightest < most / 2.0).then_some(brightest)).map(narrow).collect()
}

/// The picture, stretched if it is dark or washed out. One that is mostly deep shadow comes a
/// second time, brighter: beside a lamp, no one exposure shows both a lit face and an unlit one.
pub(super) fn exposures(picture: &RgbImage) -> impl Iterator<Item = Cow<'_, RgbImage>> {
    let [black, median, white] = percentiles(picture, [1, 50, 99]);
    let gain = (AMPLE_RANGE / (white - black)).clamp(1.0, 16.0);
    let in_shadow = (median - black) * gain < DEEP_SHADOW && gain < SHADOW_GAIN;
    let gains = [gain].into_iter().chain(in_shadow.then_some(gain * SHADOW_GAIN));
    gains.map(move |gain| {
        if gain <= 1.0 {
            return Cow::Borrowed(picture);
        }
        let curve: [u8; 256] = std::array::from_fn(|level| ((level as f32 - black) * gain) as u8);
        let mut bright = picture.clone();
        if gain >= NOISY_GAIN {
            smooth(&mut bright);
        }
        bright.iter_mut().for_each(|sample| *sample = curve[usize::from(*sample)]);
        Cow::Owned(bright)
    })
}

/// Pure black does not count: it is the border of a rectified or fisheye picture, not a shadow.
fn percentiles(picture: &RgbImage, percents: [usize; 3]) -> [f32; 3] {
    let mut counts = [0; 256];
    let sampled = picture.as_raw().as_chunks::<3>().0.iter().step_by(SAMPLE_EVERY);
    for &sample in sampled.filter(|pixel| **pixel != [0; 3]).flatten() {
        counts[usize::from(sample)] += 1;
    }
    (1..counts.len()).for_each(|level| counts[level] += counts[level - 1]);
    percents
        .map(|percent| counts.partition_point(|up_to| up_to * 100 < counts[255] * percent) as f32)
}

/// A binomial blur of five taps each way. The two pixels at each edge stay as they are.
fn smooth(picture: &mut RgbImage) {
    let row = 3 * picture.width() as usize;
    let blur = |samples: &mut [u8], source: &[u8], step: usize| {
        let Some(length) = samples.len().checked_sub(4 * step) else { return };
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|tap| &source[tap * step..][..length]);
        for (at, sample) in samples[2 * step..][..length].iter_mut().enumerate() {
            let outer = u16::from(a[at]) + u16::from(e[at]);
            let inner = u16::from(b[at]) + u16::from(d[at]);
            *sample = ((outer + 4 * inner + 6 * u16::from(c[at]) + 8) / 16) as u8;
        }
    };
    let mut source = picture.to_vec();
    blur(picture, &source, row);
    source.copy_from_slice(picture);
    for (samples, source) in picture.chunks_exact_mut(row).zip(source.chunks_exact(row)) {
        blur(samples, source, 3);
    }
}

/// Whether one colour, the same throughout, covers a quarter of each square of 16 pixels a side.
pub(super) fn has_background(picture: &RgbImage) -> bool {
    const SIDE: usize = 16;
    let (pixels, width) = (picture.as_raw().as_chunks::<3>().0, picture.width() as usize);
    let mut squares = pixels.chunks_exact(SIDE * width).flat_map(|band| {
        (0..width / SIDE).map(move |column| {
            band.chunks_exact(width).flat_map(move |row| &row[column * SIDE..][..SIDE])
        })
    });
    let Some(first) = squares.next() else { return true };
    let count = |colour: &[u8; 3]| first.clone().filter(|pixel| *pixel == colour).count();
    let background = first.clone().max_by_key(|colour| count(colour));
    [first.clone()].into_iter().chain(squares).all(|square| {
        square.filter(|pixel| Some(*pixel) == background).nth(SIDE * SIDE / 4).is_some()
    })
}

pub(super) fn within(picture: &RgbImage, side: usize) -> Cow<'_, RgbImage> {
    let size = (picture.width() as usize, picture.height() as usize);
    if size.0.max(size.1) <= side {
        return Cow::Borrowed(picture);
    }
    let (across, down) = size_within(size.0, size.1, side);
    Cow::Owned(resized(picture, across as u32, down as u32))
}

/// Each pixel the mean of those that it covers. A side that grows repeats its pixels.
pub(super) fn resized(picture: &RgbImage, across: u32, down: u32) -> RgbImage {
    let mut result = RgbImage::new(across, down);
    let source = TypedImageRef::<U8x3>::from_buffer(picture.width(), picture.height(), picture);
    let target = TypedImage::<U8x3>::from_buffer(across, down, &mut result);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Box));
    let sizes = "an `RgbImage` holds all of its pixels";
    let (source, mut target) = (source.expect(sizes), target.expect(sizes));
    Resizer::new().resize_typed(&source, &mut target, &options).expect("nothing is cropped");
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_pixel_is_the_mean_of_its_square_and_a_larger_one_repeats() {
        let picture = RgbImage::from_fn(4, 2, |x, y| [(40 * x + 20 * y) as u8, 255, 0].into());
        assert_eq!(*resized(&picture, 2, 1), [30, 255, 0, 110, 255, 0]);
        let doubled = RgbImage::from_fn(8, 4, |x, y| picture[(x / 2, y / 2)]);
        assert_eq!(resized(&picture, 8, 4), doubled);
    }
}
