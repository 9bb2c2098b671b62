//! From one message to one rule's number and verdict.

use evaps_core::domain::robot::{Frame, Measure, NoReturn, Range};
use evaps_core::error::{Error, Result};
use evaps_core::senses::Mounting;
use evaps_core::text;

use super::sample::{DepthFrame, Sample};
use super::scan::Scan;

/// What is known of a laser beside its scans.
#[derive(Clone, Copy, Default)]
pub(super) struct Laser {
    pub habit: Option<NoReturn>,
    pub open_ground: bool,
    pub mounting: Mounting,
}

/// What a rule makes of a message.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Judgement {
    pub holds: bool,
    pub number: f32,
}

impl Sample {
    /// `before` is the rule's last verdict, if that is still fresh. An error is the reason why the
    /// percept is unknown.
    pub(super) fn judge(
        &self,
        measure: &Measure,
        laser: &Laser,
        before: Option<bool>,
    ) -> Result<Judgement> {
        match (self, measure) {
            (Self::Unreadable(why), _) => Err(why.clone()),
            (Self::Depth(depth), Measure::Depth { x, y, range }) => {
                judge_range(region(depth, *x, *y), range, before)
            }
            (Self::Scan(scan), Measure::Scan { angles, frame, no_return, open_ground, range }) => {
                let metres =
                    scan.metres(no_return.or(laser.habit), *open_ground || laser.open_ground)?;
                let axes = Some(&laser.mounting).filter(|_| *frame == Some(Frame::Base));
                judge_range(sector(scan, &metres, axes, *angles)?, range, before)
            }
            (Self::Detections(found), Measure::Detections { class, min_score, hysteresis }) => {
                let class = text::fold(class);
                let scores = found.iter().filter(|it| text::fold(&it.class) == class);
                let best = scores.map(|it| it.score).reduce(f32::max);
                if best.is_some_and(f32::is_nan) {
                    return Err(Error::bad_input("the detection's score is not a number"));
                }
                let needed = min_score - if before == Some(true) { *hysteresis } else { 0.0 };
                Ok(Judgement {
                    holds: best.is_some_and(|best| best >= needed),
                    number: best.unwrap_or(0.0),
                })
            }
            (Self::Bool(holds), Measure::Bool) => {
                Ok(Judgement { holds: *holds, number: f32::from(*holds) })
            }
            _ => Err(Error::bad_input("it was recorded as another kind of sensor")),
        }
    }
}

/// The readings of a region or a sector, and how many there would be if none were missing.
struct Distances {
    valid: Vec<f32>,
    expected: usize,
}

fn region(depth: &DepthFrame, x: [f32; 2], y: [f32; 2]) -> Distances {
    let pixels = |[from, to]: [f32; 2], size: usize| {
        let first = ((from * size as f32).round() as usize).min(size - 1);
        first..((to * size as f32).round() as usize).clamp(first + 1, size)
    };
    let (columns, rows) = (pixels(x, depth.size()[0]), pixels(y, depth.size()[1]));
    let expected = columns.len() * rows.len();
    let readings =
        rows.flat_map(|row| columns.clone().map(move |column| depth.metres(column, row)));
    Distances { valid: readings.filter(|metres| !metres.is_nan()).collect(), expected }
}

/// With a `mounting`, the angles count from the robot's forward axis.
fn sector(
    scan: &Scan,
    metres: &[f32],
    mounting: Option<&Mounting>,
    [from, to]: [f32; 2],
) -> Result<Distances> {
    /// So that a beam on the sector's edge is not lost to rounding.
    const SLACK: f32 = 0.01;
    let step = scan.step.to_degrees();
    let inside = |index: usize| {
        let own = scan.first_angle.to_degrees() + index as f32 * step;
        let angle = mounting.map_or(own, |mounting| {
            let (sin, cos) = own.to_radians().sin_cos();
            let [x, y, _] = mounting.direction([cos, sin, 0.0]);
            y.atan2(x).to_degrees()
        });
        (angle - from + SLACK).rem_euclid(360.0) <= to - from + 2.0 * SLACK
    };
    let beams = metres.iter().enumerate().filter(|(index, _)| inside(*index));
    let beams: Vec<f32> = beams.map(|(_, metres)| *metres).collect();
    if beams.is_empty() {
        return Err(Error::bad_input(format!("the scan has no beam from {from}° to {to}°")));
    }
    // The part of the sector that the scan does not sweep counts as missing.
    let expected = beams.len().max(((to - from) / step.abs()) as usize);
    let valid = beams.into_iter().filter(|metres| !metres.is_nan());
    Ok(Distances { valid: valid.collect(), expected })
}

/// Few readings can show that something is near. Only enough of them can show that nothing is.
fn judge_range(distances: Distances, range: &Range, before: Option<bool>) -> Result<Judgement> {
    let Distances { mut valid, expected } = distances;
    let share = valid.len() as f32 / expected as f32;
    let too_few = || {
        let (found, needed) = (share * 100.0, range.min_valid * 100.0);
        Error::bad_input(format!(
            "{found:.0}% of the region has a reading, and it takes {needed:.0}%"
        ))
    };
    let last = valid.len().checked_sub(1).ok_or_else(too_few)?;
    let rank = ((range.percentile / 100.0 * last as f32) as usize).min(last);
    let metres = *valid.select_nth_unstable_by(rank, f32::total_cmp).1;
    let was_far = before == Some(range.holds_when_far);
    let edge = range.limit + if was_far { 0.0 } else { range.hysteresis };
    let near = valid.iter().filter(|metres| **metres <= edge).count();
    if share < range.min_valid && near as f32 <= range.percentile / 100.0 * expected as f32 {
        return Err(too_few());
    }
    Ok(Judgement { holds: (metres > edge) == range.holds_when_far, number: metres })
}
