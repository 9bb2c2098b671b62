//! A real robot: zenoh and ROS 2 topics, and what its sensors and commands mean.
//!
//! This crate must not know of the daemon's config, its store or the command line.

pub mod bus;
pub mod executor;
pub mod learning;
pub mod sensing;
