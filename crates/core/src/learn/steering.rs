//! Telling whether a person kept along a wall, or to the middle between two.

use super::span::Span;
use crate::senses::Side;
use crate::skill::Guide;

/// A leg runs along a wall if one is within this many degrees of parallel, this share of the way.
const PARALLEL: (f32, f32) = (9.0, 0.5);
/// A leg of fewer stations shows nothing.
const LEAST_STATIONS: f32 = 14.0;
/// The share of the legs that must agree.
const AGREEING: f32 = 0.8;
/// A distance was held if at least this many legs keep within this many metres of it.
const HELD: (usize, f32) = (5, 0.17);
/// Beyond this many metres, a wall is too far for its distance to be what the person heeded.
const HELD_REACH: f32 = 1.3;
/// A wall beyond this many metres is followed only by a leg of this many stations, over which a
/// heading would drift.
const FAR_WALL: (f32, f32) = (1.8, 50.0);

/// The usual distance to the wall on the left and on the right, where a leg runs along one.
#[derive(Clone, Copy)]
pub(super) struct Walls([Option<f32>; 2]);

impl Walls {
    /// `None` for a leg that is too short to tell.
    pub fn of(span: &Span) -> Option<Self> {
        // The first part of a leg is spent in getting to the distance.
        let stations = &span.stations[span.length as usize / 4..span.length as usize];
        let sampled = stations.iter().step_by(stations.len() / 16 + 1);
        let distance = |side| {
            let walls = sampled
                .clone()
                .filter_map(|it| it.laser.as_ref().or(it.depth.as_ref())?.wall(side));
            let parallel = walls.filter(|wall| wall.angle.to_degrees().abs() <= PARALLEL.0);
            let distances: Vec<f32> = parallel.map(|wall| wall.distance).collect();
            median(distances.clone())
                .filter(|metres| *metres <= FAR_WALL.0 || span.length >= FAR_WALL.1)
                .filter(|_| distances.len() as f32 >= PARALLEL.1 * sampled.len() as f32)
        };
        (span.length >= LEAST_STATIONS).then(|| Self([Side::Left, Side::Right].map(distance)))
    }
}

pub(super) fn guide(legs: &[Walls]) -> Option<Guide> {
    let is_most = |count: usize, of: usize| count >= 2 && count as f32 >= AGREEING * of as f32;
    let sides = [Side::Left, Side::Right].into_iter().enumerate().filter_map(|(index, side)| {
        let distances: Vec<f32> = legs.iter().filter_map(|walls| walls.0[index]).collect();
        let usual = median(distances.clone()).filter(|_| is_most(distances.len(), legs.len()))?;
        let near = distances.iter().filter(|metres| (*metres - usual).abs() <= HELD.1).count();
        let is_held = near >= HELD.0 && is_most(near, distances.len()) && usual <= HELD_REACH;
        Some((side, usual, is_held))
    });
    let centred = legs.iter().filter_map(|walls| walls.0[0].zip(walls.0[1]));
    let centred =
        centred.filter(|(left, right)| (left - right).abs() <= 2.0 * HELD.1 && *left <= HELD_REACH);
    if is_most(centred.count(), legs.len()) {
        return Some(Guide::Middle);
    }
    let (side, usual, is_held) =
        sides.min_by(|one, other| other.2.cmp(&one.2).then(one.1.total_cmp(&other.1)))?;
    Some(Guide::Wall(side, is_held.then(|| (usual * 20.0).round() / 20.0)))
}

pub(super) fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
