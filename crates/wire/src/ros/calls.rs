//! Messages whose type is known only at run time, and what services and actions wrap them in.

use evaps_core::domain::robot::{Count, Field, Item, Layout, Scalar, Values};
use evaps_core::error::{Error, Result};

use super::Header;
use super::standard::read_stamp;
use crate::cdr::{Reader, Writer};

/// More than any call has. It bounds what a stray message can make of its bytes.
const MAX_VALUES: usize = 200_000;

pub type GoalId = [u8; 16];

/// A message or a service's request. An action's goal follows its `id`.
pub fn encode(id: Option<GoalId>, values: &Values) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.array(id.as_slice().as_flattened());
    for (_, scalar) in &values.0 {
        match *scalar {
            Scalar::Bool(value) => writer.number(u8::from(value)),
            Scalar::Integer { value, bytes: 1 } => writer.number(value as u8),
            Scalar::Integer { value, bytes: 2 } => writer.number(value as u16),
            Scalar::Integer { value, bytes: 4 } => writer.number(value as u32),
            Scalar::Integer { value, .. } => writer.number(value),
            Scalar::Real { value, bytes: 4 } => writer.number(value as f32),
            Scalar::Real { value, .. } => writer.number(value),
            Scalar::Text(ref text) => writer.string(text),
        };
    }
    writer.finish()
}

/// Reads a message as far as it goes, and says whether that was to its end.
pub fn decode(reader: &mut Reader<'_>, layout: &Layout) -> (Values, bool) {
    let mut values = Values::default();
    let is_whole = read_fields(reader, layout, "", &mut values).is_ok();
    (values, is_whole)
}

fn read_fields(
    reader: &mut Reader<'_>,
    layout: &Layout,
    prefix: &str,
    values: &mut Values,
) -> Result<()> {
    for Field { name, item, count, .. } in &layout.fields {
        let path = format!("{prefix}{name}");
        let length = match *count {
            Count::One => {
                read_item(reader, item, path, values)?;
                continue;
            }
            Count::Exactly(length) => length,
            Count::UpTo(_) => {
                let length: u32 = reader.number()?;
                values.0.push((path.clone(), Scalar::Integer { value: length.into(), bytes: 4 }));
                length as usize
            }
        };
        (0..length).try_for_each(|at| read_item(reader, item, format!("{path}[{at}]"), values))?;
    }
    Ok(())
}

fn read_item(
    reader: &mut Reader<'_>,
    item: &Item,
    path: String,
    values: &mut Values,
) -> Result<()> {
    if values.0.len() >= MAX_VALUES {
        return Err(Error::too_large("it has too many values"));
    }
    let scalar = match *item {
        Item::Message(ref layout) => return read_fields(reader, layout, &(path + "."), values),
        Item::Bool => Scalar::Bool(reader.number::<u8>()? != 0),
        Item::Integer { bytes, is_signed } => {
            let unsigned = match bytes {
                1 => reader.number::<u8>()?.into(),
                2 => reader.number::<u16>()?.into(),
                4 => reader.number::<u32>()?.into(),
                _ => reader.number::<i64>()?,
            };
            let spare_bits = if is_signed { 64 - 8 * bytes } else { 0 };
            Scalar::Integer { value: unsigned << spare_bits >> spare_bits, bytes }
        }
        Item::Real { bytes: 4 } => Scalar::Real { value: reader.number::<f32>()?.into(), bytes: 4 },
        Item::Real { bytes } => Scalar::Real { value: reader.number()?, bytes },
        Item::Text(_) => Scalar::Text(reader.string()?.to_owned()),
    };
    values.0.push((path, scalar));
    Ok(())
}

/// The request that cancels one goal. With an id of zeros it would cancel everyone's.
pub fn cancel_request(id: GoalId) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.array(&id).array(&[0_u32; 2]);
    writer.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    Begun,
    Refused,
    /// The server does not have the goal, or it has ended.
    Needless,
}

impl Cancellation {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes)?;
        Ok(match (reader.number::<u8>()?, reader.number::<u32>()?) {
            (0, 1..) => Self::Begun,
            (2 | 3, _) => Self::Needless,
            _ => Self::Refused,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoalStatus {
    Unknown,
    /// Accepted, executing or canceling.
    Active,
    Succeeded,
    Canceled,
    Aborted,
}

impl GoalStatus {
    pub const LIST_TYPE: &str = "action_msgs/msg/GoalStatusArray";

    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(match reader.number::<u8>()? {
            1..=3 => Self::Active,
            4 => Self::Succeeded,
            5 => Self::Canceled,
            6 => Self::Aborted,
            _ => Self::Unknown,
        })
    }

    /// An action's `status` topic: each goal that its server remembers.
    pub fn decode_list(bytes: &[u8]) -> Result<Vec<(GoalId, Self)>> {
        Reader::new(bytes)?.sequence(|reader| {
            let (id, _accepted) = (reader.array()?, read_stamp(reader)?);
            Ok((id, Self::read(reader)?))
        })
    }
}

/// A request, as a node with introspection tells of it on `<service>/_service_event`.
pub struct ServiceRequest<'a> {
    /// Its client and its number, which are the same whichever side tells.
    pub identity: ([u8; 16], i64),
    /// At its first field. `None` where the node tells no contents.
    pub contents: Option<Reader<'a>>,
}

impl<'a> ServiceRequest<'a> {
    /// `None` for an event about a reply.
    pub fn decode(bytes: &'a [u8]) -> Result<Option<Self>> {
        let mut reader = Reader::new(bytes)?;
        let (kind, _stamp) = (reader.number::<u8>()?, read_stamp(&mut reader)?);
        let identity = (reader.array()?, reader.number()?);
        let contents = (reader.number::<u32>()? > 0).then_some(reader);
        Ok((kind <= 1).then_some(Self { identity, contents }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoseStamped<'a> {
    pub header: Header<'a>,
    pub position: [f64; 3],
    /// A quaternion, as x y z w.
    pub orientation: [f64; 4],
}
message!(PoseStamped<'a>, "geometry_msgs/msg/PoseStamped");

impl<'a> PoseStamped<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let header = Header::read(reader)?;
        Ok(Self { header, position: reader.array()?, orientation: reader.array()? })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.array(&self.position).array(&self.orientation);
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Joy<'a> {
    pub header: Header<'a>,
    pub axes: Vec<f32>,
    pub buttons: Vec<i32>,
}
message!(Joy<'a>, "sensor_msgs/msg/Joy");

impl<'a> Joy<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let (header, axes) = (Header::read(reader)?, reader.sequence(Reader::number)?);
        Ok(Self { header, axes, buttons: reader.sequence(Reader::number)? })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.count(self.axes.len()).array(&self.axes);
        writer.count(self.buttons.len()).array(&self.buttons);
    }
}
