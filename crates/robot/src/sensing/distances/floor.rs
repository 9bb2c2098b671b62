//! Finding the floor among a sensor's points, so that it is no obstacle.
//!
//! Seen from the side, the floor is a line with many points on it and almost none below. It is
//! sought in every frame, since a mast sways and a calibration is often a few degrees off.

use evaps_core::senses::Mounting;

/// Farther than any point that counts, in metres.
pub(super) const BEYOND_REACH: f32 = 100.0;
/// Depth is too noisy for the fit beyond this many metres.
const FIT_REACH: f32 = 4.0;
const FIT_POINTS: usize = 300;
const GUESSES: usize = 40;
/// Degrees that a sensor may look down. Past 45, a wall would pass for the floor.
const PITCHES: std::ops::Range<f32> = -20.0..42.0;
const HEIGHTS: std::ops::Range<f32> = 0.04..2.5;
/// Metres above the known floor at which a level surface is the top of something,
const STEP: f32 = 0.06;
/// unless it is this long.
const LONG_SURFACE: f32 = 1.0;

#[derive(Default)]
pub(super) struct Floor {
    /// The sensor's height and pitch, when the floor was last seen.
    last: Option<[f32; 2]>,
}

/// `z = slope * x - drop`, in the sensor's frame.
#[derive(Clone, Copy)]
struct Line {
    slope: f32,
    drop: f32,
}

impl Floor {
    /// `known`, with the height and pitch that the floor gives. `None` if neither is known.
    pub(super) fn level(
        &mut self,
        points: &[[f32; 3]],
        known: Option<Mounting>,
    ) -> Option<Mounting> {
        let Mounting { position: [x, y, z], .. } = known.unwrap_or_default();
        let [roll, pitch, yaw] = known.unwrap_or_default().degrees();
        if !PITCHES.contains(&pitch) {
            return known;
        }
        let unrolled = Mounting::new([0.0; 3], [roll, 0.0, 0.0]);
        // An odd stride does not fall on the same columns in every row.
        let taken = points.iter().step_by((points.len() / FIT_POINTS) | 1);
        let profile = taken.map(|point| unrolled.direction(*point)).map(|[x, _, z]| [x, z]);
        let profile: Vec<[f32; 2]> = profile.filter(|[x, _]| x.abs() < FIT_REACH).collect();
        if let Some((line, length)) = fit(&profile) {
            let expected = self.last.map_or(z, |[height, _]| height);
            if line.height() > expected - STEP || length > LONG_SURFACE {
                self.last = Some([line.height(), line.pitch()]);
            }
        }
        let level = |[height, pitch]: [f32; 2]| Mounting::new([x, y, height], [roll, pitch, yaw]);
        self.last.map(level).or(known)
    }
}

/// Whether a point in the robot's frame is neither the floor nor overhead.
pub(super) fn is_in_the_way([x, y, z]: [f32; 3], sensor: Option<&Mounting>) -> bool {
    /// Metres above its sensor that a robot is taken to reach.
    const HEADROOM: f32 = 0.5;
    let distance = (x * x + y * y).sqrt();
    let height = sensor.map_or(0.0, |sensor| sensor.position[2]);
    // A sensor with no height is at the origin of its own frames, and has seen no floor.
    let is_floor = height >= HEIGHTS.start && z < (height / 2.0).min(0.04) + 0.02 * distance;
    distance < BEYOND_REACH / 2.0 && !is_floor && z < height + HEADROOM
}

/// RANSAC, then least squares. Also gives the length of floor that was seen.
fn fit(profile: &[[f32; 2]]) -> Option<(Line, f32)> {
    const LEAST_POINTS: usize = 12;
    const LEAST_LENGTH: f32 = 0.2;
    // The floor's points lie below the sensor's axis, unless it looks steeply down.
    let low: Vec<[f32; 2]> = profile.iter().copied().filter(|[_, z]| *z < 0.0).collect();
    if low.len() < LEAST_POINTS {
        return None;
    }
    let guesses = (0..GUESSES).filter_map(|guess| {
        let first = guess * low.len() / GUESSES;
        let second = (first + low.len() / (2 + guess % 7)) % low.len();
        Line::through([&low[first], &low[second]].into_iter())
    });
    let support = |line: &Line| {
        let votes = profile.iter().map(|point| match line.offset(point) {
            ..-2.0 => -4,
            -1.0..1.0 => 1,
            _ => 0,
        });
        votes.sum::<i32>()
    };
    let on = |line: Line| profile.iter().filter(move |point| line.offset(point).abs() < 1.0);
    let line = Line::through(on(Line::through(on(guesses.max_by_key(support)?))?))?;
    let [near, far] =
        on(line).fold([f32::MAX, f32::MIN], |[near, far], [x, _]| [near.min(*x), far.max(*x)]);
    let is_supported = support(&line) >= LEAST_POINTS.max(profile.len() / 8) as i32;
    (is_supported && far - near >= LEAST_LENGTH).then_some((line, far - near))
}

impl Line {
    /// By least squares, if it could be a floor.
    fn through<'a>(points: impl Iterator<Item = &'a [f32; 2]>) -> Option<Self> {
        let [count, x, z, xx, xz] = points.fold([0.0; 5], |[count, sx, sz, xx, xz], [x, z]| {
            [count + 1.0, sx + x, sz + z, xx + x * x, xz + x * z]
        });
        let slope: f32 = (count * xz - x * z) / (count * xx - x * x);
        let line = Self { slope, drop: (slope * x - z) / count };
        (PITCHES.contains(&line.pitch()) && HEIGHTS.contains(&line.height())).then_some(line)
    }

    fn pitch(self) -> f32 {
        self.slope.atan().to_degrees()
    }

    fn height(self) -> f32 {
        self.drop / self.slope.hypot(1.0)
    }

    /// How far a point is above it, in units of a depth camera's noise at that distance.
    fn offset(self, [x, z]: &[f32; 2]) -> f32 {
        (z - self.slope * x + self.drop) / (0.008 + 0.006 * x.abs())
    }
}
