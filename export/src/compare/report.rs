//! The paper's Table 4 and Figure 2, from the result files of a comparison.

use std::path::Path;

use evaps_core::error::{Error, Result};

use super::spread::Spread;
use super::{Entrant, RateSearch, Trial};
use crate::dataset::{BUCKETS, bucket_name};
use crate::eval::chart::{Curve, Panel, svg};
use crate::eval::{TOP, table};
use crate::run::replace;

const ORDERS: [&str; 2] = ["Beam order", "Verified order"];
const METRIC_NAMES: [&str; 3] = ["Exact match", "Semantic match", "Generalization"];
const TOPS: [usize; 3] = [1, 5, 20];
const ALL: [usize; BUCKETS] = [0, 1, 2, 3, 4, 5];
/// The metric and the top of each of [`Entrant::in_paper`].
const IN_PAPER: [(usize, usize); 3] = [(2, 1), (0, 20), (2, 20)];

/// The trials of one entrant.
#[derive(Clone, Copy)]
struct Seeds<'a>(&'a [Trial]);

impl Seeds<'_> {
    fn entrant(self) -> Entrant {
        self.0[0].entrant
    }

    fn spread(self, of: impl Fn(&Trial) -> f64 + Clone) -> Spread {
        Spread::of(self.0.iter().map(of))
    }

    fn score(self, order: usize, buckets: &[usize], metric: usize, top: usize) -> Spread {
        self.spread(|trial| trial.percent(order, buckets, metric, top))
    }

    fn loss(self, validation: usize) -> Spread {
        Spread::of(self.0.iter().filter_map(move |trial| Some(trial.curve.get(validation)?.1)))
    }
}

pub(super) fn write(out: &Path) -> Result<()> {
    let (trials, rates) = (Trial::load_all(out)?, RateSearch::load_all(out)?);
    let all: Vec<Seeds<'_>> =
        trials.chunk_by(|one, other| one.entrant == other.entrant).map(Seeds).collect();
    let Some(terms) = trials.first().map(|trial| &trial.terms) else {
        return Err(Error::not_found(format!(
            "{} holds no result; run `compare` first",
            out.display()
        )));
    };
    let tasks: usize = trials[0].orders[0].iter().map(|bucket| bucket.tasks).sum();
    let heading = format!(
        "# The methods compared\n\nWritten by `evaps-train compare`. Percent of {tasks} test tasks, as the mean \
         and standard deviation over the seeds. Each method was trained on {} samples, \
         and decodes one beam of {TOP}. In verified order it has {} world actions.\n",
        terms.samples, terms.budget
    );
    let text =
        [heading, training(&all, &rates), ranking(&all), by_bucket(&all, 0), by_bucket(&all, 1)];
    let files = [
        ("README.md", text.concat()),
        ("top-k.svg", top_k(&all)?),
        ("learning.svg", learning(&all, terms.samples)?),
    ];
    files.iter().try_for_each(|(name, text)| {
        replace(&out.join(name), |partial| std::fs::write(partial, text))
    })
}

fn trained<'a>(all: &[Seeds<'a>]) -> impl Iterator<Item = Seeds<'a>> {
    all.iter().copied().filter(|seeds| seeds.entrant().without().is_none())
}

fn training(all: &[Seeds<'_>], rates: &[RateSearch]) -> String {
    let row = |seeds: Seeds<'_>| {
        let search = rates.iter().find(|search| Entrant::of(search.method)[0] == seeds.entrant());
        let tried = search.iter().flat_map(|search| {
            search.losses.iter().map(|(rate, loss)| {
                let mark = if *rate == search.best() { "**" } else { "" };
                format!("{mark}{rate:.1e}: {loss:.2}{mark}")
            })
        });
        let last = seeds.0[0].curve.len().saturating_sub(1);
        vec![
            seeds.entrant().to_string(),
            format!("`{}`", seeds.0[0].terms.preset),
            seeds.0.len().to_string(),
            seeds.0[0].samples.iter().map(u64::to_string).collect::<Vec<_>>().join(" + "),
            format!("{:.0}", seeds.spread(|trial| trial.seconds).mean),
            tried.collect::<Vec<_>>().join(", "),
            format!("{:.2}", seeds.loss(last / 2).mean),
            format!("{:.2}", seeds.loss(last).mean),
        ]
    };
    let heads = "Method | Preset | Seeds | Samples, by network | Seconds | Rates tried, with their losses \
                 | Validation loss halfway | At the end";
    table("Training", heads, trained(all).map(row))
}

fn ranking(all: &[Seeds<'_>]) -> String {
    let ranked = |own: f64, others: &mut dyn Iterator<Item = f64>| {
        format!("({})", 1 + others.filter(|other| *other > own).count())
    };
    let row = |seeds: &Seeds<'_>| {
        let mut cells = vec![seeds.entrant().to_string()];
        for (column, (metric, top)) in IN_PAPER.into_iter().enumerate() {
            let printed = |seeds: Seeds<'_>| seeds.entrant().in_paper()[column];
            let rank = |own| ranked(own, &mut trained(all).filter_map(printed));
            cells.push(
                printed(*seeds).map_or_else(String::new, |own| format!("{own:.1} {}", rank(own))),
            );
            for order in 0..ORDERS.len() {
                let score = |seeds: Seeds<'_>| seeds.score(order, &ALL, metric, top);
                let rank =
                    ranked(score(*seeds).mean, &mut trained(all).map(|other| score(other).mean));
                let rank = if seeds.entrant().without().is_none() { &rank } else { "" };
                cells.push(format!("{} {rank}", score(*seeds)).trim_end().to_owned());
            }
        }
        cells
    };
    let heads = IN_PAPER.map(|(metric, top)| {
        format!("{} at top-{top}: the paper | Beam order | Verified", METRIC_NAMES[metric])
    });
    table(
        "Beside the paper, with ranks",
        &format!("Method | {}", heads.join(" | ")),
        all.iter().map(row),
    )
}

fn by_bucket(all: &[Seeds<'_>], order: usize) -> String {
    let buckets = ALL.iter().map(|bucket| (bucket_name(*bucket), std::slice::from_ref(bucket)));
    let buckets = buckets.chain([("all".to_owned(), &ALL[..])]);
    let rows = all.iter().flat_map(|seeds| {
        buckets.clone().map(move |(name, buckets)| {
            let scores = TOPS.into_iter().flat_map(|top| {
                (0..3).map(move |metric| seeds.score(order, buckets, metric, top).to_string())
            });
            [seeds.entrant().to_string(), name].into_iter().chain(scores).collect()
        })
    });
    let heads = TOPS.map(|top| format!("Top-{top}: exact | Semantic | Generalization"));
    table(ORDERS[order], &format!("Method | Steps | {}", heads.join(" | ")), rows)
}

fn top_k(all: &[Seeds<'_>]) -> Result<String> {
    let panel = |order: usize, metric: usize| {
        let curve = |seeds: &Seeds<'_>| Curve {
            name: seeds.entrant().to_string(),
            points: (1..=TOP)
                .map(|top| (top as f64, seeds.score(order, &ALL, metric, top).band()))
                .collect(),
        };
        let (title, upwards) = (ORDERS[order], METRIC_NAMES[metric]);
        Panel {
            title,
            across: "Top-k",
            upwards,
            heights: 0.0..100.0,
            curves: all.iter().map(curve).collect(),
        }
    };
    let panels: Vec<Panel> =
        (0..2).flat_map(|order| (0..3).map(move |metric| panel(order, metric))).collect();
    svg(&panels, 3, || 1.0..TOP as f64)
}

fn learning(all: &[Seeds<'_>], samples: u64) -> Result<String> {
    let curve = |seeds: Seeds<'_>| {
        // Random weights lie far above the rest.
        let validations = seeds.0[0].curve.iter().enumerate().skip(1);
        let points =
            validations.map(|(index, (samples, _))| (*samples as f64, seeds.loss(index).band()));
        Curve { name: seeds.entrant().to_string(), points: points.collect() }
    };
    let curves: Vec<Curve> = trained(all).map(curve).collect();
    let highest = curves
        .iter()
        .flat_map(|curve| &curve.points)
        .map(|point| point.1.value)
        .fold(1.0, f64::max);
    let upwards = "Validation loss, nats for each program";
    let panel =
        Panel { title: "", across: "Samples", upwards, heights: 0.0..highest.ceil(), curves };
    svg(&[panel], 1, || 0.0..samples as f64)
}
