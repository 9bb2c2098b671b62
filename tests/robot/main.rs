//! A real robot: its sensors, its recordings, ROS 2, teaching and running.

#[path = "../common/mod.rs"]
pub mod common;

mod bags;
mod recorder;
mod recordings;
mod rover;
mod sensors;
