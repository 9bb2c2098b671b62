//! ROS 1's messages, as ROS 2 would send them.

use evaps_core::error::Result;

use super::calls::Joy;
use super::*;
use crate::cdr::Reader;

/// `None` for a type that evaps does not read, or that has other fields in ROS 1.
pub fn from_ros1(type_name: &str, bytes: &[u8]) -> Option<Result<Vec<u8>>> {
    macro_rules! convert {
        ($($message:ident),*) => {
            match type_name {
                $($message::TYPE => $message::read_whole(Reader::ros1(bytes)).map(|it| it.encode()),)*
                _ => return None,
            }
        };
    }
    Some(convert! {
        Bool, CameraInfo, Clock, CompressedImage, Image, Joy, LaserScan, OccupancyGrid, Odometry,
        PointCloud2, Range, Text, Transforms, Twist, TwistStamped
    })
}
