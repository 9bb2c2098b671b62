//! The known steps of many scenes, as trees in memory in which programs run at no cost.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use evaps_core::domain::{Action, Domain, Percepts};
use evaps_core::dsl::{Code, Trace};
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use rand::{Rng, RngExt};
use serde_json::Value;

use crate::dataset::{Augmentation, Dataset, Split, look};

/// The known steps of one scene. Node 0 is its start.
pub struct Chart {
    seed: u32,
    observations: Vec<Observation>,
    /// The observations' percepts again, close together.
    percepts: Vec<Percepts>,
    /// `[nodes, actions]`, and 0 for a step that is not known.
    children: Vec<u32>,
    actions: usize,
}

impl Chart {
    pub fn new(domain: &Domain, seed: u32, start: Observation) -> Self {
        let actions = domain.actions.len();
        let (percepts, children) = (vec![start.percepts], vec![0; actions]);
        Self { seed, observations: vec![start], percepts, children, actions }
    }

    /// A chart of each scene of `split` that the cache has, with its pictures if they are asked for.
    pub fn all_cached(dataset: &mut Dataset, split: Split, wanted: Pictures) -> Result<Vec<Self>> {
        let (domain, mut charts) = (dataset.domain().clone(), Vec::<Self>::new());
        for (seed, path, has_pictures) in dataset.world().memo().paths(split)? {
            let pictures = if has_pictures { wanted } else { Pictures::None };
            let Some((last, before)) = path.split_last() else {
                charts.push(Self::new(&domain, seed, look(dataset.world(), seed, &[], pictures)?));
                continue;
            };
            let Some(chart) = charts.last_mut().filter(|chart| chart.seed == seed) else {
                continue;
            };
            if let Some(parent) = before.iter().try_fold(0, |node, next| chart.child(node, *next)) {
                chart.add(parent, *last, look(dataset.world(), seed, &path, pictures)?);
            }
        }
        Ok(charts)
    }

    pub fn steps(&self) -> usize {
        self.observations.len()
    }

    pub fn percepts(&self, node: usize) -> Percepts {
        self.percepts[node]
    }

    pub fn child(&self, node: usize, action: Action) -> Option<usize> {
        Some(self.children[node * self.actions + action.index()] as usize)
            .filter(|child| *child != 0)
    }

    /// Returns the new node.
    pub fn add(&mut self, parent: usize, action: Action, seen: Observation) -> usize {
        let node = self.steps();
        self.children[parent * self.actions + action.index()] = node as u32;
        self.children.resize((node + 1) * self.actions, 0);
        self.percepts.push(seen.percepts);
        self.observations.push(seen);
        node
    }
}

/// Charts, each under every [`Augmentation`]. More may be added while others read.
///
/// A scene's number is its chart's times the count of augmentations, plus its augmentation's.
pub struct Atlas {
    charts: Box<[OnceLock<Chart>]>,
    /// How many of the first charts are there.
    ready: AtomicUsize,
    augmentations: Vec<Augmentation>,
    max_actions: usize,
}

impl Atlas {
    /// The code of the error that a step outside the charts gives.
    pub const UNCHARTED: ErrorCode = ErrorCode::NotFound;

    /// An empty atlas with room for `capacity` charts.
    pub fn new(domain: &Domain, augmentations: &[Augmentation], capacity: usize) -> Self {
        Self {
            charts: (0..capacity).map(|_| OnceLock::new()).collect(),
            ready: AtomicUsize::new(0),
            augmentations: augmentations.to_vec(),
            max_actions: domain.max_actions,
        }
    }

    /// Draws use a chart once all those before it are there too.
    pub fn insert(&self, number: usize, chart: Chart) {
        self.charts[number].get_or_init(|| chart);
        let advance = |ready: usize| self.charts.get(ready)?.get().map(|_| ready + 1);
        while self.ready.fetch_update(Ordering::SeqCst, Ordering::SeqCst, advance).is_ok() {}
    }

    pub fn capacity(&self) -> usize {
        self.charts.len()
    }

    /// How many charts are in use.
    pub fn charted(&self) -> usize {
        self.ready.load(Ordering::SeqCst)
    }

    pub fn steps(&self) -> usize {
        self.charts.iter().filter_map(OnceLock::get).map(Chart::steps).sum()
    }

    /// The number of the plain scene with this seed. Charts are in the order of their seeds.
    pub fn scene_of(&self, seed: u32) -> Option<u32> {
        let seed_of = |chart: &OnceLock<Chart>| chart.get().map(|chart| chart.seed);
        let chart = self.charts[..self.charted()].binary_search_by_key(&Some(seed), seed_of);
        chart.ok().map(|chart| (chart * self.augmentations.len()) as u32)
    }

    pub fn random_scene(&self, is_augmented: bool, rng: &mut impl Rng) -> u32 {
        let plain = rng.random_range(0..self.charted() * self.augmentations.len()) as u32;
        if is_augmented { plain } else { plain - plain % self.augmentations.len() as u32 }
    }

    /// An augmentation, and what it adds to the number of a plain scene.
    pub fn random_augmentation(&self, rng: &mut impl Rng) -> (u32, &Augmentation) {
        let number = rng.random_range(0..self.augmentations.len());
        (number as u32, &self.augmentations[number])
    }

    /// The trace has no ending if the run leaves the chart.
    pub fn run(&self, code: &Code, scene: u32) -> Trace {
        let Some(mut walker) = self.enter(scene) else { return Trace::default() };
        let Ok(trace) = code.run(walker.percepts(), self.max_actions, |action| {
            Ok::<_, std::convert::Infallible>(walker.take(action).then(|| walker.percepts()))
        });
        trace
    }

    /// A world of these scenes. A step that leaves its chart fails with [`Self::UNCHARTED`].
    pub fn world(&self) -> impl World {
        AtlasWorld { atlas: self, walker: None }
    }

    fn enter(&self, scene: u32) -> Option<Walker<'_>> {
        let (scene, count) = (scene as usize, self.augmentations.len());
        let chart = self.charts.get(scene / count)?.get()?;
        Some(Walker { chart, node: 0, augmentation: &self.augmentations[scene % count] })
    }
}

/// A place in an augmented scene.
struct Walker<'a> {
    chart: &'a Chart,
    node: usize,
    augmentation: &'a Augmentation,
}

impl Walker<'_> {
    /// Returns false, and stays, if the step is not known.
    fn take(&mut self, action: Action) -> bool {
        let child = self.chart.child(self.node, self.augmentation.action(action));
        self.node = child.unwrap_or(self.node);
        child.is_some()
    }

    fn percepts(&self) -> Percepts {
        self.augmentation.percepts(self.chart.percepts(self.node))
    }

    fn observe(&self, pictures: Pictures) -> Observation {
        let seen = &self.chart.observations[self.node];
        let (depth, map) = if pictures == Pictures::None {
            (None, None)
        } else {
            (seen.depth.clone(), seen.map.clone())
        };
        let state = self.augmentation.state(&seen.state);
        Observation { percepts: self.percepts(), state, depth, map, ..Observation::default() }
    }
}

struct AtlasWorld<'a> {
    atlas: &'a Atlas,
    walker: Option<Walker<'a>>,
}

impl World for AtlasWorld<'_> {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        self.walker = scene["seed"].as_u64().and_then(|scene| self.atlas.enter(scene as u32));
        let start = self.walker.as_ref().map(|walker| walker.observe(pictures));
        start.ok_or_else(|| Error::internal("the atlas has no such scene"))
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        let moved = self.walker.as_mut().and_then(|walker| walker.take(action).then_some(walker));
        let seen = moved.map(|walker| walker.observe(pictures));
        seen.ok_or_else(|| Error::new(Atlas::UNCHARTED, "the cache lacks this step"))
    }
}
