//! Programs from demonstrations, what they leave open, and their exports and reports.

#[path = "../common/mod.rs"]
pub mod common;

mod fixtures;
mod questions;
mod search;
pub mod teacher;
mod tolerate;
