//! Teaching the repair network to edit failed candidates into the true program.

use evaps::internals::context::{
    Ablation, EDIT_SLOTS, EditChoice, FRAME_PIXELS, Frames, RepairContext,
};
use evaps::internals::error::{Error, Result};
use evaps::internals::world::Pictures;
use rand::seq::SliceRandom;
use tch::{Reduction, Tensor};

use super::fit::{Course, rng_for};
use super::lessons::{CANDIDATES, Lesson, Teacher};
use super::tasks::Tasks;
use crate::networks::{Candidates, Repair};
use crate::nn::Pass;
use crate::run::{Preset, Validation, Variety};

/// Lessons are gathered for this many steps at once and shuffled, which parts those of one task.
const STEPS_PER_ROUND: u64 = 8;
const TASKS_AT_ONCE: usize = 64;
/// After this many tries without a lesson, the synthesizer is taken to solve everything.
const PATIENCE: usize = 50;
const VALIDATION_LESSONS: usize = 300;
/// Candidates of like length go through the network together, this many at a time.
const ROWS: usize = 48;
/// The CPU's convolutions are compiled anew for each count of frames, so counts are rounded up.
const FRAME_COUNT_STEP: usize = 32;
/// Added to the logit of an edit that the grammar rules out, as decoding does.
const BARRED: f32 = -1e4;

const ABLATIONS: [(&str, Ablation); 4] = [
    ("no pictures", Ablation { pictures: false, readings: true, alignment: true }),
    ("no readings", Ablation { pictures: true, readings: false, alignment: true }),
    ("no pictures or readings", Ablation { pictures: false, readings: false, alignment: true }),
    ("no alignment", Ablation { pictures: true, readings: true, alignment: false }),
];

pub struct RepairCourse<'a> {
    network: &'a Repair,
    teacher: Teacher,
    training: &'a Tasks,
    validation: Vec<Lesson>,
    variety: Variety,
    lessons_per_step: usize,
    seed: u64,
    pass: Pass,
    /// The number of the latest round, and its lessons.
    round: Option<(u64, Vec<Lesson>)>,
}

impl<'a> RepairCourse<'a> {
    pub fn new(
        network: &'a Repair,
        mut teacher: Teacher,
        [training, tasks]: [&'a Tasks; 2],
        preset: &Preset,
        seed: u64,
        pass: Pass,
    ) -> Result<Self> {
        let (rng, mut validation) = (&mut rng_for(seed, 0), Vec::new());
        let mut listed = tasks.listed.clone();
        listed.shuffle(rng);
        // Mutants stand in only if the synthesizer fails on no validation task.
        for mutations in [0.0, 1.0] {
            let variety = Variety { mutations, ..Variety::default() };
            for some in listed.chunks(TASKS_AT_ONCE) {
                if validation.len() < VALIDATION_LESSONS {
                    validation.extend(teacher.lessons(
                        tasks,
                        some,
                        Pictures::Context,
                        &variety,
                        rng,
                    )?);
                }
            }
            if !validation.is_empty() {
                let (variety, lessons_per_step) =
                    (preset.variety, preset.schedule.repair.batch.div_ceil(CANDIDATES));
                return Ok(Self {
                    network,
                    teacher,
                    training,
                    validation,
                    variety,
                    lessons_per_step,
                    seed,
                    pass,
                    round: None,
                });
            }
        }
        Err(nothing_to_learn())
    }

    fn gather(&mut self, round: u64) -> Result<Vec<Lesson>> {
        let (rng, mut lessons, mut tries) = (&mut rng_for(!self.seed, round), Vec::new(), 0);
        let wanted = self.lessons_per_step * STEPS_PER_ROUND as usize;
        let pictured = ((self.variety.pictured * TASKS_AT_ONCE as f64) as usize).min(TASKS_AT_ONCE);
        while lessons.len() < wanted {
            for (count, pictures) in
                [(TASKS_AT_ONCE - pictured, Pictures::None), (pictured, Pictures::Context)]
            {
                let tasks =
                    self.training.draw(count, self.variety.fresh, pictures == Pictures::None, rng);
                lessons.extend(self.teacher.lessons(
                    self.training,
                    &tasks,
                    pictures,
                    &self.variety,
                    rng,
                )?);
            }
            tries += 1;
            if lessons.is_empty() && tries == PATIENCE {
                return Err(nothing_to_learn());
            }
        }
        lessons.shuffle(rng);
        Ok(lessons)
    }

    /// The summed loss of the lessons' candidates under each ablation.
    fn losses(&self, lessons: &[Lesson], ablations: &[Ablation], pass: Pass) -> Vec<Tensor> {
        let (frames, mut rows) = join(lessons);
        rows.sort_by_key(|row| row.context.tokens.len());
        let encoded = if frames.count() > 1 {
            self.network.frames.forward(&frames, pass)
        } else {
            self.network.frames.forward(&frames, pass.evaluating())
        };
        let loss = |ablation: &Ablation| {
            let parts = rows.chunks(ROWS).map(|rows| self.loss_of(rows, &encoded, *ablation, pass));
            Tensor::stack(&parts.collect::<Vec<_>>(), 0).sum(None)
        };
        ablations.iter().map(loss).collect()
    }

    fn loss_of(
        &self,
        rows: &[Row<'_>],
        encoded: &Tensor,
        ablation: Ablation,
        pass: Pass,
    ) -> Tensor {
        let mut contexts: Vec<RepairContext> = rows.iter().map(|row| row.context.clone()).collect();
        contexts.iter_mut().for_each(|context| context.ablate(ablation));
        let candidates = Candidates::new(&contexts.iter().collect::<Vec<_>>(), pass);
        let slots = candidates.tokens.size()[1] as usize * EDIT_SLOTS;
        let (mut places, mut classes, mut barred) = (Vec::new(), Vec::new(), Vec::new());
        for (number, row) in rows.iter().enumerate() {
            for choice in row.targets {
                places.push((number * slots + choice.place) as i64);
                classes.push(choice.class as i64);
                barred.extend(choice.legal.iter().map(|legal| if *legal { 0.0 } else { BARRED }));
            }
        }
        let summaries = rows.iter().map(|row| row.summary).collect::<Vec<_>>().concat();
        let logits = self.network.forward(
            &candidates,
            encoded,
            &pass.floats(&summaries, &[rows.len() as i64, -1]),
        );
        let counted = logits.flatten(0, 2).index_select(0, &pass.integers(&places, &[-1]));
        let legal = &counted + pass.floats(&barred, &counted.size());
        legal.log_softmax(1, None).g_nll_loss::<Tensor>(
            &pass.integers(&classes, &[-1]),
            None,
            Reduction::Sum,
            -1,
        )
    }
}

impl Course for RepairCourse<'_> {
    fn loss(&mut self, step: u64) -> Result<Tensor> {
        let (round, place) = ((step - 1) / STEPS_PER_ROUND, (step - 1) % STEPS_PER_ROUND);
        let lessons = match self.round.take().filter(|(number, _)| *number == round) {
            Some((_, lessons)) => lessons,
            None => self.gather(round)?,
        };
        let batch = &lessons[place as usize * self.lessons_per_step..][..self.lessons_per_step];
        let loss = &self.losses(batch, &[Ablation::default()], self.pass)[0]
            / (batch.len() * CANDIDATES) as f64;
        self.round = Some((round, lessons));
        Ok(loss)
    }

    fn validate(&mut self) -> Result<Validation> {
        let ablations: Vec<Ablation> =
            ABLATIONS.iter().map(|(_, ablation)| *ablation).chain([Ablation::default()]).collect();
        let (mut means, count) = ([0.0; ABLATIONS.len() + 1], self.validation.len() * CANDIDATES);
        for lessons in self.validation.chunks(ROWS) {
            for (mean, loss) in
                means.iter_mut().zip(self.losses(lessons, &ablations, self.pass.evaluating()))
            {
                *mean += loss.double_value(&[]) / count as f64;
            }
        }
        let others = ABLATIONS.iter().map(|(name, _)| (*name).to_owned()).zip(means).collect();
        Ok(Validation { samples: 0, loss: means[ABLATIONS.len()], others })
    }
}

fn nothing_to_learn() -> Error {
    Error::bad_input(
        "the data set gives no failed candidates for repair to learn from; use `--only synthesizer`, or generate more tasks",
    )
}

struct Row<'a> {
    context: RepairContext,
    targets: &'a [EditChoice],
    summary: &'a [f32],
}

/// The lessons' frames as one list, and their candidates, whose frame numbers refer to it.
fn join(lessons: &[Lesson]) -> (Frames, Vec<Row<'_>>) {
    let (mut frames, mut rows) = (Frames::default(), Vec::new());
    for lesson in lessons {
        let offset = frames.count() as i64 - 1;
        frames.depth.extend_from_slice(&lesson.frames.depth[FRAME_PIXELS..]);
        frames.map.extend_from_slice(&lesson.frames.map[3 * FRAME_PIXELS..]);
        for (context, targets) in lesson.contexts.iter().zip(&lesson.targets) {
            let mut context = context.clone();
            context
                .frames
                .iter_mut()
                .filter(|frame| **frame > 0)
                .for_each(|frame| *frame += offset);
            rows.push(Row { context, targets, summary: &lesson.summary });
        }
    }
    let count = frames.count();
    if count > FRAME_COUNT_STEP {
        let missing = count.next_multiple_of(FRAME_COUNT_STEP) - count;
        frames.depth.extend_from_within(..missing * FRAME_PIXELS);
        frames.map.extend_from_within(..missing * 3 * FRAME_PIXELS);
    }
    (frames, rows)
}
