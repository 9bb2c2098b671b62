//! Rectangles: where a face is thought to be, and the pixels that are covered for it.

use super::Rotation;

/// A rectangle by its centre and size, in pixels. It may reach past the picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Region {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

/// Covered pixels, inside the picture. Serialized as `[x, y, width, height]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(into = "[u32; 4]")]
pub struct Mask {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl From<Mask> for [u32; 4] {
    fn from(mask: Mask) -> Self {
        [mask.x, mask.y, mask.width, mask.height]
    }
}

impl Region {
    pub fn area(self) -> f32 {
        self.width * self.height
    }

    /// The area that two regions share.
    pub fn overlap(self, other: Self) -> f32 {
        let shared = |apart: f32, one: f32, two: f32| {
            ((one + two) / 2.0 - apart.abs()).min(one).min(two).max(0.0)
        };
        shared(self.x - other.x, self.width, other.width)
            * shared(self.y - other.y, self.height, other.height)
    }

    pub fn is_inside(self, (across, down): (f32, f32)) -> bool {
        2.0 * self.x.min(across - self.x) >= self.width
            && 2.0 * self.y.min(down - self.y) >= self.height
    }

    pub fn distance(self, other: Self) -> f32 {
        (self.x - other.x).hypot(self.y - other.y)
    }

    pub fn moved(self, (right, down): (f32, f32)) -> Self {
        Self { x: self.x + right, y: self.y + down, ..self }
    }

    /// Larger about the same centre.
    pub fn grown(self, factor: f32) -> Self {
        Self { width: self.width * factor, height: self.height * factor, ..self }
    }

    /// Larger by so many pixels on each side.
    pub fn padded(self, pixels: f32) -> Self {
        Self { width: self.width + 2.0 * pixels, height: self.height + 2.0 * pixels, ..self }
    }

    /// The square on the longer side.
    pub fn squared(self) -> Self {
        let side = self.width.max(self.height);
        Self { width: side, height: side, ..self }
    }

    /// The same place in a picture so many times as wide and as tall.
    pub fn scaled(self, (wide, tall): (f32, f32)) -> Self {
        let Self { x, y, width, height } = self;
        Self { x: x * wide, y: y * tall, width: width * wide, height: height * tall }
    }

    /// The smallest region that holds both.
    pub fn joined(self, other: Self) -> Self {
        let span = |one: f32, one_size: f32, two: f32, two_size: f32| {
            let low = (one - one_size / 2.0).min(two - two_size / 2.0);
            let high = (one + one_size / 2.0).max(two + two_size / 2.0);
            (low.midpoint(high), high - low)
        };
        let (x, width) = span(self.x, self.width, other.x, other.width);
        let (y, height) = span(self.y, self.height, other.y, other.height);
        Self { x, y, width, height }
    }

    /// From a turned picture back to the unturned one, whose size is given.
    pub fn unturned(self, rotation: Rotation, (across, down): (f32, f32)) -> Self {
        let Self { x, y, width, height } = self;
        match rotation {
            Rotation::None => self,
            Rotation::Quarter => Self { x: y, y: down - x, width: height, height: width },
            Rotation::Half => Self { x: across - x, y: down - y, width, height },
            Rotation::ThreeQuarters => Self { x: across - y, y: x, width: height, height: width },
        }
    }

    /// The pixels to cover, if any are in the picture. Edges move out to even coordinates, so that
    /// no Bayer cell or shared chroma sample is half under a mask.
    pub fn mask(self, (across, down): (u32, u32)) -> Option<Mask> {
        let span = |centre: f32, size: f32, limit: u32| {
            let even = |half: f32| ((half * 2.0) as u32).min(limit);
            let low = even(((centre - size / 2.0) / 2.0).floor());
            let high = even(((centre + size / 2.0) / 2.0).ceil());
            (high > low).then(|| (low, high - low))
        };
        let (x, width) = span(self.x, self.width, across)?;
        let (y, height) = span(self.y, self.height, down)?;
        Some(Mask { x, y, width, height })
    }
}
