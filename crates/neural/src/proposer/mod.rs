//! The paper's method: the synthesizer proposes, trials observe, and the repair network corrects.

mod queue;

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::example::Example;
use evaps_core::picture::Picture;
use evaps_core::synthesis::{
    Foresight, Model, NetworkSettings, Pipeline, Pool, Proposer, Search, Settings, Source, Stop,
};
use evaps_core::world::{Interrupt, Verdict};

use self::queue::Queue;
use crate::context::{ContextBuilder, RepairContext, camera_pixels, group_examples};
use crate::model::{Networks, beam_search, score_programs};

/// The most groups of five examples that the networks are shown, one after the other.
const MAX_GROUPS: usize = 4;
/// How many candidates are appraised together.
pub const APPRAISED: usize = 10;
/// No context makes a candidate more than this many nats likelier, or less likely.
const MAX_APPRAISAL: f64 = 12.0;

/// Synthesis for `domain`, for which `networks` must have been trained.
pub fn pipeline(domain: Arc<Domain>, mut networks: Option<Box<dyn Networks>>) -> Pipeline {
    let look_ahead = networks.as_mut().and_then(|all| all.take_look_ahead()?.for_domain(&domain));
    Pipeline::new(domain, networks.map(|networks| Box::new(Trained(networks)) as Box<dyn Model>))
        .with_look_ahead(look_ahead)
}

struct Trained(Box<dyn Networks>);

impl Model for Trained {
    fn can_repair(&self) -> bool {
        self.0.can_repair()
    }

    fn perceive(&mut self, picture: &Picture) -> Result<Vec<f32>> {
        let logits = self.0.perceive(&camera_pixels(picture))?;
        Ok(logits.into_iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect())
    }

    fn proposer<'a>(
        &'a mut self,
        examples: &[Example],
        settings: NetworkSettings,
        foresight: Option<Foresight<'a>>,
    ) -> Box<dyn Proposer + 'a> {
        Box::new(NetworkProposer {
            foresight,
            ..NetworkProposer::new(&mut *self.0, examples, settings)
        })
    }
}

/// The networks at work on one task.
pub struct NetworkProposer<'a> {
    networks: &'a mut dyn Networks,
    settings: NetworkSettings,
    groups: Vec<Vec<usize>>,
    /// The group that the networks have read.
    group: usize,
    contexts: ContextBuilder,
    /// Until the trials belie it.
    foresight: Option<Foresight<'a>>,
}

impl<'a> NetworkProposer<'a> {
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
            foresight: None,
        }
    }

    /// Those of `ids` that the networks can read, and their contexts.
    fn contexts_of(&mut self, pool: &Pool<'_>, ids: &[usize]) -> (Vec<usize>, Vec<RepairContext>) {
        let read = ids.iter().filter_map(|&id| {
            let program = &pool.candidates[id].program;
            let mut context =
                self.contexts.build(&pool.trials, &self.groups[self.group], program)?;
            context.ablate(self.settings.ablation);
            Some((id, context))
        });
        read.unzip()
    }

    fn can_appraise(&self) -> bool {
        self.foresight.is_some() || self.networks.can_appraise()
    }

    /// Weighs the leading candidates by what the trials have shown of them so far, and by what the
    /// look-ahead expects beyond them.
    fn appraise(&mut self, pool: &mut Pool<'_>, queue: &mut Queue) -> Result<()> {
        let (mut leaders, now) = (queue.leaders(pool, APPRAISED), Some(pool.trials.spent()));
        leaders.retain(|id| std::mem::replace(&mut queue.entry(*id).appraised_at, now) != now);
        let (ids, appraisals) = if let Some(foresight) = self.foresight {
            let examples = &self.groups[self.group];
            let Some(foreseen) = foresight.appraise(pool, &leaders, examples, -MAX_APPRAISAL)?
            else {
                self.foresight = None;
                queue.forget_appraisals();
                return Ok(());
            };
            (leaders, foreseen)
        } else {
            let (ids, contexts) = self.contexts_of(pool, &leaders);
            let learned = self.networks.appraise(self.contexts.frames(), &contexts)?;
            (ids, learned.into_iter().map(f64::from).collect())
        };
        for (id, appraisal) in ids.into_iter().zip(appraisals) {
            queue.entry(id).appraisal = appraisal.clamp(-MAX_APPRAISAL, MAX_APPRAISAL);
        }
        Ok(())
    }

    fn run_group(
        &mut self,
        pool: &mut Pool<'_>,
        queue: &mut Queue,
        order: &mut [usize],
    ) -> Result<Stop, Interrupt> {
        let settings = self.settings;
        let first = self.propose(pool, settings.beam)?;
        let mut unseen = queue.add_beam(pool, &first).filter(|_| settings.wide_beam > first.len());
        let mut has_last_beam = unseen.is_some();
        let (mut failed, mut taken) = (Vec::new(), 0);
        let mut appraisals = settings.appraisals;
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
            let Some((id, support)) = queue.best() else { break };
            let is_stale = queue.entry(id).appraised_at != Some(pool.trials.spent());
            let is_doubted = is_stale && support.min(queue.entry(id).proposed) <= settings.sure;
            if appraisals > 0
                && self.can_appraise()
                && is_doubted
                && pool.status(id) == Verdict::Unknown
            {
                appraisals -= 1;
                self.appraise(pool, queue)?;
                continue;
            }
            (queue.entry(id).taken, taken) = (true, taken + 1);
            if pool.settle(id, order)? == Verdict::Fits {
                return Ok(Stop::Solved);
            }
            failed.push(id);
            if failed.len() == settings.repair_batch {
                let corrections = self.repair(pool, &std::mem::take(&mut failed))?;
                queue.add_corrections(&corrections, settings.repair_batch);
            }
        }
        Ok(Stop::Exhausted)
    }

    /// Among verified programs the trials have no more to say, so the synthesizer ranks them.
    fn score(&mut self, pool: &mut Pool<'_>, queue: &Queue) -> Result<()> {
        let verified: Vec<usize> =
            (0..pool.candidates.len()).filter(|id| pool.status(*id) == Verdict::Fits).collect();
        self.rate(pool, &verified)?;
        for (candidate, support) in pool.candidates.iter_mut().zip(queue.supports()) {
            candidate.score = candidate.score.max(support.ln());
        }
        for id in verified {
            let candidate = &mut pool.candidates[id];
            candidate.score = candidate.log_network.unwrap_or(candidate.score);
        }
        Ok(())
    }
}

impl Proposer for NetworkProposer<'_> {
    fn reads_pictures(&self) -> bool {
        let NetworkSettings { repair_rounds, appraisals, ablation, .. } = self.settings;
        let repairs = self.networks.can_repair() && repair_rounds + appraisals > 0;
        ablation.pictures && (repairs || self.foresight.is_some())
    }

    fn read(&mut self, pool: &Pool<'_>, group: usize) -> Result<()> {
        let examples: Vec<&Example> =
            self.groups[group].iter().map(|index| &pool.trials.examples()[*index]).collect();
        let tensor = self.networks.layout().encode_examples(pool.trials.domain(), &examples);
        (self.group, self.contexts) = (group, ContextBuilder::new(self.networks.layout()));
        self.networks.read_examples(&tensor)
    }

    fn propose(&mut self, pool: &mut Pool<'_>, width: usize) -> Result<Vec<usize>> {
        let beam = beam_search(self.networks, width, &|| pool.trials.is_expired())?;
        let beam = beam.into_iter().map(|scored| {
            let id = pool.add(scored.program, Source::Proposed);
            pool.candidates[id].log_network = Some(scored.log_probability.into());
            id
        });
        Ok(beam.collect())
    }

    fn rate(&mut self, pool: &mut Pool<'_>, ids: &[usize]) -> Result<()> {
        let unrated: Vec<usize> =
            ids.iter().copied().filter(|id| pool.candidates[*id].log_network.is_none()).collect();
        let programs: Vec<_> = unrated.iter().map(|id| &pool.candidates[*id].program).collect();
        for (id, log) in unrated.iter().zip(score_programs(self.networks, &programs)?) {
            pool.candidates[*id].log_network = Some(log.into());
        }
        Ok(())
    }

    fn repair(&mut self, pool: &mut Pool<'_>, failed: &[usize]) -> Result<Vec<(usize, f64)>> {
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
                let (known, id) =
                    (pool.candidates.len(), pool.add(scored.program, Source::Repaired));
                if id == known {
                    pool.candidates[id].repaired_from = Some(parent);
                }
                corrections.push((id, f64::from(scored.log_probability).exp()));
            }
        }
        Ok(corrections)
    }
}

impl Search for NetworkProposer<'_> {
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt> {
        let mut order: Vec<usize> = (0..pool.example_count()).collect();
        for group in 0..self.groups.len() {
            self.read(pool, group)?;
            let mut queue = Queue::default();
            let stop = self.run_group(pool, &mut queue, &mut order);
            if pool.candidates.len() < settings.top {
                let rest = self.propose(pool, settings.top)?;
                queue.add_beam(pool, &rest);
            }
            self.score(pool, &queue)?;
            if stop != Ok(Stop::Exhausted) {
                return stop;
            }
        }
        Ok(Stop::Exhausted)
    }
}
