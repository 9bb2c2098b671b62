//! Percentages as means of the buckets, with 95% intervals.

use std::fmt;

use super::TaskScore;
use crate::dataset::BUCKETS;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.96;

/// A condition on a task's first so many programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Exact(usize),
    Semantic(usize),
    General(usize),
    Strict,
}

impl Metric {
    pub fn holds(self, task: &TaskScore) -> bool {
        let (rank, top) = match self {
            Self::Exact(top) => (task.ranks.exact, top),
            Self::Semantic(top) => (task.ranks.semantic, top),
            Self::General(top) => (task.ranks.general, top),
            Self::Strict => return task.is_strict,
        };
        rank.is_some_and(|rank| rank <= top)
    }
}

/// In percent, or in points for a difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The mean of the buckets that have tasks, and the number of evenly spread tasks that would
/// measure it as precisely.
fn mean_of_buckets(values: impl Iterator<Item = (usize, f64)>) -> Option<(f64, f64)> {
    let mut buckets = [(0.0, 0.0); BUCKETS];
    for (bucket, value) in values {
        let (sum, count) = buckets.get_mut(bucket)?;
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    let filled = || buckets.iter().filter(|(_, count)| *count > 0.0);
    let used = filled().count() as f64;
    let mean = filled().map(|(sum, count)| sum / count).sum::<f64>() / used;
    let effective = used * used / filled().map(|(_, count)| count.recip()).sum::<f64>();
    (used > 0.0).then_some((mean, effective))
}

impl Figure {
    /// With Wilson's interval. `None` if there is no task.
    pub fn of<'a>(metric: Metric, tasks: impl IntoIterator<Item = &'a TaskScore>) -> Option<Self> {
        let hits = tasks.into_iter().map(|task| (task.bucket, f64::from(metric.holds(task))));
        mean_of_buckets(hits).map(|(share, count)| Self::wilson(share, count))
    }

    /// With Wilson's interval.
    pub fn share(hits: usize, count: usize) -> Self {
        Self::wilson(hits as f64 / count as f64, count as f64)
    }

    fn wilson(share: f64, count: f64) -> Self {
        let pull = Z * Z / count;
        let centre = (share + pull / 2.0) / (1.0 + pull);
        let reach = Z * ((share * (1.0 - share) + pull / 4.0) / count).sqrt() / (1.0 + pull);
        Self::in_percent(share, centre - reach, centre + reach)
    }

    /// `one` less `other` on the same tasks. Pairing them makes the interval narrower.
    pub fn difference(metric: Metric, one: &[TaskScore], other: &[TaskScore]) -> Option<Self> {
        let pairs: Vec<(usize, f64)> = (0..BUCKETS)
            .flat_map(|bucket| {
                // One run may have taken only the first tasks of each bucket.
                let [one, other] = [one, other].map(|tasks| {
                    let tasks = tasks.iter().filter(move |task| task.bucket == bucket);
                    tasks.map(|task| f64::from(metric.holds(task)))
                });
                one.zip(other).map(move |(one, other)| (bucket, one - other))
            })
            .collect();
        let (mean, count) = mean_of_buckets(pairs.iter().copied())?;
        let (square, _) = mean_of_buckets(pairs.iter().map(|(bucket, gap)| (*bucket, gap * gap)))?;
        let reach = Z * ((square - mean * mean) / count).sqrt();
        Some(Self::in_percent(mean, mean - reach, mean + reach))
    }

    fn in_percent(value: f64, low: f64, high: f64) -> Self {
        Self { value: 100.0 * value, low: 100.0 * low, high: 100.0 * high }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} ({:.1} to {:.1})", self.value, self.low, self.high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::judge::Ranks;

    fn tasks(bucket: usize, hits: usize, misses: usize) -> Vec<TaskScore> {
        let task = |number: usize| TaskScore {
            bucket,
            is_held_out: false,
            ranks: Ranks::default(),
            is_strict: number < hits,
            actions: 0,
            verified: None,
        };
        (0..hits + misses).map(task).collect()
    }

    #[test]
    fn one_bucket_gets_wilsons_interval() {
        let figure = Figure::of(Metric::Strict, &tasks(0, 81, 182)).unwrap();
        assert_eq!(figure.to_string(), "30.8 (25.5 to 36.6)");
    }

    #[test]
    fn a_large_bucket_weighs_no_more_than_a_small_one() {
        let both = [tasks(0, 90, 0), tasks(3, 0, 10)].concat();
        assert_eq!(Figure::of(Metric::Strict, &both).unwrap().value, 50.0);
        assert_eq!(Figure::of(Metric::Strict, &[]), None);
    }

    #[test]
    fn a_difference_counts_only_the_tasks_that_both_runs_had() {
        let gap = Figure::difference(Metric::Strict, &tasks(0, 60, 40), &tasks(0, 50, 500));
        assert_eq!(gap.unwrap().to_string(), "10.0 (4.1 to 15.9)");
    }
}
