//! The SVG plots of a set of results.

use evaps::internals::error::{Code, OrFail, Result};
use evaps::internals::example::Engine;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::{Figure, Metric, Run, Variant};

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(90, 90, 90)];

struct Curve {
    name: String,
    points: Vec<(f64, Figure)>,
}

/// Each plot that the results allow, by file name.
pub(super) fn all(runs: &[Run]) -> Result<Vec<(&'static str, String)>> {
    let mut plots = Vec::new();
    let curves = against_actions(runs);
    if let Some((least, most)) = span(&curves) {
        let actions = (least.max(1.0)..most).log_scale();
        plots.push(("actions.svg", draw(&curves, actions, "Budget of world actions")?));
    }
    let curves = against_pixel_noise(runs);
    if let Some((least, most)) = span(&curves) {
        plots.push(("noise.svg", draw(&curves, least..most, "Corrupted pixels, percent")?));
    }
    Ok(plots)
}

fn against_actions(runs: &[Run]) -> Vec<Curve> {
    let curve = |run: &Run| {
        let points = run.rows.iter().filter_map(|row| {
            Some((row.budget? as f64, Figure::of(Metric::General(1), &row.tasks)?))
        });
        Curve { name: run.variant.name(), points: points.collect() }
    };
    runs.iter().filter(|run| run.variant.is_plain()).map(curve).collect()
}

/// One curve for each budget that was scored with corrupted pixels.
fn against_pixel_noise(runs: &[Run]) -> Vec<Curve> {
    let clean = Variant { engine: Engine::Evaps, ..Variant::default() };
    let runs = || runs.iter().filter(|run| Variant { pixel_noise: 0, ..run.variant } == clean);
    let curve = |budget: u64| {
        let points = runs().filter_map(|run| {
            let figure = Figure::of(Metric::General(1), &run.row(Some(budget))?.tasks)?;
            Some((run.variant.pixel_noise.into(), figure))
        });
        Curve { name: format!("evaps, {budget} actions"), points: points.collect() }
    };
    let noisiest = runs().next_back().into_iter().flat_map(|run| &run.rows);
    noisiest.filter_map(|row| row.budget).map(curve).collect()
}

/// `None` unless the curves have some width.
fn span(curves: &[Curve]) -> Option<(f64, f64)> {
    let places = || curves.iter().flat_map(|curve| &curve.points).map(|(place, _)| *place);
    places().reduce(f64::min).zip(places().reduce(f64::max)).filter(|(least, most)| least < most)
}

fn draw<X>(curves: &[Curve], across: X, label: &str) -> Result<String>
where
    X: AsRangedCoord<Value = f64>,
    X::CoordDescType: ValueFormatter<f64>,
{
    let mut svg = String::new();
    let paint = || -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let area = SVGBackend::with_string(&mut svg, (720, 420)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin(24)
            .x_label_area_size(44)
            .y_label_area_size(52)
            .build_cartesian_2d(across, 0.0..100.0)?;
        chart
            .configure_mesh()
            .light_line_style(WHITE)
            .label_style(("sans-serif", 16))
            .x_label_formatter(&|value| format!("{value:.0}"))
            .y_label_formatter(&|value| format!("{value:.0}"))
            .x_desc(label)
            .y_desc("Top-1 generalization, percent")
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.into_iter().cycle()) {
            let edge = |of: fn(&Figure) -> f64| {
                curve.points.iter().map(move |(place, figure)| (*place, of(figure)))
            };
            let band = edge(|figure| figure.low).chain(edge(|figure| figure.high).rev());
            chart.draw_series([Polygon::new(band.collect::<Vec<_>>(), colour.mix(0.15))])?;
            let stroke = colour.stroke_width(2);
            chart
                .draw_series(LineSeries::new(edge(|figure| figure.value), stroke).point_size(2))?
                .label(&curve.name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .label_font(("sans-serif", 16))
            .background_style(WHITE)
            .draw()?;
        area.present()
    };
    paint().or_fail(Code::Internal, "cannot draw a plot")?;
    Ok(svg)
}
