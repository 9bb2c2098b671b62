//! The tasks that training sees: the index's, and new ones drawn from the cached steps.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Code, Ending, Program};
use evaps_core::error::{Error, Result};
use evaps_core::example::{Demonstration, Example};
use evaps_core::world::{Episode, Pictures};
use evaps_neural::context::{EXAMPLES, GRID, Layout, Vocabulary};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use tch::Tensor;

use super::atlas::Atlas;
use super::augmentation::Augmentation;
use super::render::render;
use crate::dataset::{Dataset, Entry, Noise, Split, bucket_of, outcome, scene};
use crate::nn::Pass;
use crate::run::Variety;

/// As in `generate`, so that programs pass as often as they do there.
const SCENES_PER_DRAW: usize = 20;
/// The programs drawn for each fresh task wanted. The index fills the places still open.
const PATIENCE: usize = 30;
const MAX_DEPTH: usize = 2;

/// A program, and the atlas's scenes in which it is shown.
#[derive(Clone, Debug)]
pub struct Task {
    pub program: Program,
    pub scenes: Vec<u32>,
    pub bucket: usize,
}

/// The tasks of one split.
pub struct Tasks {
    pub domain: Arc<Domain>,
    pub layout: Layout,
    pub vocabulary: Vocabulary,
    pub atlas: Atlas,
    /// Those of the index that the networks can write.
    pub listed: Vec<Task>,
    max_words: usize,
}

impl Tasks {
    /// The `pictured` most visited steps are rendered with their pictures.
    pub fn new(
        dataset: &mut Dataset,
        split: Split,
        layout: &Layout,
        augmentations: &[Augmentation],
        pictured: usize,
    ) -> Result<Self> {
        render(dataset, split, pictured)?;
        let pictures = if pictured > 0 { Pictures::Context } else { Pictures::None };
        let atlas = Atlas::new(dataset, split, augmentations.to_vec(), pictures)?;
        let (domain, entries) = (dataset.domain().clone(), dataset.tasks(split));
        let max_words =
            entries.iter().map(|entry| entry.program.word_count(&domain)).max().unwrap_or(0);
        let (layout, vocabulary) = (layout.clone(), layout.vocabulary());
        let mut tasks = Self { domain, layout, vocabulary, atlas, listed: Vec::new(), max_words };
        tasks.listed = entries.iter().filter_map(|entry| tasks.task_of(entry)).collect();
        if tasks.listed.is_empty() {
            return Err(Error::bad_input(format!(
                "the data set has no {split:?} task that the networks can write; generate some"
            )));
        }
        Ok(tasks)
    }

    fn task_of(&self, entry: &Entry) -> Option<Task> {
        let scenes = entry.scenes[..EXAMPLES].iter().map(|seed| self.atlas.scene_of(*seed));
        let task = Task {
            program: entry.program.clone(),
            scenes: scenes.collect::<Option<_>>()?,
            bucket: bucket_of(entry.steps),
        };
        self.can_write(&task.program).then_some(task)
    }

    pub fn can_write(&self, program: &Program) -> bool {
        self.vocabulary.encode(program).is_some_and(|ids| ids.len() <= self.layout.max_tokens)
    }

    /// `count` tasks, of which up to a share is `fresh`. Pictures would belie `disguised` scenes.
    ///
    /// A fresh task takes the place of a listed one with as many tokens and the same bucket.
    /// Otherwise the programs that seldom leave the cache, which are the easy ones, would abound.
    pub fn draw(&self, count: usize, fresh: f64, disguised: bool, rng: &mut impl Rng) -> Vec<Task> {
        let (mut tasks, mut open) = (Vec::new(), Vec::new());
        for place in 0..count {
            let task = &self.listed[rng.random_range(0..self.listed.len())];
            if chance(rng, fresh) {
                open.push((task.program.tokens().len(), task.bucket, place));
            }
            tasks.push(if disguised { self.augmentation(task, rng) } else { task.clone() });
        }
        for _ in 0..PATIENCE * open.len() {
            let program = Program::sample(&self.domain, MAX_DEPTH, rng);
            let length = program.tokens().len();
            if open.iter().all(|slot| slot.0 != length) {
                continue;
            }
            let Some(task) = self.show(program, disguised, rng) else { continue };
            if let Some(slot) =
                open.iter().position(|slot| (slot.0, slot.1) == (length, task.bucket))
            {
                tasks[open.swap_remove(slot).2] = task;
            }
        }
        tasks
    }

    fn augmentation(&self, task: &Task, rng: &mut impl Rng) -> Task {
        let (offset, augmentation) =
            self.atlas.disguise_of(rng.random_range(0..self.atlas.scenes(true)));
        let scenes = task.scenes.iter().map(|scene| scene + offset).collect();
        augmentation
            .program(&task.program)
            .map_or_else(|| task.clone(), |program| Task { program, scenes, bucket: task.bucket })
    }

    /// Looks for scenes that take each of the program's conditions both ways.
    fn show(&self, program: Program, disguised: bool, rng: &mut impl Rng) -> Option<Task> {
        let code = program.compile();
        let all_ways = 2 * code.conditions().count();
        let (mut seen, mut telling, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 1..SCENES_PER_DRAW {
            let scene = rng.random_range(0..self.atlas.scenes(disguised));
            let trace = self.atlas.run(&code, scene);
            if trace.ending != Some(Ending::Finished) {
                continue;
            }
            let known = seen.len();
            for way in trace.visits.iter().filter_map(|visit| Some((visit.token, visit.held?))) {
                if !seen.contains(&way) {
                    seen.push(way);
                }
            }
            if seen.len() > known { &mut telling } else { &mut others }
                .push((scene, trace.actions.len() + 1));
            if seen.len() == all_ways
                && telling.len() <= EXAMPLES
                && telling.len() + others.len() >= EXAMPLES
            {
                let (mut scenes, steps): (Vec<u32>, Vec<usize>) =
                    telling.into_iter().chain(others).take(EXAMPLES).unzip();
                scenes.shuffle(rng);
                let task = Task { program, scenes, bucket: bucket_of(steps.into_iter().max()?) };
                let fits = task.program.word_count(&self.domain) <= self.max_words;
                return (fits && self.can_write(&task.program)).then_some(task);
            }
        }
        None
    }

    /// The task's examples, with each treatment of `variety` applied or not.
    pub fn examples(
        &self,
        task: &Task,
        pictures: Pictures,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Result<Vec<Example>> {
        let count = if chance(rng, variety.fewer_examples) {
            rng.random_range(1..EXAMPLES)
        } else {
            EXAMPLES
        };
        let (is_shown, is_bare) =
            (chance(rng, variety.demonstrations), chance(rng, variety.bare_goals));
        let code = task.program.compile();
        let mut examples = Vec::new();
        for &number in &task.scenes[..count] {
            let episode = self.play(&code, number, pictures)?;
            examples.push(if is_shown {
                let end = episode.end().clone();
                let steps = episode.observations.into_iter().zip(episode.trace.actions).collect();
                Example::Demonstration(Demonstration { steps, end })
            } else {
                let mut outcome = outcome(number, &episode);
                outcome.goal_has_percepts = !is_bare || outcome.goal.state.is_empty();
                Example::Outcome(outcome)
            });
        }
        if chance(rng, variety.noisy_readings) {
            let Noise { percepts, state, .. } = variety.noise;
            let noise = Noise {
                pixels: 0.0,
                percepts: percepts * rng.random::<f64>(),
                state: state * rng.random::<f64>(),
            };
            noise.apply_to_outcomes(&mut examples, &self.domain, rng)?;
        }
        Ok(examples)
    }

    fn play(&self, code: &Code, number: u32, pictures: Pictures) -> Result<Episode> {
        Episode::play(
            &mut self.atlas.world(),
            &scene(number),
            code,
            self.domain.max_actions,
            pictures,
        )
    }

    /// The encoder's input for several tasks' examples.
    pub fn encode<'a>(&self, tasks: impl IntoIterator<Item = &'a [Example]>, pass: Pass) -> Tensor {
        let encode = |examples: &[Example]| {
            self.layout.encode_examples(&self.domain, &examples.iter().collect::<Vec<_>>())
        };
        let values = tasks.into_iter().map(encode).collect::<Vec<_>>().concat();
        let [rows, columns] = GRID.map(|size| size as i64);
        pass.floats(
            &values,
            &[-1, EXAMPLES as i64, self.layout.example_channels() as i64, rows, columns],
        )
    }
}

pub fn chance(rng: &mut impl Rng, share: f64) -> bool {
    rng.random::<f64>() < share
}
