//! A drive's path as distance and heading over time, and its rests.

use std::ops::Range;

use crate::senses::{BEARINGS, DriveLog, Pose, RangeSensor, Senses};

/// Below these speeds, in metres and radians a second, the robot is at rest.
const REST_SPEED: f32 = 0.015;
const REST_TURN_SPEED: f32 = 0.03;
/// While the robot rests, something has come or gone if this many bearings change by this many
/// metres, within this reach. Fewer than a leg's width are noise, and with more it was carried off.
const CHANGED_BEARINGS: Range<usize> = 4..150;
const CHANGED_METRES: f32 = 0.3;
const CHANGE_REACH: f32 = 3.0;
/// At the start of a drive, a sensor may still show where the last one ended.
const STALE_TICKS: usize = 4;

pub(super) struct Path<'a> {
    pub log: &'a DriveLog,
    /// Metres driven up to each tick. Reversing counts against it.
    pub along: Vec<f32>,
    /// Radians at each tick, counted on past a whole turn.
    pub heading: Vec<f32>,
    /// The rests during which a thing came or went.
    pub sighted: Vec<Range<usize>>,
}

impl<'a> Path<'a> {
    pub fn new(log: &'a DriveLog) -> Self {
        let first = log.ticks.first().map_or(0.0, |tick| tick.pose.heading);
        let (mut along, mut heading) = (vec![0.0], vec![first]);
        for (index, pair) in log.ticks.windows(2).enumerate() {
            let step = pair[0].pose.to(pair[1].pose);
            along.push(along[index] + step.x);
            heading.push(heading[index] + step.heading);
        }
        Self { log, along, heading, sighted: Vec::new() }
    }

    pub fn last(&self) -> usize {
        self.along.len() - 1
    }

    pub fn pose(&self, tick: usize) -> Pose {
        Pose { heading: self.heading[tick], ..self.log.ticks[tick].pose }
    }

    pub fn senses(&self, tick: usize) -> &'a Senses {
        &self.log.ticks[tick].senses
    }

    pub fn metres(&self, ticks: &Range<usize>) -> f32 {
        self.along[ticks.end] - self.along[ticks.start]
    }

    /// The metres driven, forward or back.
    pub fn arc(&self, ticks: &Range<usize>) -> f32 {
        ticks.clone().map(|tick| self.metres(&(tick..tick + 1)).abs()).sum()
    }

    pub fn radians(&self, ticks: &Range<usize>) -> f32 {
        self.heading[ticks.end] - self.heading[ticks.start]
    }

    pub fn seconds(&self, ticks: &Range<usize>) -> f32 {
        self.log.ticks[ticks.end].time - self.log.ticks[ticks.start].time
    }

    /// The step from `tick` with its two neighbours, which evens out a slow odometry's jitter.
    pub fn around(&self, tick: usize) -> Range<usize> {
        tick.saturating_sub(1)..(tick + 2).min(self.last())
    }

    pub fn is_resting(&self, tick: usize) -> bool {
        let window = self.around(tick);
        let seconds = self.seconds(&window);
        self.metres(&window).abs() <= REST_SPEED * seconds
            && self.radians(&window).abs() <= REST_TURN_SPEED * seconds
    }

    /// The rests after which the robot moved again, or made a call.
    pub fn rests(&self) -> Vec<Range<usize>> {
        let (mut rests, mut began) = (Vec::new(), None);
        for tick in 0..=self.last() {
            if self.log.calls.iter().any(|(then, _)| tick == self.last().min(*then)) {
                rests.extend(began.take().map(|start| start..tick));
            } else if tick == self.last() || self.is_resting(tick) {
                began.get_or_insert(tick);
            } else if let Some(start) = began.take() {
                rests.push(start..tick);
            }
        }
        rests
    }

    /// Whether the surroundings at the end of a rest differ from those at its start or middle.
    pub fn world_changed(&self, rest: &Range<usize>) -> bool {
        let after = self.senses(rest.end);
        let settled = if rest.start == 0 { STALE_TICKS.min(rest.end) } else { rest.start };
        self.sighted.contains(rest)
            || [settled, settled.midpoint(rest.end)].into_iter().any(|tick| {
                let before = self.senses(tick);
                let moved = |sensor| {
                    let Some((before, after)) = before.ranges(sensor).zip(after.ranges(sensor))
                    else {
                        return false;
                    };
                    let has_changed = |at: i16| {
                        let (one, other) = (before.at(at), after.at(at));
                        one.min(other) < CHANGE_REACH && (one - other).abs() > CHANGED_METRES
                    };
                    // Dropouts and false echoes are scattered, and a thing's bearings are not.
                    let changed = (0..BEARINGS as i16).filter(|at| (*at..at + 3).all(has_changed));
                    CHANGED_BEARINGS.contains(&changed.count())
                };
                let known = !(before.percepts.unknown | after.percepts.unknown);
                (before.percepts.holding ^ after.percepts.holding) & known != 0
                    || moved(RangeSensor::Laser)
                    || moved(RangeSensor::Depth)
            })
    }

    /// The part of a rest before a call in which something was in the way. A person takes their
    /// time to click or press after that, and the robot need not.
    pub fn holdup(&self, rest: &Range<usize>) -> Option<Range<usize>> {
        self.log.calls.iter().any(|(tick, _)| *tick == rest.end).then_some(())?;
        let last = rest.clone().rfind(|tick| self.world_changed(&(*tick..rest.end)))?;
        let came = (rest.start..last).find(|tick| self.world_changed(&(rest.start..*tick)));
        Some(came.unwrap_or(rest.start)..rest.end.min(last + 2))
    }

    /// The heading over the first `metres` of a leg, or its last, weighted by distance.
    pub fn mean_heading(&self, ticks: impl Iterator<Item = usize>, metres: f32) -> Option<f32> {
        let (mut sum, mut weight) = (0.0, 0.0);
        for tick in ticks {
            let step = self.metres(&(tick..tick + 1)).abs();
            (sum, weight) = (sum + step * self.heading[tick], weight + step);
            if weight >= metres {
                break;
            }
        }
        (weight > 0.0).then(|| sum / weight)
    }
}
