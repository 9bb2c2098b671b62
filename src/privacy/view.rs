//! The pictures that the detector is shown in place of the camera's: brighter, and smaller.

use std::borrow::Cow;

use image::RgbImage;

/// How many times smaller [`reduced`] makes each side.
pub(super) const REDUCTION: usize = 3;

/// A picture with this range of levels and a median this far above black is left as it is.
const AMPLE_RANGE: f32 = 128.0;
const AMPLE_MEDIAN: f32 = 20.0;

/// From this gain in the shadows on, sensor noise outweighs the finest detail.
const NOISY_GAIN: f32 = 4.0;

/// Stretches a dark or washed-out picture, and lifts the shadows of one with a lamp or a window.
pub(super) fn exposed(picture: &RgbImage) -> Cow<'_, RgbImage> {
    let [black, median, white] = percentiles(picture, [1, 50, 99]);
    if white - black >= AMPLE_RANGE && median - black >= AMPLE_MEDIAN {
        return Cow::Borrowed(picture);
    }
    let gain = (AMPLE_RANGE / (white - black)).clamp(1.0, 16.0);
    let lift = (50.0 / ((median - black) * gain)).clamp(1.0, 4.0);
    let curve: [u8; 256] = std::array::from_fn(|level| {
        let linear = ((level as f32 - black) * gain).clamp(0.0, 255.0);
        (lift * linear / (1.0 + (lift - 1.0) * linear / 255.0)) as u8
    });
    let mut bright = picture.clone();
    if gain * lift >= NOISY_GAIN {
        smooth(&mut bright);
    }
    bright.iter_mut().for_each(|sample| *sample = curve[usize::from(*sample)]);
    Cow::Owned(bright)
}

fn percentiles(picture: &RgbImage, percents: [usize; 3]) -> [f32; 3] {
    // Coprime with 3, so that all channels are sampled.
    const STRIDE: usize = 23;
    let mut counts = [0; 256];
    picture.iter().step_by(STRIDE).for_each(|&sample| counts[usize::from(sample)] += 1);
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

/// Each pixel the mean of a square of the picture's. A ragged edge repeats its last pixel.
pub(super) fn reduced(picture: &RgbImage) -> RgbImage {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let (across, down) = (width.div_ceil(REDUCTION), height.div_ceil(REDUCTION));
    let mut small = RgbImage::new(across as u32, down as u32);
    let mut sums = vec![0_u16; 3 * width];
    for (y, target) in small.chunks_exact_mut(3 * across).enumerate() {
        sums.fill(0);
        for row in (0..REDUCTION).map(|row| (y * REDUCTION + row).min(height - 1)) {
            let source = &picture.as_raw()[3 * width * row..];
            sums.iter_mut().zip(source).for_each(|(sum, &sample)| *sum += u16::from(sample));
        }
        let columns = sums.as_chunks::<3>().0;
        for (x, pixel) in target.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let mut total = [0; 3];
            for column in (0..REDUCTION).map(|at| columns[(x * REDUCTION + at).min(width - 1)]) {
                total = [total[0] + column[0], total[1] + column[1], total[2] + column[2]];
            }
            *pixel = total.map(|sum| (sum / (REDUCTION * REDUCTION) as u16) as u8);
        }
    }
    small
}
