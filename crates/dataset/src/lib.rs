//! The files of a data set: its index of tasks, and its cache of what a world showed.
//!
//! This crate must not know of libtorch, so that its readers can be fuzzed without it.

pub mod index;
pub mod memo_file;
