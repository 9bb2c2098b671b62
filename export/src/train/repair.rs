//! Teaching the repair network to edit failed candidates, and to appraise those still open.

use std::collections::BTreeMap;
use std::sync::Arc;

use evaps_core::error::{Error, Result};
use evaps_core::synthesis::Ablation;
use evaps_core::world::Pictures;
use rand::Rng;
use rand::seq::SliceRandom;
use tch::Tensor;

use super::fit::{Course, Session, rng_for};
use super::lessons::{CANDIDATES, Lessons, Teacher};
use super::loader::{Loader, Worker};
use super::losses::Encoded;
use super::tasks::Tasks;
use crate::networks::Repair;
use crate::run::{Validation, Variety};

/// Lessons are gathered for this many steps at once and shuffled, which parts those of one task.
const STEPS_PER_ROUND: usize = 8;
const TASKS_AT_ONCE: usize = 32;
/// After this many tries without a lesson, the synthesizer is taken to solve everything.
const PATIENCE: usize = 100;
const VALIDATION_EDITS: usize = 300;
const VALIDATED_AT_ONCE: usize = 48;
/// What the two losses of appraising count for, beside that of one edit script.
const CHOICE_WEIGHT: f64 = 5.0;
const FITS_WEIGHT: f64 = 15.0;

const ABLATIONS: [(&str, Ablation); 5] = [
    ("", Ablation { pictures: true, readings: true, alignment: true }),
    (", no pictures", Ablation { pictures: false, readings: true, alignment: true }),
    (", no readings", Ablation { pictures: true, readings: false, alignment: true }),
    (", no pictures or readings", Ablation { pictures: false, readings: false, alignment: true }),
    (", no alignment", Ablation { pictures: true, readings: true, alignment: false }),
];

pub struct RepairCourse<'a> {
    network: &'a Repair,
    session: &'a Session,
    validation: Lessons,
    loader: Loader<Lessons>,
    /// The number of the latest round, and its lessons.
    round: Option<(u64, Lessons)>,
}

impl<'a> RepairCourse<'a> {
    /// Each worker that gathers lessons gets a `teacher` of its own.
    pub fn new(
        network: &'a Repair,
        session: &'a Session,
        teacher: impl Fn() -> Result<Teacher>,
    ) -> Result<Self> {
        let Session { variety, seed, .. } = *session;
        let wanted = edits_per_step(session) * STEPS_PER_ROUND;
        let worker = |_| -> Result<Worker<Lessons>> {
            let (mut teacher, source) = (teacher()?, Arc::clone(&session.training));
            Ok(Box::new(move |round| {
                training_lessons(
                    &mut teacher,
                    &source,
                    &variety,
                    wanted,
                    &mut rng_for(!seed, round),
                )
            }))
        };
        let loader = Loader::new((0..session.loaders).map(worker).collect::<Result<_>>()?);
        let validation =
            validation_lessons(&mut teacher()?, &session.validation, &mut rng_for(seed, 0))?;
        Ok(Self { network, session, validation, loader, round: None })
    }
}

fn edits_per_step(session: &Session) -> usize {
    session.batch.div_ceil(CANDIDATES)
}

/// Lessons of new tasks, shuffled, of which at least `wanted` are in editing.
fn training_lessons(
    teacher: &mut Teacher,
    source: &Tasks,
    variety: &Variety,
    wanted: usize,
    rng: &mut impl Rng,
) -> Result<Lessons> {
    let pictured = ((variety.pictured * TASKS_AT_ONCE as f64) as usize).min(TASKS_AT_ONCE);
    let shares = [(TASKS_AT_ONCE - pictured, Pictures::None), (pictured, Pictures::Context)];
    let (mut lessons, mut tries) = (Lessons::default(), 0);
    while lessons.edits.len() < wanted {
        for (count, pictures) in shares {
            let tasks = source.draw(count, variety.fresh, pictures == Pictures::None, rng)?;
            teacher.gather(source, &tasks, pictures, variety, rng, &mut lessons)?;
        }
        tries += 1;
        if lessons.edits.is_empty() && tries == PATIENCE {
            return Err(nothing_to_learn());
        }
    }
    lessons.edits.shuffle(rng);
    lessons.prospects.shuffle(rng);
    Ok(lessons)
}

fn validation_lessons(
    teacher: &mut Teacher,
    source: &Tasks,
    rng: &mut impl Rng,
) -> Result<Lessons> {
    let (mut listed, mut lessons) = (source.listed.clone(), Lessons::default());
    listed.shuffle(rng);
    // Mutants stand in only if the synthesizer fails on no validation task.
    for mutations in [0.0, 1.0] {
        let variety = Variety { mutations, ..Variety::default() };
        for tasks in listed.chunks(TASKS_AT_ONCE) {
            if lessons.edits.len() < VALIDATION_EDITS {
                teacher.gather(source, tasks, Pictures::Context, &variety, rng, &mut lessons)?;
            }
        }
        if !lessons.edits.is_empty() {
            return Ok(lessons);
        }
    }
    Err(nothing_to_learn())
}

impl Course for RepairCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        let (round, place) =
            ((step - 1) / STEPS_PER_ROUND as u64, (step - 1) as usize % STEPS_PER_ROUND);
        let lessons = match self.round.take().filter(|(number, _)| *number == round) {
            Some((_, lessons)) => lessons,
            None => self.loader.get(round)?,
        };
        let (network, inputs) = (self.network, self.session.inputs);
        let (count, pass) = (edits_per_step(self.session), self.session.pass);
        let edits = &lessons.edits[place * count..][..count];
        let mut loss = Encoded::new(network, edits, pass).edit_loss(network, inputs)
            / (edits.len() * CANDIDATES) as f64;
        let share = lessons.prospects.len().div_ceil(STEPS_PER_ROUND).max(1);
        if let Some((head, lists)) =
            network.appraiser.as_ref().zip(lessons.prospects.chunks(share).nth(place))
        {
            let sums = Encoded::new(network, lists, pass).appraisal_loss(head, inputs);
            loss += (sums.choice * CHOICE_WEIGHT + sums.fits * FITS_WEIGHT) / lists.len() as f64;
        }
        self.round = Some((round, lessons));
        Ok(loss)
    }

    fn validate(&mut self, is_last: bool) -> Result<Validation> {
        let (inputs, is_whole) = (self.session.inputs, self.session.inputs == Ablation::default());
        let ablations = if is_last && is_whole { &ABLATIONS[..] } else { &[("", inputs)] };
        let (network, pass, Lessons { edits, prospects }) =
            (self.network, self.session.pass.evaluating(), &self.validation);
        let mut others = BTreeMap::<String, f64>::new();
        let mut add = |name: String, sum: Tensor, count: usize| {
            *others.entry(name).or_default() += sum.double_value(&[]) / count as f64;
        };
        for lessons in edits.chunks(VALIDATED_AT_ONCE) {
            let encoded = Encoded::new(network, lessons, pass);
            for (name, ablation) in ablations {
                add(
                    format!("edits{name}"),
                    encoded.edit_loss(network, *ablation),
                    edits.len() * CANDIDATES,
                );
            }
        }
        for lessons in prospects.chunks(VALIDATED_AT_ONCE) {
            let Some(head) = &network.appraiser else { break };
            let encoded = Encoded::new(network, lessons, pass);
            for (name, ablation) in ablations {
                let sums = encoded.appraisal_loss(head, *ablation);
                add(format!("choice{name}"), sums.choice, prospects.len());
                if name.is_empty() {
                    add("choice, no appraisal".to_owned(), sums.unappraised, prospects.len());
                }
            }
        }
        let loss = others["edits"] + CHOICE_WEIGHT * others.get("choice").unwrap_or(&0.0);
        others.insert("scenes".to_owned(), self.session.training.atlas.charted() as f64);
        Ok(Validation { samples: 0, loss, others })
    }
}

fn nothing_to_learn() -> Error {
    Error::bad_input(
        "the data set gives no failed candidates for repair to learn from; use `--only synthesizer`, or generate more tasks",
    )
}
