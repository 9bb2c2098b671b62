//! Where the robot and its sensors are, and what time it is.

use evaps_core::error::Result;

use super::standard::{Header, read_stamp};
use crate::Stamp;
use crate::cdr::{Reader, Writer};

const COVARIANCE: [f64; 36] = [0.0; 36];

/// Without its covariances.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Odometry<'a> {
    pub header: Header<'a>,
    pub child_frame_id: &'a str,
    pub position: [f64; 3],
    /// A quaternion, as x y z w.
    pub orientation: [f64; 4],
    pub linear: [f64; 3],
    pub angular: [f64; 3],
}
message!(Odometry<'a>, "nav_msgs/msg/Odometry");

impl<'a> Odometry<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let (header, child_frame_id) = (Header::read(reader)?, reader.string()?);
        let (position, orientation) = (reader.array()?, reader.array()?);
        reader.array::<f64, 36>()?;
        let (linear, angular) = (reader.array()?, reader.array()?);
        reader.array::<f64, 36>()?;
        Ok(Self { header, child_frame_id, position, orientation, linear, angular })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.string(self.child_frame_id);
        writer.array(&self.position).array(&self.orientation).array(&COVARIANCE);
        writer.array(&self.linear).array(&self.angular).array(&COVARIANCE);
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transforms<'a>(pub Vec<Transform<'a>>);
message!(Transforms<'a>, "tf2_msgs/msg/TFMessage");

/// The child frame, as seen from the header's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transform<'a> {
    pub header: Header<'a>,
    pub child_frame_id: &'a str,
    pub translation: [f64; 3],
    /// A quaternion, as x y z w.
    pub rotation: [f64; 4],
}

impl<'a> Transforms<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let transforms = reader.sequence(|reader| {
            Ok(Transform {
                header: Header::read(reader)?,
                child_frame_id: reader.string()?,
                translation: reader.array()?,
                rotation: reader.array()?,
            })
        });
        transforms.map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        writer.count(self.0.len());
        for Transform { header, child_frame_id, translation, rotation } in &self.0 {
            header.write(writer);
            writer.string(child_frame_id).array(translation).array(rotation);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock(pub Stamp);
message!(Clock, "rosgraph_msgs/msg/Clock");

impl Clock {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        read_stamp(reader).map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        writer.number(self.0.sec).number(self.0.nanosec);
    }
}
