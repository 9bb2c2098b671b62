//! Rangers, point clouds, and a depth camera's geometry.

use evaps_core::error::{Error, Result};

use super::Header;
use crate::cdr::{Number, Reader, Writer};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range<'a> {
    pub header: Header<'a>,
    pub radiation_type: u8,
    /// Radians.
    pub field_of_view: f32,
    pub min_range: f32,
    pub max_range: f32,
    pub range: f32,
    /// From Iron on.
    pub variance: Option<f32>,
}
message!(Range<'a>, "sensor_msgs/msg/Range");

impl<'a> Range<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self {
            header: Header::read(reader)?,
            radiation_type: reader.number()?,
            field_of_view: reader.number()?,
            min_range: reader.number()?,
            max_range: reader.number()?,
            range: reader.number()?,
            variance: reader.number().ok(),
        })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.number(self.radiation_type).number(self.field_of_view);
        writer.array(&[self.min_range, self.max_range, self.range]);
        writer.array(self.variance.as_slice());
    }
}

/// No `Debug`: a coloured cloud is an unmasked picture.
#[derive(Clone, Default, PartialEq)]
pub struct PointCloud2<'a> {
    pub header: Header<'a>,
    pub height: u32,
    pub width: u32,
    pub fields: Vec<PointField<'a>>,
    pub is_bigendian: bool,
    pub point_step: u32,
    pub row_step: u32,
    pub data: &'a [u8],
    pub is_dense: bool,
}
message!(PointCloud2<'a>, "sensor_msgs/msg/PointCloud2");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PointField<'a> {
    pub name: &'a str,
    pub offset: u32,
    pub datatype: u8,
    pub count: u32,
}

impl PointField<'_> {
    pub const FLOAT32: u8 = 7;
    pub const FLOAT64: u8 = 8;
}

impl<'a> PointCloud2<'a> {
    /// The x, y and z of at most `most` points, spread over the cloud.
    pub fn positions(&self, most: usize) -> Result<Vec<[f32; 3]>> {
        let field = |name: &str| {
            let is_float = |kind| matches!(kind, PointField::FLOAT32 | PointField::FLOAT64);
            let found = self.fields.iter().find(|it| it.name == name && is_float(it.datatype));
            found.ok_or_else(|| Error::bad_input(format!("the cloud has no float field {name:?}")))
        };
        let fields = [field("x")?, field("y")?, field("z")?];
        let (width, step) = (u64::from(self.width), u64::from(self.point_step));
        let count = width * u64::from(self.height);
        let short = || Error::bad_input("the cloud has fewer bytes than its size says");
        if count.saturating_mul(step.max(1)) > self.data.len() as u64 {
            return Err(short());
        }
        let row_step = u64::from(self.row_step).max(width * step);
        let taken = count.min(most as u64);
        let position = |share: u64| {
            // A fixed stride could fall on one ring of a spinning lidar, so each pick is shifted.
            let (first, next) = (share * count / taken, (share + 1) * count / taken);
            let index = first + (share.wrapping_mul(0x9e37_79b9) >> 16) % (next - first);
            let point =
                self.data.get((index / width * row_step + index % width * step) as usize..)?;
            let [x, y, z] = fields.map(|field| {
                let bytes = point.get(field.offset as usize..)?;
                Some(match field.datatype {
                    PointField::FLOAT32 => f32::from_bytes(bytes.get(..4)?, self.is_bigendian),
                    _ => f64::from_bytes(bytes.get(..8)?, self.is_bigendian) as f32,
                })
            });
            Some([x?, y?, z?])
        };
        (0..taken).map(|share| position(share).ok_or_else(short)).collect()
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self {
            header: Header::read(reader)?,
            height: reader.number()?,
            width: reader.number()?,
            fields: reader.sequence(|reader| {
                Ok(PointField {
                    name: reader.string()?,
                    offset: reader.number()?,
                    datatype: reader.number()?,
                    count: reader.number()?,
                })
            })?,
            is_bigendian: reader.number::<u8>()? != 0,
            point_step: reader.number()?,
            row_step: reader.number()?,
            data: reader.bytes()?,
            is_dense: reader.number::<u8>()? != 0,
        })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.number(self.height).number(self.width).count(self.fields.len());
        for PointField { name, offset, datatype, count } in &self.fields {
            writer.string(name).number(*offset).number(*datatype).number(*count);
        }
        writer.number(u8::from(self.is_bigendian)).number(self.point_step).number(self.row_step);
        writer.bytes(self.data).number(u8::from(self.is_dense));
    }
}

/// Without the distortion, the rectification and the region of interest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CameraInfo<'a> {
    pub header: Header<'a>,
    pub height: u32,
    pub width: u32,
    /// The intrinsic matrix, row by row. All zeros for a camera that was never calibrated.
    pub k: [f64; 9],
}
message!(CameraInfo<'a>, "sensor_msgs/msg/CameraInfo");

impl<'a> CameraInfo<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let (header, height, width) = (Header::read(reader)?, reader.number()?, reader.number()?);
        let _distortion = (reader.string()?, reader.sequence(Reader::number::<f64>)?);
        let k = reader.array()?;
        let _rest = (reader.array::<f64, 21>()?, reader.array::<u32, 6>()?, reader.number::<u8>()?);
        Ok(Self { header, height, width, k })
    }

    fn write(&self, writer: &mut Writer) {
        self.header.write(writer);
        writer.number(self.height).number(self.width).string("").count(0).array(&self.k);
        writer.array(&[0f64; 21]).array(&[0u32; 6]).number(0u8);
    }
}
