//! The command line: one file a command.

mod check_config;
mod demo;
mod desensitize;
mod doctor;
mod export;
mod init;
mod manuals;
mod output;
mod page;
mod run;
mod serve;
mod setup;
mod skill;
mod store;
mod synth;
mod teach;
mod unverified;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use evaps_core::error::Result;

#[derive(Parser)]
#[command(name = "evaps", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Serve(serve::Args),
    Page(page::Args),
    Teach(teach::Args),
    Skill(skill::Args),
    Synth(Box<synth::Args>),
    Run(run::Args),
    Export(export::Args),
    Desensitize(desensitize::Args),
    Store(store::Args),
    CheckConfig(check_config::Args),
    Doctor(doctor::Args),
    Setup(setup::Args),
    /// Write the manual pages and shell completions
    #[command(hide = true)]
    Manuals(manuals::Args),
}

fn dispatch(command: Command) -> Result<ExitCode> {
    evaps_vision::privacy::forbid_core_dumps()?;
    output::start_log(matches!(command, Command::Serve(_)))?;
    match command {
        Command::Demo(args) => demo::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Page(args) => page::run(&args),
        Command::Teach(args) => teach::run(&args),
        Command::Skill(args) => skill::run(&args),
        Command::Synth(args) => synth::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Desensitize(args) => desensitize::run(&args),
        Command::Store(args) => store::run(&args),
        Command::CheckConfig(args) => check_config::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Setup(args) => setup::run(&args),
        Command::Manuals(args) => manuals::run(args),
    }
}

/// Runs the `evaps` command line on the process's arguments.
pub fn main() -> ExitCode {
    evaps_neural::runtime::disable_telemetry();
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("evaps: {error}");
        ExitCode::from(error.exit_status())
    })
}
