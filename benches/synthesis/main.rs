//! The evaps side of `make bench` and `make gpu-check`, whose driver is `benches/speed`.

mod solve;
mod tasks;

use std::sync::Arc;

use clap::{Parser, Subcommand};
use evaps_core::domain::Domain;
use evaps_neural::runtime;
use evaps_robot::bus::{self, RemoteWorld};
use evaps_vision::privacy::Gate;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    /// Where the ViZDoom world listens
    #[arg(long)]
    connect: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    Tasks(tasks::Args),
    Solve(solve::Args),
}

fn main() -> Result<()> {
    runtime::disable_telemetry();
    let Args { connect: Some(endpoint), command: Some(command), .. } = Args::parse() else {
        println!("`make bench` runs this benchmark");
        return Ok(());
    };
    let (domain, session) = (Arc::new(Domain::shipped("vizdoom")?), bus::connect(&[endpoint])?);
    let world = RemoteWorld::new(&session, "worlds/doom", domain.clone(), Gate::dropping())?;
    match command {
        Command::Tasks(args) => tasks::write(&args, &domain, world),
        Command::Solve(args) => solve::run(&args, &domain, world),
    }
}
