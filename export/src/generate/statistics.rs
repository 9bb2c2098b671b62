//! What a data set looks like, and the scales that the networks take from it.

use evaps_core::error::Result;
use evaps_core::world::{Episode, Pictures, World};
use evaps_neural::context::Layout;
use rustc_hash::FxHashSet;

use crate::dataset::{BUCKETS, Entry, Index, Split, bucket_of, scene};

const TASKS_FOR_SCALES: usize = 500;

/// Each number's scale is the median of the changes that single actions make to it.
pub(super) fn layout(index: &Index, world: &mut dyn World) -> Result<Layout> {
    let domain = &index.domain;
    let mut changes = vec![Vec::new(); domain.numbers.len()];
    for entry in index.splits[Split::Train as usize].iter().take(TASKS_FOR_SCALES) {
        let episode = Episode::play(
            world,
            &scene(entry.scenes[0]),
            &entry.program.compile(),
            domain.max_actions,
            Pictures::None,
        )?;
        for pair in episode.observations.windows(2) {
            let change = domain.change(&pair[0].state, &pair[1].state);
            for (number, sizes) in changes.iter_mut().enumerate() {
                let position = domain.pose.filter(|pose| number == pose.x || number == pose.y);
                let size = position.map_or(change.get(number).abs(), |pose| {
                    change.get(pose.x).hypot(change.get(pose.y))
                });
                sizes.extend((size > domain.numbers[number].tolerance).then_some(size as f32));
            }
        }
    }
    let median = |mut sizes: Vec<f32>| {
        sizes.sort_by(f32::total_cmp);
        sizes.get(sizes.len() / 2).copied().unwrap_or(1.0)
    };
    let longest =
        index.splits[Split::Train as usize].iter().map(|entry| entry.program.tokens().len()).max();
    Ok(Layout::new(domain, changes.into_iter().map(median).collect(), longest.unwrap_or(3)))
}

/// A Markdown table with a row for each split.
pub(super) fn table(index: &Index) -> String {
    let mut table =
        "| Split | Tasks | Programs | Tokens | Steps | Tasks in each bucket |\n".to_owned();
    table += "| --- | --- | --- | --- | --- | --- |\n";
    for (split, entries) in Split::ALL.iter().zip(&index.splits) {
        let spread = |measure: &dyn Fn(&Entry) -> usize| {
            let values = || entries.iter().map(measure);
            let mean = values().sum::<usize>() as f64 / entries.len().max(1) as f64;
            format!(
                "{} to {}, mean {mean:.2}",
                values().min().unwrap_or(0),
                values().max().unwrap_or(0)
            )
        };
        let programs = entries.iter().map(|entry| &entry.program).collect::<FxHashSet<_>>().len();
        let (words, steps) = (
            spread(&|entry| entry.program.word_count(&index.domain)),
            spread(&|entry| entry.steps),
        );
        let buckets = bucket_sizes(entries).map(|size| size.to_string()).join(", ");
        table += &format!(
            "| {split:?} | {} | {programs} | {words} | {steps} | {buckets} |\n",
            entries.len()
        );
    }
    table
}

pub(super) fn bucket_sizes(entries: &[Entry]) -> [usize; BUCKETS] {
    let mut sizes = [0; BUCKETS];
    entries.iter().for_each(|entry| sizes[bucket_of(entry.steps)] += 1);
    sizes
}
