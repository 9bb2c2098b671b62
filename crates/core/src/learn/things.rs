//! Finding out what a person was looking at: where they ended a turn, chose a way, or waited.
//!
//! Each such place gives frames that should show a thing and frames that should not. What is found
//! becomes a candidate, whose numbers compete with the distances. A drive is measured by a look
//! that was learned without it, or any look would seem to explain its own frames.

use std::collections::BTreeSet;

use super::cut::Symbol;
use super::evidence::{Ends, Evidence, Instance, Moment, Motions};
use super::fit::Fitted;
use super::look::{self, DriveFrame, Purpose, Question};
use super::noise::{SCALES, marginal, stop_cost};
use super::path::Path;
use super::skeleton::{self, Node};
use super::span::Span;
use crate::error::Result;
use crate::senses::{DriveLog, Sector, Senses};
use crate::skill::{Appearance, Direction, Sighting, Thing};

/// Turns whose stations differ by no more than this are told well enough by their angle.
const SAME_ANGLE: f32 = 6.0;
/// A thing that a turn ends at was out of view this many stations before.
const OUT_OF_VIEW: f32 = 11.0;
/// The stations along a leg, from its start or back from its end, that show it again.
const AGAIN: [f32; 3] = [7.0, 14.0, 21.0];
/// A rest of fewer seconds is as likely a hesitation.
const LONG_REST: f32 = 2.0;
/// The ticks from a rest's end by which the frame is surely newer than the person's decision.
pub(super) const AFTER_REST: usize = 4;
/// After a turn of more degrees, a frame differs from the rest's whether or not anything has changed.
const SAME_VIEW: f32 = 6.0;
/// The nats for a turn that ends at no sight of the thing.
const MISSED_COST: f32 = 7.0;
const MAX_CLASSES: usize = 32;
/// The nats against a thing that may be anywhere in view, and not just ahead.
const ANYWHERE_COST: f32 = 1.0;
/// The nats against waiting for a thing to come, where waiting for one to go explains as much.
const COMING_COST: f32 = 1.0;
/// The lead that makes up for one nat, when readings of the same frames are compared.
const LEAD_PER_NAT: f32 = 0.12;

pub(super) struct Candidate {
    whole: Appearance,
    /// By drive. Empty where `whole` serves for all.
    without: Vec<Appearance>,
    is_witnessed: bool,
    /// Where in the picture it was seen to matter.
    pub sector: Sector,
    pub cost: f32,
}

impl Candidate {
    pub fn known(thing: &Thing) -> Self {
        let whole = thing.appearance.clone();
        Self {
            whole,
            without: Vec::new(),
            is_witnessed: false,
            sector: Appearance::ANYWHERE,
            cost: 0.0,
        }
    }

    /// As it is known from all drives, or from all but one.
    pub fn appearance(&self, without: Option<usize>) -> &Appearance {
        without.and_then(|drive| self.without.get(drive)).unwrap_or(&self.whole)
    }

    /// What a drive is measured by. Once a thing has been seen to come or go, it needs no more
    /// proof, and the one drive that shows a look-alike must not count against it.
    pub fn measuring(&self, drive: usize) -> &Appearance {
        self.appearance(Some(drive).filter(|_| !self.is_witnessed))
    }

    /// A look that one drive alone gave fits that drive whatever it shows.
    pub fn is_confirmed(&self) -> bool {
        !self.without.is_empty() || matches!(self.whole, Appearance::Class(_))
    }

    /// Whether it came or went during a rest.
    pub fn ends_rest(&self, drive: usize, path: &Path<'_>, rest: &std::ops::Range<usize>) -> bool {
        let ticks = [rest.start.midpoint(rest.end), (rest.end + AFTER_REST).min(path.last())];
        let [before, after] = ticks
            .map(|tick| Some(self.measuring(drive).find(path.senses(tick), self.sector)?.matches));
        before.zip(after).is_some_and(|(before, after)| (before - after).abs() > 0.25)
    }

    /// The cost of these turns, if each was meant to end facing it.
    pub fn facing_cost(&self, turns: &Motions) -> f32 {
        let aims: Vec<_> = (turns.iter())
            .map(|turn| (turn.span.length, aim(&turn.span, self.measuring(turn.drive))))
            .collect();
        let costs = SCALES.map(|(scale, prior)| {
            let each = aims.iter().map(|(length, aim)| match aim {
                Some((at, matches)) => stop_cost(length - at, scale) - matches.max(0.3).ln(),
                None => MISSED_COST,
            });
            prior + each.sum::<f32>()
        });
        self.cost + marginal(costs.into_iter())
    }
}

/// Whether most are quarter turns. What comes into view after those looks much the same each time,
/// without being the reason for them.
pub(super) fn are_corners(turns: &Motions) -> bool {
    let degrees = turns.iter().map(|turn| turn.span.length * turn.span.symbol.spacing());
    4 * degrees.filter(|degrees| (65.0..115.0).contains(degrees)).count() >= 3 * turns.len()
}

/// The station of a turn at which the best match lies straight ahead, and how good that is.
pub(super) fn aim(turn: &Span, appearance: &Appearance) -> Option<(f32, f32)> {
    let Symbol::Move(direction) = turn.symbol else { return None };
    let sightings = turn.stations.iter().enumerate().filter_map(|(at, senses)| {
        let Sighting { matches, bearing, .. } = appearance.find(senses, Appearance::ANYWHERE)?;
        Some((at as f32 + direction.sign() * bearing / turn.symbol.spacing(), matches))
    });
    // Of equals, the one that the person saw last.
    let best = sightings.filter(|(at, _)| *at < turn.length + OUT_OF_VIEW);
    best.max_by(|one, other| one.1.total_cmp(&other.1)).filter(|it| it.1 > Sighting::FOLLOWED)
}

/// Each class that a detector reported.
pub(super) fn detected(drives: &[DriveLog]) -> Vec<Candidate> {
    let ticks = drives.iter().flat_map(|drive| drive.ticks.iter());
    let boxes = ticks.filter_map(|tick| tick.senses.detections.as_deref()).flatten();
    let classes =
        BTreeSet::from_iter(boxes.filter(|it| it.score > Sighting::FOUND).map(|it| &it.class));
    let cost = (classes.len() as f32).ln();
    let candidates = classes.into_iter().take(MAX_CLASSES).flat_map(|class| {
        [(Appearance::ANYWHERE, 0.0), (Appearance::AHEAD, 0.5)].map(|(sector, more)| Candidate {
            whole: Appearance::Class(class.clone()),
            without: Vec::new(),
            is_witnessed: false,
            sector,
            cost: cost + more,
        })
    });
    candidates.collect()
}

/// The looks that might explain a program that was learned without them.
pub(super) fn looked_at(
    evidence: &Evidence<'_>,
    fitted: &Fitted,
    motions: &[Motions],
) -> Result<Vec<Candidate>> {
    let (mut places, nodes) = (Vec::new(), skeleton::nodes(&fitted.body));
    for (id, (node, tally)) in nodes.iter().zip(&fitted.tally.nodes).enumerate() {
        match node {
            Node::Leaf(symbol) if symbol.is_turn() => {
                places.push(about_turns(evidence, &[&tally.ends], motions));
            }
            Node::Branch(..) | Node::Loop(_) => places.push(about_choice(&tally.decisions)),
            _ => {}
        }
        if node.is_either_turn() {
            let sides = [id + 1, id + 2].map(|leaf| &fitted.tally.nodes[leaf].ends);
            places.push(about_turns(evidence, &sides, motions));
        }
    }
    places.push(about_rests(&evidence.paths));
    places.into_iter().filter_map(|it| best_answer(it, motions.len()).transpose()).collect()
}

/// The questions that one place raises, each after its cost.
type Readings<'a> = Vec<(f32, Question<'a>)>;

/// Look-alikes also share something, so only the reading that parts the frames best is kept.
fn best_answer(readings: Readings<'_>, drives: usize) -> Result<Option<Candidate>> {
    let mut answers = Vec::new();
    for (cost, mut question) in readings {
        for frames in [&mut question.seen, &mut question.unseen] {
            frames.sort_by_key(|(drive, _)| *drive);
            frames.dedup_by(|one, other| one.1.is_same_frame(other.1));
        }
        let Some(found) = look::find(&question, drives)? else { continue };
        let (appearance, sector) = (|look| Appearance::Look(Box::new(look)), question.sector);
        let candidate = Candidate {
            cost,
            sector: if sector == Appearance::FACED { Appearance::AHEAD } else { sector },
            whole: appearance(found.look),
            without: found.without.into_iter().map(appearance).collect(),
            is_witnessed: found.is_witnessed,
        };
        answers.push((found.lead - LEAD_PER_NAT * cost, candidate));
    }
    Ok(answers.into_iter().max_by(|one, other| one.0.total_cmp(&other.0)).map(|it| it.1))
}

fn shown(drive: usize, senses: &Senses) -> Option<DriveFrame<'_>> {
    Some((drive, senses.sight.as_ref()?))
}

/// The nats by which a condition foretells these turns better than a fixed angle does.
fn explained(evidence: &Evidence<'_>, turns: &Ends) -> Option<f32> {
    let symbol = turns.stopped.first()?.span.symbol;
    let lead = evidence.amount(symbol, turns).cost - evidence.trigger(symbol, turns, None)?.cost;
    Some(lead.max(0.0))
}

/// `sides` are the turns of one leaf, or of two that mirror each other.
fn about_turns<'a>(
    evidence: &Evidence<'_>,
    sides: &[&'a Ends],
    motions: &'a [Motions],
) -> Readings<'a> {
    let turns = sides.iter().flat_map(|side| &side.stopped);
    let lengths = turns.clone().map(|turn| turn.span.length);
    if lengths.clone().fold(0.0, f32::max) - lengths.fold(f32::MAX, f32::min) <= SAME_ANGLE
        || sides.iter().all(|side| are_corners(&side.stopped))
    {
        return Vec::new();
    }
    // Where turns end at free space, the look that they share is most likely that of free space.
    let cost = sides.iter().filter_map(|side| explained(evidence, side)).sum();
    let (mut seen, mut unseen) = (Vec::new(), Vec::new());
    for turn in turns {
        let Instance { drive, span, .. } = &**turn;
        seen.extend(shown(*drive, span.at(span.length)));
        let next = motions[*drive].iter().find(|it| it.span.ticks.start >= span.ticks.end);
        if let Some(leg) = next.filter(|it| it.span.symbol == Symbol::Move(Direction::Forward)) {
            // With no distances, the thing must be known from close by too, to stop in front of it.
            let is_blind = span.at(0.0).laser.is_none() && span.at(0.0).depth.is_none();
            let stretch = if is_blind { leg.span.length / AGAIN[2] } else { 1.0 };
            let again =
                AGAIN.iter().map(|at| at * stretch).filter(|at| *at < leg.span.length + 1.0);
            seen.extend(again.filter_map(|at| shown(*drive, leg.span.at(at))));
        }
        // Past a whole turn, the thing would be in view again.
        let before = (span.length + OUT_OF_VIEW - 72.0).max(0.0) as usize
            ..(span.length - OUT_OF_VIEW + 1.0) as usize;
        unseen.extend(before.step_by(3).filter_map(|at| shown(*drive, span.at(at as f32))));
    }
    vec![(cost, Question { seen, unseen, sector: Appearance::FACED, purpose: Purpose::Seeking })]
}

fn about_choice(decisions: &[(Moment, bool)]) -> Readings<'_> {
    let frames = |way: bool| {
        let moments = decisions.iter().filter(|it| it.1 == way).map(|it| &it.0);
        let frames = moments.flat_map(|Moment { motion, is_after }| {
            let (span, end) = (&motion.span, if *is_after { motion.span.length } else { 0.0 });
            let earlier = AGAIN[..2].iter().map(move |back| end - back);
            let stations =
                [end].into_iter().chain(earlier.filter(|at| span.symbol.is_leg() && *at >= 0.0));
            stations.filter_map(|at| shown(motion.drive, span.at(at)))
        });
        frames.collect()
    };
    either_way([frames(true), frames(false)], 0.0, Purpose::Choosing)
}

fn about_rests<'a>(paths: &'a [Path<'_>]) -> Readings<'a> {
    let (mut during, mut after, mut are_at_starts) = (Vec::new(), Vec::new(), true);
    for (drive, path) in paths.iter().enumerate() {
        for rest in path.rests().into_iter().filter(|rest| path.seconds(rest) >= LONG_REST) {
            let at = |tick: usize| shown(drive, path.senses(tick.min(path.last())));
            during.extend([rest.start + rest.len() / 4, rest.start + rest.len() / 2].map(at));
            let faces_on = |tick: &usize| {
                path.radians(&(rest.end..path.last().min(*tick))).abs().to_degrees() < SAME_VIEW
            };
            let later = [rest.end + AFTER_REST, rest.end + 3 * AFTER_REST];
            let newest = (rest.end..=later[0]).rfind(faces_on);
            after.extend(newest.into_iter().chain(Some(later[1]).filter(faces_on)).map(at));
            are_at_starts &= rest.start == 0;
        }
    }
    let [during, mut after]: [Vec<_>; 2] =
        [during, after].map(|it| it.into_iter().flatten().collect());
    // One rest cannot show what was waited for.
    if during.iter().all(|(drive, _)| *drive == during[0].0) {
        return Vec::new();
    }
    // Where the others waited to set off, a drive that did not shows what needs no wait.
    for (drive, path) in paths.iter().enumerate().filter(|_| are_at_starts) {
        if during.iter().all(|(waited, _)| *waited != drive) {
            after.extend(shown(drive, path.senses(AFTER_REST.min(path.last()))));
        }
    }
    either_way([during, after], COMING_COST, Purpose::Waiting)
}

/// Either set of frames may be the one with the thing, the second at a cost, and that may be ahead
/// or anywhere.
fn either_way(
    frames: [Vec<DriveFrame<'_>>; 2],
    second_cost: f32,
    purpose: Purpose,
) -> Readings<'_> {
    let sectors = [(0.0, Appearance::AHEAD), (ANYWHERE_COST, Appearance::ANYWHERE)];
    let readings = [(0, 0.0), (1, second_cost)].into_iter().flat_map(|(way, cost)| {
        sectors.map(|(more, sector)| {
            let (seen, unseen) = (frames[way].clone(), frames[1 - way].clone());
            (cost + more, Question { seen, unseen, sector, purpose })
        })
    });
    readings.collect()
}
