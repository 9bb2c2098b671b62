//! The tasks that training sees: the index's, and new ones drawn from the known steps.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Code, Ending, Program};
use evaps_core::error::{Error, Result};
use evaps_core::example::{Demonstration, Example};
use evaps_core::world::{Episode, Pictures};
use evaps_neural::context::{EXAMPLES, Layout, Vocabulary};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::atlas::{Atlas, Chart};
use super::render::render;
use crate::dataset::{
    Augmentation, Dataset, Entry, HeldOut, Noise, Split, bucket_of, outcome, scene,
};
use crate::run::Variety;

/// The scenes in which a program may show its five examples. As in `generate`, so that programs pass
/// as often as they do there.
const SCENES_PER_DRAW: usize = 19;
/// A run that leaves its chart is not one of those, so this many scenes are tried at most.
const MOST_SCENES_TRIED: usize = 4 * SCENES_PER_DRAW;
/// The attempts made for each task wanted: programs drawn for a fresh one, or sets of scenes for a
/// listed one.
const PATIENCE: usize = 30;
/// Listed programs that cannot be shown, in a row, before the scenes are taken to be too few.
const MOST_PASSED_OVER: usize = 1000;
const MAX_DEPTH: usize = 2;

/// A program, and the atlas's scenes in which it is shown.
#[derive(Clone, Debug)]
pub struct Task {
    pub program: Program,
    /// Empty for a listed task that is shown in other scenes each time.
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
    held_out: HeldOut,
    max_words: usize,
}

impl Tasks {
    /// In the index's own scenes. The `pictured` most visited steps are rendered with their pictures.
    pub fn as_listed(
        dataset: &mut Dataset,
        split: Split,
        layout: &Layout,
        augmentations: &[Augmentation],
        pictured: usize,
    ) -> Result<Self> {
        render(dataset, split, pictured)?;
        let pictures = if pictured > 0 { Pictures::Context } else { Pictures::None };
        let charts = Chart::all_cached(dataset, split, pictures)?;
        let atlas = Atlas::new(dataset.domain(), augmentations, charts.len());
        charts.into_iter().enumerate().for_each(|(number, chart)| atlas.insert(number, chart));
        Self::new(dataset, split, layout, augmentations, atlas)
    }

    /// The training split's programs, in `scenes` that are yet to be explored.
    pub fn unexplored(
        dataset: &Dataset,
        layout: &Layout,
        augmentations: &[Augmentation],
        scenes: usize,
    ) -> Result<Self> {
        let atlas = Atlas::new(dataset.domain(), augmentations, scenes);
        Self::new(dataset, Split::Train, layout, augmentations, atlas)
    }

    fn new(
        dataset: &Dataset,
        split: Split,
        layout: &Layout,
        augmentations: &[Augmentation],
        atlas: Atlas,
    ) -> Result<Self> {
        let (domain, entries) = (dataset.domain().clone(), dataset.tasks(split));
        let words = entries.iter().map(|entry| entry.program.word_count(&domain));
        let mut tasks = Self {
            max_words: words.max().unwrap_or(0),
            domain,
            layout: layout.clone(),
            vocabulary: layout.vocabulary(),
            atlas,
            listed: Vec::new(),
            held_out: HeldOut::of(dataset, augmentations),
        };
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
        self.can_write(&entry.program).then(|| Task {
            program: entry.program.clone(),
            scenes: scenes.collect::<Option<_>>().unwrap_or_default(),
            bucket: bucket_of(entry.steps),
        })
    }

    pub fn can_write(&self, program: &Program) -> bool {
        self.vocabulary.encode(program).is_some_and(|ids| ids.len() <= self.layout.max_tokens)
    }

    /// `count` tasks, of which up to a share is `fresh`, and none is held out. Pictures are not
    /// augmented, so tasks that will have them must not be.
    ///
    /// A fresh task takes the place of a listed one with as many tokens and the same bucket.
    /// Otherwise the programs that seldom leave the charts, which are the easy ones, would abound.
    pub fn draw(
        &self,
        count: usize,
        fresh: f64,
        is_augmented: bool,
        rng: &mut impl Rng,
    ) -> Result<Vec<Task>> {
        let (mut kept, mut open) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let task = self.random_listed(rng);
            if chance(rng, fresh) {
                open.push((task.program.tokens().len(), task));
            } else {
                kept.push(task);
            }
        }
        let mut tasks = Vec::new();
        for _ in 0..PATIENCE * open.len() {
            let program = Program::sample(&self.domain, MAX_DEPTH, rng);
            let length = program.tokens().len();
            if open.iter().all(|place| place.0 != length) || self.held_out.contains(&program) {
                continue;
            }
            let Some((scenes, bucket)) = self.find_scenes(&program.compile(), is_augmented, rng)
            else {
                continue;
            };
            let place = open.iter().position(|place| (place.0, place.1.bucket) == (length, bucket));
            let fits =
                || self.can_write(&program) && program.word_count(&self.domain) <= self.max_words;
            if let Some(place) = place.filter(|_| fits()) {
                open.swap_remove(place);
                tasks.push(Task { program, scenes, bucket });
            }
        }
        for listed in kept.into_iter().chain(open.into_iter().map(|(_, task)| task)) {
            tasks.push(self.show_or_replace(listed, is_augmented, rng)?);
        }
        tasks.shuffle(rng);
        Ok(tasks)
    }

    fn random_listed(&self, rng: &mut impl Rng) -> &Task {
        &self.listed[rng.random_range(0..self.listed.len())]
    }

    fn show_or_replace<'a>(
        &'a self,
        mut listed: &'a Task,
        is_augmented: bool,
        rng: &mut impl Rng,
    ) -> Result<Task> {
        for _ in 0..MOST_PASSED_OVER {
            match self.show(listed, is_augmented, rng) {
                Some(task) => return Ok(task),
                None => listed = self.random_listed(rng),
            }
        }
        Err(Error::bad_input(
            "the rendered steps show none of the data set's programs; raise --scenes or --steps-per-scene",
        ))
    }

    /// A listed task in its own scenes or, if it has none, in any that give it the same bucket.
    fn show(&self, listed: &Task, is_augmented: bool, rng: &mut impl Rng) -> Option<Task> {
        let mut task = listed.clone();
        if is_augmented {
            let (offset, augmentation) = self.atlas.random_augmentation(rng);
            task.program = augmentation.program(&listed.program)?;
            task.scenes.iter_mut().for_each(|scene| *scene += offset);
        }
        if task.scenes.is_empty() {
            let code = task.program.compile();
            let mut found =
                (0..PATIENCE).filter_map(|_| self.find_scenes(&code, is_augmented, rng));
            (task.scenes, _) = found.find(|(_, bucket)| *bucket == listed.bucket)?;
        }
        Some(task)
    }

    /// Five scenes that between them take each of a program's conditions both ways, and their bucket.
    fn find_scenes(
        &self,
        code: &Code,
        is_augmented: bool,
        rng: &mut impl Rng,
    ) -> Option<(Vec<u32>, usize)> {
        let all_branches = 2 * code.conditions().count();
        let (mut covered, mut covering, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let runs = (0..MOST_SCENES_TRIED).map(|_| {
            let scene = self.atlas.random_scene(is_augmented, rng);
            (scene, self.atlas.run(code, scene))
        });
        let charted = runs.filter(|(_, trace)| trace.ending.is_some()).take(SCENES_PER_DRAW);
        let mut finished = charted.filter(|(_, trace)| trace.ending == Some(Ending::Finished));
        while covered.len() < all_branches || covering.len() + others.len() < EXAMPLES {
            let (scene, trace) = finished.next()?;
            let known = covered.len();
            for branch in trace.visits.iter().filter_map(|visit| Some((visit.token, visit.held?))) {
                if !covered.contains(&branch) {
                    covered.push(branch);
                }
            }
            if covered.len() > known { &mut covering } else { &mut others }
                .push((scene, trace.actions.len() + 1));
        }
        if covering.len() > EXAMPLES {
            return None;
        }
        let (mut scenes, steps): (Vec<u32>, Vec<usize>) =
            covering.into_iter().chain(others).take(EXAMPLES).unzip();
        scenes.shuffle(rng);
        Some((scenes, bucket_of(steps.into_iter().max()?)))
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
}

pub fn chance(rng: &mut impl Rng, share: f64) -> bool {
    rng.random::<f64>() < share
}
