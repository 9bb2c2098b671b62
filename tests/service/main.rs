//! The bus, the daemon and its commands, with real sessions and processes.

#[path = "../common/mod.rs"]
pub mod common;

mod doom;
mod world;
