//! Rendering more scenes while a network trains on those that are there.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use evaps_core::error::{Error, Result};
use evaps_core::world::Pictures;
use rand::seq::IndexedRandom;

use super::atlas::Chart;
use super::fit::rng_for;
use super::tasks::Tasks;
use crate::dataset::{MemoWorld, Split, look};

/// Training begins with this many scenes, enough for most programs to be shown in some.
const FIRST_SCENES: usize = 24;
/// A scene is left after this many programs for each step wanted; a small world has no more steps.
const PROGRAMS_PER_STEP: usize = 5;

/// How much of each scene is rendered.
#[derive(Clone, Copy)]
pub struct Coverage {
    pub steps: usize,
    /// How many of the first steps get pictures.
    pub pictured: usize,
}

/// Calls `train` while each of `worlds` fills the atlas of `tasks` on a thread of its own.
pub fn while_exploring<T>(
    tasks: &Tasks,
    worlds: &mut [MemoWorld],
    coverage: Coverage,
    train: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let atlas = &tasks.atlas;
    let visit = |world: &mut MemoWorld, number: usize| {
        let is_wanted = number < atlas.capacity();
        if is_wanted {
            atlas.insert(number, chart(tasks, world, number as u32, coverage)?);
            world.memo().save()?;
        }
        Ok(is_wanted)
    };
    let can_begin = || atlas.charted() >= FIRST_SCENES.min(atlas.capacity());
    in_background(worlds, atlas.charted(), visit, can_begin, train)
}

/// Has `worlds` `visit` scenes by rising numbers from `first`, until that returns false or `train`
/// ends. Training goes on if a world fails, so that its work is saved, and then the error is returned.
pub fn in_background<T>(
    worlds: &mut [MemoWorld],
    first: usize,
    visit: impl Fn(&mut MemoWorld, usize) -> Result<bool> + Sync,
    can_begin: impl Fn() -> bool,
    train: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (next, is_over) = (AtomicUsize::new(first), AtomicBool::new(false));
    let explore = &|world: &mut MemoWorld| -> Result<()> {
        let mut goes_on = true;
        while goes_on && !is_over.load(Ordering::SeqCst) {
            let number = next.fetch_add(1, Ordering::SeqCst);
            goes_on = visit(world, number).inspect_err(|error| {
                eprintln!("scene {number} failed, so no more are rendered: {error}");
                is_over.store(true, Ordering::SeqCst);
            })?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            worlds.iter_mut().map(|world| scope.spawn(move || explore(world))).collect();
        while !can_begin() && !threads.iter().all(|thread| thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(20));
        }
        let trained = can_begin().then(train);
        is_over.store(true, Ordering::SeqCst);
        for thread in threads {
            thread.join().map_err(|_| Error::internal("a rendering thread panicked"))??;
        }
        trained.unwrap_or_else(|| Err(Error::internal("no scene was rendered")))
    })
}

/// Runs the index's programs in a scene, so that it has the steps that tasks take most often. The
/// programs follow from the scene alone, so a later run finds their steps in the cache.
fn chart(tasks: &Tasks, world: &mut MemoWorld, number: u32, coverage: Coverage) -> Result<Chart> {
    let seed = Split::Train.scenes(1).start + number;
    let rng = &mut rng_for(0, seed.into());
    let pictures =
        |step: usize| if step < coverage.pictured { Pictures::Context } else { Pictures::None };
    let mut chart = Chart::new(&tasks.domain, seed, look(world, seed, &[], pictures(0))?);
    for _ in 0..PROGRAMS_PER_STEP * coverage.steps {
        let Some(task) = tasks.listed.choose(rng).filter(|_| chart.steps() < coverage.steps) else {
            break;
        };
        let (mut node, mut path) = (0, Vec::new());
        task.program.compile().run(chart.percepts(0), tasks.domain.max_actions, |action| {
            path.push(action);
            node = match chart.child(node, action) {
                Some(child) => child,
                None => {
                    let seen = look(world, seed, &path, pictures(chart.steps()))?;
                    chart.add(node, action, seen)
                }
            };
            Ok::<_, Error>(Some(chart.percepts(node)))
        })?;
    }
    Ok(chart)
}
