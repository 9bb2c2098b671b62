//! Running a skill on a drive, to see whether it makes the same motions.
//!
//! Where the program and the person part, either may be at fault, so the replay is the one with the
//! fewest slips, found by Dijkstra's search.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cut::Symbol;
use super::evidence::Motions;
use super::span::Span;
use super::{stepped, things};
use crate::dsl::{Line, Machine, Need};
use crate::senses::Senses;
use crate::skill::{Appearance, Sighting, Skill, Step, Test, Thing, Watch};

/// A motion ends within tolerance if it misses by at most this many stations, which is 0.4 m or
/// 40°, or by this share of a fixed amount. A wait may miss by twice as many, which is 3.2 s.
pub(super) const TOLERANCE: (f32, f32) = (8.0, 0.2);
/// At most one motion in this many may be a slip.
const MOTIONS_A_SLIP: usize = 5;
/// A motion need not be made if its end is within this margin of holding.
const NEARLY_HOLDS: f32 = -0.3;
/// Bounds the search for a program that has nothing to do with the drive.
const MAX_STATES: usize = 200_000;

/// How a program went through one demonstration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replay {
    /// It made the same motions, apart from a few slips.
    pub fits: bool,
    pub motions: Vec<Replayed>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replayed {
    /// Empty for a motion or a choice of the program's that the person did not make.
    pub ticks: Range<usize>,
    /// Into [`Skill::lines`]. `None` for a motion of the person's that the program does not make.
    pub line: Option<usize>,
    /// The metres, degrees or seconds by which the person went farther than the program.
    pub miss: f32,
    pub is_within_tolerance: bool,
}

impl Replay {
    pub fn slips(&self) -> usize {
        self.motions.iter().filter(|motion| !motion.is_within_tolerance).count()
    }

    fn driven(&self) -> usize {
        self.motions.iter().filter(|it| it.is_within_tolerance || !it.ticks.is_empty()).count()
    }
}

/// Whether nearly every drive slips in the same way at the same place, counted from its start or
/// its end. That was meant, and the program lacks it.
fn has_habit(replays: &[Replay]) -> bool {
    let shown: Vec<&Replay> = replays.iter().filter(|replay| replay.driven() > 0).collect();
    let mut drives = FxHashMap::<_, usize>::default();
    for replay in &shown {
        for (at, slip) in replay.motions.iter().enumerate().filter(|it| !it.1.is_within_tolerance) {
            for place in [at as isize, at as isize - replay.motions.len() as isize] {
                *drives.entry((place, slip.line, slip.miss > 0.0)).or_default() += 1;
            }
        }
    }
    drives.values().any(|count| *count >= 2 && 5 * count >= 4 * shown.len())
}

/// Whether the slips are few among all the motions, are no habit, and no drive is mostly slips.
pub fn is_verified(replays: &[Replay]) -> bool {
    let sum = |count: fn(&Replay) -> usize| replays.iter().map(count).sum::<usize>();
    sum(Replay::driven) > 0
        && !has_habit(replays)
        && MOTIONS_A_SLIP * sum(Replay::slips) <= sum(Replay::driven)
        && replays.iter().all(|replay| 2 * replay.slips() <= replay.driven())
}

/// A step, as far as a replay can check it.
struct Intent {
    symbol: Symbol,
    until: Option<Test>,
    waiting_while: Option<Test>,
    /// What a turn either way ends facing.
    faced: Option<Arc<Thing>>,
    stations: f32,
    /// The stations by which a fixed step may overshoot.
    grain: f32,
}

/// The person's motion that the program is making.
#[derive(Clone, Copy)]
struct Open {
    line: usize,
    reached: f32,
    tolerance: f32,
    /// The program ended it elsewhere, and that is already counted as a slip.
    pardoned_miss: Option<f32>,
}

#[derive(Clone)]
struct State<'a> {
    machine: Machine<'a, Step, Test>,
    /// How many of the person's motions have been begun.
    begun: usize,
    open: Option<Open>,
    is_endless: bool,
    is_done: bool,
    slips: usize,
    /// The last entry in the trail.
    trail: Option<usize>,
}

struct Replayer<'a> {
    skill: &'a Skill,
    lines: Vec<Line>,
    spans: Vec<&'a Span>,
    /// Each entry, with the one before it.
    trail: Vec<(Replayed, Option<usize>)>,
}

pub(super) fn replay_one(skill: &Skill, motions: &Motions) -> Replay {
    let spans: Vec<&Span> = motions.iter().map(|motion| &motion.span).collect();
    if spans.is_empty() {
        return Replay::default();
    }
    let (code, mut visited) = (skill.program.compile(), FxHashSet::default());
    let mut replayer = Replayer { skill, lines: skill.lines(), spans, trail: Vec::new() };
    let machine = code.start(usize::MAX);
    let start = State {
        machine,
        begun: 0,
        open: None,
        is_endless: false,
        is_done: false,
        slips: 0,
        trail: None,
    };
    let mut queues = VecDeque::from([vec![start]]);
    let mut slips = 0;
    while let Some(queue) = queues.front_mut().filter(|_| visited.len() < MAX_STATES) {
        let Some(state) = queue.pop() else {
            queues.pop_front();
            slips += 1;
            continue;
        };
        if state.is_done {
            return replayer.finish(&state);
        }
        // Past a motion's last station all places are alike, and a loop could go on making new ones.
        let open = state.open.map(|open| {
            let last = replayer.spans[state.begun - 1].stations.len() as f32;
            (open.reached.min(last).to_bits(), open.pardoned_miss.is_some())
        });
        if visited.insert((state.machine.position(), state.begun, open)) {
            for next in replayer.successors(state) {
                let more = next.slips - slips;
                queues.resize(queues.len().max(more + 1), Vec::new());
                queues[more].push(next);
            }
        }
    }
    Replay { fits: false, motions: replayer.spans.iter().map(|span| slip(span)).collect() }
}

fn slip(span: &Span) -> Replayed {
    let miss = span.length * span.symbol.spacing();
    Replayed { ticks: span.ticks.clone(), line: None, miss, is_within_tolerance: false }
}

impl<'a> Replayer<'a> {
    fn finish(&self, state: &State<'_>) -> Replay {
        let entries = std::iter::successors(state.trail, |at| self.trail[*at].1);
        let mut motions: Vec<Replayed> = entries.map(|at| self.trail[at].0.clone()).collect();
        motions.reverse();
        let replay = Replay { fits: false, motions };
        Replay { fits: MOTIONS_A_SLIP * replay.slips() <= replay.driven(), ..replay }
    }

    /// The states after the machine's next need, the preferred one last.
    fn successors<'m>(&mut self, mut state: State<'m>) -> Vec<State<'m>> {
        let need = state.machine.need();
        let token = state.machine.token();
        let line = self.lines.iter().position(|line| Some(line.tokens.start) == token).unwrap_or(0);
        let mut next = Vec::new();
        match need {
            Need::Test(Test::Not(test)) if *test == Test::Stopped => {
                state.machine.answer(true);
                next.push(State { is_endless: true, ..state.clone() });
            }
            Need::Test(test) => {
                let holds = test.holds(&self.skill.vocabulary, self.senses(&state));
                for answer in [false, true] {
                    let mut answered = state.clone();
                    answered.machine.answer(answer);
                    if holds != Some(answer) {
                        self.depart(&mut answered, line);
                    }
                    next.push(answered);
                }
            }
            Need::Act(step) => self.act(state.clone(), &self.intent(&step), line, &mut next),
            Need::End(_) => {
                let mut ended = state.clone();
                self.close(&mut ended, false);
                while ended.begun < self.spans.len() {
                    self.skip(&mut ended);
                }
                next.push(State { is_done: true, ..ended });
            }
        }
        if state.is_endless && state.begun == self.spans.len() {
            self.close(&mut state, true);
            next.push(State { is_done: true, ..state });
        }
        next
    }

    fn act<'m>(
        &mut self,
        mut state: State<'m>,
        intent: &Intent,
        line: usize,
        next: &mut Vec<State<'m>>,
    ) {
        let is_call = matches!(intent.symbol, Symbol::Call(_));
        let goes_on = |open: &Open| {
            let span = self.spans[state.begun - 1];
            span.symbol == intent.symbol
                && !is_call
                && (open.pardoned_miss.is_some() || open.reached < span.stations.len() as f32)
        };
        if let Some(open) = state.open.filter(goes_on) {
            return self.advance(state, open, intent, next);
        }
        let mut unmade = state.clone();
        unmade.machine.acted();
        let margin = intent
            .until
            .as_ref()
            .and_then(|end| Watch::new(end, &self.skill.vocabulary).margin(self.senses(&state)));
        let is_slight = intent.until.is_none()
            && !is_call
            && intent.grain == 0.0
            && intent.stations <= TOLERANCE.0 / 2.0;
        let is_needless = match &intent.faced {
            Some(thing) => (thing.appearance.find(self.senses(&state), Appearance::ANYWHERE))
                .is_some_and(|it| it.matches > Sighting::FOLLOWED),
            None => is_slight || margin.is_some_and(|margin| margin > NEARLY_HOLDS),
        };
        if !is_needless {
            self.depart(&mut unmade, line);
        }
        next.push(unmade);
        let Some(span) = self.spans.get(state.begun).copied() else { return };
        self.close(&mut state, false);
        let mut skipping = state.clone();
        self.skip(&mut skipping);
        next.push(skipping);
        let is_mirrored = intent.faced.is_some() && span.symbol == intent.symbol.mirrored();
        if (span.symbol == intent.symbol || is_mirrored) && !span.is_curve {
            state.begun += 1;
            let open = Open { line, reached: 0.0, tolerance: TOLERANCE.0, pardoned_miss: None };
            self.advance(state, open, intent, next);
        }
    }

    /// Makes the step within the person's open motion.
    fn advance<'m>(
        &mut self,
        mut state: State<'m>,
        mut open: Open,
        intent: &Intent,
        next: &mut Vec<State<'m>>,
    ) {
        let (span, vocabulary) = (self.spans[state.begun - 1], &self.skill.vocabulary);
        let from = (open.reached.ceil() as usize).min(span.stations.len() - 1);
        let stations = &span.stations[from..];
        let onward = match &intent.until {
            None if matches!(intent.symbol, Symbol::Call(_)) => span.length,
            None => intent.faced.as_ref().map_or(intent.stations, |thing| {
                things::aim(span, &thing.appearance)
                    .map_or(stations.len() as f32, |(at, _)| at - open.reached)
            }),
            Some(end) => {
                let mut watch = Watch::new(end, vocabulary);
                let holding = stations.iter().map(|it| watch.margin(it) > Some(0.0));
                let holding: Vec<bool> = holding.collect();
                // What is waited for may come only after the robot has stopped.
                let blocked = holding.iter().position(|holds| !holds);
                let from = blocked.filter(|_| span.symbol == Symbol::Wait).unwrap_or(0);
                match (from..holding.len()).find(|at| holding[*at]) {
                    Some(0) => 0.0,
                    Some(at) => at as f32 + intent.stations,
                    None => stations.len() as f32 + intent.stations,
                }
            }
        };
        // Where the person drove on past what the robot would wait for, it would wait for ever.
        let held = intent.waiting_while.as_ref().and_then(|test| {
            let holding: Vec<bool> =
                stations.iter().map(|it| test.holds(vocabulary, it) == Some(true)).collect();
            holding
                .windows(2 * TOLERANCE.0 as usize)
                .position(|stretch| stretch.iter().all(|holds| *holds))
        });
        if held.is_some_and(|at| (at as f32) < onward.min(span.length - open.reached)) {
            self.depart(&mut state, open.line);
        }
        open.reached += onward;
        let is_fixed = intent.until.is_none();
        open.tolerance = open.tolerance.max(TOLERANCE.0 + intent.grain / 2.0).max(if is_fixed {
            TOLERANCE.1 * intent.stations
        } else {
            0.0
        });
        if span.symbol == Symbol::Wait {
            open.tolerance = open.tolerance.max(2.0 * TOLERANCE.0);
        }
        state.machine.acted();
        let miss = span.length - open.reached;
        if !is_fixed && miss.abs() > open.tolerance && open.pardoned_miss.is_none() {
            let pardoned = Open { reached: span.length, pardoned_miss: Some(miss), ..open };
            next.push(State { open: Some(pardoned), slips: state.slips + 1, ..state.clone() });
        }
        next.push(State { open: Some(open), ..state });
    }

    /// Ends the open motion. One that `is_cut_short` cannot have ended too soon.
    fn close(&mut self, state: &mut State<'_>, is_cut_short: bool) {
        let Some(open) = state.open.take() else { return };
        let span = self.spans[state.begun - 1];
        let miss = open.pardoned_miss.unwrap_or(span.length - open.reached);
        let miss = if is_cut_short { miss.max(0.0) } else { miss };
        let is_within_tolerance = miss.abs() <= open.tolerance;
        state.slips += usize::from(!is_within_tolerance && open.pardoned_miss.is_none());
        let (ticks, miss) = (span.ticks.clone(), miss * span.symbol.spacing());
        self.note(state, Replayed { ticks, line: Some(open.line), miss, is_within_tolerance });
    }

    fn skip(&mut self, state: &mut State<'_>) {
        self.note(state, slip(self.spans[state.begun]));
        (state.begun, state.slips) = (state.begun + 1, state.slips + 1);
    }

    /// The person did not do what this line says.
    fn depart(&mut self, state: &mut State<'_>, line: usize) {
        let tick = state
            .begun
            .checked_sub(1)
            .map_or(self.spans[0].ticks.start, |at| self.spans[at].ticks.end);
        self.note(
            state,
            Replayed { ticks: tick..tick, line: Some(line), miss: 0.0, is_within_tolerance: false },
        );
        state.slips += 1;
    }

    fn note(&mut self, state: &mut State<'_>, entry: Replayed) {
        self.trail.push((entry, state.trail));
        state.trail = Some(self.trail.len() - 1);
    }

    fn senses(&self, state: &State<'_>) -> &'a Senses {
        let Some(span) = state.begun.checked_sub(1).map(|at| self.spans[at]) else {
            return self.spans[0].at(0.0);
        };
        span.at(state.open.map_or(span.length, |open| open.reached))
    }

    fn intent(&self, step: &Step) -> Intent {
        let plain = |symbol: Symbol, amount: f32| Intent {
            symbol,
            until: None,
            waiting_while: None,
            faced: None,
            stations: amount / symbol.spacing(),
            grain: 0.0,
        };
        match step {
            Step::Move(motion) => Intent {
                until: motion.until.clone(),
                waiting_while: motion.waiting_while.clone(),
                faced: motion.faced().cloned(),
                ..plain(Symbol::Move(motion.direction), motion.amount)
            },
            Step::Wait(seconds) => plain(Symbol::Wait, *seconds),
            Step::WaitWhile(test) => {
                Intent { until: Some(test.clone().negated()), ..plain(Symbol::Wait, 0.0) }
            }
            Step::Act(action) => {
                let domain = self.skill.vocabulary.domain.as_deref();
                let rest = domain.and_then(stepped::rest).filter(|(own, _)| own == action);
                let intent =
                    match (domain.and_then(|domain| stepped::motion_of(domain, *action)), rest) {
                        (Some(motion), _) => plain(Symbol::Move(motion.direction), motion.amount),
                        (None, Some((_, seconds))) => plain(Symbol::Wait, seconds),
                        (None, None) => plain(Symbol::Call(*action), 0.0),
                    };
                // A quarter turn is meant as one, while a leg may end anywhere within its last step.
                Intent {
                    grain: if intent.symbol.is_turn() { f32::EPSILON } else { intent.stations },
                    ..intent
                }
            }
        }
    }
}
