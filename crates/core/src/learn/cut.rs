//! Cutting a path into legs, turns, waits and calls.
//!
//! The path is cut, and not the commands, because people round corners. Whether a small motion was
//! meant cannot be told from one drive, so [`Cutting`] has options and the learner tries them.

use std::ops::Range;

use super::path::Path;
use crate::domain::Action;
use crate::senses::{RangeSensor, Sector, Statistic};
use crate::skill::Direction;

/// A curve tighter than this many metres is part of a corner.
const CORNER_RADIUS: f32 = 0.8;
/// A leg that bends by this many degrees hides a wide corner,
const HIDDEN_CORNER: f32 = 55.0;
/// which lies where the heading changes by this many degrees within this many metres either way.
const WIDE_CORNER: (f32, f32) = (18.0, 0.4);
/// The least metres of a leg and degrees of a turn: usually, with detours smoothed over, and
/// with slight turns kept.
const LEAST: (f32, f32) = (0.2, 32.0);
const LEAST_COARSE: (f32, f32) = (0.5, 50.0);
const LEAST_FINE: (f32, f32) = (0.2, 18.0);
/// With something this many metres ahead, a turn of this many degrees may be meant.
const EVASION: (f32, f32) = (0.9, 6.0);
/// The least seconds of a wait for something, and of a wait for nothing.
const LEAST_WAIT: f32 = 0.4;
const LEAST_TIMED_WAIT: f32 = 1.5;
/// The seconds that a person takes to find a button, or to click a goal.
const TIME_TO_CLICK: f32 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Symbol {
    Move(Direction),
    Wait,
    Call(Action),
}

impl Symbol {
    pub fn is_turn(self) -> bool {
        matches!(self, Self::Move(direction) if direction.is_turn())
    }

    pub fn is_leg(self) -> bool {
        matches!(self, Self::Move(direction) if !direction.is_turn())
    }

    /// Left for right.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Move(Direction::TurnLeft) => Self::Move(Direction::TurnRight),
            Self::Move(Direction::TurnRight) => Self::Move(Direction::TurnLeft),
            other => other,
        }
    }
}

/// A stretch of one kind of motion, from its first tick to its last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Run {
    pub symbol: Symbol,
    pub ticks: Range<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Cutting {
    pub waits: Waits,
    /// Backing up only mends a leg that went too far.
    pub nets_reversals: bool,
    /// Small turns away from something close ahead were meant.
    pub keeps_evasions: bool,
    /// Small detours were not meant.
    pub is_coarse: bool,
    /// Slight turns were meant.
    pub is_fine: bool,
    /// A turn and a turn back were both meant, as in looking round.
    pub keeps_turns_back: bool,
}

/// Which rests were meant. The others are hesitation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Waits {
    #[default]
    None,
    /// Those that ended when the surroundings changed.
    ForChange,
    /// The same, but one within a leg does not end that leg.
    Pausing,
    /// The long ones too.
    Timed,
}

impl Cutting {
    pub fn cut(self, path: &Path<'_>) -> Vec<Run> {
        let is_wait = |rest: &Range<usize>| {
            let seconds = path.seconds(rest);
            let is_before_call = path.log.calls.iter().any(|(tick, _)| *tick == rest.end);
            let least_timed = LEAST_TIMED_WAIT + if is_before_call { TIME_TO_CLICK } else { 0.0 };
            (self.waits != Waits::None && seconds >= LEAST_WAIT && path.world_changed(rest))
                || (self.waits == Waits::Timed && rest.start > 0 && seconds >= least_timed)
        };
        let rests = path.rests().into_iter();
        let rests = rests.map(|rest| path.holdup(&rest).filter(is_wait).unwrap_or(rest));
        let (waits, pauses): (Vec<_>, Vec<_>) = rests.partition(is_wait);
        // What follows a call goes by what was seen after it: at the end of the pause that it caused.
        let calls = path.log.calls.iter().enumerate().map(|(index, &(tick, action))| {
            let next = path.log.calls.get(index + 1).map_or(usize::MAX, |(next, _)| *next);
            let pause = pauses.iter().find(|pause| pause.start == tick + 1);
            let end = pause.map_or(tick + 1, |pause| pause.end).min(next).min(path.last());
            Run { symbol: Symbol::Call(action), ticks: tick.min(end)..end }
        });
        let mut stops: Vec<Run> = calls.collect();
        stops.extend(waits.into_iter().map(|ticks| Run { symbol: Symbol::Wait, ticks }));
        stops.sort_by_key(|stop| stop.ticks.start);

        let (mut runs, mut start) = (Vec::new(), 0);
        for stop in stops {
            runs.extend(self.motions(path, start..stop.ticks.start));
            start = stop.ticks.end;
            runs.push(stop);
        }
        runs.extend(self.motions(path, start..path.last()));
        if self.waits == Waits::Pausing {
            while let Some(at) = runs.windows(3).position(is_paused_leg) {
                runs[at].ticks.end = runs[at + 2].ticks.end;
                runs.drain(at + 1..at + 3);
            }
        }
        runs
    }

    fn motions(self, path: &Path<'_>, ticks: Range<usize>) -> Vec<Run> {
        let is_tight = |tick| {
            let window = path.around(tick);
            path.radians(&window).abs() * CORNER_RADIUS > path.metres(&window).abs()
        };
        let runs = self.simplify(path, classify(path, ticks, is_tight));
        let finer = runs.into_iter().flat_map(|run| {
            let headings = &path.heading[run.ticks.start..=run.ticks.end];
            let [least, most] = [f32::min, f32::max]
                .map(|extreme| headings.iter().copied().fold(headings[0], extreme));
            if run.symbol.is_turn() || (most - least).to_degrees() < HIDDEN_CORNER {
                return vec![run];
            }
            classify(path, run.ticks.clone(), |tick| is_wide_corner(path, &run.ticks, tick))
        });
        self.simplify(path, finer.collect())
    }

    /// Removes the smallest run and joins its neighbours, until none is too small to be meant.
    fn simplify(self, path: &Path<'_>, mut runs: Vec<Run>) -> Vec<Run> {
        loop {
            runs.dedup_by(|next, run| {
                let joins = self.joins(path, run, next);
                if joins {
                    run.ticks.end = next.ticks.end;
                    run.symbol = symbol(path, &run.ticks, run.symbol.is_turn());
                }
                joins
            });
            let small =
                (0..runs.len()).filter_map(|at| Some((self.smallness(path, &runs, at)?, at)));
            let Some((_, at)) = small.min_by(|one, other| one.0.total_cmp(&other.0)) else {
                return runs;
            };
            let gone = runs.remove(at).ticks;
            match (at.checked_sub(1), runs.first_mut()) {
                (Some(before), _) => runs[before].ticks.end = gone.end,
                (None, Some(first)) => first.ticks.start = gone.start,
                (None, None) => {}
            }
        }
    }

    fn joins(self, path: &Path<'_>, run: &Run, next: &Run) -> bool {
        // One who takes over and backs up is undoing what the program did.
        let is_undoing =
            path.log.takeover.is_some_and(|tick| (run.ticks.start..next.ticks.end).contains(&tick));
        let is_whole = |run: &Run| path.radians(&run.ticks).to_degrees().abs() >= LEAST.1;
        let looks_round = self.keeps_turns_back && is_whole(run) && is_whole(next);
        run.symbol == next.symbol
            || (run.symbol.is_turn() && next.symbol.is_turn() && !looks_round)
            || (run.symbol.is_leg() && next.symbol.is_leg() && (self.nets_reversals || is_undoing))
    }

    /// A run's share of the least that counts, if it falls short of that.
    fn smallness(self, path: &Path<'_>, runs: &[Run], at: usize) -> Option<f32> {
        let Run { symbol, ticks } = &runs[at];
        let least = match (self.is_coarse, self.is_fine) {
            (true, _) => LEAST_COARSE,
            (_, true) => LEAST_FINE,
            _ => LEAST,
        };
        if symbol.is_turn() {
            let is_evasion = self.keeps_evasions && is_near_something(path, ticks.start);
            let least = if is_evasion { EVASION.1 } else { least.1 };
            return Some(path.radians(ticks).to_degrees().abs() / least)
                .filter(|share| *share < 1.0);
        }
        let share = Some(path.metres(ticks).abs() / least.0).filter(|share| *share < 1.0)?;
        // Taps on a key make one corner, so the bits between them go before the taps do.
        let neighbours = at.checked_sub(1).map(|before| &runs[before]).zip(runs.get(at + 1));
        let is_between_taps = neighbours.is_some_and(|(one, other)| one.symbol == other.symbol);
        Some(if is_between_taps { share / 5.0 } else { share })
    }
}

pub(super) fn is_paused_leg(three: &[Run]) -> bool {
    three[0].symbol.is_leg()
        && three[1].symbol == Symbol::Wait
        && three[2].symbol == three[0].symbol
}

/// A run for each stretch of legs or of corners. A rest belongs to the run before it.
fn classify(path: &Path<'_>, ticks: Range<usize>, is_corner: impl Fn(usize) -> bool) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for tick in ticks {
        let kind =
            (!path.is_resting(tick)).then(|| symbol(path, &path.around(tick), is_corner(tick)));
        match (runs.last_mut(), kind) {
            (Some(run), kind) if kind.is_none_or(|kind| kind == run.symbol) => run.ticks.end += 1,
            (_, Some(symbol)) => runs.push(Run { symbol, ticks: tick..tick + 1 }),
            (_, None) => {}
        }
    }
    runs
}

fn symbol(path: &Path<'_>, ticks: &Range<usize>, is_turn: bool) -> Symbol {
    Symbol::Move(match is_turn {
        true if path.radians(ticks) > 0.0 => Direction::TurnLeft,
        true => Direction::TurnRight,
        false if path.metres(ticks) >= 0.0 => Direction::Forward,
        false => Direction::Backward,
    })
}

fn is_wide_corner(path: &Path<'_>, leg: &Range<usize>, tick: usize) -> bool {
    let (degrees, reach) = WIDE_CORNER;
    let is_far = |other: &usize| (path.along[*other] - path.along[tick]).abs() >= reach;
    let start = (leg.start..tick).rfind(is_far).unwrap_or(leg.start);
    let end = (tick..leg.end).find(is_far).unwrap_or(leg.end);
    path.radians(&(start..end)).to_degrees().abs() >= degrees
}

fn is_near_something(path: &Path<'_>, tick: usize) -> bool {
    let sensors = [RangeSensor::Laser, RangeSensor::Depth].into_iter();
    (sensors.filter_map(|sensor| path.senses(tick).ranges(sensor)))
        .filter_map(|ranges| ranges.measure(Sector::around(0, 30), Statistic::Nearest))
        .any(|metres| metres < EVASION.0)
}
