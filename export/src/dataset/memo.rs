//! A world that remembers every step, so that the real one is asked each question once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::domain::{Action, Domain};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use evaps_dataset::memo_file::{self, Step, Trajectory};
use evaps_neural::context::{FRAME_HEIGHT, FRAME_WIDTH, MAP};
use evaps_vision::frame::{decode_depth, depth_to_png};
use evaps_vision::privacy::Gate;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::LiveWorld;
use evaps_dataset::index::{POOL_SPACING, Split};

/// Where a PNG file gives its width.
const PNG_WIDTH: std::ops::Range<usize> = 16..20;

/// A data set's scenes are `{"seed": n}`.
pub fn scene(seed: u32) -> Value {
    json!({ "seed": seed })
}

#[derive(Default)]
struct Pool {
    steps: FxHashMap<Trajectory, Step>,
    unsaved: Vec<u8>,
}

/// The steps of one data set, shared by any number of worlds. Each pool of scenes has a file of
/// its own, which is read when first needed.
pub struct Memo {
    folder: PathBuf,
    domain: Arc<Domain>,
    pools: Mutex<FxHashMap<u32, Pool>>,
}

impl Memo {
    pub fn new(data: &Path, domain: &Arc<Domain>) -> Arc<Self> {
        Arc::new(Self {
            folder: data.join("cache"),
            domain: domain.clone(),
            pools: Mutex::default(),
        })
    }

    pub fn save(&self) -> Result<()> {
        for (number, pool) in
            self.pools.lock().iter_mut().filter(|(_, pool)| !pool.unsaved.is_empty())
        {
            memo_file::append(&self.file(*number), &std::mem::take(&mut pool.unsaved))?;
        }
        Ok(())
    }

    /// Each remembered step of a split, sorted: its seed, its actions, and whether it has pictures.
    pub fn paths(&self, split: Split) -> Result<Vec<(u32, Vec<Action>, bool)>> {
        self.with_pool(&Trajectory { seed: split.scenes(1).start, actions: Vec::new() }, |pool| {
            let listed = |(trajectory, step): (&Trajectory, &Step)| {
                (trajectory.seed, trajectory.actions.clone(), self.has_pictures(trajectory, step))
            };
            let mut paths: Vec<_> = pool.steps.iter().map(listed).collect();
            paths.sort_unstable();
            paths
        })
    }

    fn file(&self, pool: u32) -> PathBuf {
        self.folder.join(format!("steps-{pool}.bin"))
    }

    fn with_pool<T>(
        &self,
        trajectory: &Trajectory,
        work: impl FnOnce(&mut Pool) -> T,
    ) -> Result<T> {
        let (mut pools, number) = (self.pools.lock(), trajectory.seed / POOL_SPACING);
        let pool = match pools.entry(number) {
            std::collections::hash_map::Entry::Occupied(pool) => pool.into_mut(),
            std::collections::hash_map::Entry::Vacant(place) => place.insert(Pool {
                steps: memo_file::read(&self.file(number), &self.domain)?,
                unsaved: Vec::new(),
            }),
        };
        Ok(work(pool))
    }

    fn get(&self, trajectory: &Trajectory, with_pictures: bool) -> Result<Option<Step>> {
        self.with_pool(trajectory, |pool| {
            let step = pool.steps.get(trajectory);
            step.filter(|step| !with_pictures || self.has_pictures(trajectory, step)).cloned()
        })
    }

    /// Rows and columns. The look-ahead reads a start's map at full size.
    fn map_size(&self, trajectory: &Trajectory) -> [usize; 2] {
        let is_read_whole = trajectory.actions.is_empty() && self.domain.map_bounds.is_some();
        if is_read_whole { MAP } else { [FRAME_HEIGHT, FRAME_WIDTH] }
    }

    /// A cache that was filled under a domain with no `map_bounds` has only small maps.
    fn has_pictures(&self, trajectory: &Trajectory, step: &Step) -> bool {
        let least = (self.map_size(trajectory)[1] as u32).to_be_bytes();
        step.pictures
            .as_deref()
            .is_some_and(|[_, map]| map.get(PNG_WIDTH).is_none_or(|it| *it >= least[..]))
    }

    fn put(&self, trajectory: &Trajectory, step: &Step) -> Result<()> {
        self.with_pool(trajectory, |pool| {
            memo_file::encode(&mut pool.unsaved, trajectory, step, &self.domain);
            pool.steps.insert(trajectory.clone(), step.clone());
        })
    }
}

/// Answers from the memo, and from a live world where the memo is silent. It keeps depth and map
/// at the networks' size, and no camera picture.
pub struct MemoWorld {
    memo: Arc<Memo>,
    live: Option<LiveWorld>,
    trajectory: Trajectory,
    /// Where the live world's episode stands.
    live_trajectory: Option<Trajectory>,
    gate: Gate,
}

impl MemoWorld {
    pub fn new(memo: Arc<Memo>, live: Option<LiveWorld>) -> Self {
        Self {
            memo,
            live,
            trajectory: Trajectory::default(),
            live_trajectory: None,
            gate: Gate::dropping(),
        }
    }

    pub fn memo(&self) -> &Memo {
        &self.memo
    }

    /// The world itself, for what the cache does not keep.
    pub fn live(&mut self) -> Result<&mut dyn World> {
        self.live_trajectory = None;
        match &mut self.live {
            Some(live) => Ok(&mut **live),
            None => Err(Error::not_found(
                "pictures at full size are not cached; start the world and pass --world and --connect",
            )),
        }
    }

    fn observe(&mut self, pictures: Pictures) -> Result<Observation> {
        let with_pictures = pictures != Pictures::None;
        let step = match self.memo.get(&self.trajectory, with_pictures)? {
            Some(step) => step,
            None => self.ask_live(with_pictures)?,
        };
        let mut seen =
            Observation { percepts: step.percepts, state: step.state, ..Observation::default() };
        if let Some([depth, map]) = step.pictures.as_deref().filter(|_| with_pictures) {
            seen.depth = (!depth.is_empty()).then(|| decode_depth(depth, None)).transpose()?;
            // The map passed the gate before it was stored.
            seen.map = if map.is_empty() { None } else { self.gate.admit_map(map, true)? };
        }
        Ok(seen)
    }

    fn ask_live(&mut self, with_pictures: bool) -> Result<Step> {
        let live = self.live.as_mut().ok_or_else(|| {
            Error::not_found(
                "the data set's cache lacks a step; start its world and pass --world and --connect",
            )
        })?;
        let wanted = |actions: usize| {
            if with_pictures && actions == self.trajectory.actions.len() {
                Pictures::Context
            } else {
                Pictures::None
            }
        };
        let leads_here = |trajectory: &Trajectory| {
            trajectory.seed == self.trajectory.seed
                && trajectory != &self.trajectory
                && self.trajectory.actions.starts_with(&trajectory.actions)
        };
        let (done, mut seen) = match self.live_trajectory.take().filter(leads_here) {
            Some(trajectory) => (trajectory.actions.len(), Observation::default()),
            None => (0, live.reset(&scene(self.trajectory.seed), wanted(0))?),
        };
        for (index, action) in self.trajectory.actions.iter().enumerate().skip(done) {
            seen = live.step(*action, wanted(index + 1))?;
        }
        if !live.is_deterministic() {
            return Err(Error::world(
                "the world does not repeat itself, so a data set could not be rendered again",
            ));
        }
        self.live_trajectory = Some(self.trajectory.clone());
        let depth = seen
            .depth
            .map(|depth| depth_to_png(&depth.resized(FRAME_WIDTH, FRAME_HEIGHT)))
            .transpose()?;
        let [rows, columns] = self.memo.map_size(&self.trajectory);
        let map = seen.map.map(|map| map.resized(columns, rows).to_png()).transpose()?;
        let pictures = with_pictures.then(|| Arc::new([depth, map].map(Option::unwrap_or_default)));
        let step = Step { percepts: seen.percepts, state: seen.state, pictures };
        self.memo.put(&self.trajectory, &step)?;
        Ok(step)
    }
}

impl World for MemoWorld {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        let seed = scene["seed"].as_u64().and_then(|seed| u32::try_from(seed).ok());
        self.trajectory.seed =
            seed.ok_or_else(|| Error::bad_input("a data set's scene is {\"seed\": n}"))?;
        self.trajectory.actions.clear();
        self.observe(pictures)
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        self.trajectory.actions.push(action);
        self.observe(pictures)
    }
}
