//! Distances all round the robot, whatever sensor measured them.

use std::sync::Arc;

use smallvec::SmallVec;

pub const BEARINGS: usize = 360;

/// Metres from the robot's centre, for each degree anticlockwise from straight ahead.
///
/// NaN is no reading, and +∞ nothing in range. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Ranges(Arc<[f32; BEARINGS]>);

/// Whole degrees anticlockwise from straight ahead, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sector {
    pub from: i16,
    pub to: i16,
}

/// How a sector's readings become one distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    /// The third nearest, so that a false echo or two decide nothing.
    Nearest,
    Median,
}

impl Statistic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nearest => "nearest",
            Self::Median => "median",
        }
    }
}

impl Sector {
    pub fn around(bearing: i16, half_width: i16) -> Self {
        Self { from: bearing - half_width, to: bearing + half_width }
    }

    pub fn bearing(self) -> i16 {
        (self.from + self.to) / 2
    }

    pub fn contains(self, degrees: f32) -> bool {
        (degrees - f32::from(self.from)).rem_euclid(360.0) <= f32::from(self.to - self.from)
    }

    /// The same sector on the robot's other side.
    #[must_use]
    pub fn mirrored(self) -> Self {
        Self { from: -self.to, to: -self.from }
    }
}

impl Ranges {
    pub fn new(metres: [f32; BEARINGS]) -> Self {
        Self(Arc::new(metres))
    }

    /// Whether both come from one message.
    pub fn is_same_scan(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn at(&self, degrees: i16) -> f32 {
        self.0[degrees.rem_euclid(BEARINGS as i16) as usize]
    }

    /// What was seen in a sector, as metres ahead and to the left.
    pub fn points(&self, sector: Sector) -> impl Iterator<Item = [f32; 2]> {
        (sector.from..=sector.to).filter_map(|degrees| {
            let metres = Some(self.at(degrees)).filter(|metres| metres.is_finite())?;
            let (sin, cos) = f32::from(degrees).to_radians().sin_cos();
            Some([metres * cos, metres * sin])
        })
    }

    /// `None` if under a third of the sector has a reading.
    pub fn measure(&self, sector: Sector, statistic: Statistic) -> Option<f32> {
        let all = (sector.from..=sector.to).map(|degrees| self.at(degrees));
        let expected = all.len();
        let mut valid: SmallVec<[f32; 64]> = all.filter(|metres| !metres.is_nan()).collect();
        if valid.is_empty() || 3 * valid.len() < expected {
            return None;
        }
        let middle = (valid.len() - 1) / 2;
        let rank = match statistic {
            Statistic::Nearest => middle.min(2),
            Statistic::Median => middle,
        };
        Some(*valid.select_nth_unstable_by(rank, f32::total_cmp).1)
    }
}
