//! The trainer, from a data set to a bundle that finds programs.

mod baselines;
mod bench;
mod bundles;
mod comparing;
mod encoder;
mod marks;
mod scoring;
mod training;
