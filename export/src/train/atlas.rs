//! Every cached step of one split as a tree in memory, in which programs run at no cost.

use evaps_core::domain::{Action, Percepts};
use evaps_core::dsl::{Code, Trace};
use evaps_core::error::{self, Error, Result};
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::augmentation::Augmentation;
use crate::dataset::{Dataset, Split, scene};

/// A scene here is one of the split's in a [`Augmentation`]. Those in none come first.
pub struct Atlas {
    observations: Vec<Observation>,
    /// The observations' percepts again, close together.
    percepts: Vec<Percepts>,
    /// `[steps, actions]`, and 0 where the cache is silent.
    children: Vec<u32>,
    actions: usize,
    max_actions: usize,
    starts: Vec<usize>,
    scenes_by_seed: FxHashMap<u32, u32>,
    augmentations: Vec<Augmentation>,
}

impl Atlas {
    /// Has the cache's pictures too, if `pictures` asks for them.
    pub fn new(
        dataset: &mut Dataset,
        split: Split,
        augmentations: Vec<Augmentation>,
        pictures: Pictures,
    ) -> Result<Self> {
        let (actions, max_actions) = (dataset.domain().actions.len(), dataset.domain().max_actions);
        let (observations, percepts, children, starts, scenes_by_seed) = Default::default();
        let mut atlas = Self {
            observations,
            percepts,
            children,
            actions,
            max_actions,
            starts,
            scenes_by_seed,
            augmentations,
        };
        for (seed, way, has_pictures) in dataset.world().memo().ways(split)? {
            let node = atlas.observations.len();
            if let Some((last, before)) = way.split_last() {
                let start = atlas.scene_of(seed).map(|scene| atlas.start(scene).0);
                let parent = before.iter().fold(start, |node, action| atlas.child(node?, *action));
                let Some(parent) = parent else { continue };
                atlas.children[parent * actions + last.index()] = node as u32;
            } else {
                atlas.scenes_by_seed.insert(seed, atlas.starts.len() as u32);
                atlas.starts.push(node);
            }
            let seen = look(
                dataset.world(),
                seed,
                &way,
                if has_pictures { pictures } else { Pictures::None },
            )?;
            atlas.percepts.push(seen.percepts);
            atlas.observations.push(seen);
            atlas.children.resize((node + 1) * actions, 0);
        }
        Ok(atlas)
    }

    pub fn steps(&self) -> usize {
        self.observations.len()
    }

    /// How many scenes there are, with the disguised ones or without.
    pub fn scenes(&self, disguised: bool) -> u32 {
        (self.starts.len() * if disguised { self.augmentations.len() } else { 1 }) as u32
    }

    pub fn scene_of(&self, seed: u32) -> Option<u32> {
        self.scenes_by_seed.get(&seed).copied()
    }

    /// A scene's disguise, and what it adds to the number of any plain scene.
    pub fn disguise_of(&self, scene: u32) -> (u32, &Augmentation) {
        (scene - scene % self.scenes(false), self.start(scene).1)
    }

    /// The trace has no ending if the run leaves the cache.
    pub fn run(&self, code: &Code, scene: u32) -> Trace {
        let (mut node, augmentation) = self.start(scene);
        let Ok(trace) =
            code.run(augmentation.percepts(self.percepts[node]), self.max_actions, |action| {
                Ok::<_, std::convert::Infallible>(
                    self.child(node, augmentation.action(action)).map(|child| {
                        node = child;
                        augmentation.percepts(self.percepts[child])
                    }),
                )
            });
        trace
    }

    /// A world of these scenes. A step that leaves the cache fails with [`Self::UNCHARTED`].
    pub fn world(&self) -> impl World {
        Walker { atlas: self, node: 0, augmentation: &self.augmentations[0] }
    }

    pub const UNCHARTED: error::ErrorCode = error::ErrorCode::NotFound;

    fn start(&self, scene: u32) -> (usize, &Augmentation) {
        let (scene, count) = (scene as usize, self.starts.len());
        (self.starts[scene % count], &self.augmentations[scene / count])
    }

    fn child(&self, node: usize, action: Action) -> Option<usize> {
        Some(self.children[node * self.actions + action.index()] as usize)
            .filter(|child| *child != 0)
    }
}

/// What is seen at the end of `way`, the only step whose pictures are asked for.
pub fn look(
    world: &mut dyn World,
    seed: u32,
    way: &[Action],
    pictures: Pictures,
) -> Result<Observation> {
    let after = |actions: usize| if actions == way.len() { pictures } else { Pictures::None };
    let start = world.reset(&scene(seed), after(0))?;
    way.iter().zip(1..).try_fold(start, |_, (action, taken)| world.step(*action, after(taken)))
}

struct Walker<'a> {
    atlas: &'a Atlas,
    node: usize,
    augmentation: &'a Augmentation,
}

impl Walker<'_> {
    fn observe(&self, pictures: Pictures) -> Observation {
        let seen = &self.atlas.observations[self.node];
        let (percepts, state) =
            (self.augmentation.percepts(seen.percepts), self.augmentation.state(&seen.state));
        let (depth, map) = if pictures == Pictures::None {
            (None, None)
        } else {
            (seen.depth.clone(), seen.map.clone())
        };
        Observation { percepts, state, camera: None, depth, map }
    }
}

impl World for Walker<'_> {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        let scene = scene["seed"].as_u64().filter(|scene| *scene < self.atlas.scenes(true).into());
        let scene = scene.ok_or_else(|| Error::internal("the atlas has no such scene"))?;
        (self.node, self.augmentation) = self.atlas.start(scene as u32);
        Ok(self.observe(pictures))
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        let child = self.atlas.child(self.node, self.augmentation.action(action));
        self.node =
            child.ok_or_else(|| Error::new(Atlas::UNCHARTED, "the cache lacks this step"))?;
        Ok(self.observe(pictures))
    }
}
