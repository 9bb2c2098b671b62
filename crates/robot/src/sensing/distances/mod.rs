//! From any distance sensor to [`Ranges`] about the robot's centre.

mod bearings;
mod floor;
mod frames;

use std::time::Duration;

use bearings::Bearings;
use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::{Error, Result};
use evaps_core::senses::{BEARINGS, Mounting, RangeSensor, Ranges};
use evaps_core::skill::Setup;
use floor::Floor;
pub(super) use frames::Frames;

use super::sample::{DepthFrame, Lens, Sample};
use super::scan::Scan;

/// Depth is read at this many pixels on its longer side, which is about one for each degree.
pub(super) const DEPTH_SIDE: usize = 96;
/// Degrees across a depth picture that comes with no camera info: between a Kinect and a RealSense.
const USUAL_VIEW: f32 = 70.0;
/// Metres at which a depth camera's "too close to measure" is put.
const TOO_NEAR: f32 = 0.1;
/// A ranger's beam is at least this many degrees wide, so that a sector can be filled by it.
const LEAST_CONE: f32 = 10.0;

/// One topic of a distance sensor.
pub(super) struct Rangefinder {
    pub topic: Topic,
    pub role: Role,
    pub last: Option<(Duration, Result<Ranges>)>,
    /// As last used. A camera's has been levelled by the floor.
    pub mounting: Option<Mounting>,
    floor: Floor,
}

/// What is known beside the message itself.
pub(super) struct Calibration<'a> {
    pub setup: &'a Setup,
    pub frames: &'a Frames,
    pub lens: Option<Lens>,
}

impl Rangefinder {
    pub(super) fn all(setup: &Setup) -> Vec<Self> {
        let single =
            [(&setup.laser, Role::Scan), (&setup.cloud, Role::Cloud), (&setup.depth, Role::Depth)];
        let single = single.into_iter().filter_map(|(topic, role)| Some((topic.as_ref()?, role)));
        let all = single.chain(setup.rangers.iter().map(|topic| (topic, Role::Ranger)));
        all.map(|(topic, role)| Self {
            topic: topic.clone(),
            role,
            last: None,
            mounting: None,
            floor: Floor::default(),
        })
        .collect()
    }

    pub(super) fn sensor(&self) -> RangeSensor {
        if self.role == Role::Depth { RangeSensor::Depth } else { RangeSensor::Laser }
    }

    /// `beams` are a scan's readings, as [`Scan::metres`] gives them.
    pub(super) fn scan(&mut self, scan: &Scan, beams: &[f32], known: &Calibration<'_>) -> Ranges {
        self.mounting = known.frames.mounting(&scan.frame).or(known.setup.laser_mounting);
        let (mounting, mut bearings) = (self.mounting.unwrap_or_default(), Bearings::default());
        for (beam, metres) in beams.iter().enumerate() {
            let metres = if *metres == f32::NEG_INFINITY { scan.least } else { *metres };
            bearings.beam(&mounting, scan.angle(beam), metres);
        }
        // A coarse laser, or one off the centre, leaves some degrees between its beams.
        bearings.finish(scan.step.abs().to_degrees().min(20.0) as usize + 1)
    }

    pub(super) fn other(&mut self, sample: &Sample, known: &Calibration<'_>) -> Result<Ranges> {
        let Calibration { setup, frames, .. } = known;
        match sample {
            Sample::Depth(depth) => {
                let linked = frames.mounting(&depth.frame).map(|it| it.as_camera_body());
                let depth = depth.reduced(DEPTH_SIDE);
                let gap = 1 + USUAL_VIEW as usize / depth.size()[0].max(8);
                self.flatten(&points(&depth, known), linked.or(setup.depth_mounting), gap + 1)
            }
            Sample::Cloud { frame, points } => {
                let saved = setup.laser_mounting.filter(|_| setup.laser.is_none());
                let mounting = frames.mounting(frame).or(saved);
                if !frame.contains("optical") {
                    return self.flatten(points, mounting, 3);
                }
                let upright: Vec<_> = points.iter().map(|[x, y, z]| [*z, -x, -y]).collect();
                self.flatten(&upright, mounting.map(|it| it.as_camera_body()), 3)
            }
            Sample::Ranger { frame, width, metres } => {
                let mounting = frames.mounting(frame);
                let mounting = mounting.or((setup.rangers.len() == 1).then(Mounting::default));
                let mounting = mounting.ok_or_else(|| {
                    Error::world(format!("/tf_static does not say where {frame:?} points"))
                })?;
                Ok(cone(&mounting, *width, *metres))
            }
            Sample::Unreadable(why) => Err(why.clone()),
            _ => Err(Error::bad_input("it was recorded as another kind of sensor")),
        }
    }

    fn flatten(
        &mut self,
        points: &[[f32; 3]],
        known: Option<Mounting>,
        gap: usize,
    ) -> Result<Ranges> {
        if points.is_empty() {
            return Err(Error::bad_input("none of its pixels or points has a reading"));
        }
        self.mounting = self.floor.level(points, known);
        let mut bearings = Bearings::default();
        for point in points {
            let placed = self.mounting.unwrap_or_default().point(*point);
            bearings.point(placed, floor::is_in_the_way(placed, self.mounting.as_ref()));
        }
        Ok(bearings.finish_points(gap))
    }
}

/// The nearest that any of them sees, at each bearing.
pub(super) fn nearest(one: Ranges, other: Ranges) -> Ranges {
    let at = |degrees: usize| one.at(degrees as i16).min(other.at(degrees as i16));
    Ranges::new(std::array::from_fn::<_, BEARINGS, _>(at))
}

/// In the camera's frame, with x along its optical axis and z up.
fn points(depth: &DepthFrame, known: &Calibration<'_>) -> Vec<[f32; 3]> {
    let [width, height] = depth.size();
    let Lens { focal, centre, .. } = known.lens.unwrap_or_else(|| {
        let view = known.setup.depth_view.unwrap_or(USUAL_VIEW);
        let focal = 0.5 / (view / 2.0).to_radians().tan();
        Lens {
            focal: [focal, focal * width as f32 / height as f32],
            centre: [0.5; 2],
            width: width as u32,
        }
    });
    let slope = |pixel: usize, pixels: usize, axis: usize| {
        (centre[axis] - (pixel as f32 + 0.5) / pixels as f32) / focal[axis]
    };
    let mut points = Vec::with_capacity(width * height);
    for row in 0..height {
        let up = slope(row, height, 1);
        for column in 0..width {
            let ahead = match depth.metres(column, row) {
                f32::NEG_INFINITY => TOO_NEAR,
                f32::INFINITY => floor::BEYOND_REACH,
                metres if metres.is_nan() => continue,
                metres => metres,
            };
            points.push([ahead, ahead * slope(column, width, 0), ahead * up]);
        }
    }
    points
}

fn cone(mounting: &Mounting, width: f32, metres: f32) -> Ranges {
    let mut bearings = Bearings::default();
    // A cliff sensor looks at the floor, which is no obstacle.
    if mounting.axes[0][2].abs() < 0.5 {
        let half = (width.max(0.0).to_degrees().clamp(LEAST_CONE, 180.0) / 2.0) as i16;
        for degrees in -half..=half {
            bearings.beam(mounting, f32::from(degrees).to_radians(), metres);
        }
    }
    bearings.finish(2)
}
