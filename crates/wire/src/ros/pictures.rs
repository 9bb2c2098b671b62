//! Messages that hold pictures. Whether the pixels match the stated size is judged in `frame`.

use evaps_core::error::Result;

use super::standard::{Header, read_stamp};
use crate::Stamp;
use crate::cdr::{Reader, Writer};

/// No `Debug`, here or below: unmasked pixels must not reach a log.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Image<'a> {
    pub header: Header<'a>,
    pub height: u32,
    pub width: u32,
    pub encoding: &'a str,
    pub is_bigendian: bool,
    /// Bytes from the start of one row to the next.
    pub step: u32,
    pub data: &'a [u8],
}
message!(Image<'a>, "sensor_msgs/msg/Image");

impl<'a> Image<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self {
            header: Header::read(reader)?,
            height: reader.number()?,
            width: reader.number()?,
            encoding: reader.string()?,
            is_bigendian: reader.number::<u8>()? != 0,
            step: reader.number()?,
            data: reader.bytes()?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.number(self.height).number(self.width).string(self.encoding);
        writer.number(u8::from(self.is_bigendian)).number(self.step).bytes(self.data);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct CompressedImage<'a> {
    pub header: Header<'a>,
    pub format: &'a str,
    pub data: &'a [u8],
}
message!(CompressedImage<'a>, "sensor_msgs/msg/CompressedImage");

impl<'a> CompressedImage<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { header: Header::read(reader)?, format: reader.string()?, data: reader.bytes()? })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.string(self.format).bytes(self.data);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct OccupancyGrid<'a> {
    pub header: Header<'a>,
    pub map_load_time: Stamp,
    /// Metres per cell.
    pub resolution: f32,
    pub width: u32,
    pub height: u32,
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    /// One `i8` a cell, bottom row first: −1 (255 here) is unknown, 0 free, more is occupied.
    pub data: &'a [u8],
}
message!(OccupancyGrid<'a>, "nav_msgs/msg/OccupancyGrid");

impl<'a> OccupancyGrid<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self {
            header: Header::read(reader)?,
            map_load_time: read_stamp(reader)?,
            resolution: reader.number()?,
            width: reader.number()?,
            height: reader.number()?,
            position: reader.array()?,
            orientation: reader.array()?,
            data: reader.bytes()?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.number(self.map_load_time.sec).number(self.map_load_time.nanosec);
        writer.number(self.resolution).number(self.width).number(self.height);
        writer.array(&self.position).array(&self.orientation).bytes(self.data);
    }
}
