//! The Markdown tables of a set of results.

use evaps_core::example::Engine;
use evaps_core::synthesis::Source;

use super::{Figure, Metric, Row, Run, TaskScore, Variant, Without};
use crate::dataset::{BUCKETS, bucket_name};

const TOPS: [usize; 3] = [1, 5, 20];

type Cells = Vec<String>;

pub(super) fn markdown(runs: &[Run]) -> String {
    let lines: Vec<Line<'_>> =
        runs.iter().flat_map(|run| run.rows.iter().map(move |row| Line { run, row })).collect();
    let plain = || lines.iter().filter(|line| line.run.variant.is_plain());
    let buckets = (0..BUCKETS).map(bucket_name).collect::<Vec<_>>().join(" | ");
    [
        "# Results\n\nWritten by `evaps-train eval`. Percent, as means of the buckets, with 95% \
         intervals in brackets.\n"
            .to_owned(),
        table(
            "Exact / semantic / generalization",
            "Engine | Budget | Top-1 | Top-5 | Top-20",
            plain().map(|line| line.named(TOPS.map(|top| triple(&line.row.tasks, top)))),
        ),
        table(
            "Generalization at top-1",
            "Engine | Budget | All tasks | Strict | Held-out programs | Mean actions \
             | Verified: proposed / repaired / searched",
            lines.iter().map(Line::first_program),
        ),
        table(
            "Generalization at top-1, by steps",
            &format!("Engine | Budget | {buckets}"),
            plain().map(Line::by_bucket),
        ),
        table(
            "The largest budget, by steps: exact / semantic / generalization",
            "Engine | Budget | Steps | Top-1 | Top-5 | Top-20",
            plain().filter(|line| line.is_last()).flat_map(Line::triples_by_bucket),
        ),
        table(
            "Differences at top-1, on the same tasks",
            "Engine | Budget | Less | Generalization | Exact match",
            lines
                .iter()
                .flat_map(|line| line.yardsticks().filter_map(|other| line.against(other, runs))),
        ),
        table(
            "Runs",
            "Flags of `evaps-train eval` | Tasks | Bundle",
            runs.iter().map(|run| {
                let tasks = run.rows.first().map_or(0, |row| row.tasks.len());
                let bundle = run.bundle.as_deref().unwrap_or("none").to_owned();
                vec![format!("`{}`", run.flags()), tasks.to_string(), bundle]
            }),
        ),
    ]
    .concat()
}

/// Nothing if there is no row.
pub fn table(title: &str, heads: &str, rows: impl Iterator<Item = Cells>) -> String {
    let body: String =
        rows.flat_map(|cells| ["| ".into(), cells.join(" | "), " |\n".into()]).collect();
    if body.is_empty() {
        return body;
    }
    let rule = " --- |".repeat(heads.split('|').count());
    format!("\n## {title}\n\n| {heads} |\n|{rule}\n{body}")
}

fn shown(figure: Option<Figure>) -> String {
    figure.map_or_else(|| "none".to_owned(), |figure| figure.to_string())
}

fn triple(tasks: &[TaskScore], top: usize) -> String {
    let value = |metric| Figure::of(metric, tasks).map_or(0.0, |figure| figure.value);
    let metrics = [Metric::Exact(top), Metric::Semantic(top), Metric::General(top)];
    metrics.map(|metric| format!("{:.1}", value(metric))).join(" / ")
}

struct Line<'a> {
    run: &'a Run,
    row: &'a Row,
}

impl Line<'_> {
    fn named(&self, cells: impl IntoIterator<Item = String>) -> Cells {
        let budget = self.row.budget.map_or("beam order".to_owned(), |budget| budget.to_string());
        [self.run.variant.name(), budget].into_iter().chain(cells).collect()
    }

    fn is_last(&self) -> bool {
        self.run.rows.last().is_some_and(|last| last.budget == self.row.budget)
    }

    fn bucket(&self, bucket: usize) -> Vec<TaskScore> {
        self.row.tasks.iter().copied().filter(|task| task.bucket == bucket).collect()
    }

    fn first_program(&self) -> Cells {
        let tasks = &self.row.tasks;
        let held_out = || tasks.iter().filter(|task| task.is_held_out);
        let actions = tasks.iter().map(|task| task.actions).sum::<u64>() as f64;
        let count = |source| tasks.iter().filter(|task| task.verified == Some(source)).count();
        let sources = [Source::Proposed, Source::Repaired, Source::Searched];
        self.named([
            shown(Figure::of(Metric::General(1), tasks)),
            shown(Figure::of(Metric::Strict, tasks)),
            format!(
                "{} of {}",
                shown(Figure::of(Metric::General(1), held_out())),
                held_out().count()
            ),
            format!("{:.0}", actions / tasks.len().max(1) as f64),
            sources.map(|source| count(source).to_string()).join(" / "),
        ])
    }

    fn by_bucket(&self) -> Cells {
        let figure = |bucket| Figure::of(Metric::General(1), &self.bucket(bucket));
        self.named((0..BUCKETS).map(|bucket| shown(figure(bucket))))
    }

    fn triples_by_bucket(&self) -> Vec<Cells> {
        let cells = |bucket| {
            let triples = TOPS.map(|top| triple(&self.bucket(bucket), top));
            self.named([bucket_name(bucket)].into_iter().chain(triples))
        };
        (0..BUCKETS).map(cells).collect()
    }

    /// A variant is held against its plain engine, `full` against `search`, and the pictures alone
    /// against no observation at all.
    fn yardsticks(&self) -> impl Iterator<Item = Variant> {
        let variant = self.run.variant;
        let is_full = variant.is_plain() && variant.engine == Engine::Full;
        let is_pictured = variant.without == Some(Without::Readings);
        [
            (!variant.is_plain(), variant.plain()),
            (is_full, Variant { engine: Engine::Search, ..variant }),
            (is_pictured, Variant { without: Some(Without::Observations), ..variant }),
        ]
        .into_iter()
        .filter_map(|(applies, yardstick)| applies.then_some(yardstick))
    }

    fn against(&self, yardstick: Variant, runs: &[Run]) -> Option<Cells> {
        let other = runs.iter().find(|run| (run.variant, run.split) == (yardstick, self.run.split));
        let other = other?.row(Some(self.row.budget?))?;
        let gap = |metric| shown(Figure::difference(metric, &self.row.tasks, &other.tasks));
        Some(self.named([yardstick.name(), gap(Metric::General(1)), gap(Metric::Exact(1))]))
    }
}
