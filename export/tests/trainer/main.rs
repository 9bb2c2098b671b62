//! The trainer, from a data set to a bundle that finds programs.

mod bench;
mod bundles;
#[path = "../../../tests/common/grid.rs"]
pub mod grid;
mod scoring;
mod training;
