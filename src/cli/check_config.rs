//! `evaps check-config`: the daemon's own reading of a config, with nothing started.

use std::path::PathBuf;
use std::process::ExitCode;

use evaps_core::error::{Error, Result};
use evaps_daemon::Config;
use evaps_host::locate;
use evaps_vision::privacy::Mode;

use super::output::print;

/// Check a config, its domain and the files that it names
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let config = Config::load(&args.file)?;
    let summary = summarize(&config).map_err(|error| error.at(args.file.display()))?;
    print(&format!("{} is sound\n{summary}", args.file.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn summarize(config: &Config) -> Result<String> {
    let domain = config.load_domain()?;
    let at = |key: &'static str| move |error: Error| error.at(key);
    locate::onnx_runtime(config.inference.library.as_deref()).map_err(at("inference.library"))?;
    if config.privacy.mode == Mode::Mask {
        locate::face_model(config.privacy.model.as_deref()).map_err(at("privacy.model"))?;
    }
    let bundle = config.find_bundle(&domain)?;
    if config.state_dir.exists() && !config.state_dir.is_dir() {
        let path = config.state_dir.display();
        return Err(Error::bad_input(format!("state_dir: {path} is a file; name a folder")));
    }
    let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
    let lines = [
        ("robot", config.robot.to_string()),
        ("domain", domain.name),
        ("world", config.world.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("bundle", bundle.map(|bundle| bundle.id).unwrap_or_default()),
        ("listen", config.zenoh.listen_endpoints().join(", ")),
        ("connect", config.zenoh.connect.join(", ")),
        ("state", config.state_dir.display().to_string()),
    ];
    Ok(lines.map(|(name, value)| format!("  {name:8} {}\n", or_none(value))).concat())
}
