//! From one random program to tasks whose examples take each of its conditions both ways.

use std::collections::BTreeSet;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Code, Ending, Program, Statement};
use evaps_core::error::Result;
use evaps_core::world::{Episode, Pictures, World};
use evaps_neural::context::EXAMPLES;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::dataset::{BUCKETS, Entry, Recipe, Split, bucket_of, scene};

/// The scenes that one program is given to show all that it does.
const SCENES_PER_DRAW: usize = 20;

/// What is asked of every draw in a batch.
pub(super) struct Order<'a> {
    pub domain: &'a Domain,
    pub recipe: &'a Recipe,
    pub split: Split,
    /// The buckets that still have room.
    pub open: [bool; BUCKETS],
    /// How many tasks to make of one program's scenes.
    pub tasks_per_draw: usize,
}

/// A run that ended.
#[derive(Clone)]
struct EndedRun {
    steps: usize,
    /// Each condition that it tested, with how it came out.
    ways: BTreeSet<(usize, bool)>,
}

struct Draw<'a> {
    code: Code,
    max_actions: usize,
    world: &'a mut dyn World,
    /// Each seed with its run, once that has been tried.
    scenes: Vec<(u32, Option<Option<EndedRun>>)>,
}

impl Order<'_> {
    /// The tasks of draw `number`, which depend on nothing but the order and the world's physics.
    pub(super) fn draw(&self, number: u64, world: &mut dyn World) -> Result<Vec<Entry>> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.recipe.seed);
        rng.set_stream(number * 4 + self.split as u64);
        let program = Program::sample(self.domain, self.recipe.max_depth, &mut rng);
        let longest =
            bucket_of(most_actions(program.statements()).min(self.domain.max_actions) + 1);
        if program.word_count(self.domain) > self.recipe.max_words
            || !self.open[..=longest].contains(&true)
        {
            return Ok(Vec::new());
        }
        let pool = self.split.scenes(self.recipe.scenes[self.split as usize]);
        let seeds: BTreeSet<u32> =
            (0..SCENES_PER_DRAW).map(|_| rng.random_range(pool.clone())).collect();
        let scenes = seeds.into_iter().map(|seed| (seed, None)).collect();
        let mut draw =
            Draw { code: program.compile(), max_actions: self.domain.max_actions, world, scenes };
        let mut entries = Vec::new();
        for _ in 0..self.tasks_per_draw {
            draw.scenes.shuffle(&mut rng);
            let Some((mut given, held_out)) = draw.pick()? else { break };
            given.shuffle(&mut rng);
            let steps = given.iter().map(|(_, shown)| shown.steps).max().unwrap_or(0);
            let scenes =
                std::array::from_fn(|index| given.get(index).map_or(held_out, |(seed, _)| *seed));
            entries.push(Entry { program: program.clone(), scenes, steps });
        }
        Ok(entries)
    }
}

type Given = Vec<(u32, EndedRun)>;

impl Draw<'_> {
    /// The first scene in which the program ends is held out, so that it is an unbiased one. The
    /// given examples are those that show something new, and then the earliest others.
    fn pick(&mut self) -> Result<Option<(Given, u32)>> {
        let all_ways = 2 * self.code.conditions().count();
        let (mut held_out, mut telling, mut others) = (None, Vec::new(), Vec::new());
        let mut seen = BTreeSet::new();
        for index in 0..self.scenes.len() {
            let (seed, Some(shown)) = (self.scenes[index].0, self.run(index)?) else { continue };
            let Some(held_out) = held_out else {
                held_out = Some(seed);
                continue;
            };
            if shown.ways.is_subset(&seen) {
                others.push((seed, shown));
            } else {
                seen.extend(&shown.ways);
                telling.push((seed, shown));
            }
            if seen.len() == all_ways
                && telling.len() <= EXAMPLES
                && telling.len() + others.len() >= EXAMPLES
            {
                return Ok(Some((
                    telling.into_iter().chain(others).take(EXAMPLES).collect(),
                    held_out,
                )));
            }
        }
        Ok(None)
    }

    fn run(&mut self, index: usize) -> Result<Option<EndedRun>> {
        let (seed, known) = &mut self.scenes[index];
        if known.is_none() {
            let Episode { trace, observations } = Episode::play(
                self.world,
                &scene(*seed),
                &self.code,
                self.max_actions,
                Pictures::None,
            )?;
            let ways =
                trace.visits.iter().filter_map(|visit| Some((visit.token, visit.held?))).collect();
            *known = Some(
                (trace.ending == Some(Ending::Finished))
                    .then_some(EndedRun { steps: observations.len(), ways }),
            );
        }
        Ok(known.clone().flatten())
    }
}

fn most_actions(body: &[Statement]) -> usize {
    let most = |statement: &Statement| match statement {
        Statement::Act(_) => 1,
        Statement::While(..) => usize::MAX,
        Statement::Repeat(count, body) => most_actions(body).saturating_mul(*count as usize),
        Statement::If(..) | Statement::IfElse(..) => {
            statement.bodies().map(most_actions).max().unwrap_or(0)
        }
    };
    body.iter().map(most).fold(0, usize::saturating_add)
}
