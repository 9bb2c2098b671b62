//! Synthesis from camera pictures, in which a network reads each percept's probability.
//!
//! Rounding those to yes or no would let one misread frame refute the right program. So a program
//! pays for each reading that it needs by that reading's probability, and the best program settles
//! the doubtful ones.

mod ranking;
mod video;

use self::ranking::{Explained, Ranking};
use self::video::{Explanation, Video, likeliest};
use super::questions::{CONSIDERED, act_alike};
use super::traces::{self, Judge, SetAside};
use super::{Model, Pool, Search, Settings, Sketches, Source, Stop};
use crate::domain::Domain;
use crate::dsl::Program;
use crate::error::{Error, Result};
use crate::example::{Demonstration, Example, Observation};
use crate::world::{Interrupt, Pictures, World};

/// The search over traces supplies the programs that are too long for the sketches. It needs yes or
/// no, and may set this many demonstrations aside.
const TOLERATED: usize = 2;

/// A task whose percepts have been read from its pictures.
pub struct Perceived {
    /// As the best program reads them.
    pub examples: Vec<Example>,
    /// Those that explain the demonstrations, best first.
    pub programs: Programs,
}

/// Each with its score, and the readings that it overrules.
pub struct Programs(Vec<(Program, f64, Vec<SetAside>)>);

/// Gives `examples` their percepts. An outcome's start has those that `world` reports, if there is
/// one, since every trial will begin with them.
pub fn perceive(
    domain: &Domain,
    examples: &[Example],
    (model, sketches): (&mut dyn Model, &mut Sketches),
    world: &mut Option<&mut dyn World>,
    settings: &Settings,
    expired: &dyn Fn() -> bool,
) -> Result<Perceived> {
    let (mut examples, mut videos) = (examples.to_vec(), Vec::new());
    for (number, example) in examples.iter_mut().enumerate() {
        let video = read(example, model, world);
        videos.extend(video.map_err(|error| error.at(format_args!("examples[{number}]")))?);
    }
    let (numbers, rounded): (Vec<usize>, Vec<&Demonstration>) = (examples.iter().enumerate())
        .filter_map(|(number, example)| Some((number, example.as_demonstration()?)))
        .unzip();
    let found = search(domain, &videos, &rounded, sketches, settings, expired);
    let mut judged: Vec<_> = (found.into_iter())
        .filter_map(|one| Some((score(domain, &one, &rounded, settings)?, one)))
        .collect();
    judged.sort_by(|one, other| other.0.total_cmp(&one.0));
    if let Some((_, best)) = judged.first() {
        let settled = overruled(&rounded, &best.explanations);
        for (number, demonstration) in numbers.iter().zip(settled) {
            examples[*number] = Example::Demonstration(demonstration);
        }
    }
    let programs = judged.into_iter().map(|(score, Explained { program, explanations, .. })| {
        let set_aside = numbers.iter().zip(explanations).flat_map(|(&example, explanation)| {
            let readings = explanation.overruled.into_iter();
            readings
                .map(move |(step, percept, _)| SetAside { example, reading: Some((step, percept)) })
        });
        (program, score, set_aside.collect())
    });
    Ok(Perceived { programs: Programs(programs.collect()), examples })
}

/// Gives each observation its likeliest percepts, and returns a demonstration's probabilities.
fn read(
    example: &mut Example,
    model: &mut dyn Model,
    world: &mut Option<&mut dyn World>,
) -> Result<Option<Video>> {
    let mut look = |seen: &mut Observation| {
        let picture = seen.camera.as_ref().ok_or_else(|| {
            Error::bad_input(
                "there is no `camera` picture, or the privacy gate dropped it; `perceive` needs one at every step",
            )
        })?;
        let chances = model.perceive(picture)?;
        seen.percepts = likeliest(&chances);
        Ok::<_, Error>(chances)
    };
    match example {
        Example::Demonstration(Demonstration { steps, end }) => {
            let actions = steps.iter().map(|(_, action)| *action).collect();
            let frames = steps.iter_mut().map(|(seen, _)| seen).chain([end]).enumerate();
            let chances = frames.map(|(step, seen)| {
                look(seen).map_err(|error| error.at(format_args!("steps[{step}]")))
            });
            Ok(Some(Video { actions, chances: chances.collect::<Result<_>>()? }))
        }
        Example::Outcome(outcome) => {
            match world {
                Some(world) => {
                    outcome.start.percepts = world.reset(&outcome.scene, Pictures::None)?.percepts;
                }
                None => drop(look(&mut outcome.start).map_err(|error| error.at("start"))?),
            }
            if outcome.goal.camera.is_some() {
                look(&mut outcome.goal)?;
                outcome.goal_has_percepts = true;
            }
            Ok(None)
        }
    }
}

fn search(
    domain: &Domain,
    videos: &[Video],
    rounded: &[&Demonstration],
    sketches: &mut Sketches,
    settings: &Settings,
    expired: &dyn Fn() -> bool,
) -> Vec<Explained> {
    if videos.is_empty() {
        return Vec::new();
    }
    let (mut ranking, count) = (Ranking::new(domain, videos), settings.top + CONSIDERED);
    let mut offered = 0;
    loop {
        ranking.offer_sketches(&sketches.list()[offered..], expired);
        offered = sketches.list().len();
        let rest = sketches.list().last().map_or(0.0, |last| last.log);
        if ranking.best_score() >= rest {
            return ranking.best(count);
        }
        if !sketches.lengthen(domain, expired) {
            break;
        }
    }
    let judge = Judge::new(domain, rounded, TOLERATED).with(settings.traces);
    traces::search(&judge, count, expired).into_iter().for_each(|one| ranking.offer(one.program));
    ranking.best(count)
}

/// The score that the program would have if its readings were certain, less what they cost.
fn score(
    domain: &Domain,
    explained: &Explained,
    rounded: &[&Demonstration],
    settings: &Settings,
) -> Option<f64> {
    let settled = overruled(rounded, &explained.explanations);
    let settled = Vec::from_iter(&settled);
    let judge = Judge::new(domain, &settled, 0).with(settings.traces);
    let judged = judge.judge(explained.program.clone(), &mut 0).ok()?;
    (!judged.has_dead_code).then_some(judged.score + explained.log_chance)
}

fn overruled(rounded: &[&Demonstration], explanations: &[Explanation]) -> Vec<Demonstration> {
    let settle = |(rounded, explanation): (&&Demonstration, &Explanation)| {
        let mut settled = (*rounded).clone();
        for &(step, percept, holds) in &explanation.overruled {
            let seen = settled.steps.get_mut(step).map_or(&mut settled.end, |(seen, _)| seen);
            seen.percepts = seen.percepts.with(percept, holds);
        }
        settled
    };
    rounded.iter().zip(explanations).map(settle).collect()
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Search for Programs {
    fn run(&mut self, pool: &mut Pool<'_>, _: &Settings) -> Result<Stop, Interrupt> {
        for (program, score, set_aside) in self.0.drain(..) {
            let code = program.compile();
            if !pool.candidates.iter().take(CONSIDERED).any(|better| act_alike(&better.code, &code))
            {
                let id = pool.add(program, Source::Searched);
                (pool.candidates[id].score, pool.candidates[id].set_aside) = (score, set_aside);
            }
        }
        Ok(Stop::Exhausted)
    }
}
