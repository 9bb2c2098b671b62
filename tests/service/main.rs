//! The bus, the daemon and its commands, with real sessions and processes.

mod commands;
mod fleet;
mod jobs;
mod released;
mod store;
mod systemd;
mod upkeep;
mod world;
