//! The bus, the daemon and its commands, with real sessions and processes.

mod commands;
mod driving;
mod fleet;
mod jobs;
mod lessons;
mod released;
mod rover;
mod store;
mod systemd;
mod upkeep;
mod world;
