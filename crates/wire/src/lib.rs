//! Messages as they travel: ROS 2 CDR and bags. Pictures stay opaque bytes.
//!
//! This crate must not know of zenoh, or decode a picture.

pub mod bag;
pub mod cdr;
pub mod ros;
mod stamp;

pub use stamp::Stamp;
