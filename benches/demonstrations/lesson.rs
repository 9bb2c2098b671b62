//! Random programs, each with the runs that teach it and the runs that judge what was learned.

use std::collections::HashSet;

use evaps_core::domain::{Domain, Percept};
use evaps_core::dsl::{Program, Statement, Token};
use evaps_core::example::Demonstration;
use evaps_core::world::World;
use evaps_testkit::grid;
use evaps_testkit::teacher::{Teacher, flip, reproduces};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const JUDGED: usize = 20;
const MAX_TOKENS: usize = 40;
/// A program is dropped once it has failed to end in this many more scenes than it ended in.
const PATIENCE: usize = 10;

/// Unlike the default prior, which the search uses: all kinds and lengths are equally likely.
const FLAT_PRIOR: &str = "
[prior]
statements = { actions = 1, if = 1, ifelse = 1, while = 1, repeat = 1 }
program_lengths = [1, 1, 1, 1]
run_lengths = [1, 1, 1]
body_lengths = [1, 1, 1]
repeat_counts = [0, 1, 1, 1, 1]
negated = 0.5
nested = 0.35
";

#[derive(Clone)]
pub struct Lesson {
    pub truth: Program,
    pub shown: Vec<Demonstration>,
    /// From other scenes.
    pub fresh: Vec<Demonstration>,
}

impl Lesson {
    pub fn is_learned_by(&self, program: &Program) -> bool {
        let code = program.compile();
        self.fresh.iter().all(|fresh| reproduces(&code, fresh))
    }

    pub fn mean_steps(&self) -> f64 {
        let steps: usize = self.shown.iter().map(|shown| shown.steps.len()).sum();
        steps as f64 / self.shown.len() as f64
    }

    /// The readings, by example and step, whose reversal makes the true program fit no longer.
    pub fn decisive_readings(&self) -> Vec<(usize, usize, Percept)> {
        let (code, percepts) = (self.truth.compile(), grid::domain().all_percepts());
        let mut readings = Vec::new();
        for (example, shown) in self.shown.iter().enumerate() {
            for step in 0..=shown.steps.len() {
                let decisive = percepts.clone().filter(|percept| {
                    let mut flipped = shown.clone();
                    flip(&mut flipped, step, *percept);
                    !reproduces(&code, &flipped)
                });
                readings.extend(decisive.map(|percept| (example, step, percept)));
            }
        }
        readings
    }

    /// Whether the demonstrations take every condition of the true program both ways.
    pub fn shows_every_branch(&self) -> bool {
        let code = self.truth.compile();
        let visits = self.shown.iter().flat_map(|run| run.replay(&code).visits);
        let taken: HashSet<_> = visits.map(|visit| (visit.token, visit.held)).collect();
        let both_ways =
            |token| [false, true].iter().all(|way| taken.contains(&(token, Some(*way))));
        code.conditions().all(both_ways)
    }

    fn runs_every_action(&self) -> bool {
        let code = self.truth.compile();
        let visits = self.shown.iter().chain(&self.fresh).flat_map(|run| run.replay(&code).visits);
        let ran: HashSet<usize> = visits.map(|visit| visit.token).collect();
        let mut tokens = self.truth.tokens().into_iter().enumerate();
        tokens.all(|(index, token)| !matches!(token, Token::Action(_)) || ran.contains(&index))
    }
}

/// How lessons are drawn.
pub struct Course {
    /// Its prior is the generator, and its `max_actions` the longest run.
    domain: Domain,
    /// How deep a program must nest, and may.
    depths: std::ops::RangeInclusive<usize>,
    shown: usize,
    /// The least mean length of a lesson's demonstrations.
    min_steps: f64,
    /// Where steps are costly, all programs share this many scenes for showing, and as many others.
    pool: Option<u64>,
}

impl Course {
    /// How much longer the long lessons are.
    pub const LONG: u8 = 10;

    pub fn doom(domain: &Domain) -> Self {
        Self { domain: domain.clone(), depths: 0..=1, shown: 25, min_steps: 0.0, pool: Some(100) }
    }

    pub fn grid() -> Self {
        let domain = Domain::parse(&format!("{}{FLAT_PRIOR}", grid::DOMAIN)).unwrap();
        Self { domain, depths: 2..=2, shown: 10, min_steps: 0.0, pool: None }
    }

    /// For a scaled grid: programs whose runs are that much longer than those of `short`.
    pub fn long_grid(short: &[Lesson]) -> Self {
        let mean = short.iter().map(Lesson::mean_steps).sum::<f64>() / short.len() as f64;
        let mut course = Self { min_steps: mean * f64::from(Self::LONG), ..Self::grid() };
        course.domain.max_actions *= usize::from(Self::LONG);
        course
    }

    /// Lessons of `count` different programs, in each of which every action gets its turn.
    pub fn draw(&self, teacher: &mut Teacher<impl World>, count: usize, seed: u32) -> Vec<Lesson> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
        let (mut drawn, mut lessons) = (HashSet::new(), Vec::new());
        while lessons.len() < count {
            let truth = Program::sample(&self.domain, *self.depths.end(), &mut rng);
            if truth.word_count(&self.domain) > MAX_TOKENS
                || !self.depths.contains(&depth(truth.statements()))
                || !drawn.insert(truth.clone())
            {
                continue;
            }
            let mut runs = |side: u64, count| {
                let scenes = self.scenes(2 * u64::from(seed) + side, &mut rng);
                self.runs(teacher, &truth, scenes, count)
            };
            let Some(shown) = runs(0, self.shown) else { continue };
            let mut lesson = Lesson { truth: truth.clone(), shown, fresh: Vec::new() };
            if lesson.mean_steps() >= self.min_steps
                && let Some(fresh) = runs(1, JUDGED)
            {
                lesson.fresh = fresh;
                lessons.extend(lesson.runs_every_action().then_some(lesson));
            }
        }
        lessons
    }

    /// Runs in ever new scenes.
    pub fn demonstrations(
        &self,
        teacher: &mut Teacher<impl World>,
        truth: &Program,
        rng: &mut ChaCha8Rng,
    ) -> impl Iterator<Item = Demonstration> {
        let (code, limit) = (truth.compile(), self.domain.max_actions);
        std::iter::repeat_with(move || teacher.demonstrate(&code, rng.random(), limit)).flatten()
    }

    /// In random order. Even pools are for showing, and odd ones for judging.
    pub fn scenes(&self, pool: u64, rng: &mut ChaCha8Rng) -> Vec<u64> {
        let Some(size) = self.pool else { return (0..100).map(|_| rng.random()).collect() };
        let mut scenes: Vec<u64> = (pool * size..(pool + 1) * size).collect();
        scenes.shuffle(rng);
        scenes
    }

    fn runs(
        &self,
        teacher: &mut Teacher<impl World>,
        truth: &Program,
        scenes: Vec<u64>,
        count: usize,
    ) -> Option<Vec<Demonstration>> {
        let (code, mut runs) = (truth.compile(), Vec::new());
        for (tried, scene) in scenes.into_iter().enumerate() {
            if runs.len() == count || tried == 2 * runs.len() + PATIENCE {
                break;
            }
            runs.extend(teacher.demonstrate(&code, scene, self.domain.max_actions));
        }
        (runs.len() == count).then_some(runs)
    }
}

fn depth(body: &[Statement]) -> usize {
    body.iter().flat_map(Statement::bodies).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}
