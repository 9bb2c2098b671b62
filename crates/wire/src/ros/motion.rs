//! Velocity commands.

use evaps_core::error::Result;

use super::Header;
use crate::cdr::{Reader, Writer};

/// Metres and radians a second, along and about x (forward), y (left) and z (up).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Twist {
    pub linear: [f64; 3],
    pub angular: [f64; 3],
}
message!(Twist, "geometry_msgs/msg/Twist");

impl Twist {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self { linear: reader.array()?, angular: reader.array()? })
    }

    fn write(&self, writer: &mut Writer) {
        writer.array(&self.linear).array(&self.angular);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TwistStamped<'a> {
    pub header: Header<'a>,
    pub twist: Twist,
}
message!(TwistStamped<'a>, "geometry_msgs/msg/TwistStamped");

impl<'a> TwistStamped<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { header: Header::read(reader)?, twist: Twist::read(reader)? })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        self.twist.write(writer);
    }
}
