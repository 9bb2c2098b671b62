//! Asking the world for what training needs and the cache lacks.

use std::cmp::Reverse;

use evaps_core::domain::Action;
use evaps_core::error::Result;
use evaps_core::world::Pictures;
use evaps_neural::context::EXAMPLES;
use indicatif::ProgressIterator;
use rustc_hash::FxHashMap;

use crate::dataset::{Dataset, Split, look};

const SAVED_EVERY: usize = 2000;

/// Puts the steps of a split's examples into the cache, and the pictures of the `pictured` steps
/// that the examples visit most.
pub fn render(dataset: &mut Dataset, split: Split, pictured: usize) -> Result<()> {
    let mut visits: FxHashMap<(u32, Vec<Action>), usize> = FxHashMap::default();
    for (count, entry) in dataset.tasks(split).iter().progress().enumerate() {
        for number in 0..EXAMPLES {
            let actions = dataset.episode(entry, number, Pictures::None)?.trace.actions;
            for taken in (0..=actions.len()).filter(|_| pictured > 0) {
                *visits.entry((entry.scenes[number], actions[..taken].to_vec())).or_default() += 1;
            }
        }
        save_now_and_then(dataset, count)?;
    }
    let mut paths: Vec<_> =
        visits.into_iter().map(|(path, visits)| (Reverse(visits), path.1.len(), path)).collect();
    paths.sort_unstable();
    let mut paths: Vec<_> = paths.into_iter().take(pictured).map(|(.., path)| path).collect();
    // In this order most steps go on from the one before, with no reset.
    paths.sort_unstable();
    for (count, (seed, path)) in paths.iter().progress().enumerate() {
        look(dataset.world(), *seed, path, Pictures::Context)?;
        save_now_and_then(dataset, count)?;
    }
    dataset.save()
}

fn save_now_and_then(dataset: &mut Dataset, count: usize) -> Result<()> {
    if count.is_multiple_of(SAVED_EVERY) { dataset.save() } else { Ok(()) }
}
