//! Teaching a synthesizer to write each task's program.

use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_core::world::Pictures;
use evaps_neural::context::{EXAMPLES, Vocabulary};
use rand::Rng;
use tch::{Reduction, Tensor};

use super::fit::{Course, rng_for};
use super::tasks::{Task, Tasks};
use crate::networks::{DecoderState, IGNORED, Syntax, Synthesizer};
use crate::nn::Pass;
use crate::run::{Validation, Variety};

/// Programs of like length are decoded together, this many at a time, to waste little on padding.
const ROWS: usize = 64;

pub struct SynthesizerCourse<'a> {
    pub network: &'a dyn Synthesizer,
    pub training: &'a Tasks,
    pub validation: &'a Tasks,
    pub variety: Variety,
    pub batch: usize,
    pub seed: u64,
    pub pass: Pass,
}

impl SynthesizerCourse<'_> {
    fn score(
        &self,
        source: &Tasks,
        tasks: &[Task],
        variety: &Variety,
        pass: Pass,
        rng: &mut impl Rng,
    ) -> Result<Score> {
        let mut tasks: Vec<&Task> = tasks.iter().collect();
        tasks.sort_by_cached_key(|task| {
            script(self.network, &source.vocabulary, &task.program).len()
        });
        let examples = tasks.iter().map(|task| source.examples(task, Pictures::None, variety, rng));
        let examples = examples.collect::<Result<Vec<_>>>()?;
        let encoded = source.encode(examples.iter().map(Vec::as_slice), pass);
        let programs: Vec<&Program> = tasks.iter().map(|task| &task.program).collect();
        let reading = self.network.read(&encoded, pass.train);
        let mut score = Score::of(self.network, &source.vocabulary, &reading, &programs, pass);
        let traces = tasks.iter().zip(&examples).flat_map(|(task, examples)| {
            let (code, scenes) = (task.program.compile(), &task.scenes[..examples.len()]);
            scenes.iter().cycle().take(EXAMPLES).flat_map(move |scene| {
                let actions = source.atlas.run(&code, *scene).actions.into_iter();
                let ids = actions.map(|action| action.index() as i64);
                ids.chain(std::iter::repeat(IGNORED)).take(source.domain.max_actions + 1)
            })
        });
        let shape = [tasks.len() as i64, EXAMPLES as i64, -1];
        let traces = pass.integers(&traces.collect::<Vec<_>>(), &shape);
        if let Some(loss) = self.network.trace_loss(&reading, &traces) {
            score.side += loss.sum(None);
        }
        Ok(score)
    }
}

impl Course for SynthesizerCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        let rng = &mut rng_for(self.seed, step);
        // Dropout alone draws from libtorch's generator.
        tch::manual_seed(self.seed.rotate_left(32).wrapping_add(step) as i64);
        let tasks = self.training.draw(self.batch, self.variety.fresh, true, rng);
        let score = self.score(self.training, &tasks, &self.variety, self.pass, rng)?;
        Ok(score.surprise.mean(None)
            + score.side / self.batch as f64
            + score.syntax * Syntax::PENALTY)
    }

    fn validate(&mut self, _: bool) -> Result<Validation> {
        let (rng, pass) = (&mut rng_for(self.seed, 0), self.pass.evaluating());
        let (mut surprise, mut exact) = (0.0, 0.0);
        for tasks in self.validation.listed.chunks(2 * ROWS) {
            let score = self.score(self.validation, tasks, &Variety::default(), pass, rng)?;
            surprise += score.surprise.sum(None).double_value(&[]);
            exact += score.is_greedy.sum(None).double_value(&[]);
        }
        let count = self.validation.listed.len() as f64;
        Ok(Validation {
            samples: 0,
            loss: surprise / count,
            others: [("greedy exact".to_owned(), exact / count)].into(),
        })
    }
}

/// The ids of the tokens that the network reads.
fn script(network: &dyn Synthesizer, vocabulary: &Vocabulary, program: &Program) -> Vec<i64> {
    let read = program.tokens().into_iter().filter(|token| network.reads(*token));
    read.filter_map(|token| vocabulary.id(token)).collect()
}

/// How well a synthesizer predicts programs, given each one's true prefixes.
pub struct Score {
    /// Each program's negative log-probability.
    pub surprise: Tensor,
    /// Whether each of a program's tokens is the likeliest.
    pub is_greedy: Tensor,
    /// The sum of the syntax term over the true tokens.
    pub syntax: Tensor,
    /// The sum of the losses that the method adds to the surprise.
    pub side: Tensor,
}

impl Score {
    pub fn of(
        network: &dyn Synthesizer,
        vocabulary: &Vocabulary,
        reading: &DecoderState,
        programs: &[&Program],
        pass: Pass,
    ) -> Self {
        let (mut surprise, mut is_greedy, mut syntax) =
            (Vec::new(), Vec::new(), pass.floats(&[0.0], &[]));
        let mut side = pass.floats(&[0.0], &[]);
        for (programs, first) in programs.chunks(ROWS).zip((0..).step_by(ROWS)) {
            let scripts: Vec<_> =
                programs.iter().map(|program| script(network, vocabulary, program)).collect();
            let (rows, length) =
                (scripts.len() as i64, scripts.iter().map(Vec::len).max().unwrap_or(0));
            let ends: Vec<i64> = scripts.iter().map(|ids| ids.len() as i64 - 2).collect();
            let padded = scripts
                .into_iter()
                .flat_map(|ids| ids.into_iter().chain(std::iter::repeat(IGNORED)).take(length));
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
