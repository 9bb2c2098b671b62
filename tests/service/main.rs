//! The bus, the daemon and its commands, with real sessions and processes.

#[path = "../common/mod.rs"]
pub mod common;

mod commands;
mod daemon;
mod doom;
mod fleet;
mod jobs;
pub mod parsers;
mod store;
mod systemd;
mod world;
