//! The command line: one file a command.

mod manuals;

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
enum Command {
    /// Write the manual pages and shell completions
    #[command(hide = true)]
    Manuals(manuals::Args),
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Manuals(args) => manuals::run(args),
    }
}

/// Runs the `evaps` command line on the process's arguments.
pub fn main() -> ExitCode {
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("evaps: {error}");
        ExitCode::from(error.exit_status())
    })
}
