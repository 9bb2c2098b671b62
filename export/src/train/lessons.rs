//! What repair learns from: candidates as the product's own trials leave them.

use std::rc::Rc;

use evaps_core::dsl::{Ending, Program};
use evaps_core::error::Result;
use evaps_core::example::{Example, Observation};
use evaps_core::synthesis::{Ablation, NetworkSettings, Pool, Proposer, Source};
use evaps_core::world::{Episode, Pictures, Trials, Verdict};
use evaps_neural::context::{
    ContextBuilder, EXAMPLES, EditChoice, Frames, RepairContext, edit_choices,
};
use evaps_neural::model::Bundle;
use evaps_neural::proposer::{APPRAISED, NetworkProposer};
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

/// The candidates of a lesson in editing. As many go to repair together in the product.
pub const CANDIDATES: usize = 3;
const BEAM: usize = 24;
/// How many of the beam are tried at most.
const TRIED: usize = 14;
const MUTANTS: usize = 8;
/// A true program that surprises the synthesizer less than this is tried before any edit.
const EASY: f32 = 2.2;
/// The share of the moments before a trial that become lessons in appraising: of the first, which
/// every task has, and of the later ones.
const MOMENTS: [f64; 2] = [0.35, 0.8];
/// The least probability that is left for the programs outside a list.
const LEAST_REST: f64 = 1e-3;
/// Of pictured tasks, the share whose goals have no pictures, and whose starts have none.
const BLIND_GOALS: f64 = 0.15;
const BLIND_STARTS: f64 = 0.1;
/// With pictures, the readings are left out this many times as often. Beside exact readings the
/// network has no cause to learn what the pictures show.
const PICTURES_ALONE: f64 = 5.0;

/// Candidates of one task, at one moment of its trials.
pub struct Lesson<T> {
    pub frames: Frames,
    pub contexts: Vec<RepairContext>,
    pub truth: T,
}

/// For failed candidates.
pub struct Edits {
    /// The synthesizer's summary of the examples.
    pub summary: Rc<[f32]>,
    /// For each context, the edits towards the true program.
    pub targets: Vec<Vec<EditChoice>>,
}

/// For the leading candidates that are still open.
pub struct Prospects {
    pub candidates: Vec<Prospect>,
    /// The synthesizer's log-probability of all other programs that may yet fit.
    pub log_rest: f32,
}

pub struct Prospect {
    pub log_network: f32,
    /// For each example that is still open, whether the candidate would fit it.
    pub fits: [Option<bool>; EXAMPLES],
}

#[derive(Default)]
pub struct Lessons {
    pub edits: Vec<Lesson<Edits>>,
    pub prospects: Vec<Lesson<Prospects>>,
}

/// The synthesizer whose failures are gathered, on libtorch for batches and as a bundle for beams.
pub struct Teacher {
    pub network: Evaps,
    pub bundle: Bundle,
    /// Whether lessons in appraising are wanted too.
    pub appraises: bool,
}

struct Case<'a> {
    source: &'a Tasks,
    variety: &'a Variety,
    program: &'a Program,
    examples: Vec<Example>,
    pictures: Pictures,
    summary: Rc<[f32]>,
    teaches_edits: bool,
    teaches_prospects: bool,
}

impl Teacher {
    /// Adds what each task teaches to `lessons`.
    pub fn gather(
        &mut self,
        source: &Tasks,
        tasks: &[Task],
        pictures: Pictures,
        variety: &Variety,
        rng: &mut impl Rng,
        lessons: &mut Lessons,
    ) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let examples = tasks.iter().map(|task| source.examples(task, pictures, variety, rng));
        let examples = examples.collect::<Result<Vec<_>>>()?;
        let encoded = source.encode(examples.iter().map(Vec::as_slice), Pass::EXACT);
        let (summaries, surprises) = self.read(source, tasks, &encoded);
        let summaries = summaries.chunks(summaries.len() / tasks.len());
        for ((task, examples), (summary, surprise)) in
            tasks.iter().zip(examples).zip(summaries.zip(surprises))
        {
            let is_mutated = chance(rng, variety.mutations);
            let case = Case {
                source,
                variety,
                program: &task.program,
                examples,
                pictures,
                summary: summary.into(),
                teaches_edits: is_mutated || surprise > EASY,
                teaches_prospects: self.appraises && !is_mutated,
            };
            if case.teaches_edits || case.teaches_prospects {
                case.teach((!is_mutated).then_some(&mut self.bundle), rng, lessons)?;
            }
        }
        Ok(())
    }

    /// The tasks' summaries, and how much each true program surprises the synthesizer.
    fn read(&self, source: &Tasks, tasks: &[Task], examples: &Tensor) -> (Vec<f32>, Vec<f32>) {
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
    fn teach(
        mut self,
        bundle: Option<&mut Bundle>,
        rng: &mut impl Rng,
        lessons: &mut Lessons,
    ) -> Result<()> {
        let noise = self.spoil_pictures(rng)?;
        let (domain, mut world) = (&*self.source.domain, self.source.atlas.world());
        let mut world = Noisy::new(&mut world, noise, rng.random());
        let trials = Trials::new(domain, &self.examples, &|| false);
        let mut pool = Pool::new(trials.in_world(&mut world, u64::MAX, self.pictures));
        // The first round of repair matters most, and one later round stands for the others.
        let mut rounds = vec![1];
        let places: Vec<usize> = if let Some(bundle) = bundle {
            rounds.push(rng.random_range(2..=TRIED / CANDIDATES));
            let mut proposer =
                NetworkProposer::new(bundle, &self.examples, NetworkSettings::default());
            proposer.read(&pool, 0)?;
            proposer.propose(&mut pool, BEAM)?
        } else {
            let mutants = (0..MUTANTS)
                .filter_map(|_| mutate(self.program, rng.random_range(1..=2), domain, rng));
            let mutants =
                mutants.filter(|mutant| mutant != self.program && self.source.can_write(mutant));
            mutants.map(|mutant| pool.add(mutant, Source::Searched)).collect()
        };
        let (mut order, mut failed) = (Vec::from_iter(0..self.examples.len()), Vec::new());
        for (tried, &place) in places.iter().enumerate().take(TRIED) {
            let share = MOMENTS[usize::from(pool.trials.spent() > 0)];
            if self.teaches_prospects
                && pool.status(place) == Verdict::Unknown
                && chance(rng, share)
            {
                lessons.prospects.extend(self.prospects(&mut pool, &places, tried, rng));
            }
            match pool.settle(place, &mut order) {
                Ok(Ok(Verdict::Fails)) => failed.push(place),
                Ok(_) => break,
                Err(error) if error.code == Atlas::UNCHARTED => continue,
                Err(error) => return Err(error),
            }
            if self.teaches_edits && rounds.iter().any(|round| round * CANDIDATES == failed.len()) {
                lessons.edits.extend(self.edits(&pool, &failed[failed.len() - CANDIDATES..], rng));
            }
        }
        Ok(())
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

    fn edits(
        &self,
        pool: &Pool<'_>,
        failed: &[usize],
        rng: &mut impl Rng,
    ) -> Option<Lesson<Edits>> {
        let Lesson { frames, contexts, truth: () } = self.contexts(pool, failed, rng)?;
        let vocabulary = &self.source.vocabulary;
        let wanted = vocabulary.encode(self.program)?;
        let targets = contexts.iter().map(|one| edit_choices(vocabulary, &one.tokens, &wanted));
        let truth = Edits { summary: self.summary.clone(), targets: targets.collect() };
        Some(Lesson { frames, contexts, truth })
    }

    /// When the first `tried` of the `beam` have been tried.
    fn prospects(
        &self,
        pool: &mut Pool<'_>,
        beam: &[usize],
        tried: usize,
        rng: &mut impl Rng,
    ) -> Option<Lesson<Prospects>> {
        let (mut open, mut rest) = (Vec::new(), 1.0);
        for (rank, &place) in beam.iter().enumerate() {
            let is_open = rank >= tried && pool.status(place) != Verdict::Fails;
            if !is_open || open.len() < APPRAISED {
                rest -= pool.candidates[place].log_network?.exp();
                open.extend(is_open.then_some(place));
            }
        }
        let Lesson { frames, contexts, truth: () } = self.contexts(pool, &open, rng)?;
        let prospect = |place: &usize| {
            let fits = std::array::from_fn(|slot| {
                let example = slot % self.examples.len();
                let is_open = pool.verdict(*place, example) == Verdict::Unknown;
                is_open.then(|| self.would_fit(pool, *place, example))
            });
            Some(Prospect { log_network: pool.candidates[*place].log_network? as f32, fits })
        };
        let candidates = open.iter().map(prospect).collect::<Option<_>>()?;
        let truth = Prospects { candidates, log_rest: f64::max(rest, LEAST_REST).ln() as f32 };
        Some(Lesson { frames, contexts, truth })
    }

    /// A run that leaves the cache is taken to fail, since the true program's stays within it.
    fn would_fit(&self, pool: &Pool<'_>, place: usize, example: usize) -> bool {
        let Example::Outcome(outcome) = &self.examples[example] else { return false };
        let (domain, code) = (&self.source.domain, &pool.candidates[place].code);
        let world = &mut self.source.atlas.world();
        Episode::play(world, &outcome.scene, code, domain.max_actions, Pictures::None).is_ok_and(
            |run| {
                run.trace.ending == Some(Ending::Finished)
                    && outcome.is_reached_by(run.end(), domain)
            },
        )
    }

    fn contexts(
        &self,
        pool: &Pool<'_>,
        places: &[usize],
        rng: &mut impl Rng,
    ) -> Option<Lesson<()>> {
        let times = if self.pictures == Pictures::None { 1.0 } else { PICTURES_ALONE };
        let [readings, alignment] =
            [times, 1.0].map(|times| !chance(rng, times * self.variety.ablated));
        let mut builder = ContextBuilder::new(&self.source.layout);
        let group = Vec::from_iter(0..self.examples.len());
        let context = |place: &usize| {
            let mut context =
                builder.build(&pool.trials, &group, &pool.candidates[*place].program)?;
            context.ablate(Ablation { pictures: true, readings, alignment });
            Some(context)
        };
        let contexts = places.iter().map(context).collect::<Option<_>>()?;
        Some(Lesson { frames: builder.frames().clone(), contexts, truth: () })
    }
}
