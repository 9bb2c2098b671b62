//! What a robot senses at one moment, in its own frame, and how it moved.
//!
//! Learning and running read the same [`Senses`], so a condition means the same in both.

mod mounting;
mod pose;
mod ranges;
mod sight;
mod wall;

use std::sync::Arc;

pub use mounting::Mounting;
pub use pose::Pose;
pub use ranges::{BEARINGS, Ranges, Sector, Statistic};
pub use sight::{Detection, Encode, Features, Patches, Sight, Vantage, bearing_across};
use smallvec::SmallVec;
pub use wall::{Side, Wall};

use crate::domain::{Action, Percepts};
use crate::picture::Picture;

/// Each part is `None`, or unknown, while its sensor is absent or stale. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Senses {
    /// From lasers, point clouds and rangers.
    pub laser: Option<Ranges>,
    /// From the depth camera, without the floor.
    pub depth: Option<Ranges>,
    pub camera: Option<Picture>,
    /// The camera's picture, where there is an encoder for it.
    pub sight: Option<Sight>,
    pub detections: Option<Arc<[Detection]>>,
    /// The domain's hand-written percepts.
    pub percepts: Percepts,
    /// For each percept that is a limit on a distance, the metres by which it holds (above zero)
    /// or fails. NaN, or past the end, for the others. It shows a person who stopped just short.
    pub margins: SmallVec<[f32; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RangeSensor {
    Laser,
    Depth,
}

impl RangeSensor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Laser => "laser",
            Self::Depth => "depth",
        }
    }
}

impl Senses {
    pub fn ranges(&self, sensor: RangeSensor) -> Option<&Ranges> {
        match sensor {
            RangeSensor::Laser => self.laser.as_ref(),
            RangeSensor::Depth => self.depth.as_ref(),
        }
    }
}

/// One moment of a drive.
#[derive(Clone, Debug, Default)]
pub struct Tick {
    /// Seconds since the drive began.
    pub time: f32,
    /// From odometry, or from the commands where there is none. It never jumps within a drive.
    pub pose: Pose,
    pub senses: Senses,
}

/// One demonstration by driving, as the learner reads it. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct DriveLog {
    /// About ten a second, in the order of time.
    pub ticks: Arc<[Tick]>,
    /// The calls that were made, each with its tick, in order.
    pub calls: Vec<(usize, Action)>,
    /// In a correction, the tick at which a person took over from the program.
    pub takeover: Option<usize>,
}

impl DriveLog {
    /// The same drive, with a [`Sight`] for each of its pictures.
    #[must_use]
    pub fn seen_through(&self, encoder: &Arc<dyn Encode>) -> Self {
        let mut taken: Option<(Sight, Pose)> = None;
        let ticks = self.ticks.iter().map(|tick| {
            let sight = tick.senses.camera.as_ref().map(|picture| {
                taken.take_if(|(sight, _)| !Arc::ptr_eq(sight.picture(), picture));
                let fresh = || (Sight::new(picture.clone(), encoder.clone()), tick.pose);
                let (sight, pose) = taken.get_or_insert_with(fresh);
                sight.after_turning(pose.to(tick.pose).heading)
            });
            Tick { senses: Senses { sight, ..tick.senses.clone() }, ..*tick }
        });
        Self { ticks: ticks.collect(), ..self.clone() }
    }
}
