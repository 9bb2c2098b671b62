//! A condition's number against its limit, through one drive.

use evaps_core::senses::DriveLog;
use evaps_core::skill::Comparison;

const WIDTH: f32 = 320.0;
const HEIGHT: f32 = 76.0;
/// The plot's edges, inside its labels.
const LEFT: f32 = 38.0;
const RIGHT: f32 = WIDTH - 6.0;
const TOP: f32 = 6.0;
const BOTTOM: f32 = HEIGHT - 14.0;
/// Metres up to which two distances are compared to scale.
const FARTHEST: f32 = 8.0;

/// `ends` are the ticks at which motions that test the condition ended. Each gets a dot.
pub(super) fn plot(
    comparison: &Comparison,
    drive: &DriveLog,
    ends: impl Iterator<Item = usize>,
) -> String {
    let measured = |tick: usize| comparison.measure(&drive.ticks.get(tick)?.senses);
    let shown: Vec<_> = (0..drive.ticks.len())
        .step_by(drive.ticks.len() / WIDTH as usize + 1)
        .map(|tick| (tick, measured(tick)))
        .collect();
    // A fixed limit has the same scale in every drive, so that the drives can be compared.
    let (top, marked) = match *comparison {
        Comparison::Below(_, limit) | Comparison::Above(_, limit) => (3.0 * limit.max(0.1), limit),
        Comparison::Sees(.., limit) => (100.0, limit),
        Comparison::Exceeds(..) => {
            let values = shown.iter().flat_map(|(_, pair)| pair.iter().flatten().copied());
            let top = values.fold(1.0, f32::max).min(FARTHEST).ceil();
            (top, top)
        }
    };
    let seconds = drive.ticks.last().map_or(0.0, |tick| tick.time).max(0.1);
    let x = |tick: usize| LEFT + (RIGHT - LEFT) * drive.ticks[tick].time / seconds;
    let y = |metres: f32| BOTTOM - (BOTTOM - TOP) * (metres / top).clamp(0.0, 1.0);

    let mut svg = format!(
        r#"<svg class="plot" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="The measured number against its limit, over time">"#
    );
    let holds = |tick: usize| comparison.margin(&drive.ticks[tick].senses) > Some(0.0);
    for run in shown.chunk_by(|one, next| holds(one.0) == holds(next.0)) {
        let (first, last) = (run[0].0, run[run.len() - 1].0);
        if holds(first) {
            let (x, width, height) = (x(first), (x(last) - x(first)).max(1.0), BOTTOM - TOP);
            svg += &format!(
                r#"<rect class="holds" x="{x:.1}" y="{TOP}" width="{width:.1}" height="{height}"/>"#
            );
        }
    }
    for (class, which) in [("limit", 1), ("number", 0)] {
        // The curve breaks where the sensor had no reading.
        let (mut curve, mut command) = (String::new(), 'M');
        for (tick, pair) in &shown {
            curve.extend(pair.map(|it| format!("{command}{:.1} {:.1}", x(*tick), y(it[which]))));
            command = if pair.is_some() { 'L' } else { 'M' };
        }
        svg += &format!(r#"<path class="{class}" d="{curve}"/>"#);
    }
    for tick in ends.map(|end| end.min(drive.ticks.len().saturating_sub(1))) {
        if let Some([number, _]) = measured(tick) {
            svg += &format!(r#"<circle cx="{:.1}" cy="{:.1}" r="3"/>"#, x(tick), y(number));
        }
    }
    let label = |x: f32, y: f32, text: String| {
        format!(r#"<text class="tick" x="{x}" y="{y:.1}" text-anchor="end">{text}</text>"#)
    };
    svg += &format!(r#"<path class="axis" d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}"/>"#);
    svg += &label(LEFT - 4.0, y(marked) + 3.0, format!("{marked} {}", comparison.unit()));
    svg + &label(RIGHT, HEIGHT - 2.0, format!("{seconds:.0} s")) + "</svg>"
}
