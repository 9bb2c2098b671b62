//! What repair learns from: wrong candidates as the product's own trials leave them.

use std::rc::Rc;

use evaps::internals::context::{
    Ablation, ContextBuilder, EditChoice, Frames, RepairContext, edit_choices,
};
use evaps::internals::dsl::Program;
use evaps::internals::error::Result;
use evaps::internals::example::{Example, Observation};
use evaps::internals::model::Bundle;
use evaps::internals::synthesis::{NetworkSettings, Pool, Proposer, Source};
use evaps::internals::world::{Pictures, Trials, Verdict};
use rand::{Rng, RngExt};
use tch::Tensor;

use super::atlas::Atlas;
use super::mutate::mutate;
use super::synthesizer::Score;
use super::tasks::{Task, Tasks, chance};
use crate::dataset::{Noise, Noisy};
use crate::networks::Evaps;
use crate::nn::{Pass, values};
use crate::run::Variety;

/// The candidates of a lesson. As many go to repair together in the product.
pub const CANDIDATES: usize = 3;
const BEAM: usize = 14;
const MUTANTS: usize = 8;
/// A true program that surprises the synthesizer less than this is tried before any repair.
const EASY: f32 = 2.2;
/// Of pictured tasks, the share whose goals have no pictures, and whose starts have none.
const BLIND_GOALS: f64 = 0.3;
const BLIND_STARTS: f64 = 0.1;

/// Failed candidates of one task, at one moment of its trials.
pub struct Lesson {
    /// The synthesizer's summary of the examples.
    pub summary: Rc<[f32]>,
    pub frames: Frames,
    pub contexts: Vec<RepairContext>,
    /// For each context, the edits towards the true program.
    pub targets: Vec<Vec<EditChoice>>,
}

/// The synthesizer whose failures are gathered, on libtorch for batches and as a bundle for beams.
pub struct Teacher {
    pub network: Evaps,
    pub bundle: Bundle,
}

struct Case<'a> {
    source: &'a Tasks,
    variety: &'a Variety,
    program: &'a Program,
    examples: Vec<Example>,
    pictures: Pictures,
    summary: Rc<[f32]>,
}

impl Teacher {
    /// Up to two lessons of each task.
    pub fn lessons(
        &mut self,
        source: &Tasks,
        tasks: &[Task],
        pictures: Pictures,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Result<Vec<Lesson>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let examples = tasks.iter().map(|task| source.examples(task, pictures, variety, rng));
        let examples = examples.collect::<Result<Vec<_>>>()?;
        let encoded = source.encode(examples.iter().map(Vec::as_slice), Pass::EXACT);
        let (summaries, surprises) = self.appraise(source, tasks, &encoded);
        let summaries = summaries.chunks(summaries.len() / tasks.len());
        let mut lessons = Vec::new();
        for ((task, examples), (summary, surprise)) in
            tasks.iter().zip(examples).zip(summaries.zip(surprises))
        {
            let is_mutated = chance(rng, variety.mutations);
            if is_mutated || surprise > EASY {
                let case = Case {
                    source,
                    variety,
                    program: &task.program,
                    examples,
                    pictures,
                    summary: summary.into(),
                };
                lessons.extend(case.lessons((!is_mutated).then_some(&mut self.bundle), rng)?);
            }
        }
        Ok(lessons)
    }

    fn appraise(&self, source: &Tasks, tasks: &[Task], examples: &Tensor) -> (Vec<f32>, Vec<f32>) {
        let _no_grad = tch::no_grad_guard();
        let programs: Vec<&Program> = tasks.iter().map(|task| &task.program).collect();
        let summary = self.network.summarize(examples, false);
        let reading = self.network.begin(summary.shallow_clone());
        let score = Score::of(&self.network, &source.vocabulary, &reading, &programs, Pass::EXACT);
        (values(&summary), values(&score.surprise))
    }
}

impl Case<'_> {
    /// From the bundle's beam or, with none, from mutants.
    fn lessons(mut self, bundle: Option<&mut Bundle>, rng: &mut impl Rng) -> Result<Vec<Lesson>> {
        let noise = self.spoil_pictures(rng)?;
        let (domain, mut world) = (&*self.source.domain, self.source.atlas.world());
        let mut world = Noisy::new(&mut world, noise, rng.random());
        let trials = Trials::new(domain, &self.examples, &|| false);
        let mut pool = Pool::new(trials.in_world(&mut world, u64::MAX, self.pictures));
        // The first round of repair matters most, and one later round stands for the others.
        let mut rounds = vec![1];
        let places = if let Some(bundle) = bundle {
            rounds.push(rng.random_range(2..=BEAM / CANDIDATES));
            let mut proposer = Proposer::new(bundle, &self.examples, NetworkSettings::default());
            proposer.read(&pool, 0)?;
            proposer.propose(&mut pool, BEAM)?
        } else {
            let mutants = (0..MUTANTS).filter_map(|_| mutate(self.program, domain, rng));
            let mutants =
                mutants.filter(|mutant| mutant != self.program && self.source.can_write(mutant));
            mutants.map(|mutant| pool.add(mutant, Source::Searched)).collect()
        };
        let (mut order, mut failed, mut lessons) =
            (Vec::from_iter(0..self.examples.len()), Vec::new(), Vec::new());
        for place in places {
            match pool.settle(place, &mut order) {
                Ok(Ok(Verdict::Fails)) => failed.push(place),
                Ok(_) => break,
                Err(error) if error.code == Atlas::UNCHARTED => continue,
                Err(error) => return Err(error),
            }
            if rounds.iter().any(|round| round * CANDIDATES == failed.len()) {
                lessons.extend(self.lesson(&pool, &failed[failed.len() - CANDIDATES..], rng));
            }
        }
        Ok(lessons)
    }

    /// Drops and corrupts the examples' pictures, and returns the noise for those of the trials.
    fn spoil_pictures(&mut self, rng: &mut impl Rng) -> Result<Noise> {
        if self.pictures == Pictures::None || *self.variety == Variety::default() {
            return Ok(Noise::default());
        }
        let drop_pictures = |seen: &mut Observation| (seen.depth, seen.map) = (None, None);
        let (blind_goals, blind_starts) = (chance(rng, BLIND_GOALS), chance(rng, BLIND_STARTS));
        for example in &mut self.examples {
            let Example::Outcome(outcome) = example else { continue };
            [(blind_goals, &mut outcome.goal), (blind_starts, &mut outcome.start)]
                .into_iter()
                .filter(|(is_blind, _)| *is_blind)
                .for_each(|(_, seen)| drop_pictures(seen));
        }
        let share = if chance(rng, self.variety.noisy_pictures) { rng.random() } else { 0.0 };
        let noise = Noise { pixels: share * self.variety.noise.pixels, ..Noise::default() };
        noise.apply_to_outcomes(&mut self.examples, &self.source.domain, rng).map(|()| noise)
    }

    fn lesson(&self, pool: &Pool<'_>, failed: &[usize], rng: &mut impl Rng) -> Option<Lesson> {
        let (mut builder, vocabulary) =
            (ContextBuilder::new(&self.source.layout), &self.source.vocabulary);
        let (group, wanted) =
            (Vec::from_iter(0..self.examples.len()), vocabulary.encode(self.program)?);
        let (mut contexts, mut targets) = (Vec::new(), Vec::new());
        for place in failed {
            let mut context =
                builder.build(&pool.trials, &group, &pool.candidates[*place].program)?;
            let [readings, alignment] = [(); 2].map(|()| !chance(rng, self.variety.ablated));
            context.ablate(Ablation { pictures: true, readings, alignment });
            targets.push(edit_choices(vocabulary, &context.tokens, &wanted));
            contexts.push(context);
        }
        Some(Lesson {
            summary: self.summary.clone(),
            frames: builder.frames().clone(),
            contexts,
            targets,
        })
    }
}
