//! Trying a task's candidates as the product would, and picking the moments that become lessons.

use std::sync::Arc;

use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_core::example::{Example, Observation};
use evaps_core::synthesis::{NetworkSettings, Pool, Proposer, Source};
use evaps_core::world::{Interrupt, Pictures, Trials, Verdict};
use evaps_neural::model::{Bundle, Networks, score_programs};
use evaps_neural::proposer::NetworkProposer;
use rand::{Rng, RngExt};

use super::{CANDIDATES, Lessons};
use crate::dataset::{Noise, Noisy};
use crate::run::Variety;
use crate::train::atlas::Atlas;
use crate::train::mutate::mutate;
use crate::train::tasks::{Task, Tasks, chance};

const BEAM: usize = 24;
/// How many of the beam are tried at most.
const TRIED: usize = 14;
const MUTANTS: usize = 8;
/// A true program that surprises the synthesizer less than this is tried before any edit.
const EASY: f32 = 2.2;
/// The share of the moments before a trial that become lessons in appraising: of the first, which
/// every task has, and of the later ones.
const MOMENTS: [f64; 2] = [0.35, 0.8];
/// Of pictured tasks, the share whose goals have no pictures, and whose starts have none.
const BLIND_GOALS: f64 = 0.15;
const BLIND_STARTS: f64 = 0.1;

/// The synthesizer whose failures are gathered.
pub struct Teacher {
    pub bundle: Bundle,
    /// Whether lessons in appraising are wanted too.
    pub appraises: bool,
}

/// One task, and what it is to teach.
pub(super) struct Case<'a> {
    pub source: &'a Tasks,
    pub variety: &'a Variety,
    pub program: &'a Program,
    pub examples: Vec<Example>,
    pub pictures: Pictures,
    pub summary: Arc<[f32]>,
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
        for task in tasks {
            let examples = source.examples(task, pictures, variety, rng)?;
            let encoded = source.layout.encode_examples(&source.domain, &Vec::from_iter(&examples));
            self.bundle.read_examples(&encoded)?;
            let surprise = -score_programs(&mut self.bundle, &[&task.program])?[0];
            let is_mutated = chance(rng, variety.mutations);
            let case = Case {
                source,
                variety,
                program: &task.program,
                examples,
                pictures,
                summary: self.bundle.summary().into(),
                teaches_edits: is_mutated || surprise > EASY,
                teaches_prospects: self.appraises && !is_mutated,
            };
            if case.teaches_edits || case.teaches_prospects {
                case.teach((!is_mutated).then_some(&mut self.bundle), rng, lessons)?;
            }
        }
        Ok(())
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
        let ids: Vec<usize> = if let Some(bundle) = bundle {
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
        for (tried, &id) in ids.iter().enumerate().take(TRIED) {
            let share = MOMENTS[usize::from(pool.trials.spent() > 0)];
            if self.teaches_prospects && pool.status(id) == Verdict::Unknown && chance(rng, share) {
                lessons.prospects.extend(self.prospects(&mut pool, &ids, tried, rng));
            }
            match pool.settle(id, &mut order) {
                Ok(Verdict::Fails) => failed.push(id),
                Ok(_) | Err(Interrupt::Limit(_)) => break,
                Err(Interrupt::Error(error)) if error.code == Atlas::UNCHARTED => continue,
                Err(Interrupt::Error(error)) => return Err(error),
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
}
