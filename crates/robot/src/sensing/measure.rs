//! From one message to one rule's number and verdict.

use evaps_core::domain::robot::{Measure, Range, Role};
use evaps_core::error::{Error, Result};
use evaps_core::picture::Depth;
use evaps_core::text;
use evaps_vision::frame::decode_depth;
use evaps_wire::ros::{Bool, Detection2DArray, LaserScan};

/// A sensor's message, decoded once for all the rules that read it.
pub(super) enum Sample<'a> {
    Depth(Depth),
    Scan(LaserScan<'a>),
    Detections(Detection2DArray<'a>),
    Bool(bool),
}

/// What a rule makes of a message.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Judgement {
    pub holds: bool,
    pub number: f32,
}

impl<'a> Sample<'a> {
    pub(super) fn decode(role: Role, bytes: &'a [u8], depth_scale: Option<f32>) -> Result<Self> {
        Ok(match role {
            Role::Scan => Self::Scan(LaserScan::decode(bytes)?),
            Role::Detections => Self::Detections(Detection2DArray::decode(bytes)?),
            Role::Bool => Self::Bool(Bool::decode(bytes)?.0),
            _ => Self::Depth(decode_depth(bytes, depth_scale)?),
        })
    }

    /// `before` is the rule's last verdict, if that is still fresh. An error is the reason why the
    /// percept is unknown.
    pub(super) fn judge(&self, measure: &Measure, before: Option<bool>) -> Result<Judgement> {
        match (self, measure) {
            (Self::Depth(depth), Measure::Depth { x, y, range }) => {
                judge_range(region(depth, *x, *y), range, before)
            }
            (Self::Scan(scan), Measure::Scan { angles, range }) => {
                judge_range(sector(scan, *angles)?, range, before)
            }
            (Self::Detections(found), Measure::Detections { class, min_score, hysteresis }) => {
                let class = text::fold(class);
                let classes = found.detections.iter().flat_map(|detection| &detection.classes);
                let scores = classes.filter(|(name, _)| text::fold(name) == class);
                let best = scores.map(|(_, score)| *score as f32).reduce(f32::max);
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
            _ => Err(Error::internal("the rule is for another kind of sensor")),
        }
    }
}

/// The readings of a region or a sector, and how many there would be if none were missing.
struct Distances {
    valid: Vec<f32>,
    expected: usize,
}

fn region(depth: &Depth, x: [f32; 2], y: [f32; 2]) -> Distances {
    let pixels = |[from, to]: [f32; 2], size: usize| {
        let first = ((from * size as f32).round() as usize).min(size - 1);
        first..((to * size as f32).round() as usize).clamp(first + 1, size)
    };
    let (columns, rows) = (pixels(x, depth.width()), pixels(y, depth.height()));
    let expected = columns.len() * rows.len();
    let rows = depth.metres().chunks(depth.width()).take(rows.end).skip(rows.start);
    let readings = rows.flat_map(|row| &row[columns.clone()]).copied();
    Distances { valid: readings.filter(|metres| !metres.is_nan()).collect(), expected }
}

fn sector(scan: &LaserScan<'_>, [from, to]: [f32; 2]) -> Result<Distances> {
    /// So that a beam on the sector's edge is not lost to rounding.
    const SLACK: f32 = 0.01;
    let step = scan.angle_increment.to_degrees();
    let inside = |index: usize| {
        let angle = scan.angle_min.to_degrees() + index as f32 * step;
        (angle - from + SLACK).rem_euclid(360.0) <= to - from + 2.0 * SLACK
    };
    let beams = scan.ranges.iter().enumerate().filter(|(index, _)| inside(*index));
    let beams: Vec<f32> = beams.map(|(_, metres)| *metres).collect();
    if beams.is_empty() {
        return Err(Error::bad_input(format!("the scan has no beam from {from}° to {to}°")));
    }
    // The part of the sector that the scan does not sweep counts as missing.
    let expected = beams.len().max(((to - from) / step.abs()) as usize);
    let measured =
        |metres: &f32| *metres > 0.0 && (scan.range_min..=scan.range_max).contains(metres);
    let valid = beams.into_iter().filter(|metres| metres.is_infinite() || measured(metres));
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
