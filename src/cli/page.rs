//! `evaps page`: the link to the daemon's page.

use std::path::PathBuf;
use std::process::ExitCode;

use evaps_core::error::Result;
use evaps_daemon::Config;

/// Print the link to the daemon's page, with its secret and a QR code
#[derive(clap::Args)]
pub struct Args {
    /// The daemon's config
    #[arg(long, value_name = "FILE", default_value = super::serve::USUAL_CONFIG)]
    config: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let config = Config::load(&args.config)?;
    let invitation =
        evaps_daemon::invitation(&config).map_err(|it| it.at(args.config.display()))?;
    super::output::print(&invitation).map(|()| ExitCode::SUCCESS)
}
