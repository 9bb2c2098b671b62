//! Teaching a synthesizer to write each task's program.

use std::sync::Arc;

use evaps_core::error::Result;
use evaps_core::world::Pictures;
use evaps_neural::context::{EXAMPLES, GRID};
use rand::Rng;
use tch::{Reduction, Tensor};

use super::fit::{Course, Session, rng_for};
use super::loader::{Loader, Worker};
use super::tasks::{Task, Tasks};
use crate::networks::{DecoderState, IGNORED, Syntax, Synthesizer};
use crate::nn::Pass;
use crate::run::{Validation, Variety};

/// Programs of like length are decoded together, this many at a time on a CPU.
const ROWS: usize = 64;
/// Drawing takes longer for each task, the more are drawn at once.
const DRAWN_AT_ONCE: usize = 128;

/// Tasks as the network reads them, the shortest program first.
struct Batch {
    /// `[tasks, EXAMPLES, channels, 5, 3]`
    examples: Vec<f32>,
    /// The ids of each program's tokens that the network reads.
    targets: Vec<Vec<i64>>,
    /// `[tasks, EXAMPLES, steps]` actions, with [`IGNORED`] after the end.
    traces: Vec<i64>,
}

impl Batch {
    fn new(
        source: &Tasks,
        tasks: &[Task],
        skips_forced: bool,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let ids = |task: &Task| -> Vec<i64> {
            let tokens = task.program.tokens().into_iter();
            let read = tokens.filter(|token| !(skips_forced && token.is_forced()));
            read.filter_map(|token| source.vocabulary.id(token)).collect()
        };
        let mut tasks: Vec<_> = tasks.iter().map(|task| (ids(task), task)).collect();
        tasks.sort_by_key(|(ids, _)| ids.len());
        let mut batch = Self { examples: Vec::new(), targets: Vec::new(), traces: Vec::new() };
        for (ids, task) in tasks {
            let examples = source.examples(task, Pictures::None, variety, rng)?;
            let encoded = source.layout.encode_examples(&source.domain, &Vec::from_iter(&examples));
            batch.examples.extend(encoded);
            batch.targets.push(ids);
            let code = task.program.compile();
            for scene in task.scenes[..examples.len()].iter().cycle().take(EXAMPLES) {
                let actions = source.atlas.run(&code, *scene).actions.into_iter();
                let padded =
                    actions.map(|action| action.index() as i64).chain(std::iter::repeat(IGNORED));
                batch.traces.extend(padded.take(source.domain.max_actions + 1));
            }
        }
        Ok(batch)
    }

    fn score(&self, network: &dyn Synthesizer, pass: Pass) -> Score {
        let [tasks, examples, rows, columns] =
            [self.targets.len(), EXAMPLES, GRID[0], GRID[1]].map(|size| size as i64);
        let grids = pass.floats(&self.examples, &[tasks, examples, -1, rows, columns]);
        let reading = network.read(&grids, pass.train);
        let mut score = Score::of(network, &reading, &self.targets, pass);
        let traces = pass.integers(&self.traces, &[tasks, examples, -1]);
        if let Some(loss) = network.trace_loss(&reading, &traces) {
            score.side += loss.sum(None);
        }
        score
    }
}

pub struct SynthesizerCourse<'a> {
    network: &'a dyn Synthesizer,
    session: &'a Session,
    loader: Loader<Batch>,
}

impl<'a> SynthesizerCourse<'a> {
    pub fn new(network: &'a dyn Synthesizer, session: &'a Session) -> Self {
        let Session { variety, batch, seed, .. } = *session;
        let skips_forced = network.skips_forced();
        let worker = |_| -> Worker<Batch> {
            let source = Arc::clone(&session.training);
            Box::new(move |step| {
                let (rng, mut tasks) = (&mut rng_for(seed, step), Vec::new());
                while tasks.len() < batch {
                    let count = DRAWN_AT_ONCE.min(batch - tasks.len());
                    tasks.extend(source.draw(count, variety.fresh, true, rng)?);
                }
                Batch::new(&source, &tasks, skips_forced, &variety, rng)
            })
        };
        Self { network, session, loader: Loader::new((0..session.loaders).map(worker).collect()) }
    }
}

impl Course for SynthesizerCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        let Session { batch, seed, pass, .. } = *self.session;
        // Dropout alone draws from libtorch's generator.
        tch::manual_seed(seed.rotate_left(32).wrapping_add(step) as i64);
        let score = self.loader.get(step)?.score(self.network, pass);
        Ok(score.surprise.mean(None) + score.side / batch as f64 + score.syntax * Syntax::PENALTY)
    }

    fn validate(&mut self, _: bool) -> Result<Validation> {
        let Session { training, validation, seed, pass, .. } = self.session;
        let (rng, skips_forced) = (&mut rng_for(*seed, 0), self.network.skips_forced());
        let (mut surprise, mut exact) = (0.0, 0.0);
        for tasks in validation.listed.chunks(2 * ROWS) {
            let batch = Batch::new(validation, tasks, skips_forced, &Variety::default(), rng)?;
            let score = batch.score(self.network, pass.evaluating());
            surprise += score.surprise.sum(None).double_value(&[]);
            exact += score.is_greedy.sum(None).double_value(&[]);
        }
        let count = validation.listed.len() as f64;
        let others = [("greedy exact", exact / count), ("scenes", training.atlas.charted() as f64)];
        let others = others.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Validation { samples: 0, loss: surprise / count, others })
    }
}

/// How well a synthesizer predicts programs, given each one's true prefixes.
struct Score {
    /// Each program's negative log-probability.
    surprise: Tensor,
    /// Whether each of a program's tokens is the likeliest.
    is_greedy: Tensor,
    /// The sum of the syntax term over the true tokens.
    syntax: Tensor,
    /// The sum of the losses that the method adds to the surprise.
    side: Tensor,
}

impl Score {
    fn of(
        network: &dyn Synthesizer,
        reading: &DecoderState,
        targets: &[Vec<i64>],
        pass: Pass,
    ) -> Self {
        let (mut surprise, mut is_greedy, mut syntax) =
            (Vec::new(), Vec::new(), pass.floats(&[0.0], &[]));
        let mut side = pass.floats(&[0.0], &[]);
        let at_once = pass.rows_at_once(ROWS);
        for (programs, first) in targets.chunks(at_once).zip((0..).step_by(at_once)) {
            let (rows, length) =
                (programs.len() as i64, programs.iter().map(Vec::len).max().unwrap_or(0));
            let ends: Vec<i64> = programs.iter().map(|ids| ids.len() as i64 - 2).collect();
            let padded = programs
                .iter()
                .flat_map(|ids| ids.iter().copied().chain(std::iter::repeat(IGNORED)).take(length));
            let (ids, steps) =
                (pass.integers(&padded.collect::<Vec<_>>(), &[rows, -1]), length as i64 - 1);
            let (inputs, targets) = (ids.narrow(1, 0, steps).clamp_min(0), ids.narrow(1, 1, steps));
            let advanced = network.advance(&reading.narrow(first, rows), &inputs, pass.train);
            let (logits, flat) = (advanced.logits.flatten(0, 1), targets.flatten(0, 1));
            let each =
                logits.cross_entropy_loss::<Tensor>(&flat, None, Reduction::None, IGNORED, 0.0);
            surprise.push(each.view([rows, steps]).sum_dim_intlist(1, false, None));
            let is_right = advanced.logits.argmax(2, false).eq_tensor(&targets);
            is_greedy.push(is_right.logical_or(&targets.eq(IGNORED)).all_dim(1, false));
            if let Some(losses) = advanced.ending_loss {
                side += losses.gather(1, &pass.integers(&ends, &[rows, 1]), false).sum(None);
            }
            if let Some(term) = advanced.syntax {
                syntax -=
                    term.flatten(0, 1).g_nll_loss::<Tensor>(&flat, None, Reduction::Sum, IGNORED);
            }
        }
        let [surprise, is_greedy] = [surprise, is_greedy].map(|parts| Tensor::cat(&parts, 0));
        Self { surprise, is_greedy, syntax, side }
    }
}
