//! The command line. Each command's module has its `Args` and its `run`.

use clap::{Parser, Subcommand};
use evaps_core::error::Result;

#[derive(Parser)]
#[command(name = "evaps-train", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Generate(crate::generate::Args),
    Train(crate::train::Args),
    Export(crate::export::Args),
    Eval(crate::eval::Args),
    Videos(crate::eval::videos::Args),
    Compare(crate::compare::Args),
}

/// Runs the command that the process's arguments name.
pub fn run() -> Result<()> {
    dispatch(Cli::parse().command)
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Generate(args) => crate::generate::run(args),
        Command::Train(args) => crate::train::run(&args),
        Command::Export(args) => crate::export::run(&args),
        Command::Eval(args) => crate::eval::run(&args),
        Command::Videos(args) => crate::eval::videos::run(&args),
        Command::Compare(args) => crate::compare::run(&args),
    }
}
