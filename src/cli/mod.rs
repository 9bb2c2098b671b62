//! The command line: one file a command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;

#[derive(Parser)]
#[command(name = "evaps", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {}
}

/// Runs the `evaps` command line on the process's arguments.
#[allow(unreachable_code)]
pub fn main() -> ExitCode {
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("evaps: {error}");
        ExitCode::from(error.exit_status())
    })
}
