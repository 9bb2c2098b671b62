//! `evaps serve`: the daemon.

use std::path::PathBuf;
use std::process::ExitCode;

use evaps_core::error::Result;

pub(super) const USUAL_CONFIG: &str = "/etc/evaps/evaps.toml";

/// Run the daemon, until SIGTERM or Ctrl-C; SIGHUP reloads it
#[derive(clap::Args)]
pub struct Args {
    /// The config
    #[arg(long, value_name = "FILE", default_value = USUAL_CONFIG)]
    config: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    evaps_daemon::serve(&args.config).map(|()| ExitCode::SUCCESS)
}
