//! The SVG plots of a set of results.

use evaps_core::error::Result;
use plotters::prelude::IntoLogRange;

use super::chart::{Curve, Panel, svg};
use super::{Figure, Metric, Run, Variant};

/// Each plot that the results allow, by file name.
pub(super) fn all(runs: &[Run]) -> Result<Vec<(&'static str, String)>> {
    let mut plots = Vec::new();
    let panel = |curves, across| Panel {
        title: "",
        across,
        upwards: "Top-1 generalization, percent",
        heights: 0.0..100.0,
        curves,
    };
    let curves = against_actions(runs);
    if let Some((least, most)) = span(&curves) {
        let panels = [panel(curves, "Budget of world actions")];
        plots.push(("actions.svg", svg(&panels, 1, || (least.max(1.0)..most).log_scale())?));
    }
    let curves = against_pixel_noise(runs);
    if let Some((least, most)) = span(&curves) {
        plots.push((
            "noise.svg",
            svg(&[panel(curves, "Corrupted pixels, percent")], 1, || least..most)?,
        ));
    }
    Ok(plots)
}

fn against_actions(runs: &[Run]) -> Vec<Curve> {
    let curve = |run: &Run| {
        let points = run.rows.iter().filter_map(|row| {
            // The axis is logarithmic.
            Some((
                row.budget.filter(|budget| *budget > 0)? as f64,
                Figure::of(Metric::General(1), &row.tasks)?,
            ))
        });
        Curve { name: run.variant.name(), points: points.collect() }
    };
    runs.iter().filter(|run| run.variant.is_plain()).map(curve).collect()
}

/// One curve for each budget that was scored with corrupted pixels.
fn against_pixel_noise(runs: &[Run]) -> Vec<Curve> {
    let Some(noisy) = runs.iter().find(|run| run.variant.pixel_noise > 0) else {
        return Vec::new();
    };
    let clean = noisy.variant.plain();
    let runs = || runs.iter().filter(|run| Variant { pixel_noise: 0, ..run.variant } == clean);
    let curve = |budget: u64| {
        let points = runs().filter_map(|run| {
            let figure = Figure::of(Metric::General(1), &run.row(Some(budget))?.tasks)?;
            Some((run.variant.pixel_noise.into(), figure))
        });
        Curve { name: format!("{}, {budget} actions", clean.name()), points: points.collect() }
    };
    let noisiest = runs().next_back().into_iter().flat_map(|run| &run.rows);
    noisiest.filter_map(|row| row.budget).map(curve).collect()
}

/// `None` unless the curves have some width.
fn span(curves: &[Curve]) -> Option<(f64, f64)> {
    let places = || curves.iter().flat_map(|curve| &curve.points).map(|(place, _)| *place);
    places().reduce(f64::min).zip(places().reduce(f64::max)).filter(|(least, most)| least < most)
}
