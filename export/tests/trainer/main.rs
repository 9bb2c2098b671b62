//! The trainer, from a data set to a bundle that finds programs.

mod baselines;
mod bench;
mod bundles;
mod comparing;
#[path = "../../../tests/common/grid.rs"]
pub mod grid;
mod marks;
mod scoring;
mod training;
