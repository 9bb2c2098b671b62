//! A map as the look-ahead network reads it: encoded once, and then resampled around each pose.

use evaps_core::domain::{Domain, MapBounds, Percept, State};
use evaps_core::example::Observation;
use evaps_core::picture::Picture;

use super::examples::FEATURES_PER_NUMBER;
use super::{Layout, reading, sign};

/// Rows and columns.
pub const MAP: [usize; 2] = [120, 160];
/// The rows, columns and channels of an encoded map.
pub const MAP_FEATURES: [usize; 3] = [MAP[0] / 2, MAP[1] / 2, 8];
const CHANNELS: usize = MAP_FEATURES[2];
/// The place on the map, two harmonics of the heading, and whether there is a map.
const POSE_FEATURES: usize = 7;

/// `[120, 160, 3]`: red, green and blue of each pixel.
pub fn map_pixels(picture: &Picture) -> Vec<u8> {
    picture.resized(MAP[1], MAP[0]).rgb().to_vec()
}

/// The affine map from a robot's forward, leftward and 1 to a picture's column and row, which run
/// from −1 to 1.
#[derive(Clone, Copy, Debug)]
pub struct MapFrame(pub [[f32; 3]; 2]);

impl MapFrame {
    /// `None` unless the domain says where its map lies, and `state` has a pose.
    pub fn new(domain: &Domain, state: &State) -> Option<Self> {
        let (MapBounds { x: across, y: up }, [x, y, heading]) =
            (domain.map_bounds?, domain.pose_of(state)?);
        let (sin, cos) = heading.sin_cos();
        let axis = |[first, last]: [f64; 2], [forward, left, origin]: [f64; 3]| {
            let scale = 2.0 / (last - first);
            [forward * scale, left * scale, (origin - first) * scale - 1.0].map(|it| it as f32)
        };
        Some(Self([axis(across, [cos, -sin, x]), axis([up[1], up[0]], [sin, cos, y])]))
    }
}

impl Layout {
    pub fn situation_features(&self) -> usize {
        POSE_FEATURES + self.percepts + FEATURES_PER_NUMBER * self.scales.len()
    }

    /// What the look-ahead is told besides the map: the pose, what was perceived where the map was
    /// drawn, and how the numbers have changed since.
    pub fn encode_situation(
        &self,
        domain: &Domain,
        (start, has_map): (&Observation, bool),
        state: &State,
    ) -> Option<Vec<f32>> {
        let (MapFrame([column, row]), heading) =
            (MapFrame::new(domain, state)?, domain.pose_of(state)?[2] as f32);
        // Walls and boxes mostly follow the map's axes, so a quarter turn looks much the same.
        let [once, quarter] = [heading, 4.0 * heading].map(f32::sin_cos);
        let pose: [f32; POSE_FEATURES] =
            [column[2], row[2], once.0, once.1, quarter.0, quarter.1, sign(has_map)];
        let percepts =
            (0..self.percepts as u8).map(|it| reading(Some(start.percepts), Percept(it)));
        let change = domain.change(&start.state, state);
        Some(pose.into_iter().chain(percepts).chain(self.change_features(&change)).collect())
    }
}

/// The bilinear mean of an encoded map at each point, which is a forward and a leftward distance.
/// Off the map it is zero.
pub fn sample_features(features: &[f32], frame: MapFrame, points: &[f32]) -> Vec<f32> {
    let ([rows, columns, _], (cells, _)) = (MAP_FEATURES, features.as_chunks::<CHANNELS>());
    let sample = |&[forward, left]: &[f32; 2]| {
        let [(column, right), (row, down)] =
            [(frame.0[0], columns), (frame.0[1], rows)].map(|([along, across, origin], size)| {
                // Counted from one cell outside, so that a cast rounds down.
                let place =
                    (along * forward + across * left + origin + 1.0) * size as f32 / 2.0 + 0.5;
                let place = place.clamp(0.0, size as f32 + 1.0);
                (place as usize, place - (place as usize) as f32)
            });
        let mut sum = [0.0; CHANNELS];
        for (row, share) in [(row.wrapping_sub(1), 1.0 - down), (row, down)] {
            for (column, part) in [(column.wrapping_sub(1), 1.0 - right), (column, right)] {
                if row < rows && column < columns {
                    let cell = &cells[row * columns + column];
                    sum.iter_mut().zip(cell).for_each(|(sum, value)| *sum += share * part * value);
                }
            }
        }
        sum
    };
    points.as_chunks().0.iter().map(sample).collect::<Vec<_>>().into_flattened()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_ahead_of_the_robot_reads_the_cell_that_lies_there() {
        let mut domain = Domain::shipped("vizdoom").unwrap();
        domain.map_bounds = Some(MapBounds { x: [0.0, 80.0], y: [0.0, 60.0] });
        let pose = serde_json::from_str(r#"{"x": 10.5, "y": 20.5, "angle": 90}"#).unwrap();
        let frame = MapFrame::new(&domain, &domain.state_from(&pose).unwrap()).unwrap();
        let mut features = vec![0.0; MAP_FEATURES.iter().product()];
        // At x = 8.5 and y = 25.5, which is in row 34 from the top.
        features[(34 * 80 + 8) * CHANNELS] = 1.0;
        let sampled =
            sample_features(&features, frame, &[5.0, 2.0, 5.0, 2.5, 5.0, -2.0, 5.0, 99.0]);
        for (found, wanted) in sampled.iter().step_by(CHANNELS).zip([1.0, 0.5, 0.0, 0.0]) {
            assert!((found - wanted).abs() < 1e-3, "{sampled:?}");
        }
    }
}
