//! ROS 2 over zenoh, through `rmw_zenoh` or `zenoh-bridge-ros2dds`.

mod client;
mod graph;
mod node;
mod settings;
mod token;

pub use client::{Answer, Client, Pending};
use evaps_core::domain::robot::{Role, Topic};
use evaps_wire::ros::calls::{GoalStatus, Joy, PoseStamped};
use evaps_wire::ros::{
    Bool, CompressedImage, Detection2DArray, Image, LaserScan, OccupancyGrid, Twist,
};
pub use graph::{Graph, SeenTopic};
pub use node::{Node, Outlet, RoundTrip};
pub use settings::{Scheme, Settings};

/// The type that a topic most likely has, for as long as no publisher has said. Empty for none.
pub fn usual_type(topic: &Topic, role: Role) -> &'static str {
    let compressed =
        topic.path().ends_with("/compressed") || topic.path().ends_with("/compressedDepth");
    match role {
        Role::Camera | Role::Depth | Role::Map if compressed => CompressedImage::TYPE,
        Role::Camera | Role::Depth => Image::TYPE,
        Role::Map => OccupancyGrid::TYPE,
        Role::Scan => LaserScan::TYPE,
        Role::Detections => Detection2DArray::TYPE,
        Role::Bool => Bool::TYPE,
        Role::Drive => Twist::TYPE,
        Role::Odometry => evaps_wire::ros::Odometry::TYPE,
        Role::Transforms => evaps_wire::ros::Transforms::TYPE,
        Role::Clock => evaps_wire::ros::Clock::TYPE,
        Role::CameraInfo => evaps_wire::ros::CameraInfo::TYPE,
        Role::Cloud => evaps_wire::ros::PointCloud2::TYPE,
        Role::Ranger => evaps_wire::ros::Range::TYPE,
        Role::Calls if topic.path().ends_with("_action/status") => GoalStatus::LIST_TYPE,
        Role::Calls if topic.path().ends_with("goal_pose") => PoseStamped::TYPE,
        Role::Calls if topic.path().ends_with("joy") => Joy::TYPE,
        Role::Calls => "",
    }
}
