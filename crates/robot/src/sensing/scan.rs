//! A laser's scan, and what its driver means by the readings that are no distance.

use evaps_core::domain::robot::NoReturn;
use evaps_core::error::{Error, Result};
use evaps_wire::ros::LaserScan;
use serde::{Deserialize, Serialize};

use super::sample::frame_name;

/// Drivers send their error codes as distances under this many metres.
const ERROR_CODES: f32 = 0.02;
/// Dropouts come singly, and free space is at least this many degrees wide.
const FREE_SPACE_DEGREES: f32 = 8.0;
/// Fewer beams than this under the laser's minimum are dust on its window.
const TOO_NEAR_BEAMS: usize = 3;
/// A gap beside a surface within this many times the minimum is that surface, nearer still.
const NEARLY_TOO_NEAR: f32 = 1.2;

/// Angles are radians, anticlockwise from the laser's forward axis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scan {
    pub frame: String,
    pub first_angle: f32,
    pub step: f32,
    pub least: f32,
    pub most: f32,
    /// As they were sent.
    pub ranges: Vec<f32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Beam {
    Echo,
    TooNear,
    Blank(NoReturn),
}

impl Scan {
    pub(super) fn new(scan: LaserScan<'_>) -> Result<Self> {
        if !(scan.angle_min.is_finite() && scan.angle_increment.is_finite()) {
            return Err(Error::bad_input("the scan's angles are not numbers"));
        }
        Ok(Self {
            frame: frame_name(scan.header.frame_id),
            first_angle: scan.angle_min,
            step: scan.angle_increment,
            least: scan.range_min,
            most: scan.range_max,
            ranges: scan.ranges,
        })
    }

    pub(super) fn angle(&self, beam: usize) -> f32 {
        self.first_angle + beam as f32 * self.step
    }

    /// The driver's habit, given what earlier scans showed of it. One that ever sends +∞ follows
    /// REP 117, and its other blanks are failed readings.
    pub(super) fn habit(&self, earlier: Option<NoReturn>) -> Option<NoReturn> {
        if earlier == Some(NoReturn::Infinity) || !self.has_echo() {
            return earlier;
        }
        if self.ranges.contains(&f32::INFINITY) {
            return Some(NoReturn::Infinity);
        }
        let is_wide =
            |beams: usize| beams as f32 * self.step.abs().to_degrees() >= FREE_SPACE_DEGREES;
        earlier.or_else(|| {
            self.runs().find_map(|(beam, run)| match beam {
                Beam::Blank(habit) if run.len() > 2 && is_wide(run.len()) => Some(habit),
                _ => None,
            })
        })
    }

    /// Metres for each beam, as in REP 117: NaN is no reading, −∞ too near to measure, and +∞
    /// nothing in range.
    pub(super) fn metres(&self, habit: Option<NoReturn>, open_ground: bool) -> Result<Vec<f32>> {
        if !open_ground && !self.has_echo() {
            return Err(Error::bad_input(
                "no beam of the scan has an echo, as when a laser is dead; on open ground, set \
                 `open_ground = true`",
            ));
        }
        let mut metres = self.ranges.clone();
        let is_near = |metres: Option<f32>| {
            metres.is_some_and(|it| (ERROR_CODES..NEARLY_TOO_NEAR * self.least).contains(&it))
        };
        for (beam, run) in self.runs() {
            let (width, edges) = self.extent(beam, &run);
            let is_wide = width >= TOO_NEAR_BEAMS;
            let meaning = match beam {
                Beam::Echo => continue,
                Beam::TooNear if is_wide => continue,
                Beam::TooNear => f32::NAN,
                _ if is_wide && edges.into_iter().all(is_near) => f32::NEG_INFINITY,
                Beam::Blank(sent) if sent == NoReturn::Infinity || Some(sent) == habit => {
                    f32::INFINITY
                }
                Beam::Blank(_) => f32::NAN,
            };
            metres[run].fill(meaning);
        }
        Ok(metres)
    }

    /// How many beams a run has, and the readings on either side. In a whole turn it may go on past
    /// the scan's seam, which many a laser has straight ahead.
    fn extent(&self, beam: Beam, run: &std::ops::Range<usize>) -> (usize, [Option<f32>; 2]) {
        let is_turn = (self.ranges.len() + 2) as f32 * self.step.abs() >= std::f32::consts::TAU;
        let (before, after) = (&self.ranges[..run.start], &self.ranges[run.end..]);
        let past_seam = |other_end| if is_turn { other_end } else { &[][..] };
        let mut width = run.len();
        let mut is_edge = |metres: &&f32| {
            let is_same = self.beam(**metres) == beam;
            width += usize::from(is_same);
            !is_same
        };
        let first = past_seam(after).iter().chain(before).rfind(&mut is_edge).copied();
        let last = after.iter().chain(past_seam(before)).find(is_edge).copied();
        (width, [first, last])
    }

    fn has_echo(&self) -> bool {
        self.ranges.iter().any(|metres| !matches!(self.beam(*metres), Beam::Blank(_)))
    }

    fn beam(&self, metres: f32) -> Beam {
        match metres {
            f32::NEG_INFINITY => Beam::Echo,
            f32::INFINITY => Beam::Blank(NoReturn::Infinity),
            _ if metres.is_nan() => Beam::Blank(NoReturn::NotANumber),
            _ if metres > self.most => Beam::Blank(NoReturn::PastMaximum),
            _ if metres < ERROR_CODES => Beam::Blank(NoReturn::Zero),
            _ if metres < self.least => Beam::TooNear,
            _ => Beam::Echo,
        }
    }

    /// Each stretch of beams of one kind.
    fn runs(&self) -> impl Iterator<Item = (Beam, std::ops::Range<usize>)> {
        let runs = self.ranges.chunk_by(|one, next| self.beam(*one) == self.beam(*next));
        runs.scan(0, |end, run| {
            *end += run.len();
            Some((self.beam(run[0]), *end - run.len()..*end))
        })
    }
}
