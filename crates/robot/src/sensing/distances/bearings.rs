//! Sorting echoes by their bearing from the robot's centre.

use evaps_core::senses::{BEARINGS, Mounting, Ranges};

pub(super) struct Bearings {
    /// The two nearest echoes of each degree, and NaN for want of them.
    nearest: [[f32; BEARINGS]; 2],
    /// +∞ where the sensor looked and found nothing in the way.
    free: [f32; BEARINGS],
}

impl Default for Bearings {
    fn default() -> Self {
        Self { nearest: [[f32::NAN; BEARINGS]; 2], free: [f32::NAN; BEARINGS] }
    }
}

impl Bearings {
    /// A beam in the sensor's own plane, `angle` radians from its x axis.
    pub(super) fn beam(&mut self, mounting: &Mounting, angle: f32, metres: f32) {
        let (sin, cos) = angle.sin_cos();
        if metres.is_finite() {
            self.point(mounting.point([metres * cos, metres * sin, 0.0]), true);
        } else if !metres.is_nan() {
            self.point(mounting.direction([cos, sin, 0.0]), false);
        }
    }

    pub(super) fn point(&mut self, [x, y, _]: [f32; 3], is_in_the_way: bool) {
        let bearing = (y.atan2(x).to_degrees() + BEARINGS as f32 + 0.5) as usize % BEARINGS;
        if !is_in_the_way {
            self.free[bearing] = f32::INFINITY;
            return;
        }
        let ([first, second], metres) = (&mut self.nearest, (x * x + y * y).sqrt());
        if !first[bearing].is_nan() {
            second[bearing] = second[bearing].min(first[bearing].max(metres));
        }
        first[bearing] = first[bearing].min(metres);
    }

    /// For beams: each one counts. Up to `gap` degrees between them are filled.
    pub(super) fn finish(self, gap: usize) -> Ranges {
        let mut metres = std::array::from_fn(|at| self.nearest[0][at].min(self.free[at]));
        fill(&mut metres, gap);
        Ranges::new(metres)
    }

    /// For points, of which a surface has many: a lone one in front of it is a speckle. The floor
    /// is seen at bearings that a far surface's points skip, so those are filled first.
    pub(super) fn finish_points(mut self, gap: usize) -> Ranges {
        let [first, second] = self.nearest;
        let mut metres = std::array::from_fn(|at| first[at].max(second[at]));
        fill(&mut metres, gap);
        fill(&mut self.free, gap);
        Ranges::new(std::array::from_fn(|at| metres[at].min(self.free[at])))
    }
}

/// Each takes the farther of its two neighbours, so that a false echo does not grow.
fn fill(metres: &mut [f32; BEARINGS], widest: usize) {
    for start in 0..BEARINGS {
        if metres[start].is_nan() || !metres[(start + 1) % BEARINGS].is_nan() {
            continue;
        }
        let mut ends = start + 2..=start + 1 + widest;
        if let Some(end) = ends.find(|end| !metres[end % BEARINGS].is_nan()) {
            let farther = metres[start].max(metres[end % BEARINGS]);
            (start + 1..end).for_each(|between| metres[between % BEARINGS] = farther);
        }
    }
}
