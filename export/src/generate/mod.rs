//! `generate`: draws a data set's tasks, evenly over the buckets.

mod draw;
mod statistics;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draw::Order;
use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_host::files;
use evaps_neural::context::EXAMPLES;
use indicatif::ProgressBar;
use rustc_hash::FxHashSet;

use crate::dataset::{
    BUCKETS, DataArgs, Entry, Index, LiveWorld, Memo, MemoWorld, Recipe, Split, bucket_of,
};

/// Draws are made in batches and accepted in order, so the number of worlds changes no task.
const BATCH: u64 = 64;
/// After this many draws without a kept task, the buckets still open are out of the domain's reach.
const PATIENCE: u64 = 20_000;
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// Draw the tasks of a data set. Run it again to resume.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// A shipped domain's name, or a path.
    #[arg(long, default_value = Domain::DEFAULT)]
    domain: String,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Tasks for training, validation and test.
    #[arg(long, num_args = 3, default_values_t = [98_200, 600, 1200], value_names = ["TRAIN", "VALIDATION", "TEST"])]
    tasks: Vec<usize>,
    /// The scenes that the tasks of each split share.
    #[arg(long, num_args = 3, default_values_t = [128, 100, 200], value_names = ["TRAIN", "VALIDATION", "TEST"])]
    scenes: Vec<u32>,
    /// The longest program, in words of its one-line form.
    #[arg(long, default_value_t = 20)]
    max_tokens: usize,
    /// How deep bodies may lie, where the domain's prior nests at all.
    #[arg(long, default_value_t = 2)]
    max_depth: usize,
}

pub fn run(args: Args) -> Result<()> {
    let domain = Arc::new(files::load_domain(&args.domain)?);
    let recipe = Recipe {
        seed: args.seed,
        tasks: std::array::from_fn(|split| args.tasks[split]),
        scenes: std::array::from_fn(|split| args.scenes[split]),
        max_words: args.max_tokens,
        max_depth: args.max_depth,
    };
    let worlds = args.data.open_worlds(&domain, false)?;
    print!("{}", statistics::table(&generate(&args.data.data, domain, recipe, worlds)?));
    Ok(())
}

/// Makes the data set in `folder`, or finishes it.
pub fn generate(
    folder: &Path,
    domain: Arc<Domain>,
    recipe: Recipe,
    worlds: Vec<LiveWorld>,
) -> Result<Index> {
    if recipe.scenes.iter().any(|scenes| *scenes as usize <= EXAMPLES) {
        return Err(Error::bad_input(
            "--scenes: a task needs six different scenes; give each split at least six",
        ));
    }
    let mut index = resume(folder, domain, recipe)?;
    if index.layout.is_some() {
        return Ok(index);
    }
    let memo = Memo::new(folder, &index.domain);
    let mut worlds: Vec<MemoWorld> =
        worlds.into_iter().map(|live| MemoWorld::new(memo.clone(), Some(live))).collect();
    if worlds.is_empty() {
        return Err(Error::bad_input(
            "there is no world to draw tasks in; pass --world and --connect",
        ));
    }
    let save = |index: &Index| memo.save().and_then(|()| index.save(folder));
    let filled =
        Split::ALL.into_iter().try_for_each(|split| fill(&mut index, split, &mut worlds, save));
    if filled.is_ok() {
        index.layout = Some(statistics::layout(&index, &mut worlds[0])?);
    }
    save(&index).and(filled).map(|()| index)
}

fn resume(folder: &Path, domain: Arc<Domain>, recipe: Recipe) -> Result<Index> {
    if !Index::exists(folder) {
        return Ok(Index {
            domain,
            recipe,
            draws: [0; 3],
            layout: None,
            splits: Default::default(),
        });
    }
    let index = Index::load(folder)?;
    if !gives_same_tasks(&index.domain, &domain) {
        return Err(Error::bad_input(format!(
            "{} holds a data set whose domain, {:?}, differs from this one; choose another --data",
            folder.display(),
            index.domain.name
        )));
    }
    if index.recipe != recipe {
        return Err(Error::bad_input(format!(
            "{} holds a data set of the domain {:?} made with {:?}; repeat those settings, or choose another --data",
            folder.display(),
            index.domain.name,
            index.recipe
        )));
    }
    Ok(index)
}

/// A data set keeps its own copy of the domain, so a change to any of these would be lost.
fn gives_same_tasks(one: &Domain, other: &Domain) -> bool {
    (&one.name, &one.actions[..], &one.percepts[..], &one.numbers, &one.prior)
        == (&other.name, &other.actions[..], &other.percepts[..], &other.numbers, &other.prior)
        && (one.max_actions, one.pose, one.map_bounds, one.map_rendered)
            == (other.max_actions, other.pose, other.map_bounds, other.map_rendered)
}

fn fill(
    index: &mut Index,
    split: Split,
    worlds: &mut [MemoWorld],
    save: impl Fn(&Index) -> Result<()>,
) -> Result<()> {
    let (slot, wanted) = (split as usize, index.recipe.tasks[split as usize]);
    let quota = |bucket: usize| wanted / BUCKETS + usize::from(bucket < wanted % BUCKETS);
    let mut sizes = statistics::bucket_sizes(&index.splits[slot]);
    let mut known: FxHashSet<_> = index.splits[slot].iter().map(identity).collect();
    let (mut saved_at, mut last_kept) = (Instant::now(), index.draws[slot]);
    let bar = ProgressBar::new(wanted as u64);
    while index.splits[slot].len() < wanted {
        let first = index.draws[slot];
        if first - last_kept > PATIENCE {
            eprintln!(
                "{split:?}: the domain gives too few tasks for some buckets, which hold {sizes:?}"
            );
            break;
        }
        let open: [bool; BUCKETS] = std::array::from_fn(|bucket| sizes[bucket] < quota(bucket));
        // The buckets that fill last are hard to hit, so a training program's scenes are used
        // several times for them. Tasks that are scored stay independent.
        let reuse =
            if split == Split::Train { 2 * open.iter().filter(|open| !**open).count() } else { 0 };
        let order = Order {
            domain: &index.domain,
            recipe: &index.recipe,
            split,
            open,
            tasks_per_draw: 1 + reuse,
        };
        for entry in draw_batch(&order, first, worlds)? {
            let bucket = bucket_of(entry.steps);
            if sizes[bucket] < quota(bucket) && known.insert(identity(&entry)) {
                sizes[bucket] += 1;
                last_kept = first;
                index.splits[slot].push(entry);
            }
        }
        index.draws[slot] += BATCH;
        bar.set_position(index.splits[slot].len() as u64);
        if saved_at.elapsed() > SAVE_EVERY {
            save(index)?;
            bar.suspend(|| eprintln!("{split:?}: {sizes:?} after {} draws", index.draws[slot]));
            saved_at = Instant::now();
        }
    }
    bar.finish_and_clear();
    Ok(())
}

/// Two tasks are the same if they have the same program and given scenes, in any order.
fn identity(entry: &Entry) -> (Program, [u32; EXAMPLES]) {
    let mut given = std::array::from_fn(|index| entry.scenes[index]);
    given.sort_unstable();
    (entry.program.clone(), given)
}

fn draw_batch(order: &Order<'_>, first: u64, worlds: &mut [MemoWorld]) -> Result<Vec<Entry>> {
    let share = BATCH.div_ceil(worlds.len() as u64);
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..)
            .zip(worlds)
            .map(|(part, world)| {
                let numbers = first + part * share..first + BATCH.min((part + 1) * share);
                scope.spawn(move || {
                    numbers.map(|number| order.draw(number, world)).collect::<Result<Vec<_>>>()
                })
            })
            .collect();
        let mut entries = Vec::new();
        for thread in threads {
            let drawn =
                thread.join().map_err(|_| Error::internal("a drawing thread panicked"))??;
            entries.extend(drawn.into_iter().flatten());
        }
        Ok(entries)
    })
}
