//! The paper's method: the synthesizer proposes, trials observe, and the repair network corrects.

use super::queue::Queue;
use super::{NetworkSettings, Pool, Source, Stop};
use crate::context::{ContextBuilder, RepairContext, group_examples};
use crate::error::Result;
use crate::example::Example;
use crate::model::{Networks, beam_search, score_programs};
use crate::world::Verdict;

/// The most groups of five examples that the networks are shown, one after the other.
const MAX_GROUPS: usize = 4;
/// How many candidates are appraised together.
pub const APPRAISED: usize = 10;
/// No context makes a candidate more than this many nats likelier, or less likely.
const MAX_APPRAISAL: f32 = 12.0;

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
            && self.settings.repair_rounds + self.settings.appraisals > 0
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
        let beam = beam_search(self.networks, width, &|| pool.trials.is_expired())?;
        let beam = beam.into_iter().map(|scored| {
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
        let (parents, contexts) = self.contexts_of(pool, failed);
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

    /// Those of `places` that the networks can read, and their contexts.
    fn contexts_of(
        &mut self,
        pool: &Pool<'_>,
        places: &[usize],
    ) -> (Vec<usize>, Vec<RepairContext>) {
        let read = places.iter().filter_map(|&place| {
            let program = &pool.candidates[place].program;
            let mut context =
                self.contexts.build(&pool.trials, &self.groups[self.group], program)?;
            context.ablate(self.settings.ablation);
            Some((place, context))
        });
        read.unzip()
    }

    /// Weighs the leading candidates by what the trials have shown of them so far.
    fn appraise(&mut self, pool: &mut Pool<'_>, queue: &mut Queue) -> Result<()> {
        let (mut leaders, now) = (queue.leaders(pool, APPRAISED), Some(pool.trials.spent()));
        leaders
            .retain(|place| std::mem::replace(&mut queue.entry(*place).appraised_at, now) != now);
        let (places, contexts) = self.contexts_of(pool, &leaders);
        let appraisals = self.networks.appraise(self.contexts.frames(), &contexts)?;
        for (place, appraisal) in places.into_iter().zip(appraisals) {
            queue.entry(place).appraisal = appraisal.clamp(-MAX_APPRAISAL, MAX_APPRAISAL).into();
        }
        Ok(())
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
        let mut has_last_beam = unseen.is_some();
        let (mut failed, mut taken) = (Vec::new(), 0);
        let mut appraisals = if self.networks.can_appraise() { settings.appraisals } else { 0 };
        while taken < settings.max_candidates {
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
            if queue.best().is_none() && std::mem::take(&mut has_last_beam) {
                let last = self.propose(pool, settings.max_candidates)?;
                queue.add_beam(pool, &last);
            }
            let Some((place, _)) = queue.best() else { break };
            let is_stale = queue.entry(place).appraised_at != Some(pool.trials.spent());
            if appraisals > 0 && is_stale && pool.status(place) == Verdict::Unknown {
                appraisals -= 1;
                self.appraise(pool, queue)?;
                continue;
            }
            (queue.entry(place).taken, taken) = (true, taken + 1);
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
        for (candidate, support) in pool.candidates.iter_mut().zip(queue.supports()) {
            candidate.score = candidate.score.max(support.ln());
        }
        for place in verified {
            let candidate = &mut pool.candidates[place];
            candidate.score = candidate.log_network.unwrap_or(candidate.score);
        }
        Ok(())
    }
}
