//! Laser scans and detections.

use evaps_core::error::Result;

use super::Header;
use crate::cdr::{Reader, Writer};

/// Angles are radians, anticlockwise from straight ahead; ranges are metres.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaserScan<'a> {
    pub header: Header<'a>,
    pub angle_min: f32,
    pub angle_max: f32,
    pub angle_increment: f32,
    pub time_increment: f32,
    pub scan_time: f32,
    pub range_min: f32,
    pub range_max: f32,
    pub ranges: Vec<f32>,
    pub intensities: Vec<f32>,
}
message!(LaserScan<'a>, "sensor_msgs/msg/LaserScan");

impl<'a> LaserScan<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self {
            header: Header::read(reader)?,
            angle_min: reader.number()?,
            angle_max: reader.number()?,
            angle_increment: reader.number()?,
            time_increment: reader.number()?,
            scan_time: reader.number()?,
            range_min: reader.number()?,
            range_max: reader.number()?,
            ranges: reader.sequence(Reader::number)?,
            intensities: reader.sequence(Reader::number)?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.array(&[self.angle_min, self.angle_max, self.angle_increment]);
        writer.array(&[self.time_increment, self.scan_time, self.range_min, self.range_max]);
        writer.count(self.ranges.len()).array(&self.ranges);
        writer.count(self.intensities.len()).array(&self.intensities);
    }
}

/// In the layout of `vision_msgs` 4, which is that of Humble and later.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection2DArray<'a> {
    pub header: Header<'a>,
    pub detections: Vec<Detection<'a>>,
}
message!(Detection2DArray<'a>, "vision_msgs/msg/Detection2DArray");

/// The parts of a `Detection2D` that a rule can use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection<'a> {
    /// Each class that the object may have, with its score.
    pub classes: Vec<(&'a str, f64)>,
    /// The middle of the box, in pixels.
    pub center: [f64; 2],
    pub size: [f64; 2],
}

/// A position, a quaternion and a 6×6 covariance.
const POSE_NUMBERS: usize = 3 + 4 + 36;

impl<'a> Detection2DArray<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { header: Header::read(reader)?, detections: reader.sequence(Detection::read)? })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.count(self.detections.len());
        for detection in &self.detections {
            self.header.write(writer);
            writer.count(detection.classes.len());
            for (class, score) in &detection.classes {
                writer.string(class).number(*score).array(&[0f64; POSE_NUMBERS]);
            }
            writer.array(&detection.center).number(0f64).array(&detection.size).string("");
        }
    }
}

impl<'a> Detection<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Header::read(reader)?;
        let classes = reader.sequence(|reader| {
            let class = (reader.string()?, reader.number()?);
            reader.array::<f64, POSE_NUMBERS>().map(|_| class)
        })?;
        let [x, y, _rotation, width, height] = reader.array()?;
        let _id = reader.string()?;
        Ok(Self { classes, center: [x, y], size: [width, height] })
    }
}
