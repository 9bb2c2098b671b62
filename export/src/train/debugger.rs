//! Teaching SED's debugger to undo mutations, and then to correct the synthesizer's real failures.

use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_core::example::Example;
use evaps_core::world::{Interrupt, Pictures, Trials, Verdict};
use evaps_neural::model::{Networks, beam_search};
use rand::Rng;
use rand::seq::IndexedRandom;
use tch::Tensor;

use super::atlas::Atlas;
use super::fit::{Course, Session, rng_for};
use super::mutate::mutate;
use super::tasks::{Task, Tasks};
use crate::baselines::sed::{Debugger, Edit, Execution, shortest_script};
use crate::networks::Live;
use crate::nn::Pass;
use crate::run::{Validation, Variety};

/// One, two or three mutations, with the weights 1, 2 and 3.
const MUTATIONS: [usize; 6] = [1, 2, 2, 3, 3, 3];
/// The share of the budget after which real failures take the mutants' place.
const FINE_TUNED_FROM: f64 = 0.75;
const BEAM: usize = 4;
const VALIDATION_LESSONS: usize = 192;
const ROWS: usize = 64;
/// The tasks drawn for each lesson wanted, before the course gives up.
const PATIENCE: usize = 50;

type Lesson = (Execution, Vec<Edit>);

pub struct DebuggerCourse<'a> {
    pub network: &'a Debugger,
    pub synthesizer: Live,
    pub session: &'a Session,
    /// Gathered at the first validation.
    pub validation: Vec<Lesson>,
}

impl DebuggerCourse<'_> {
    fn gather(
        &mut self,
        source: &Tasks,
        count: usize,
        is_real: bool,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Result<Vec<Lesson>> {
        let mut lessons = Vec::new();
        for round in 0..PATIENCE {
            for task in source.draw(count, variety.fresh, variety.fresh > 0.0, rng)? {
                // Mutants stand in for a synthesizer that hardly fails.
                lessons.extend(self.lessons(source, &task, is_real && round < 4, variety, rng)?);
                if lessons.len() >= count {
                    lessons.truncate(count);
                    return Ok(lessons);
                }
            }
        }
        Err(Error::bad_input(
            "the data set gives no failed candidates for the debugger to learn from; generate more tasks",
        ))
    }

    fn lessons(
        &mut self,
        source: &Tasks,
        task: &Task,
        is_real: bool,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Result<Vec<Lesson>> {
        let examples = source.examples(task, Pictures::None, variety, rng)?;
        let candidates: Vec<Program> = if is_real {
            self.synthesizer.read_examples(
                &source.layout.encode_examples(&source.domain, &Vec::from_iter(&examples)),
            )?;
            beam_search(&mut self.synthesizer, BEAM, &|| false)?
                .into_iter()
                .map(|one| one.program)
                .collect()
        } else {
            let changes = MUTATIONS.choose(rng).copied().unwrap_or(1);
            mutate(&task.program, changes, &source.domain, rng).into_iter().collect()
        };
        let lessons = candidates.iter().map(|candidate| lesson(source, task, &examples, candidate));
        lessons.filter_map(Result::transpose).collect()
    }

    fn mean_loss(&self, lessons: &[Lesson], pass: Pass) -> Tensor {
        let lessons: Vec<_> = lessons.iter().map(|(seen, script)| (seen, &script[..])).collect();
        let sums: Vec<_> = lessons.chunks(ROWS).map(|some| self.network.loss(some, pass)).collect();
        Tensor::stack(&sums, 0).sum(None) / lessons.len() as f64
    }
}

/// `None` unless the candidate fails. A run that leaves the cache is shown as far as it gets.
fn lesson(
    source: &Tasks,
    task: &Task,
    examples: &[Example],
    candidate: &Program,
) -> Result<Option<Lesson>> {
    let (mut world, code, mut fails) = (source.atlas.world(), candidate.compile(), false);
    let trials = Trials::new(&source.domain, examples, &|| false);
    let mut trials = trials.in_world(&mut world, u64::MAX, Pictures::None);
    for example in 0..examples.len() {
        match trials.attempt(&code, example, |_| true) {
            Err(Interrupt::Error(error)) if error.code != Atlas::UNCHARTED => return Err(error),
            verdict => fails |= verdict != Ok(Verdict::Fits),
        }
    }
    let lesson = || {
        let execution = Execution::new(&source.layout, &trials, candidate)?;
        let wanted = source.vocabulary.encode(&task.program)?;
        let script = shortest_script(&source.vocabulary, &execution.tokens, &wanted)?;
        Some((execution, script))
    };
    Ok(fails.then(lesson).flatten())
}

impl Course for DebuggerCourse<'_> {
    fn loss(&mut self, step: u64, spent: f64) -> Result<Tensor> {
        let Session { training, variety, batch, seed, pass, .. } = self.session;
        let (rng, is_real) = (&mut rng_for(!seed, step), spent >= FINE_TUNED_FROM);
        let lessons = self.gather(training, *batch, is_real, variety, rng)?;
        Ok(self.mean_loss(&lessons, *pass))
    }

    fn validate(&mut self, _: bool) -> Result<Validation> {
        let Session { validation: tasks, seed, pass, .. } = self.session;
        if self.validation.is_empty() {
            let (rng, plain) = (&mut rng_for(*seed, 0), Variety::default());
            let count = VALIDATION_LESSONS.min(tasks.listed.len());
            self.validation = self.gather(tasks, count, true, &plain, rng)?;
        }
        let loss = self.mean_loss(&self.validation, pass.evaluating()).double_value(&[]);
        Ok(Validation { samples: 0, loss, others: [].into() })
    }
}
