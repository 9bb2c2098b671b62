//! The paper's method: the synthesizer proposes, trials observe, and the repair network corrects.

use super::{NetworkSettings, Pool, Source, Stop};
use crate::context::{ContextBuilder, group_examples};
use crate::error::Result;
use crate::example::Example;
use crate::model::{Networks, beam_search, score_programs};
use crate::world::Verdict;

/// The most groups of five examples that the networks are shown, one after the other.
const MAX_GROUPS: usize = 4;

/// The networks at work on one task.
pub struct Proposer<'a> {
    networks: &'a mut dyn Networks,
    settings: NetworkSettings,
    groups: Vec<Vec<usize>>,
    /// The group that the networks have read.
    group: usize,
    contexts: ContextBuilder,
}

impl<'a> Proposer<'a> {
    pub fn new(
        networks: &'a mut (dyn Networks + 'static),
        examples: &[Example],
        settings: NetworkSettings,
    ) -> Self {
        let contexts = ContextBuilder::new(networks.layout());
        Self {
            networks,
            settings,
            groups: group_examples(examples, MAX_GROUPS),
            group: 0,
            contexts,
        }
    }

    pub fn reads_pictures(&self) -> bool {
        self.networks.can_repair()
            && self.settings.repair_rounds > 0
            && self.settings.ablation.pictures
    }

    /// Shows the networks a group of examples.
    pub fn read(&mut self, pool: &Pool<'_>, group: usize) -> Result<()> {
        let examples: Vec<&Example> =
            self.groups[group].iter().map(|index| &pool.trials.examples()[*index]).collect();
        let tensor = self.networks.layout().encode_examples(pool.trials.domain(), &examples);
        (self.group, self.contexts) = (group, ContextBuilder::new(self.networks.layout()));
        self.networks.read_examples(&tensor)
    }

    /// Adds a beam to the pool, and returns its places, best first.
    pub fn propose(&mut self, pool: &mut Pool<'_>, width: usize) -> Result<Vec<usize>> {
        let beam = beam_search(self.networks, width)?.into_iter().map(|scored| {
            let place = pool.add(scored.program, Source::Proposed);
            pool.candidates[place].log_network = Some(scored.log_probability.into());
            place
        });
        Ok(beam.collect())
    }

    /// Asks the synthesizer for the probability of those candidates that lack one.
    pub fn rate(&mut self, pool: &mut Pool<'_>, places: &[usize]) -> Result<()> {
        let unrated: Vec<usize> = places
            .iter()
            .copied()
            .filter(|place| pool.candidates[*place].log_network.is_none())
            .collect();
        let programs: Vec<_> =
            unrated.iter().map(|place| &pool.candidates[*place].program).collect();
        for (place, log) in unrated.iter().zip(score_programs(self.networks, &programs)?) {
            pool.candidates[*place].log_network = Some(log.into());
        }
        Ok(())
    }

    /// One round of repair. Returns the places of the corrections, with their probabilities.
    pub fn repair(&mut self, pool: &mut Pool<'_>, failed: &[usize]) -> Result<Vec<(usize, f64)>> {
        if !self.networks.can_repair() || pool.counts.repair_rounds >= self.settings.repair_rounds {
            return Ok(Vec::new());
        }
        pool.counts.repair_rounds += 1;
        let (mut parents, mut contexts) = (Vec::new(), Vec::new());
        for &place in failed {
            let program = &pool.candidates[place].program;
            if let Some(mut context) =
                self.contexts.build(&pool.trials, &self.groups[self.group], program)
            {
                context.ablate(self.settings.ablation);
                parents.push(place);
                contexts.push(context);
            }
        }
        let repairs =
            self.networks.repair(self.contexts.frames(), &contexts, self.settings.repair_width)?;
        let mut corrections = Vec::new();
        for (parent, repairs) in parents.into_iter().zip(repairs) {
            for scored in repairs {
                let (known, place) =
                    (pool.candidates.len(), pool.add(scored.program, Source::Repaired));
                if place == known {
                    pool.candidates[place].repaired_from = Some(parent);
                }
                corrections.push((place, f64::from(scored.log_probability).exp()));
            }
        }
        Ok(corrections)
    }

    /// Proposes, tries and repairs until a candidate is verified or a limit is met.
    pub fn run(&mut self, pool: &mut Pool<'_>, top: usize) -> Result<Stop> {
        let mut order: Vec<usize> = (0..pool.example_count()).collect();
        for group in 0..self.groups.len() {
            self.read(pool, group)?;
            let mut queue = Queue::default();
            let stop = self.run_group(pool, &mut queue, &mut order, top)?;
            self.score(pool, &queue)?;
            if stop != Stop::Exhausted {
                return Ok(stop);
            }
        }
        Ok(Stop::Exhausted)
    }

    fn run_group(
        &mut self,
        pool: &mut Pool<'_>,
        queue: &mut Queue,
        order: &mut [usize],
        top: usize,
    ) -> Result<Stop> {
        let settings = self.settings;
        let first = self.propose(pool, settings.beam.max(top))?;
        let mut unseen = queue.add_beam(pool, &first).filter(|_| settings.wide_beam > first.len());
        let mut failed = Vec::new();
        for _ in 0..settings.max_candidates {
            if pool.trials.is_expired() {
                return Ok(Stop::Deadline);
            }
            // What the first beam left out may now be the best that there is.
            if unseen
                .take_if(|unseen| queue.best().is_none_or(|(_, support)| support < *unseen))
                .is_some()
            {
                let wide = self.propose(pool, settings.wide_beam)?;
                queue.add_beam(pool, &wide);
            }
            let Some((place, _)) = queue.best() else { break };
            queue.entry(place).taken = true;
            match pool.settle(place, order)? {
                Err(limit) => return Ok(limit.into()),
                Ok(Verdict::Fits) => return Ok(Stop::Solved),
                Ok(_) => failed.push(place),
            }
            if failed.len() == settings.repair_batch {
                let corrections = self.repair(pool, &std::mem::take(&mut failed))?;
                queue.add_corrections(&corrections, settings.repair_batch);
            }
        }
        Ok(Stop::Exhausted)
    }

    /// Among verified programs the trials have no more to say, so the synthesizer ranks them.
    fn score(&mut self, pool: &mut Pool<'_>, queue: &Queue) -> Result<()> {
        let verified: Vec<usize> = (0..pool.candidates.len())
            .filter(|place| pool.status(*place) == Verdict::Fits)
            .collect();
        self.rate(pool, &verified)?;
        for (candidate, entry) in pool.candidates.iter_mut().zip(&queue.entries) {
            candidate.score = candidate.score.max(entry.support().ln());
        }
        for place in verified {
            let candidate = &mut pool.candidates[place];
            candidate.score = candidate.log_network.unwrap_or(candidate.score);
        }
        Ok(())
    }
}

/// The order of trials: by the probability that either network gives a candidate.
#[derive(Default)]
struct Queue {
    /// By place in the pool.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    proposed: f64,
    repaired: f64,
    taken: bool,
}

impl Entry {
    fn support(&self) -> f64 {
        self.proposed + self.repaired
    }
}

impl Queue {
    fn entry(&mut self, place: usize) -> &mut Entry {
        self.entries.resize(self.entries.len().max(place + 1), Entry::default());
        &mut self.entries[place]
    }

    /// Returns the probability of the beam's last program.
    fn add_beam(&mut self, pool: &Pool<'_>, beam: &[usize]) -> Option<f64> {
        let mut last = None;
        for &place in beam {
            last = pool.candidates[place].log_network.map(f64::exp);
            self.entry(place).proposed = last.unwrap_or(0.0);
        }
        last
    }

    fn add_corrections(&mut self, corrections: &[(usize, f64)], parents: usize) {
        // Repair knows that the tried candidates failed, so it shares out only what they left.
        let spent: f64 =
            self.entries.iter().filter(|entry| entry.taken).map(|entry| entry.proposed).sum();
        let share = (1.0 - spent).max(0.01) / parents as f64;
        for &(place, probability) in corrections {
            self.entry(place).repaired += share * probability;
        }
    }

    fn best(&self) -> Option<(usize, f64)> {
        let open = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| !entry.taken && entry.support() > 0.0);
        open.map(|(place, entry)| (place, entry.support()))
            .max_by(|one, other| one.1.total_cmp(&other.1))
    }
}
