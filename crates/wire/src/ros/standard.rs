//! `std_msgs`.

use evaps_core::error::{Error, Result};

use crate::Stamp;
use crate::cdr::{Reader, Writer};

/// The first field of every stamped message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Header<'a> {
    pub stamp: Stamp,
    pub frame_id: &'a str,
}

impl<'a> Header<'a> {
    pub(super) fn read(reader: &mut Reader<'a>) -> Result<Self> {
        if reader.is_ros1 {
            let _sequence: u32 = reader.number()?;
        }
        Ok(Self { stamp: read_stamp(reader)?, frame_id: reader.string()? })
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.number(self.stamp.sec).number(self.stamp.nanosec).string(self.frame_id);
    }
}

pub(super) fn read_stamp(reader: &mut Reader<'_>) -> Result<Stamp> {
    Ok(Stamp { sec: reader.number()?, nanosec: reader.number()? })
}

/// The stamp of any message that begins with a [`Header`]. Reads only the first twelve bytes.
pub fn stamp_of(bytes: &[u8]) -> Option<Stamp> {
    read_stamp(&mut Reader::new(bytes).ok()?).ok()
}

/// The frame of any message that begins with a [`Header`].
pub fn frame_of(bytes: &[u8]) -> Option<&str> {
    Some(Header::read(&mut Reader::new(bytes).ok()?).ok()?.frame_id)
}

/// `std_msgs/String`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Text<'a>(pub &'a str);
message!(Text<'a>, "std_msgs/msg/String");

impl<'a> Text<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        reader.string().map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        writer.string(self.0);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bool(pub bool);
message!(Bool, "std_msgs/msg/Bool");

impl Bool {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        match reader.number::<u8>()? {
            value @ (0 | 1) => Ok(Self(value == 1)),
            value => Err(Error::bad_input(format!("its value is {value}"))),
        }
    }

    fn write(&self, writer: &mut Writer) {
        writer.number(u8::from(self.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_written_as_ros_writes_it() {
        let captured = b"\x00\x01\x00\x00\x0f\x00\x00\x00Hello World: 3\x00";
        assert_eq!(Text("Hello World: 3").encode(), captured);
        assert_eq!(Text::decode(captured), Ok(Text("Hello World: 3")));
        assert!(Bool::decode(captured).is_err());
    }
}
