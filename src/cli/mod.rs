//! The command line: one file a command.

mod desensitize;
mod manuals;
mod run;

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
    Run(run::Args),
    Desensitize(desensitize::Args),
    /// Write the manual pages and shell completions
    #[command(hide = true)]
    Manuals(manuals::Args),
}

fn dispatch(command: Command) -> Result<ExitCode> {
    crate::privacy::forbid_core_dumps()?;
    match command {
        Command::Run(args) => run::run(&args),
        Command::Desensitize(args) => desensitize::run(&args),
        Command::Manuals(args) => manuals::run(args),
    }
}

/// Runs the `evaps` command line on the process's arguments.
pub fn main() -> ExitCode {
    crate::runtime::disable_telemetry();
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("evaps: {error}");
        ExitCode::from(error.exit_status())
    })
}
