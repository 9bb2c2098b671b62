//! Where a sensor sits on the robot.

use serde::{Deserialize, Serialize};

/// A rigid transform from a sensor's frame to the robot's: x ahead, y to the left and z up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mounting {
    /// Metres.
    pub position: [f32; 3],
    /// The sensor's x, y and z axes.
    pub axes: [[f32; 3]; 3],
}

impl Default for Mounting {
    fn default() -> Self {
        Self::new([0.0; 3], [0.0; 3])
    }
}

impl Mounting {
    /// From roll, pitch and yaw in degrees, as in URDF. A positive pitch looks down.
    pub fn new(position: [f32; 3], degrees: [f32; 3]) -> Self {
        let [(sr, cr), (sp, cp), (sy, cy)] = degrees.map(|angle| angle.to_radians().sin_cos());
        let axes = [
            [cy * cp, sy * cp, -sp],
            [cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr],
            [cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr],
        ];
        Self { position, axes }
    }

    /// `None` unless the numbers are finite and the quaternion, as x y z w, has a length.
    pub fn from_quaternion(position: [f64; 3], quaternion: [f64; 4]) -> Option<Self> {
        let length = quaternion.iter().map(|part| part * part).sum::<f64>().sqrt();
        let [x, y, z, w] = quaternion.map(|part| (part / length) as f32);
        let axes = [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)],
            [2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)],
            [2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)],
        ];
        let position = position.map(|metres| metres as f32);
        let is_finite = axes.iter().flatten().chain(&position).all(|number| number.is_finite());
        is_finite.then_some(Self { position, axes })
    }

    /// Roll, pitch and yaw.
    pub fn degrees(&self) -> [f32; 3] {
        let [x, y, z] = self.axes;
        [y[2].atan2(z[2]), (-x[2]).clamp(-1.0, 1.0).asin(), x[1].atan2(x[0])].map(f32::to_degrees)
    }

    pub fn direction(&self, [along_x, along_y, along_z]: [f32; 3]) -> [f32; 3] {
        let [x, y, z] = &self.axes;
        [
            along_x * x[0] + along_y * y[0] + along_z * z[0],
            along_x * x[1] + along_y * y[1] + along_z * z[1],
            along_x * x[2] + along_y * y[2] + along_z * z[2],
        ]
    }

    pub fn point(&self, point: [f32; 3]) -> [f32; 3] {
        let ([x, y, z], origin) = (self.direction(point), self.position);
        [origin[0] + x, origin[1] + y, origin[2] + z]
    }

    /// The mounting of what is mounted on this at `inner`.
    #[must_use]
    pub fn then(&self, inner: &Self) -> Self {
        let axes = inner.axes.map(|axis| self.direction(axis));
        Self { position: self.point(inner.position), axes }
    }

    /// A camera's optical frame has z ahead and y down. This gives any camera's frame x ahead.
    #[must_use]
    pub fn as_camera_body(&self) -> Self {
        let [x, y, z] = self.axes;
        if z[2] > 0.5 {
            return *self;
        }
        Self { axes: [z, x.map(|part| -part), y.map(|part| -part)], ..*self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optical_frame_on_a_tilted_mast_gives_the_masts_angles() {
        let optical = Mounting::from_quaternion([0.1, 0.0, 0.0], [-0.5, 0.5, -0.5, 0.5]).unwrap();
        let camera = Mounting::new([0.0, 0.0, 1.0], [0.0, 30.0, 90.0]).then(&optical);
        let body = camera.as_camera_body();
        assert_eq!(body.degrees().map(f32::round), [0.0, 30.0, 90.0]);
        assert_eq!(body.position.map(|metres| (metres * 1e3).round()), [0.0, 87.0, 950.0]);
        assert_eq!(Mounting::from_quaternion([0.0; 3], [0.0; 4]), None);
    }
}
