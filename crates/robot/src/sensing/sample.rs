//! A message, decoded and cut down to what evaps can use.
//!
//! Recordings store samples, so their variants and fields are part of that format: add only at the
//! end of the enum.

use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, Result};
use evaps_core::picture::Depth;
use evaps_core::senses::Mounting;
use evaps_vision::frame::decode_depth;
use evaps_wire::{Stamp, ros};
use serde::{Deserialize, Serialize};

use super::scan::Scan;

/// About ten to a degree, which is all that a virtual scan can use.
const CLOUD_POINTS: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Sample {
    /// A message that was damaged or dropped. Nothing older may stand in for it.
    Unreadable(Error),
    /// Metres a second forward and to the left, and radians a second anticlockwise.
    Command {
        velocity: [f64; 3],
        is_stamped: bool,
    },
    Odometry(Odometry),
    Scan(Scan),
    Depth(DepthFrame),
    Cloud {
        frame: String,
        points: Vec<[f32; 3]>,
    },
    /// The width of its cone in radians, and what it read there.
    Ranger {
        frame: String,
        width: f32,
        metres: f32,
    },
    Detections(Vec<Boxed>),
    Bool(bool),
    Transforms(Vec<Link>),
    Lens(Option<Lens>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Odometry {
    pub stamp: Stamp,
    pub x: f64,
    pub y: f64,
    pub heading: f32,
    pub speed: f32,
    pub turn_speed: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Link {
    pub parent: String,
    pub child: String,
    pub mounting: Mounting,
}

/// One class that a detector gives a box. Its middle and the root of its area are in pixels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Boxed {
    pub class: String,
    pub score: f32,
    pub across: f32,
    pub size: f32,
}

/// A pinhole's focal lengths and centre, in widths and heights of its picture.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Lens {
    pub focal: [f32; 2],
    pub centre: [f32; 2],
    /// In pixels.
    pub width: u32,
}

impl Sample {
    /// `None` for the roles that carry no sample: pictures, calls and the clock.
    pub(super) fn decode(role: Role, bytes: &[u8], depth_scale: Option<f32>) -> Option<Self> {
        let sample = match role {
            Role::Camera | Role::Map | Role::Clock | Role::Calls => return None,
            Role::Drive => command(bytes),
            Role::Odometry => ros::Odometry::decode(bytes).and_then(odometry),
            Role::Scan => ros::LaserScan::decode(bytes).and_then(Scan::new).map(Self::Scan),
            Role::Depth => DepthFrame::decode(bytes, depth_scale).map(Self::Depth),
            Role::Cloud => ros::PointCloud2::decode(bytes).and_then(cloud),
            Role::Ranger => ros::Range::decode(bytes).map(ranger),
            Role::Detections => ros::Detection2DArray::decode(bytes).map(detections),
            Role::Bool => ros::Bool::decode(bytes).map(|message| Self::Bool(message.0)),
            Role::Transforms => ros::Transforms::decode(bytes).map(transforms),
            Role::CameraInfo => ros::CameraInfo::decode(bytes).map(lens),
        };
        Some(sample.unwrap_or_else(Self::Unreadable))
    }

    /// Roughly what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        let own = match self {
            Self::Scan(scan) => size_of_val(&*scan.ranges),
            Self::Depth(depth) => size_of_val(&*depth.readings),
            Self::Cloud { points, .. } => size_of_val(&**points),
            Self::Detections(found) => {
                found.iter().map(|it| it.class.len() + size_of::<Boxed>()).sum()
            }
            Self::Transforms(links) => 2 * size_of_val(&**links),
            _ => 0,
        };
        own + 2 * size_of::<Self>()
    }
}

fn command(bytes: &[u8]) -> Result<Sample> {
    let (twist, is_stamped) = ros::Twist::decode(bytes).map(|it| (it, false)).or_else(|error| {
        ros::TwistStamped::decode(bytes).map(|stamped| (stamped.twist, true)).or(Err(error))
    })?;
    let velocity = [twist.linear[0], twist.linear[1], twist.angular[2]];
    Ok(Sample::Command { velocity, is_stamped })
}

fn odometry(message: ros::Odometry<'_>) -> Result<Sample> {
    let ros::Odometry { header, position, orientation, linear, angular, .. } = message;
    let pose = Mounting::from_quaternion(position, orientation)
        .ok_or_else(|| Error::bad_input("the odometry's pose is not a number"))?;
    Ok(Sample::Odometry(Odometry {
        stamp: header.stamp,
        x: position[0],
        y: position[1],
        heading: pose.degrees()[2].to_radians(),
        speed: linear[0].hypot(linear[1]) as f32,
        turn_speed: angular[2].abs() as f32,
    }))
}

fn cloud(message: ros::PointCloud2<'_>) -> Result<Sample> {
    let mut points = message.positions(CLOUD_POINTS)?;
    // Some drivers send the origin for a beam that met nothing.
    points.retain(|point| point.iter().all(|metres| metres.is_finite()) && *point != [0.0; 3]);
    Ok(Sample::Cloud { frame: frame_name(message.header.frame_id), points })
}

fn ranger(message: ros::Range<'_>) -> Sample {
    let metres = match message.range {
        f32::NEG_INFINITY => message.min_range,
        // Many a sonar repeats its maximum when nothing echoes.
        metres if metres >= message.max_range => f32::INFINITY,
        metres if metres > 0.0 => metres,
        _ => f32::NAN,
    };
    let frame = frame_name(message.header.frame_id);
    Sample::Ranger { frame, width: message.field_of_view, metres }
}

fn detections(message: ros::Detection2DArray<'_>) -> Sample {
    let boxes = message.detections.iter().flat_map(|ros::Detection { classes, center, size }| {
        classes.iter().map(|(class, score)| Boxed {
            class: (*class).into(),
            score: *score as f32,
            across: center[0] as f32,
            size: (size[0] * size[1]).sqrt() as f32,
        })
    });
    Sample::Detections(boxes.collect())
}

fn transforms(message: ros::Transforms<'_>) -> Sample {
    let links = message.0.iter().filter_map(|transform| {
        Some(Link {
            parent: frame_name(transform.header.frame_id),
            child: frame_name(transform.child_frame_id),
            mounting: Mounting::from_quaternion(transform.translation, transform.rotation)?,
        })
    });
    Sample::Transforms(links.collect())
}

fn lens(ros::CameraInfo { width, height, k, .. }: ros::CameraInfo<'_>) -> Sample {
    let share = |[across, down]: [f64; 2]| {
        [(across / f64::from(width)) as f32, (down / f64::from(height)) as f32]
    };
    let lens = Lens { focal: share([k[0], k[4]]), centre: share([k[2] + 0.5, k[5] + 0.5]), width };
    let is_plausible = lens.focal.iter().all(|focal| (0.05..20.0).contains(focal))
        && lens.centre.iter().all(|centre| (0.0..1.0).contains(centre));
    Sample::Lens(is_plausible.then_some(lens))
}

/// ROS 1 allowed a leading slash.
pub(super) fn frame_name(frame_id: &str) -> String {
    frame_id.trim_start_matches('/').chars().take(200).collect()
}

/// A depth picture at two bytes a pixel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct DepthFrame {
    pub frame: String,
    width: usize,
    units_a_metre: f32,
    readings: Vec<u16>,
}

impl DepthFrame {
    const NO_READING: u16 = 0;
    const TOO_NEAR: u16 = 1;
    const OUT_OF_RANGE: u16 = u16::MAX;

    fn decode(bytes: &[u8], scale: Option<f32>) -> Result<Self> {
        let depth = decode_depth(bytes, scale)?;
        // Millimetres reach 65 m, which a picture in coarse units of its own may pass.
        let units_a_metre = scale.filter(|scale| *scale > 0.25).map_or(1000.0, f32::recip);
        let readings = depth.metres().iter().map(|metres| match *metres {
            f32::INFINITY => Self::OUT_OF_RANGE,
            f32::NEG_INFINITY => Self::TOO_NEAR,
            metres if metres.is_nan() => Self::NO_READING,
            metres => ((metres * units_a_metre + 0.5) as u16).clamp(2, u16::MAX - 1),
        });
        let frame = frame_name(ros::frame_of(bytes).unwrap_or_default());
        Ok(Self { frame, width: depth.width(), units_a_metre, readings: readings.collect() })
    }

    /// Whether it has pixels, and whole rows of them. A stored one may not.
    pub(super) fn is_whole(&self) -> bool {
        !self.readings.is_empty() && self.readings.len().is_multiple_of(self.width)
    }

    pub(super) fn size(&self) -> [usize; 2] {
        [self.width, self.readings.len() / self.width]
    }

    /// As in [`Depth`].
    pub(super) fn metres(&self, column: usize, row: usize) -> f32 {
        match self.readings[row * self.width + column] {
            Self::NO_READING => f32::NAN,
            Self::TOO_NEAR => f32::NEG_INFINITY,
            Self::OUT_OF_RANGE => f32::INFINITY,
            units => f32::from(units) / self.units_a_metre,
        }
    }

    /// Whether several pixels all hold one reading, which is more often a fault than a wall.
    pub(super) fn is_constant(&self) -> bool {
        let first = self.readings[0];
        self.readings.len() > 1
            && first != Self::NO_READING
            && self.readings.iter().all(|reading| *reading == first)
    }

    /// With at most `side` pixels either way. They are picked, as in [`Depth::resized`].
    #[must_use]
    pub(super) fn reduced(&self, side: usize) -> Self {
        let [from_width, from_height] = self.size();
        let longer = from_width.max(from_height).max(side);
        let [width, height] = self.size().map(|pixels| (pixels * side / longer).max(1));
        let middle = |index: usize, from: usize, to: usize| (2 * index + 1) * from / (2 * to);
        let readings = (0..width * height).map(|index| {
            let row = middle(index / width, from_height, height);
            self.readings[row * from_width + middle(index % width, from_width, width)]
        });
        Self { frame: self.frame.clone(), width, readings: readings.collect(), ..*self }
    }

    pub(super) fn picture(&self) -> Option<Depth> {
        let [width, height] = self.size();
        let metres = (0..width * height).map(|index| self.metres(index % width, index / width));
        Depth::new(width, height, metres.collect::<Vec<_>>())
    }
}
