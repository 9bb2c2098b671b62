//! One channel of wide samples, before it is known whether they are distances or brightness.

use evaps_core::error::Result;

use super::depth_codec::{Readings, readings};
use super::{Payload, check_size};

/// Two samples differ if they are further apart than this share.
const STEP: f32 = 0.03;

/// Surfaces are smooth but for their edges. Under 4% of the samples of a Kinect's depth differ from
/// the next but one, and 15% to 90% of a photograph's.
const MOST_STEPS: f32 = 0.1;

/// Has no `Debug`, so that it cannot reach a log.
pub(crate) struct Levels {
    pub width: u32,
    pub height: u32,
    /// As they were sent, row by row.
    pub values: Vec<f32>,
    /// They came as `compressedDepth`, which evaps does not write.
    pub is_compressed_depth: bool,
}

impl Levels {
    pub fn new(width: u32, height: u32, values: Vec<f32>) -> Result<Self> {
        check_size(width, height)?;
        Ok(Self { width, height, values, is_compressed_depth: false })
    }

    /// `None` for any message that could not be depth.
    pub fn of_message(message: &[u8]) -> Option<Self> {
        let payload = Payload::sniff(message).ok()?;
        let format = match &payload {
            Payload::Compressed(image) => image.format.to_ascii_lowercase(),
            _ => String::new(),
        };
        let (width, height, readings) = readings(payload).ok()?;
        let values = match readings {
            Readings::Bytes(_) => return None,
            Readings::Words(words) => words.into_iter().map(f32::from).collect(),
            Readings::Metres(metres) => metres,
        };
        Some(Self {
            width,
            height,
            values,
            is_compressed_depth: format.contains("compresseddepth"),
        })
    }

    /// Whether it varies as distances do.
    pub fn is_smooth(&self) -> bool {
        self.varies_slowly(|one, other| one.abs().max(other.abs()))
    }

    /// Whether it varies as brightness does, within its own range. A thermal camera's levels lie
    /// so far above zero that they seem smooth, and so do those of a bare wall's depth.
    pub fn is_shaded(&self) -> bool {
        let [low, high] = self.usual_range(10, f32::is_normal);
        !self.varies_slowly(|_, _| high - low)
    }

    /// The range of the values that `count`, without so many in a thousand at either end.
    pub(crate) fn usual_range(&self, per_mille: usize, count: fn(f32) -> bool) -> [f32; 2] {
        let mut usual: Vec<f32> =
            self.values.iter().step_by(7).copied().filter(|it| count(*it)).collect();
        usual.sort_unstable_by(f32::total_cmp);
        [per_mille, 1000 - per_mille]
            .map(|rank| usual.get(usual.len() * rank / 1000).copied().unwrap_or(0.0))
    }

    /// `scale` is what the difference of two samples is measured against.
    fn varies_slowly(&self, scale: impl Fn(f32, f32) -> f32) -> bool {
        let (mut pairs, mut steps) = (0, 0);
        for row in self.values.chunks_exact(self.width as usize).step_by(3) {
            for (one, other) in row.iter().zip(row.iter().skip(2)) {
                if one.is_normal() && other.is_normal() {
                    pairs += 1;
                    steps += u32::from((one - other).abs() > STEP * scale(*one, *other));
                }
            }
        }
        steps as f32 <= MOST_STEPS * pairs as f32
    }
}
