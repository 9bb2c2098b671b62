//! Learning a skill from a person's driving.
//!
//! Each drive is cut into legs, turns, waits and calls. Skeletons are proposed for those strings of
//! motions, and each is given the amounts and conditions that best predict where the motions ended
//! and which way was taken. A program's cost is its length plus the surprise of the drives under
//! it, in nats, so a slip costs a little and does not become logic. The cheapest program is then
//! replayed on every drive by the interpreter.

mod align;
mod amount;
mod camera_fault;
mod choice;
mod cut;
mod emit;
mod evidence;
mod fit;
mod look;
mod model;
mod noise;
mod path;
mod pause;
mod replay;
mod signal;
mod skeleton;
mod span;
mod steering;
mod stepped;
mod structure;
mod tally;
mod things;
mod trigger;
mod trust;
mod view;

use std::sync::Arc;

pub use replay::{Replay, Replayed, is_verified};
use serde::{Deserialize, Serialize};

use self::cut::{Cutting, Symbol};
use self::emit::Emitter;
use self::evidence::{Evidence, Motions};
use self::model::{Model, Search, best_cutting};
use self::path::Path;
use self::signal::Catalogue;
use self::things::Candidate;
use crate::domain::Domain;
use crate::dsl;
use crate::error::{Error, Result};
use crate::senses::DriveLog;
use crate::skill::{Program, Setup, Skill, Vocabulary};

/// Up to this many drives are each left out alone. More are left out in this many groups.
const LEFT_OUT_ALONE: usize = 10;
const GROUPS: usize = 5;
/// What a slip costs, in nats, when cuttings are compared by their replays.
const REPLAY_SLIP_COST: f32 = 10.0;
/// The nats by which a program with a look has to beat the best one without. A camera also sees
/// the walls, so a look often ties with the distance that was meant.
const CAMERA_LEAD: f32 = 0.5;

pub struct Lesson<'a> {
    pub drives: &'a [DriveLog],
    /// Its percepts join the candidates. With a `[drive]` table, they are the only ones.
    pub domain: Option<Arc<Domain>>,
    pub setup: Setup,
}

/// How many demonstrations fitted the program that was learned without them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldOut {
    pub fits: usize,
    pub of: usize,
}

#[derive(Clone, Debug)]
pub struct Learned {
    pub skill: Skill,
    /// With a hand-written `[drive]` table, the skill's program in its actions and percepts.
    pub stepped: Option<dsl::Program>,
    /// One for each drive.
    pub replays: Vec<Replay>,
    /// `None` for a single demonstration.
    pub held_out: Option<HeldOut>,
    /// The slips, each in a sentence.
    pub set_aside: Vec<String>,
    /// Reasons to doubt the skill.
    pub warnings: Vec<String>,
    pub show_next: Vec<String>,
}

/// `expired` is asked between pieces of work; once it says so, the best so far is returned.
pub fn learn(lesson: &Lesson<'_>, expired: &dyn Fn() -> bool) -> Result<Learned> {
    let is_stepped = lesson.domain.as_ref().is_some_and(|domain| domain.robot.drive.is_some());
    let detected = || if is_stepped { Vec::new() } else { things::detected(lesson.drives) };
    let plain = lesson.evidence(detected(), is_stepped)?;
    lesson.check(&plain)?;
    let search = Search { evidence: &plain, is_stepped, expired };
    let attempt = lesson.attempt(&search)?;
    // The camera is asked only about what has been seen to need explaining.
    let motions = plain.motions(attempt.cutting);
    let looks = match is_stepped || expired() {
        true => Ok(Vec::new()),
        false => things::looked_at(&plain, &attempt.model.fitted, &motions),
    };
    let (looks, blindness) = looks.map_or_else(|why| (Vec::new(), Some(why)), |it| (it, None));
    if !looks.is_empty() {
        let evidence =
            lesson.evidence(detected().into_iter().chain(looks).collect(), is_stepped)?;
        let search = Search { evidence: &evidence, ..search };
        let sighted = lesson.attempt(&search)?;
        // A program that accounts for more motions, such as waits, costs more for that alone.
        let count = |motions: &[Motions]| motions.iter().flatten().count();
        let explains_more = count(&evidence.motions(sighted.cutting)) > count(&motions)
            || sighted.model.cost + CAMERA_LEAD < attempt.model.cost;
        if explains_more && !sighted.draft.skill.vocabulary.things.is_empty() {
            return Ok(conclude(lesson, &search, sighted));
        }
    }
    let mut learned = conclude(lesson, &search, attempt);
    learned
        .warnings
        .extend(blindness.map(|why| format!("It was learned without the camera: {why}.")));
    Ok(learned)
}

/// Replays the best program on the drives, and says how far it can be trusted.
fn conclude(lesson: &Lesson<'_>, search: &Search<'_>, attempt: Attempt) -> Learned {
    let (Search { evidence, is_stepped, .. }, Attempt { cutting, model, draft }) =
        (search, attempt);
    let motions = evidence.motions(cutting);
    let Draft { mut skill, stepped, origins, lines } = draft;
    let replays: Vec<Replay> = motions.iter().map(|it| replay::replay_one(&skill, it)).collect();
    let is_transcript = trust::is_transcript(&model.fitted);
    skill.unverified = is_transcript || !is_verified(&replays);
    if !is_stepped {
        copy_speeds(&mut skill.setup, evidence, &motions);
    }
    let mut learned = Learned {
        set_aside: trust::set_aside(&skill, &replays, &evidence.paths, &motions),
        held_out: lesson.held_out(search, cutting, &motions),
        warnings: Vec::new(),
        show_next: Vec::new(),
        skill,
        stepped,
        replays,
    };
    if learned.skill.unverified {
        learned.warnings.push("No short program explains this driving.".to_owned());
        learned.show_next.push("Show one job at a time, the same way each time, and remove a demonstration that went wrong.".to_owned());
    } else {
        learned.doubt_parts(evidence, &model.fitted, &origins, lines);
        learned.doubt_ending(&model);
        learned.doubt_rests(&model, &evidence.paths, &motions);
        learned.doubt_teaching(&motions);
    }
    learned.warnings.extend(camera_fault::warning(lesson.drives));
    learned.warnings.extend(camera_fault::unused(lesson).filter(|_| !is_stepped));
    learned
}

/// Replays any skill on the drives, cut in the way that suits it best.
pub fn replay(skill: &Skill, drives: &[DriveLog]) -> Vec<Replay> {
    let mut catalogue = Catalogue::new(&[], None, false);
    skill.sought().into_iter().for_each(|thing| catalogue.add(Candidate::known(thing)));
    let replays = evidence(drives, catalogue).ok().and_then(|evidence| {
        best_cutting(&evidence, |cutting| {
            let replays: Vec<_> =
                evidence.motions(cutting).iter().map(|it| replay::replay_one(skill, it)).collect();
            let costs = replays.iter().map(|it| {
                REPLAY_SLIP_COST * it.slips() as f32 + noise::USUAL_COST * it.motions.len() as f32
            });
            Some((costs.sum(), replays))
        })
        .map(|(_, replays)| replays)
    });
    replays.unwrap_or_else(|| vec![Replay::default(); drives.len()])
}

fn evidence(drives: &[DriveLog], catalogue: Catalogue) -> Result<Evidence<'_>> {
    for (index, drive) in drives.iter().enumerate() {
        let numbers =
            drive.ticks.iter().flat_map(|it| [it.time, it.pose.x, it.pose.y, it.pose.heading]);
        if drive.ticks.is_empty() || !numbers.into_iter().all(f32::is_finite) {
            let number = index + 1;
            return Err(Error::bad_input(format!(
                "demonstration {number} is empty, or its odometry is not a number; remove it"
            )));
        }
    }
    let paths = drives.iter().map(Path::new).enumerate().map(|(drive, path)| {
        let mut sighted = path.rests();
        sighted.retain(|rest| catalogue.things.iter().any(|it| it.ends_rest(drive, &path, rest)));
        Path { sighted, ..path }
    });
    Ok(Evidence::new(paths.collect(), catalogue))
}

/// The best program under one catalogue.
struct Attempt {
    cutting: Cutting,
    model: Model,
    draft: Draft,
}

/// A model, written as a skill.
struct Draft {
    skill: Skill,
    stepped: Option<dsl::Program>,
    /// For each statement of the model's own program, its node and its text.
    origins: Vec<Option<usize>>,
    lines: Vec<String>,
}

impl<'a> Lesson<'a> {
    fn evidence(&self, things: Vec<Candidate>, is_stepped: bool) -> Result<Evidence<'a>> {
        let mut catalogue = Catalogue::new(self.drives, self.domain.as_deref(), !is_stepped);
        things.into_iter().for_each(|thing| catalogue.add(thing));
        evidence(self.drives, catalogue)
    }

    fn attempt(&self, search: &Search<'_>) -> Result<Attempt> {
        let found = best_cutting(search.evidence, |cutting| {
            let model = search.model(cutting, &|_| true)?;
            let draft = self.draft(search, &model, cutting, None)?;
            Some((model.cost, Attempt { cutting, model, draft }))
        });
        found.map(|(_, attempt)| attempt).ok_or_else(|| {
            Error::bad_input(
                "the drives hold a motion for which [drive.actions] has no step that goes straight \
                 or turns on the spot; add one, or use `--domain auto`",
            )
        })
    }

    fn check(&self, evidence: &Evidence<'_>) -> Result<()> {
        let motions = evidence.motions(Cutting::default());
        if motions.iter().all(Vec::is_empty) {
            return Err(Error::bad_input(
                "the robot hardly moved in any demonstration; drive it at least 20 cm, or turn it, \
                 and record its commands or its odometry",
            ));
        }
        let mut senses =
            self.drives.iter().flat_map(|drive| drive.ticks.iter()).map(|tick| &tick.senses);
        if self.domain.is_none()
            && senses.all(|it| {
                it.laser.is_none()
                    && it.depth.is_none()
                    && it.camera.is_none()
                    && it.detections.is_none()
            })
        {
            return Err(Error::bad_input(
                "no sensor was heard while the robot drove; record a laser, a depth camera or a camera too",
            ));
        }
        Ok(())
    }

    fn draft(
        &self,
        search: &Search<'_>,
        model: &Model,
        cutting: Cutting,
        left_out: Option<usize>,
    ) -> Option<Draft> {
        let vocabulary = Vocabulary { domain: self.domain.clone(), ..Vocabulary::default() };
        let mut emitter =
            Emitter::new(search.evidence, model, cutting, vocabulary, !search.is_stepped);
        emitter.left_out = left_out;
        let program = Program::new(emitter.body(&model.fitted.body)).ok()?;
        let mut skill = Skill {
            program,
            vocabulary: emitter.vocabulary,
            setup: self.setup.clone(),
            unverified: false,
        };
        let lines =
            skill.lines().into_iter().map(|line| line.text.trim_end_matches(':').to_owned());
        let lines = lines.filter(|line| line != "ELSE").collect();
        let mut stepped = None;
        if let Some(domain) =
            self.domain.as_ref().filter(|_| search.is_stepped && model.pause.is_none())
        {
            let program = stepped.insert(stepped::program(skill.program.statements(), domain)?);
            skill = Skill { setup: skill.setup, ..Skill::from_program(program, domain.clone()) };
        }
        (stepped.is_some() == search.is_stepped).then_some(Draft {
            skill,
            stepped,
            origins: emitter.origins,
            lines,
        })
    }

    /// Learns again without each drive, and replays it. `None` if the time is up before the end.
    fn held_out(
        &self,
        search: &Search<'_>,
        cutting: Cutting,
        motions: &[Motions],
    ) -> Option<HeldOut> {
        let shown: Vec<usize> =
            (0..motions.len()).filter(|drive| !motions[*drive].is_empty()).collect();
        let groups = match shown.len() {
            0..=1 => return None,
            count @ ..=LEFT_OUT_ALONE => count,
            _ => GROUPS,
        };
        let mut fits = 0;
        for group in 0..groups {
            let left_out: Vec<usize> = shown.iter().copied().skip(group).step_by(groups).collect();
            let model = search.model(cutting, &|drive| !left_out.contains(&drive));
            if (search.expired)() {
                return None;
            }
            let fitting = left_out.iter().filter(|drive| {
                let draft =
                    model.as_ref().and_then(|it| self.draft(search, it, cutting, Some(**drive)));
                draft.is_some_and(|draft| replay::replay_one(&draft.skill, &motions[**drive]).fits)
            });
            fits += fitting.count();
        }
        Some(HeldOut { fits, of: shown.len() })
    }
}

/// Gives the skill the speeds at which the person mostly drove and turned.
fn copy_speeds(setup: &mut Setup, evidence: &Evidence<'_>, motions: &[Motions]) {
    let usual = |is_kind: fn(Symbol) -> bool,
                 amount: fn(&Path<'_>, &std::ops::Range<usize>) -> f32| {
        let own = motions.iter().flatten().filter(|motion| is_kind(motion.span.symbol));
        let speeds = own.flat_map(|motion| {
            let path = &evidence.paths[motion.drive];
            let moving = motion.span.ticks.clone().filter(|tick| !path.is_resting(*tick));
            moving.map(move |tick| {
                amount(path, &path.around(tick)).abs() / path.seconds(&path.around(tick))
            })
        });
        steering::median(speeds.filter(|speed| speed.is_finite()).collect())
    };
    let speed = usual(Symbol::is_leg, |path, ticks| path.metres(ticks));
    let turn_speed = usual(Symbol::is_turn, |path, ticks| path.radians(ticks).to_degrees());
    setup.speed = setup.speed.or(speed.map(|it| (it.clamp(0.05, 1.5) * 100.0).round() / 100.0));
    setup.turn_speed =
        setup.turn_speed.or(turn_speed.map(|it| (it.clamp(10.0, 120.0) / 5.0).round() * 5.0));
}

impl Learned {
    /// All that there is to say about the skill, a sentence or two to a line.
    pub fn remarks(&self) -> Vec<String> {
        let count = self.replays.len();
        let every = if count == 1 {
            "the demonstration".to_owned()
        } else {
            format!("all {count} demonstrations")
        };
        let slips = match self.replays.iter().map(Replay::slips).sum() {
            0 => String::new(),
            1 => ", apart from one slip".to_owned(),
            count => format!(", apart from {count} slips"),
        };
        let mut remarks = vec![match self.skill.unverified {
            true => "Not verified.".to_owned(),
            false => format!(
                "Verified: a replay of {every} made the same motions, each to within 0.4 m or 40 deg{slips}."
            ),
        }];
        remarks.extend(self.held_out.map(|HeldOut { fits, of }| {
            format!("Learned again with each demonstration left out in turn, it fitted the missing one {fits} of {of} times.")
        }));
        for (title, sentences) in
            [("Warning", &self.warnings), ("Set aside", &self.set_aside), ("Next", &self.show_next)]
        {
            remarks.extend(sentences.iter().map(|sentence| format!("{title}: {sentence}")));
        }
        remarks
    }
}

#[cfg(test)]
mod tests;
