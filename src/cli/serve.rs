//! `evaps serve`: the daemon.

use std::path::PathBuf;
use std::process::ExitCode;

use evaps_core::error::Result;

/// Run the daemon, until SIGTERM or Ctrl-C; SIGHUP reloads it
#[derive(clap::Args)]
pub struct Args {
    /// The config
    #[arg(long, value_name = "FILE", default_value = "/etc/evaps/evaps.toml")]
    config: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    evaps_daemon::serve(&args.config).map(|()| ExitCode::SUCCESS)
}
