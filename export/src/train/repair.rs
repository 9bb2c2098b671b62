//! Teaching the repair network to edit failed candidates, and to appraise those still open.

use std::collections::BTreeMap;

use evaps_core::error::{Error, Result};
use evaps_core::synthesis::Ablation;
use evaps_core::world::Pictures;
use rand::seq::SliceRandom;
use tch::Tensor;

use super::fit::{Course, rng_for};
use super::lessons::{CANDIDATES, Lessons, Teacher};
use super::losses::Encoded;
use super::tasks::Tasks;
use crate::networks::Repair;
use crate::nn::Pass;
use crate::run::{Preset, Validation, Variety};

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
    teacher: Teacher,
    training: &'a Tasks,
    validation: Lessons,
    variety: Variety,
    edits_per_step: usize,
    seed: u64,
    pass: Pass,
    /// The number of the latest round, and its lessons.
    round: Option<(u64, Lessons)>,
}

impl<'a> RepairCourse<'a> {
    pub fn new(
        network: &'a Repair,
        mut teacher: Teacher,
        [training, tasks]: &'a [Tasks; 2],
        preset: &Preset,
        seed: u64,
        pass: Pass,
    ) -> Result<Self> {
        let (rng, mut validation) = (&mut rng_for(seed, 0), Lessons::default());
        let mut listed = tasks.listed.clone();
        listed.shuffle(rng);
        // Mutants stand in only if the synthesizer fails on no validation task.
        for mutations in [0.0, 1.0] {
            let variety = Variety { mutations, ..Variety::default() };
            for some in listed.chunks(TASKS_AT_ONCE) {
                if validation.edits.len() < VALIDATION_EDITS {
                    teacher.gather(
                        tasks,
                        some,
                        Pictures::Context,
                        &variety,
                        rng,
                        &mut validation,
                    )?;
                }
            }
            if !validation.edits.is_empty() {
                return Ok(Self {
                    network,
                    teacher,
                    training,
                    validation,
                    variety: preset.variety,
                    edits_per_step: preset.schedule.repair.batch.div_ceil(CANDIDATES),
                    seed,
                    pass,
                    round: None,
                });
            }
        }
        Err(nothing_to_learn())
    }

    fn gather(&mut self, round: u64) -> Result<Lessons> {
        let (rng, mut lessons) = (&mut rng_for(!self.seed, round), Lessons::default());
        let pictured = ((self.variety.pictured * TASKS_AT_ONCE as f64) as usize).min(TASKS_AT_ONCE);
        let shares = [(TASKS_AT_ONCE - pictured, Pictures::None), (pictured, Pictures::Context)];
        let (source, variety, mut tries) = (self.training, &self.variety, 0);
        while lessons.edits.len() < self.edits_per_step * STEPS_PER_ROUND {
            for (count, pictures) in shares {
                let tasks = source.draw(count, variety.fresh, pictures == Pictures::None, rng);
                self.teacher.gather(source, &tasks, pictures, variety, rng, &mut lessons)?;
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
}

impl Course for RepairCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        let (round, place) =
            ((step - 1) / STEPS_PER_ROUND as u64, (step - 1) as usize % STEPS_PER_ROUND);
        let lessons = match self.round.take().filter(|(number, _)| *number == round) {
            Some((_, lessons)) => lessons,
            None => self.gather(round)?,
        };
        let (network, whole) = (self.network, Ablation::default());
        let edits = &lessons.edits[place * self.edits_per_step..][..self.edits_per_step];
        let mut loss = Encoded::new(network, edits, self.pass).edit_loss(network, whole)
            / (edits.len() * CANDIDATES) as f64;
        let share = lessons.prospects.len().div_ceil(STEPS_PER_ROUND).max(1);
        if let Some((head, lists)) =
            network.appraiser.as_ref().zip(lessons.prospects.chunks(share).nth(place))
        {
            let sums = Encoded::new(network, lists, self.pass).appraisal_loss(head, whole);
            loss += (sums.choice * CHOICE_WEIGHT + sums.fits * FITS_WEIGHT) / lists.len() as f64;
        }
        self.round = Some((round, lessons));
        Ok(loss)
    }

    fn validate(&mut self, is_last: bool) -> Result<Validation> {
        let ablations = &ABLATIONS[..if is_last { ABLATIONS.len() } else { 1 }];
        let (network, pass, Lessons { edits, prospects }) =
            (self.network, self.pass.evaluating(), &self.validation);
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
        Ok(Validation { samples: 0, loss, others })
    }
}

fn nothing_to_learn() -> Error {
    Error::bad_input(
        "the data set gives no failed candidates for repair to learn from; use `--only synthesizer`, or generate more tasks",
    )
}
