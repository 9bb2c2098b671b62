//! Telling a lidar's point cloud from a camera's, whose points are pixels.

use super::MAX_UNEXPLAINED;
use super::fields::{Fields, is_plausible, real};

/// The beginnings of the names of fields that say where and when, and nothing of brightness.
const GEOMETRY: [&str; 13] = [
    "normal",
    "curvature",
    "ring",
    "time",
    "stamp",
    "offset_time",
    "index",
    "range",
    "distance",
    "azimuth",
    "elevation",
    "vp_",
    "_",
];
const COLOUR: [&str; 10] = ["rgb", "rgba", "bgr", "bgra", "r", "g", "b", "red", "green", "blue"];

/// `PointField`'s codes for the two floats, with their sizes.
const FLOATS: [(u8, usize); 2] = [(7, 4), (8, 8)];

/// No planar scan that sees only ahead has more beams.
const MAX_FORWARD_BEAMS: usize = 2048;

/// The [`concentration`] of a view 120 by 90 degrees is about 0.75, and of a sweep of 270 degrees 0.3.
const ONE_WAY: f64 = 0.5;

pub(super) struct Cloud<'a> {
    rows: usize,
    fields: Vec<PointField>,
    big_endian: bool,
    point_bytes: usize,
    data: &'a [u8],
}

struct PointField {
    name: String,
    offset: usize,
    datatype: u8,
}

impl<'a> Cloud<'a> {
    pub fn read(message: &mut Fields<'a>) -> Option<Self> {
        let (rows, _columns) = (message.count()?, message.count()?);
        let mut fields = Vec::new();
        for _ in 0..message.count()? {
            let name = String::from_utf8_lossy(message.string()?).to_lowercase();
            let (offset, datatype) = (message.count()?, message.take(1, 1)?[0]);
            let _count = message.count()?;
            fields.push(PointField { name, offset, datatype });
        }
        let big_endian = message.take(1, 1)?[0] != 0;
        let (point_bytes, _row_bytes) = (message.count()?.max(1), message.count()?);
        let (data, _is_dense) = (message.bytes()?, message.take(1, 1)?);
        Some(Self { rows, fields, big_endian, point_bytes, data })
    }

    /// Why it may show a face.
    pub fn objection(&self) -> Option<&'static str> {
        if self.data.len() <= MAX_UNEXPLAINED {
            return None;
        }
        let Some(axes) = self.positions() else {
            return Some("its points have no plausible x, y and z, and may be pixels");
        };
        let names = || self.fields.iter().map(|field| field.name.as_str());
        let is_geometry = |name: &str| {
            ["x", "y", "z", "t"].contains(&name) || GEOMETRY.iter().any(|it| name.starts_with(it))
        };
        if self.data.len() / self.point_bytes <= MAX_UNEXPLAINED || names().all(is_geometry) {
            return None;
        }
        if names().any(|name| COLOUR.contains(&name) || name.starts_with("colo")) {
            return Some("a coloured point cloud shows faces as a picture does");
        }
        // A camera looks along z in its optical frame, and along x in its body's.
        let [ahead, _, up] = &axes;
        let looks_one_way = up.iter().all(|z| *z > 0.0)
            || (ahead.len() > MAX_FORWARD_BEAMS
                && (ahead.iter().all(|x| *x >= 0.0) || concentration(&axes) > ONE_WAY));
        (self.rows > 1 || looks_one_way)
            .then_some("a camera's point cloud with intensities shows faces as a picture does")
    }

    /// Each axis of the points that were measured.
    fn positions(&self) -> Option<[Vec<f64>; 3]> {
        let place = |name: &str| {
            let field = self.fields.iter().find(|field| field.name == name)?;
            let (_, size) = FLOATS.into_iter().find(|(code, _)| *code == field.datatype)?;
            Some(field.offset..field.offset + size).filter(|place| place.end <= self.point_bytes)
        };
        let places = [place("x")?, place("y")?, place("z")?];
        let (mut axes, mut implausible) = ([(); 3].map(|()| Vec::new()), 0);
        for point in self.data.chunks_exact(self.point_bytes) {
            let position = places.clone().map(|place| real(&point[place], self.big_endian));
            if !position.into_iter().all(is_plausible) {
                implausible += self.point_bytes;
            } else if position.iter().all(|it| it.is_finite()) && position != [0.0; 3] {
                axes.iter_mut().zip(position).for_each(|(axis, value)| axis.push(value));
            }
        }
        (implausible <= MAX_UNEXPLAINED).then_some(axes)
    }
}

/// The length of the points' mean direction: 1 if all lie one way, and 0 if they lie all round.
fn concentration([x, y, z]: &[Vec<f64>; 3]) -> f64 {
    let length = |[x, y, z]: [f64; 3]| (x * x + y * y + z * z).sqrt();
    let sum = (0..x.len()).map(|at| [x[at], y[at], z[at]]).fold([0.0; 3], |sum, point| {
        std::array::from_fn(|axis| sum[axis] + point[axis] / length(point))
    });
    length(sum) / x.len() as f64
}
