//! The computer that evaps runs on: the files that users name, and where installed parts lie.
//!
//! This crate must not know what a network, a picture or a message holds.

pub mod files;
pub mod locate;
mod type_files;
