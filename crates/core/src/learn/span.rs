//! A person's motion, made into what a program would do: a straight leg or a turn on the spot.
//!
//! A span is sampled at evenly spaced *stations*, 5 cm, 5° or 0.2 s apart. People err by about the
//! same number of stations in each, so one model serves all three. The stations go on past the
//! span's end, to show what a person who stopped short was about to meet.

use std::ops::Range;

use super::cut::{Run, Symbol};
use super::path::Path;
use super::things::AFTER_REST;
use super::view::view;
use crate::senses::{Pose, Senses};

/// How many stations follow a span's end.
const BEYOND: usize = 14;
/// Bounds the memory that a faulty odometry can ask for. It is a kilometre.
const MAX_STATIONS: f32 = 20_000.0;
/// The metres of a leg that give its heading before a corner, and after one. The second is longer,
/// so that it takes in the mending of an overshoot.
const HEADING_METRES: (f32, f32) = (1.0, 2.0);
/// Two legs' lines meet at a useful corner if the sine of their angle is at least this.
const LEAST_SINE: f32 = 0.35;
/// The metres of the longest arc that counts as a rounded corner.
const LONGEST_CORNER: f32 = 2.2;
/// A percept's margin is carried on at the rate that it had over this many stations.
const TREND_STATIONS: usize = 8;

pub(super) struct Span {
    pub symbol: Symbol,
    pub ticks: Range<usize>,
    /// In stations.
    pub length: f32,
    pub stations: Vec<Senses>,
    /// A turn that covered too much ground for a turn on the spot to stand for it.
    pub is_curve: bool,
}

impl Symbol {
    /// The metres, degrees or seconds from one station to the next.
    pub(super) fn spacing(self) -> f32 {
        match self {
            Self::Move(direction) if direction.is_turn() => 5.0,
            Self::Move(_) => 0.05,
            Self::Wait | Self::Call(_) => 0.2,
        }
    }
}

/// Where a run begins and ends, once its corners are made sharp.
#[derive(Clone)]
pub(super) struct Course {
    pub run: Run,
    start: Pose,
    end: Pose,
    /// The metres of a leg that lie in the corner before it.
    lead_in: f32,
    /// In stations.
    pub length: f32,
    /// The ticks whose senses may stand in for stations that the robot did not pass through.
    nearby: Range<usize>,
}

impl Course {
    pub fn of_runs(path: &Path<'_>, runs: &[Run]) -> Vec<Self> {
        let mut courses: Vec<Self> = runs.iter().map(|run| Self::as_driven(path, run)).collect();
        for at in (0..runs.len()).filter(|at| runs[*at].symbol.is_turn()) {
            let leg =
                |index: usize| runs.get(index).filter(|run| run.symbol.is_leg()).map(|_| index);
            let (before, after) = (at.checked_sub(1).and_then(leg), leg(at + 1));
            let from = before.map_or(courses[at].start, |leg| courses[leg].end);
            let to = after.map_or(courses[at].end, |leg| courses[leg].start);
            let [ahead, behind] = corner(path, &runs[at].ticks, from, to);
            let [entry, exit] = [from.then(forward(ahead)), to.then(forward(-behind))];
            let degrees = (to.heading - from.heading).to_degrees() * sign(runs[at].symbol);
            let turn = &mut courses[at];
            turn.length = (degrees / turn.run.symbol.spacing()).clamp(1.0, MAX_STATIONS);
            (turn.start, turn.end) = (entry, Pose { heading: to.heading, ..entry });
            if let Some(leg) = before.map(|leg| &mut courses[leg]) {
                leg.lengthen(ahead);
                (leg.end, leg.nearby.end) = (entry, runs[at].ticks.end);
            }
            if let Some(leg) = after.map(|leg| &mut courses[leg]) {
                leg.lead_in = leg.lengthen(behind);
                (leg.start, leg.nearby.start) = (exit, runs[at].ticks.start);
            }
        }
        courses
    }

    fn as_driven(path: &Path<'_>, run: &Run) -> Self {
        let ticks = &run.ticks;
        let (mut start, mut end) = (path.pose(ticks.start), path.pose(ticks.end));
        if run.symbol.is_leg() {
            let last = path.mean_heading(ticks.clone().rev(), HEADING_METRES.0);
            end.heading = last.unwrap_or(end.heading);
            start.heading =
                path.mean_heading(ticks.clone(), HEADING_METRES.1).unwrap_or(start.heading);
        }
        let amount =
            if run.symbol.is_leg() { path.metres(ticks).abs() } else { path.seconds(ticks) };
        let length = (amount / run.symbol.spacing()).clamp(0.0, MAX_STATIONS);
        Self { run: run.clone(), start, end, lead_in: 0.0, length, nearby: ticks.clone() }
    }

    /// A motion that was not made, right after this one or, if not `is_after`, right before it.
    pub fn empty_beside(&self, symbol: Symbol, is_after: bool) -> Self {
        let ticks = &self.run.ticks;
        let (tick, pose) = if is_after { (ticks.end, self.end) } else { (ticks.start, self.start) };
        let run = Run { symbol, ticks: tick..tick };
        Self { run, start: pose, end: pose, lead_in: 0.0, length: 0.0, nearby: tick..tick }
    }

    /// Adds what lies in a corner, and returns those metres in the leg's own direction.
    fn lengthen(&mut self, metres: f32) -> f32 {
        let metres = (metres * sign(self.run.symbol)).max(0.0);
        self.length += metres / self.run.symbol.spacing();
        metres
    }

    pub fn span(&self, path: &Path<'_>) -> Span {
        let Run { symbol, ticks } = self.run.clone();
        let amounts =
            (0..=self.length.ceil() as usize + BEYOND).map(|at| at as f32 * symbol.spacing());
        let stations = if symbol.is_leg() {
            self.leg_stations(path, amounts)
        } else if symbol.is_turn() {
            let turned = |degrees: f32| Pose {
                heading: degrees.to_radians() * sign(symbol),
                ..Pose::default()
            };
            amounts
                .map(|at| self.imagined(path, self.start.then(turned(at)), ticks.start))
                .collect()
        } else {
            let (all, began) = (&path.log.ticks, path.log.ticks[ticks.start].time);
            let at = |seconds: f32| all.partition_point(|tick| tick.time < began + seconds);
            let last = (ticks.end
                + if symbol == Symbol::Wait && !ticks.is_empty() { AFTER_REST } else { 0 })
            .min(path.last());
            amounts.map(|seconds| path.senses(at(seconds).min(last)).clone()).collect()
        };
        let is_curve = symbol.is_turn() && path.arc(&ticks) > LONGEST_CORNER;
        Span { symbol, ticks, length: self.length, stations, is_curve }
    }

    fn leg_stations(&self, path: &Path<'_>, amounts: impl Iterator<Item = f32>) -> Vec<Senses> {
        let (Run { symbol, ticks }, mut stations) = (&self.run, Vec::new());
        let progress = |tick| self.lead_in + path.metres(&(ticks.start..tick)) * sign(*symbol);
        // The least progress from each tick on, so that a station gets the last pass over it.
        let mut least: Vec<f32> = (ticks.start..=ticks.end).map(progress).collect();
        (1..least.len()).rev().for_each(|at| least[at - 1] = least[at - 1].min(least[at]));
        let (whole, mut real) = (self.length * symbol.spacing(), 0..0);
        for metres in amounts {
            let step = |metres: f32| forward(metres * sign(*symbol));
            stations.push(if metres < self.lead_in {
                real = stations.len() + 1..stations.len() + 1;
                self.imagined(path, self.start.then(step(metres)), ticks.start)
            } else if metres < progress(ticks.end) {
                real.end = stations.len() + 1;
                let passed = least.partition_point(|at| *at <= metres + symbol.spacing() / 4.0);
                path.senses(ticks.start + passed.saturating_sub(1)).clone()
            } else {
                self.imagined(path, self.end.then(step(metres - whole)), ticks.end)
            });
        }
        carry_percepts_on(&mut stations, real);
        stations
    }

    /// The view from a pose, by the tick that was most like it, and by `anchor` where that is blind.
    fn imagined(&self, path: &Path<'_>, pose: Pose, anchor: usize) -> Senses {
        /// Metres that are as bad as a radian, for a sensor that does not see all round.
        const METRES_A_RADIAN: f32 = 0.3;
        let unlikeness = |tick: &usize| {
            let other = path.pose(*tick);
            pose.distance(other) + METRES_A_RADIAN * (pose.heading - other.heading).abs()
        };
        let nearby = self.nearby.start..=self.nearby.end;
        let best = nearby.min_by(|one, other| unlikeness(one).total_cmp(&unlikeness(other)));
        view(
            pose,
            [best.unwrap_or(anchor), anchor].map(|tick| (path.pose(tick), path.senses(tick))),
        )
    }
}

impl Span {
    /// The senses after so many stations, as far as they are known.
    pub fn at(&self, stations: f32) -> &Senses {
        &self.stations[(stations.ceil() as usize).min(self.stations.len() - 1)]
    }
}

/// A hand-written percept cannot be seen from another pose, so its margin keeps its trend.
fn carry_percepts_on(stations: &mut [Senses], real: Range<usize>) {
    let Some(last) = real.end.checked_sub(1).filter(|last| *last > real.start) else { return };
    let first = last.saturating_sub(TREND_STATIONS).max(real.start);
    let (from, to) = (stations[first].margins.clone(), stations[last].clone());
    let fastest = Symbol::Move(crate::skill::Direction::Forward).spacing();
    for (count, station) in stations[last..].iter_mut().enumerate() {
        (station.percepts, station.margins) = (to.percepts, to.margins.clone());
        for (index, (margin, before)) in station.margins.iter_mut().zip(&from).enumerate() {
            let rate = ((*margin - before) / (last - first) as f32).clamp(-fastest, fastest);
            if margin.is_finite() && rate.is_finite() && count > 0 {
                *margin += rate * count as f32;
                let percept = crate::domain::Percept(index as u8);
                station.percepts = station.percepts.with(percept, *margin > 0.0);
            }
        }
    }
}

/// How far the corner lies ahead of `from`, and behind `to`.
fn corner(path: &Path<'_>, turn: &Range<usize>, from: Pose, to: Pose) -> [f32; 2] {
    let end = from.to(to);
    let (sin, cos) = end.heading.sin_cos();
    let arc = path.arc(turn);
    if sin.abs() >= LEAST_SINE && (to.heading - from.heading).abs() < 2.2 {
        let behind = end.y / sin;
        return [end.x - behind * cos, behind].map(|metres| metres.clamp(-arc, arc));
    }
    // The lines are nearly parallel, or meet far off: take the farthest point of the arc.
    let poses = (turn.start..=turn.end).map(|tick| path.pose(tick));
    let apex = poses.max_by(|one, other| from.to(*one).x.total_cmp(&from.to(*other).x));
    apex.map_or([0.0; 2], |apex| [from.to(apex).x, -to.to(apex).x])
}

fn forward(metres: f32) -> Pose {
    Pose { x: metres, ..Pose::default() }
}

fn sign(symbol: Symbol) -> f32 {
    if let Symbol::Move(direction) = symbol { direction.sign() } else { 1.0 }
}
