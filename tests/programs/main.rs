//! Programs from demonstrations, what they leave open, and their exports and reports.

#[path = "../common/mod.rs"]
pub mod common;
#[path = "../privacy/fixtures.rs"]
pub mod photos;

mod export;
mod fixtures;
mod networks;
mod outcomes;
mod questions;
mod report;
mod search;
mod tasks;
pub mod teacher;
mod tolerate;
