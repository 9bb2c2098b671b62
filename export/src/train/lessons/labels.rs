//! One moment of a task's trials as a lesson: what the network sees, and the right answer.

use evaps_core::dsl::Ending;
use evaps_core::example::Example;
use evaps_core::synthesis::{Ablation, Pool};
use evaps_core::world::{Episode, Pictures, Verdict};
use evaps_neural::context::{ContextBuilder, edit_choices};
use evaps_neural::proposer::APPRAISED;
use rand::Rng;

use super::trials::Case;
use super::{Edits, Lesson, Prospect, Prospects};
use crate::train::tasks::chance;

/// The least probability that is left for the programs outside a list.
const LEAST_REST: f64 = 1e-3;
/// With pictures, the readings are left out this many times as often. Beside exact readings the
/// network has no cause to learn what the pictures show.
const PICTURES_ALONE: f64 = 5.0;

impl Case<'_> {
    /// The shortest edits from each of the `failed` candidates to the true program.
    pub fn edits(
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
    pub fn prospects(
        &self,
        pool: &mut Pool<'_>,
        beam: &[usize],
        tried: usize,
        rng: &mut impl Rng,
    ) -> Option<Lesson<Prospects>> {
        let (mut open, mut rest) = (Vec::new(), 1.0);
        for (rank, &id) in beam.iter().enumerate() {
            let is_open = rank >= tried && pool.status(id) != Verdict::Fails;
            if !is_open || open.len() < APPRAISED {
                rest -= pool.candidates[id].log_network?.exp();
                open.extend(is_open.then_some(id));
            }
        }
        let Lesson { frames, contexts, truth: () } = self.contexts(pool, &open, rng)?;
        let prospect = |id: &usize| {
            let fits = std::array::from_fn(|slot| {
                let example = slot % self.examples.len();
                let is_open = pool.verdict(*id, example) == Verdict::Unknown;
                is_open.then(|| self.would_fit(pool, *id, example))
            });
            Some(Prospect { log_network: pool.candidates[*id].log_network? as f32, fits })
        };
        let candidates = open.iter().map(prospect).collect::<Option<_>>()?;
        let truth = Prospects { candidates, log_rest: f64::max(rest, LEAST_REST).ln() as f32 };
        Some(Lesson { frames, contexts, truth })
    }

    /// A run that leaves the cache is taken to fail, since the true program's stays within it.
    fn would_fit(&self, pool: &Pool<'_>, id: usize, example: usize) -> bool {
        let Example::Outcome(outcome) = &self.examples[example] else { return false };
        let (domain, code) = (&self.source.domain, &pool.candidates[id].code);
        let world = &mut self.source.atlas.world();
        Episode::play(world, &outcome.scene, code, domain.max_actions, Pictures::None).is_ok_and(
            |run| {
                run.trace.ending == Some(Ending::Finished)
                    && outcome.is_reached_by(run.end(), domain)
            },
        )
    }

    fn contexts(&self, pool: &Pool<'_>, ids: &[usize], rng: &mut impl Rng) -> Option<Lesson<()>> {
        let times = if self.pictures == Pictures::None { 1.0 } else { PICTURES_ALONE };
        let [readings, alignment] =
            [times, 1.0].map(|times| !chance(rng, times * self.variety.ablated));
        let mut builder = ContextBuilder::new(&self.source.layout);
        let group = Vec::from_iter(0..self.examples.len());
        let context = |id: &usize| {
            let mut context = builder.build(&pool.trials, &group, &pool.candidates[*id].program)?;
            context.ablate(Ablation { pictures: true, readings, alignment });
            Some(context)
        };
        let contexts = ids.iter().map(context).collect::<Option<_>>()?;
        Some(Lesson { frames: builder.frames().clone(), contexts, truth: () })
    }
}
