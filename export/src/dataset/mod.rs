//! A data set: a small index of programs and scenes, and a cache of what the world showed.

mod held_out;
mod memo;
mod noise;
mod symmetry;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::domain::{Action, Domain};
use evaps_core::dsl::{Ending, Program};
use evaps_core::error::{Error, Result};
use evaps_core::example::{Example, Observation, Outcome};
use evaps_core::world::{Episode, Pictures, World};
pub use evaps_dataset::index::{BUCKETS, Entry, Index, Recipe, Split, bucket_name, bucket_of};
use evaps_neural::context::{EXAMPLES, Layout};
use evaps_neural::runtime::{Runtime, RuntimeOptions};
use evaps_robot::bus;
use evaps_vision::privacy::{Gate, PrivacyOptions};
pub use held_out::HeldOut;
pub use memo::{Memo, MemoWorld, scene};
pub use noise::{Noise, Noisy};
pub use symmetry::{Augmentation, Symmetries};

/// A world that a thread can take with it.
pub type LiveWorld = Box<dyn World + Send>;

#[derive(Clone, Debug, clap::Args)]
pub struct DataArgs {
    /// The data set's folder.
    #[arg(long, default_value = "benchmark")]
    pub data: PathBuf,
    /// The key of a world that renders what the cache lacks. Several share
    /// the work.
    #[arg(long)]
    pub world: Vec<String>,
    /// A zenoh endpoint at which the worlds are reached.
    #[arg(long)]
    pub connect: Vec<String>,
}

impl DataArgs {
    /// Camera pictures pass the privacy gate only `with_cameras`, which needs the face detector.
    pub fn open_worlds(&self, domain: &Arc<Domain>, with_cameras: bool) -> Result<Vec<LiveWorld>> {
        if self.world.is_empty() {
            return Ok(Vec::new());
        }
        let session = bus::connect(&self.connect)?;
        let open = |key: &String| {
            let gate = if domain.map_rendered && !with_cameras {
                Gate::dropping()
            } else {
                Gate::open(&Runtime::open(&RuntimeOptions::default())?, &PrivacyOptions::default())?
            };
            Ok(Box::new(bus::RemoteWorld::new(&session, key, domain.clone(), gate)?) as LiveWorld)
        };
        self.world.iter().map(open).collect()
    }
}

pub struct Dataset {
    domain: Arc<Domain>,
    layout: Layout,
    splits: [Arc<[Entry]>; 3],
    /// At least one, which has no live world behind it if none was given.
    worlds: Vec<MemoWorld>,
}

impl Dataset {
    pub fn open(args: &DataArgs) -> Result<Self> {
        Self::connect(args, false)
    }

    pub fn open_with_cameras(args: &DataArgs) -> Result<Self> {
        Self::connect(args, true)
    }

    fn connect(args: &DataArgs, with_cameras: bool) -> Result<Self> {
        let index = Index::load(&args.data)?;
        let worlds = args.open_worlds(&index.domain, with_cameras)?;
        Self::new(&args.data, index, worlds)
    }

    pub fn with_worlds(folder: &Path, worlds: Vec<LiveWorld>) -> Result<Self> {
        Self::new(folder, Index::load(folder)?, worlds)
    }

    fn new(folder: &Path, index: Index, worlds: Vec<LiveWorld>) -> Result<Self> {
        let layout = index.layout.ok_or_else(|| {
            Error::bad_input(format!(
                "the data set in {} is unfinished; run `generate` again",
                folder.display()
            ))
        })?;
        let (memo, mut live) = (Memo::new(folder, &index.domain), worlds.into_iter());
        let first = MemoWorld::new(memo.clone(), live.next());
        let others = live.map(|live| MemoWorld::new(memo.clone(), Some(live)));
        let worlds = [first].into_iter().chain(others).collect();
        Ok(Self { domain: index.domain, layout, splits: index.splits.map(Arc::from), worlds })
    }

    pub fn domain(&self) -> &Arc<Domain> {
        &self.domain
    }

    pub fn layout(&self) -> Layout {
        self.layout.clone()
    }

    pub fn tasks(&self, split: Split) -> Arc<[Entry]> {
        self.splits[split as usize].clone()
    }

    pub fn world(&mut self) -> &mut MemoWorld {
        &mut self.worlds[0]
    }

    /// They share one cache.
    pub fn worlds(&mut self) -> &mut [MemoWorld] {
        &mut self.worlds
    }

    /// Calls `work` on a thread for each world, with a data set of that world alone and its share of
    /// `items`. Returns their results in the order of `items`.
    pub fn share_out<I: Sync, T: Send>(
        &mut self,
        items: &[I],
        work: impl Fn(&mut Self, Vec<&I>) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let (worlds, work) = (std::mem::take(&mut self.worlds), &work);
        let alone = |world| Self {
            domain: self.domain.clone(),
            layout: self.layout.clone(),
            splits: self.splits.clone(),
            worlds: vec![world],
        };
        let mut parts: Vec<Self> = worlds.into_iter().map(alone).collect();
        let count = parts.len();
        let results: Vec<_> = std::thread::scope(|scope| {
            let threads = parts.iter_mut().enumerate().map(|(first, part)| {
                scope.spawn(move || work(part, items.iter().skip(first).step_by(count).collect()))
            });
            Vec::from_iter(threads).into_iter().map(|thread| thread.join()).collect()
        });
        self.worlds = parts.into_iter().flat_map(|part| part.worlds).collect();
        let mut shares = Vec::new();
        for result in results {
            shares.push(
                result.map_err(|_| Error::internal("a scoring thread panicked"))??.into_iter(),
            );
        }
        Ok((0..items.len()).filter_map(|index| shares[index % count].next()).collect())
    }

    /// Writes newly rendered steps to the cache.
    pub fn save(&mut self) -> Result<()> {
        self.world().memo().save()
    }

    /// Runs any program in one of the data set's scenes.
    pub fn play(&mut self, program: &Program, seed: u32, pictures: Pictures) -> Result<Episode> {
        Episode::play(
            &mut self.worlds[0],
            &scene(seed),
            &program.compile(),
            self.domain.max_actions,
            pictures,
        )
    }

    /// The true program's run on example `number`. Example 5 is held out.
    pub fn episode(&mut self, entry: &Entry, number: usize, pictures: Pictures) -> Result<Episode> {
        let episode = self.play(&entry.program, entry.scenes[number], pictures)?;
        let is_too_long = number < EXAMPLES && episode.observations.len() > entry.steps;
        if episode.trace.ending != Some(Ending::Finished) || is_too_long {
            return Err(Error::world(format!(
                "scene {} does not run as it did when the data set was made; use the same world, or generate anew",
                entry.scenes[number]
            )));
        }
        Ok(episode)
    }

    /// The five given examples, as outcomes.
    pub fn examples(&mut self, entry: &Entry, pictures: Pictures) -> Result<Vec<Example>> {
        let example = |number: usize| {
            let episode = self.episode(entry, number, pictures)?;
            Ok(Example::Outcome(outcome(entry.scenes[number], &episode)))
        };
        (0..EXAMPLES).map(example).collect()
    }
}

/// The outcome that an episode shows.
pub fn outcome(seed: u32, episode: &Episode) -> Outcome {
    let (start, goal) = (episode.observations[0].clone(), episode.end().clone());
    Outcome { scene: scene(seed), start, goal, goal_has_percepts: true }
}

/// What is seen at the end of `path`, the only step whose pictures are asked for.
pub fn look(
    world: &mut dyn World,
    seed: u32,
    path: &[Action],
    pictures: Pictures,
) -> Result<Observation> {
    let after = |actions: usize| if actions == path.len() { pictures } else { Pictures::None };
    let start = world.reset(&scene(seed), after(0))?;
    path.iter().zip(1..).try_fold(start, |_, (action, taken)| world.step(*action, after(taken)))
}
