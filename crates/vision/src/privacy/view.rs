//! Other views of a picture: brighter for the detector, and smaller.

use std::borrow::Cow;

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

/// Whether in each square of 16 pixels a side, one colour covers an eighth or more.
pub(super) fn is_flat(picture: &RgbImage) -> bool {
    const SIDE: usize = 16;
    const LEAST: usize = SIDE * SIDE / 8;
    let (pixels, width) = (picture.as_raw().as_chunks::<3>().0, picture.width() as usize);
    let mut square = Vec::with_capacity(SIDE * SIDE);
    pixels.chunks_exact(SIDE * width).all(|band| {
        (0..width / SIDE).all(|column| {
            square.clear();
            band.chunks_exact(width).for_each(|row| square.extend(&row[column * SIDE..][..SIDE]));
            let first: [u8; 3] = square[0];
            square.iter().filter(|pixel| **pixel == first).nth(LEAST).is_some() || {
                square.sort_unstable();
                square.windows(LEAST).any(|run| run[0] == run[LEAST - 1])
            }
        })
    })
}

/// Each pixel the mean of those that it covers. A side that grows repeats its pixels.
pub(super) fn resized(picture: &RgbImage, across: u32, down: u32) -> RgbImage {
    match picture.dimensions() {
        size if size == (2 * across, 2 * down) => divided::<2>(picture),
        size if size == (4 * across, 4 * down) => divided::<4>(picture),
        _ => averaged(picture, across, down),
    }
}

/// The usual reductions, in loops over 16-bit sums that the compiler turns into vector instructions.
fn divided<const BY: usize>(picture: &RgbImage) -> RgbImage {
    let (length, count) = (3 * picture.width() as usize, (BY * BY) as u16);
    let mut result = RgbImage::new(picture.width() / BY as u32, picture.height() / BY as u32);
    let (mut sums, mut totals) = (vec![0_u16; length + 3 * BY], vec![0_u16; length]);
    for (target, rows) in
        result.chunks_exact_mut(length / BY).zip(picture.chunks_exact(BY * length))
    {
        sums.fill(0);
        for row in rows.chunks_exact(length) {
            sums.iter_mut().zip(row).for_each(|(sum, &sample)| *sum += u16::from(sample));
        }
        // A total for every sample, of which the first pixel's in each square are kept.
        totals.fill(count / 2);
        for shift in 0..BY {
            totals.iter_mut().zip(&sums[3 * shift..]).for_each(|(total, sum)| *total += sum);
        }
        for (pixel, square) in target.as_chunks_mut().0.iter_mut().zip(totals.chunks_exact(3 * BY))
        {
            *pixel = [square[0], square[1], square[2]].map(|total| (total / count) as u8);
        }
    }
    result
}

fn averaged(picture: &RgbImage, across: u32, down: u32) -> RgbImage {
    let spans = |from: u32, to: u32| {
        let edge = move |index: u32| (u64::from(index) * u64::from(from) / u64::from(to)) as usize;
        (0..to).map(move |index| edge(index)..edge(index + 1).max(edge(index) + 1))
    };
    let length = 3 * picture.width() as usize;
    let columns: Vec<_> = spans(picture.width(), across).collect();
    let mut result = RgbImage::new(across, down);
    let mut sums = vec![0_u32; length];
    for (target, rows) in
        result.chunks_exact_mut(3 * across as usize).zip(spans(picture.height(), down))
    {
        sums.fill(0);
        for row in picture.as_raw()[rows.start * length..rows.end * length].chunks_exact(length) {
            sums.iter_mut().zip(row).for_each(|(sum, &sample)| *sum += u32::from(sample));
        }
        for (pixel, columns) in target.as_chunks_mut::<3>().0.iter_mut().zip(&columns) {
            let add = |total: [i64; 3], sum: &[u32; 3]| {
                [0, 1, 2].map(|at| total[at] + i64::from(sum[at]))
            };
            let total = sums.as_chunks().0[columns.clone()].iter().fold([0; 3], add);
            let share = 1.0 / (rows.len() * columns.len()) as f32;
            *pixel = total.map(|sum| (sum as f32 * share + 0.5) as u8);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reduction_gives_the_same_pixels() {
        let shade = |x: u32, y: u32| [x * 37 + y * y, 255, x * y * 11].map(|level| level as u8);
        let picture = RgbImage::from_fn(44, 12, |x, y| shade(x, y).into());
        assert_eq!(divided::<2>(&picture), averaged(&picture, 22, 6));
        assert_eq!(divided::<4>(&picture), averaged(&picture, 11, 3));
    }
}
