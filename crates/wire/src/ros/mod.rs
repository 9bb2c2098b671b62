//! The ROS 2 messages that evaps reads and writes. Each has `TYPE`, `decode` and `encode`.

/// Gives a message with private `read` and `write` functions its public face.
macro_rules! message {
    ($message:ty, $name:literal) => {
        impl<'a> $message {
            /// The type's name in ROS 2.
            pub const TYPE: &'static str = $name;

            /// Reads one whole CDR message of this type.
            pub fn decode(bytes: &'a [u8]) -> Result<Self> {
                let message = Reader::new(bytes).and_then(Self::read_whole);
                message.map_err(|error| error.at(concat!("not a ", $name)))
            }

            pub(super) fn read_whole(mut reader: Reader<'a>) -> Result<Self> {
                let message = Self::read(&mut reader)?;
                reader.finish().map(|()| message)
            }

            pub fn encode(&self) -> Vec<u8> {
                let mut writer = Writer::default();
                self.write(&mut writer);
                writer.finish()
            }
        }
    };
}

pub mod calls;
mod distances;
mod motion;
mod navigation;
mod pictures;
mod ros1;
mod sensors;
mod standard;

pub use distances::{CameraInfo, PointCloud2, PointField, Range};
pub use motion::{Twist, TwistStamped};
pub use navigation::{Clock, Odometry, Transform, Transforms};
pub use pictures::{CompressedImage, Image, OccupancyGrid};
pub use ros1::from_ros1;
pub use sensors::{Detection, Detection2DArray, LaserScan};
pub use standard::{Bool, Header, Text, frame_of, stamp_of};

/// Whether a recording's or a graph's name for a type means `name`, such as [`Image::TYPE`].
/// `pkg/msg/T`, `pkg/T` and `pkg::msg::dds_::T_` all occur.
pub fn is_type(found: &str, name: &str) -> bool {
    type_name(found) == name
}

/// A type's name in the form `pkg/msg/T`.
pub fn type_name(found: &str) -> String {
    if let Some((package, name)) = found.split_once("::dds_::") {
        return format!(
            "{}/{}",
            package.replace("::", "/"),
            name.strip_suffix('_').unwrap_or(name)
        );
    }
    match found.split_once('/') {
        Some(("tf", "tfMessage")) => Transforms::TYPE.to_owned(),
        Some((package, name)) if !name.contains('/') => format!("{package}/msg/{name}"),
        _ => found.to_owned(),
    }
}
