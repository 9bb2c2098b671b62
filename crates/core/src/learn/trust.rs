//! Saying how far a learned skill can be trusted, and what to show next.

use super::choice::{Choice, Criterion};
use super::cut::{Cutting, Run, Symbol};
use super::evidence::{Evidence, Motions};
use super::fit::{Fitted, Part};
use super::model::Model;
use super::path::Path;
use super::replay::Replay;
use super::skeleton::{self, Node};
use super::span::Span;
use super::{HeldOut, Learned};
use crate::senses::{BEARINGS, Ranges};
use crate::skill::{Appearance, Skill};

/// A condition that leads a fixed amount by fewer nats, or trails it by fewer, may be either.
const CLEAR_LEAD: f32 = 3.0;
/// Below this chance, another condition may be the one that was meant.
const SURE: f32 = 0.6;
/// Views are of one spot if this share of their bearings differ by under this many metres. Most
/// bearings meet the nearest walls, which look alike in any room.
const SAME_SPOT: (f32, f32) = (0.88, 0.4);
/// A program of this many statements that makes each motion only once or so merely retraces.
const TRANSCRIPT_STATEMENTS: usize = 8;
/// From fewer drives, a look lets a look-alike pass several times as often. Nothing else foretells that.
const DRIVES_FOR_A_LOOK: usize = 5;
/// Few people hesitate for this many seconds.
const DELIBERATE_REST: f32 = 3.0;
const LISTED_SLIPS: usize = 12;

/// Whether the program only writes the motions down, and so says nothing of why they were made.
pub(super) fn is_transcript(fitted: &Fitted) -> bool {
    let leaves =
        fitted.tally.nodes.iter().map(|node| node.ends.stopped.len() + node.ends.passed.len());
    let (once, more): (Vec<_>, Vec<_>) =
        leaves.filter(|count| *count > 0).partition(|count| *count == 1);
    skeleton::size(&fitted.body) >= TRANSCRIPT_STATEMENTS && once.len() >= more.len()
}

/// A sentence for each slip, and for each detour that was smoothed over.
pub(super) fn set_aside(
    skill: &Skill,
    replays: &[Replay],
    paths: &[Path<'_>],
    motions: &[Motions],
) -> Vec<String> {
    let (lines, mut sentences) = (skill.lines(), Vec::new());
    for (drive, replay) in replays.iter().enumerate() {
        for slip in replay.motions.iter().filter(|motion| !motion.is_within_tolerance) {
            let own = motions[drive].iter().find(|motion| motion.span.ticks == slip.ticks);
            let what = match (slip.line.map(|line| &lines[line].text), own.map(|it| it.span.symbol))
            {
                (None, Some(Symbol::Move(direction))) => {
                    format!(
                        "the program does not make this {} of {}",
                        direction.keyword(),
                        amount(Symbol::Move(direction), slip.miss)
                    )
                }
                (None, _) => "the program does not make this wait or call".to_owned(),
                (Some(line), Some(symbol)) if !slip.ticks.is_empty() => {
                    let way = if slip.miss > 0.0 { "went past" } else { "stopped short of" };
                    format!("you {way} the end of `{line}` by {}", amount(symbol, slip.miss))
                }
                (Some(line), _) => format!("you did not do what `{line}` says"),
            };
            let time = paths[drive].log.ticks[slip.ticks.end].time;
            sentences.push(format!("In demonstration {} at {time:.0} s, {what}.", drive + 1));
        }
        sentences.extend(smoothed_over(&paths[drive], &motions[drive]).map(|(time, what)| {
            format!("In demonstration {} at {time:.0} s, {what} was taken for a wobble.", drive + 1)
        }));
    }
    if sentences.len() > LISTED_SLIPS {
        let more = sentences.len() - LISTED_SLIPS;
        sentences.truncate(LISTED_SLIPS);
        sentences.push(format!("There are {more} more such places."));
    }
    sentences
}

/// The time and the size of each motion that the chosen cutting made part of a longer one.
fn smoothed_over(path: &Path<'_>, motions: &Motions) -> impl Iterator<Item = (f32, String)> {
    Cutting::default().cut(path).into_iter().filter_map(|Run { symbol, ticks }| {
        let Symbol::Move(direction) = symbol else { return None };
        let overlaps = |span: &Span| span.ticks.start < ticks.end && ticks.start < span.ticks.end;
        let is_kept = motions.iter().any(|it| it.span.symbol == symbol && overlaps(&it.span));
        let size =
            if symbol.is_turn() { path.radians(&ticks).to_degrees() } else { path.metres(&ticks) };
        let what = format!("a {} of {}", direction.keyword(), amount(symbol, size));
        (!is_kept).then(|| (path.log.ticks[ticks.start].time, what))
    })
}

fn amount(symbol: Symbol, value: f32) -> String {
    match symbol {
        _ if symbol.is_turn() => format!("{:.0} deg", value.abs()),
        _ if symbol.is_leg() => format!("{:.1} m", value.abs()),
        _ => format!("{:.1} s", value.abs()),
    }
}

impl Learned {
    /// Adds the doubts about each statement. `origins` are the statements' node ids.
    pub(super) fn doubt_parts(
        &mut self,
        evidence: &Evidence<'_>,
        fitted: &Fitted,
        origins: &[Option<usize>],
        lines: Vec<String>,
    ) {
        let nodes = skeleton::nodes(&fitted.body);
        for (line, id) in lines.iter().zip(origins).filter_map(|(line, id)| Some((line, (*id)?))) {
            let tally = &fitted.tally.nodes[id];
            let confidence = match fitted.parts[id] {
                Part::Until(trigger) => trigger.confidence,
                Part::Choice(choice) => choice.confidence,
                Part::Race([one, other]) => one.confidence.min(other.confidence),
                _ => 1.0,
            };
            // A limit that foretells the choices no better than a coin was found by luck.
            let is_lucky = matches!(fitted.parts[id], Part::Choice(Choice { cost, criterion: Criterion::Limit(rule, _), .. })
                if evidence.catalogue.signals[rule.signal].distance().is_some()
                    && cost > tally.decisions.len() as f32 * 2_f32.ln());
            if confidence < SURE || is_lucky {
                self.warnings.push(format!(
                    "Other conditions explain `{line}` about as well, so this one may be an accident of these rooms."
                ));
                self.show_next.push(format!("Show `{line}` in a place that looks different."));
            }
            if let (Node::Leaf(symbol), Part::Until(_) | Part::Amount(_)) =
                (nodes[id], fitted.parts[id])
                && symbol.is_leg()
                && let Some(trigger) = evidence.trigger(*symbol, &tally.ends, None)
                && (trigger.cost - evidence.amount(*symbol, &tally.ends).cost).abs() < CLEAR_LEAD
            {
                let other = match fitted.parts[id] {
                    Part::Until(_) => "might as well be a fixed distance",
                    _ => "might as well end at something that the robot senses",
                };
                // A fixed distance fails in any other room, where a needless condition seldom does.
                if matches!(fitted.parts[id], Part::Amount(_)) && trigger.confidence >= SURE {
                    self.warnings
                        .push(format!("`{line}` may be right only for these starting places."));
                }
                self.show_next.push(format!(
                    "`{line}` {other}. Show it again from nearer, or from farther back."
                ));
            }
            let taken = tally.decisions.iter().filter(|(_, taken)| *taken).count();
            if matches!(nodes[id], Node::Branch(..))
                && taken.min(tally.decisions.len() - taken) == 1
            {
                self.show_next
                    .push(format!("One way of `{line}` was shown only once. Show that way again."));
            }
        }
    }

    pub(super) fn doubt_ending(&mut self, model: &Model) {
        if model.ending_lead < CLEAR_LEAD {
            self.warnings.push(
                "It is unclear whether the job ends by itself, or goes on until it is stopped."
                    .to_owned(),
            );
            self.show_next.push(
                match skeleton::is_endless(&model.fitted.body) {
                    true => "If it should end by itself, show it twice more, and stop just there.",
                    false => {
                        "If it should go on, show it once more, and keep going for twice as long."
                    }
                }
                .to_owned(),
            );
        }
    }

    /// Says so if most drives have a long rest, and the skill never waits.
    pub(super) fn doubt_rests(&mut self, model: &Model, paths: &[Path<'_>], motions: &[Motions]) {
        let waits = motions.iter().flatten().any(|it| it.span.symbol == Symbol::Wait);
        if waits || model.pause.is_some() {
            return;
        }
        let rested = paths.iter().filter(|path| has_deliberate_rest(path)).count();
        if rested > 1 && 2 * rested > paths.len() {
            self.show_next.push(format!(
                "You stood still in {rested} demonstrations, and no sensor shows why, so the skill does not wait. If it should, show the wait twice more."
            ));
        }
    }

    /// Adds the doubts about the teaching as a whole.
    pub(super) fn doubt_teaching(&mut self, motions: &[Motions]) {
        let shown: Vec<&Motions> = motions.iter().filter(|motions| !motions.is_empty()).collect();
        for (drive, _) in motions.iter().enumerate().filter(|(_, motions)| motions.is_empty()) {
            self.set_aside.push(format!("In demonstration {} the robot hardly moved.", drive + 1));
        }
        if shown.len() == 1 {
            self.warnings
                .push("One demonstration cannot show what matters and what was chance.".to_owned());
            self.show_next.push("Show it two more times, from other places.".to_owned());
        } else if is_one_spot(&shown) {
            self.warnings.push(
                "All the demonstrations took place in one spot, so the program may rely on it."
                    .to_owned(),
            );
            self.show_next.push("Show it once more in another room.".to_owned());
        }
        let things = self.skill.vocabulary.things.iter();
        let looks = things.filter(|it| matches!(it.appearance, Appearance::Look(_)));
        for thing in looks.filter(|_| shown.len() < DRIVES_FOR_A_LOOK) {
            self.show_next.push(format!(
                "Something else may be taken for `{}`. Show it {DRIVES_FOR_A_LOOK} times in all, near whatever looks like it.",
                thing.name
            ));
        }
        if let Some(HeldOut { fits, of }) = self.held_out.filter(|it| 4 * it.fits < 3 * it.of) {
            if 2 * fits < of {
                self.warnings.push(format!(
                    "Only {fits} of {of} demonstrations could be foretold from the others, so a new place may be misjudged too."
                ));
            }
            self.show_next.push("Show it a few more times.".to_owned());
        }
    }
}

fn has_deliberate_rest(path: &Path<'_>) -> bool {
    let mut long = path.rests().into_iter().filter(|rest| path.seconds(rest) >= DELIBERATE_REST);
    // People take a while to set off. Only a camera may have seen a reason for that and missed it.
    let is_watched = |tick| path.senses(tick).sight.as_ref().is_some_and(|it| it.patches().is_ok());
    // They also rest to make a call, and while it is carried out.
    path.log.calls.is_empty() && long.any(|rest| rest.start > 0 || is_watched(rest.end / 2))
}

/// Whether every drive's first motion ends at the same view.
fn is_one_spot(drives: &[&Motions]) -> bool {
    let view = |motions: &'_ Motions| -> Option<Ranges> {
        let span = &motions[0].span;
        span.at(span.length).laser.clone()
    };
    let is_alike = |one: &Ranges, other: &Ranges| {
        (-20..=20).step_by(2).any(|turn| {
            let pairs = (0..BEARINGS as i16).step_by(3).map(|at| (one.at(at), other.at(at + turn)));
            let mut differences: Vec<f32> =
                pairs.map(|(one, other)| (one - other).abs()).filter(|it| !it.is_nan()).collect();
            differences.sort_by(f32::total_cmp);
            let rank = (SAME_SPOT.0 * differences.len() as f32) as usize;
            differences.get(rank).is_some_and(|metres| *metres < SAME_SPOT.1)
        })
    };
    let views: Option<Vec<Ranges>> = drives.iter().map(|motions| view(motions)).collect();
    views.is_some_and(|views| views[1..].iter().all(|other| is_alike(&views[0], other)))
}
