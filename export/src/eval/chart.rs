//! Curves with bands, as SVG.

use std::ops::Range;

use evaps_core::error::{ErrorCode, OrFail, Result};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::Figure;

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(90, 90, 90),
    RGBColor(204, 121, 167),
    RGBColor(0, 0, 0),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const FONT: (&str, u32) = ("sans-serif", 16);

type Painted = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub struct Curve {
    pub name: String,
    pub points: Vec<(f64, Figure)>,
}

pub struct Panel {
    pub title: &'static str,
    pub across: &'static str,
    pub upwards: &'static str,
    pub heights: Range<f64>,
    pub curves: Vec<Curve>,
}

/// The panels in so many `columns`. The last has the legend.
pub fn svg<X>(panels: &[Panel], columns: usize, places: impl Fn() -> X) -> Result<String>
where
    X: AsRangedCoord<Value = f64>,
    X::CoordDescType: ValueFormatter<f64>,
{
    let (mut svg, rows) = (String::new(), panels.len().div_ceil(columns));
    let size = ((columns as u32 * 440).max(720), rows as u32 * 420);
    let mut paint = || -> Painted {
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for ((panel, area), count) in panels.iter().zip(page.split_evenly((rows, columns))).zip(1..)
        {
            panel.draw(&area, places(), count == panels.len())?;
        }
        page.present()
    };
    paint().or_fail(ErrorCode::Internal, "cannot draw a plot")?;
    Ok(svg)
}

impl Panel {
    fn draw<X>(
        &self,
        area: &DrawingArea<SVGBackend<'_>, Shift>,
        places: X,
        has_legend: bool,
    ) -> Painted
    where
        X: AsRangedCoord<Value = f64>,
        X::CoordDescType: ValueFormatter<f64>,
    {
        let mut builder = ChartBuilder::on(area);
        if !self.title.is_empty() {
            builder.caption(self.title, FONT);
        }
        let mut chart = builder
            .margin(24)
            .x_label_area_size(44)
            .y_label_area_size(52)
            .build_cartesian_2d(places, self.heights.clone())?;
        chart
            .configure_mesh()
            .light_line_style(WHITE)
            .label_style(FONT)
            .x_label_formatter(&|value| format!("{value:.0}"))
            .y_label_formatter(&|value| format!("{value:.0}"))
            .x_desc(self.across)
            .y_desc(self.upwards)
            .draw()?;
        for (curve, colour) in self.curves.iter().zip(COLOURS.into_iter().cycle()) {
            let edge = |of: fn(&Figure) -> f64| {
                curve.points.iter().map(move |(place, figure)| (*place, of(figure)))
            };
            let band = edge(|figure| figure.low).chain(edge(|figure| figure.high).rev());
            chart.draw_series([Polygon::new(band.collect::<Vec<_>>(), colour.mix(0.15))])?;
            let (stroke, dots) =
                (colour.stroke_width(2), if curve.points.len() > 10 { 0 } else { 2 });
            chart
                .draw_series(LineSeries::new(edge(|figure| figure.value), stroke).point_size(dots))?
                .label(&curve.name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
        }
        if !has_legend {
            return Ok(());
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .label_font(FONT)
            .background_style(WHITE)
            .draw()
    }
}
