//! A drive from above: its path among the points that its range sensors saw.

use std::collections::BTreeSet;
use std::ops::Range;

use evaps_core::learn::Replayed;
use evaps_core::senses::{DriveLog, Pose, Sector, Tick};
use serde::Serialize;

use super::{LineView, SectorView};

const SIZE: [f32; 2] = [320.0, 240.0];
/// Metres shown around the path.
const MARGIN: f32 = 1.4;
/// Odometry drifts, so more scans than this only blur the walls.
const SCANS: usize = 40;
/// A long drive's track is thinned to about this many poses.
const POSES: usize = 600;

#[derive(Clone, Debug, Serialize)]
pub struct Map {
    /// The robot sets out upwards. Each motion is a group with the class `line-N`, counted from 0.
    pub svg: String,
    /// Seconds, the place in the drawing, and degrees clockwise from up.
    pub track: Vec<[f32; 4]>,
}

impl Map {
    /// For a drive that no program explains yet.
    pub fn new(drive: &DriveLog) -> Self {
        Self::replayed(drive, &[], &[])
    }

    pub(super) fn replayed(drive: &DriveLog, motions: &[Replayed], lines: &[LineView]) -> Self {
        let canvas = Canvas::around(&drive.ticks);
        let mut svg = format!(
            r#"<svg class="map" viewBox="0 0 {} {}" role="img" aria-label="The drive from above">"#,
            SIZE[0], SIZE[1]
        );
        svg += &format!(r#"<path class="points" d="{}"/>"#, canvas.points());
        svg += &format!(r#"<path class="path" d="{}"/>"#, canvas.path(0..drive.ticks.len()));
        svg.extend(motions.iter().filter_map(|motion| canvas.motion(motion, lines)));
        svg.extend(motions.iter().filter_map(|motion| canvas.label(motion)));
        if let Some(tick) = drive.takeover.and_then(|tick| drive.ticks.get(tick)) {
            let [x, y, _] = canvas.place(tick.pose);
            svg += &format!(r#"<circle class="takeover" cx="{x}" cy="{y}" r="11"/>"#);
        }
        if let Some(first) = drive.ticks.first() {
            let [x, y, _] = canvas.place(first.pose);
            svg += &format!(
                r#"<path class="robot" d="M0-8 6 6 0 3-6 6z" transform="translate({x} {y})"/>"#
            );
        }
        let track = canvas.thinned(0..drive.ticks.len()).map(|tick| {
            let [x, y, degrees] = canvas.place(tick.pose);
            [tick.time, x, y, degrees]
        });
        Self { svg: svg + &canvas.scale_bar() + "</svg>", track: track.collect() }
    }
}

struct Canvas<'a> {
    ticks: &'a [Tick],
    start: Pose,
    /// The drawing's middle, in metres ahead and to the left of the start.
    centre: [f32; 2],
    pixels_per_metre: f32,
}

impl<'a> Canvas<'a> {
    fn around(ticks: &'a [Tick]) -> Self {
        let start = ticks.first().map(|tick| tick.pose).unwrap_or_default();
        let span = |of: fn(Pose) -> f32| {
            let values = ticks.iter().map(|tick| of(start.to(tick.pose)));
            values.fold([0.0_f32; 2], |[least, most], it| [least.min(it), most.max(it)])
        };
        let ([rear, front], [right, left]) = (span(|pose| pose.x), span(|pose| pose.y));
        let (width, height) = (left - right + 2.0 * MARGIN, front - rear + 2.0 * MARGIN);
        Self {
            ticks,
            start,
            centre: [(rear + front) / 2.0, (right + left) / 2.0],
            pixels_per_metre: (SIZE[0] / width).min(SIZE[1] / height),
        }
    }

    /// In pixels to a tenth, and degrees clockwise from up.
    fn place(&self, pose: Pose) -> [f32; 3] {
        let Pose { x, y, heading } = self.start.to(pose);
        let across = SIZE[0] / 2.0 - (y - self.centre[1]) * self.pixels_per_metre;
        let down = SIZE[1] / 2.0 - (x - self.centre[0]) * self.pixels_per_metre;
        [across, down, -heading.to_degrees()].map(|value| (value * 10.0).round() / 10.0)
    }

    fn thinned(&self, range: Range<usize>) -> impl Iterator<Item = &'a Tick> + use<'a> {
        let ticks = self.ticks.get(range).unwrap_or_default();
        ticks.iter().step_by(self.ticks.len() / POSES + 1).chain(ticks.last())
    }

    fn path(&self, range: Range<usize>) -> String {
        let mut places: Vec<_> = self.thinned(range).map(|tick| self.place(tick.pose)).collect();
        places.dedup_by_key(|[x, y, _]| [*x, *y]);
        let command = |index| if index == 0 { 'M' } else { 'L' };
        let steps = places.iter().enumerate();
        steps.map(|(index, [x, y, _])| format!("{}{x} {y}", command(index))).collect()
    }

    /// One dot for each cell of two pixels in which something was seen.
    fn points(&self) -> String {
        let mut cells = BTreeSet::new();
        for Tick { pose, senses, .. } in self.ticks.iter().step_by(self.ticks.len() / SCANS + 1) {
            let sensors = [&senses.laser, &senses.depth].into_iter().flatten();
            for [x, y] in sensors.flat_map(|ranges| ranges.points(Sector { from: 0, to: 359 })) {
                let [across, down, _] = self.place(pose.then(Pose { x, y, heading: 0.0 }));
                if (0.0..SIZE[0]).contains(&across) && (0.0..SIZE[1]).contains(&down) {
                    cells.insert([across, down].map(|pixels| pixels as u16 | 1));
                }
            }
        }
        cells.into_iter().map(|[x, y]| format!("M{x} {y}h0")).collect()
    }

    /// Its stretch of the path, and the sectors that its line reads, where it ended.
    fn motion(&self, motion: &Replayed, lines: &[LineView]) -> Option<String> {
        let end = motion.ticks.end.min(self.ticks.len().checked_sub(1)?);
        let sectors = motion.line.and_then(|line| lines.get(line)).map(|line| &line.sectors);
        let sectors = sectors.into_iter().flatten().map(|it| self.sector(self.ticks[end].pose, it));
        Some(format!(
            r#"<g class="{}">{}<path class="stretch" d="{}"/></g>"#,
            class(motion),
            sectors.collect::<String>(),
            self.path(motion.ticks.start..end + 1)
        ))
    }

    fn sector(&self, pose: Pose, sector: &SectorView) -> String {
        let rim = (sector.from..sector.to).step_by(10).chain([sector.to]).map(|degrees| {
            let (sin, cos) = f32::from(degrees).to_radians().sin_cos();
            let point = Pose { x: sector.reach * cos, y: sector.reach * sin, heading: 0.0 };
            let [x, y, _] = self.place(pose.then(point));
            format!("L{x} {y}")
        });
        let [x, y, _] = self.place(pose);
        format!(r#"<path class="sector" d="M{x} {y}{}z"/>"#, rim.collect::<String>())
    }

    /// The line's number, halfway through the motion.
    fn label(&self, motion: &Replayed) -> Option<String> {
        let middle = self.ticks.get(motion.ticks.start.midpoint(motion.ticks.end))?;
        let [x, y, _] = self.place(middle.pose);
        let text = motion.line.map_or_else(|| "?".to_owned(), |line| (line + 1).to_string());
        let badge = format!(r#"<circle r="7.5"/><text y="3.5">{text}</text>"#);
        Some(format!(r#"<g class="{}" transform="translate({x} {y})">{badge}</g>"#, class(motion)))
    }

    fn scale_bar(&self) -> String {
        let metres = 10_f32.powf((120.0 / self.pixels_per_metre).log10().floor()).max(1.0);
        let (length, y) = (metres * self.pixels_per_metre, SIZE[1] - 10.0);
        let bar = format!(r#"<path class="axis" d="M10 {y}h{length:.0}"/>"#);
        format!(r#"{bar}<text class="tick" x="10" y="{}">{metres} m</text>"#, y - 4.0)
    }
}

fn class(motion: &Replayed) -> String {
    match motion.line {
        None => "motion slip".to_owned(),
        Some(line) if motion.is_within_tolerance => format!("motion line-{line}"),
        Some(line) => format!("motion missed line-{line}"),
    }
}
