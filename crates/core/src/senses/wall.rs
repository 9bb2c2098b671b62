//! Finding a straight wall beside the robot.

use smallvec::SmallVec;

use super::{Ranges, Sector};

/// A wall is looked for within this many degrees of abeam,
const HALF_WIDTH: i16 = 45;
/// this many metres,
const REACH: f32 = 2.5;
/// and this many radians of parallel.
const MAX_ANGLE: f32 = 0.6;
/// Metres from the line within which a point is part of the wall: twice a cheap laser's noise.
const THICKNESS: f32 = 0.05;
/// Fewer points, or a shorter stretch, may be furniture.
const MIN_POINTS: usize = 20;
const MIN_LENGTH: f32 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    /// 1 on the left and −1 on the right, as angles and the y axis count.
    pub fn sign(self) -> f32 {
        if self == Self::Left { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wall {
    /// Metres from the robot's centre to the wall's line.
    pub distance: f32,
    /// Radians that the robot must turn anticlockwise to run parallel to it.
    pub angle: f32,
}

impl Ranges {
    /// The line through most of the points on one side, by RANSAC over evenly spaced pairs.
    pub fn wall(&self, side: Side) -> Option<Wall> {
        let sector = Sector::around(90 * side.sign() as i16, HALF_WIDTH);
        let points: SmallVec<[[f32; 2]; 96]> =
            self.points(sector).filter(|[_, y]| y.abs() < REACH).collect();
        let on = |(slope, offset): (f32, f32)| {
            points.iter().filter(move |[x, y]| (y - slope * x - offset).abs() < THICKNESS)
        };
        let pairs = points.iter().zip(points.get(MIN_POINTS - 1..)?).step_by(5);
        let lines = pairs.filter_map(|(one, other)| line_through([one, other].into_iter()));
        let guess = lines.max_by_key(|line| on(*line).count())?;
        let (slope, offset) = line_through(on(line_through(on(guess))?))?;
        let ends = on((slope, offset))
            .fold([f32::MAX, f32::MIN], |[rear, front], [x, _]| [rear.min(*x), front.max(*x)]);
        let angle = slope.atan();
        (on((slope, offset)).count() >= MIN_POINTS && ends[1] - ends[0] >= MIN_LENGTH)
            .then(|| Wall { distance: offset.abs() * angle.cos(), angle })
    }
}

/// The least-squares slope and offset, if the line runs roughly the robot's way.
fn line_through<'a>(points: impl Iterator<Item = &'a [f32; 2]>) -> Option<(f32, f32)> {
    let [count, x, y, xx, xy] = points.fold([0.0; 5], |[count, sx, sy, xx, xy], [x, y]| {
        [count + 1.0, sx + x, sy + y, xx + x * x, xy + x * y]
    });
    let slope: f32 = (count * xy - x * y) / (count * xx - x * x);
    (slope.atan().abs() <= MAX_ANGLE).then_some((slope, (y - slope * x) / count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wall_is_found_beside_a_doorway_and_among_false_echoes() {
        let (distance, angle) = (0.7, 0.2_f32);
        let ranges = Ranges::new(std::array::from_fn(|degrees| match degrees {
            250 | 280 => 0.2,
            300..=315 => 3.0,
            200..=340 => distance / (angle - (degrees as f32).to_radians()).sin(),
            _ => f32::INFINITY,
        }));
        let wall = ranges.wall(Side::Right).unwrap();
        assert!((wall.distance - distance).abs() < 0.01 && (wall.angle - angle).abs() < 0.01);
        assert_eq!(ranges.wall(Side::Left), None);
    }
}
