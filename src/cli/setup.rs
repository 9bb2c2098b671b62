//! `evaps setup`: installs the weights that evaps does not carry.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_host::{files, locate};
use evaps_vision::weights::Weights;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use super::output::print;

/// Fetch the face detector and the camera encoder, and check their hashes
///
/// What is installed and sound is left as it is. HF_ENDPOINT names a mirror of Hugging Face, and
/// HTTPS_PROXY a proxy.
#[derive(clap::Args)]
pub struct Args {
    /// Install only this [default: both]
    #[arg(value_enum, ignore_case = true)]
    only: Vec<Weights>,
    /// Take the files that this folder holds, and fetch only the others
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Fetch nothing
    #[arg(long)]
    offline: bool,
    /// Where to put them [default: a checkout's .deps, or else ~/.local/share/evaps]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let Some(from) = args.from.as_ref().filter(|from| !from.is_dir()) {
        return Err(Error::bad_input(format!("--from: {} is no folder", from.display())));
    }
    let folder = (args.into.clone().or_else(locate::weights_folder))
        .ok_or_else(|| Error::bad_input("this user has no home; name a folder with --into"))?;
    let mut faults = Vec::new();
    for &weights in if args.only.is_empty() { Weights::value_variants() } else { &args.only } {
        let (title, target) = (weights.title(), folder.join(weights.file_names()[0]));
        match install(args, weights, &target) {
            Ok(how) => print(&format!("{title}: {} ({how})\n", target.display()))?,
            Err(error) => {
                eprintln!("evaps: {title} is not installed: {error}");
                faults.push(error.exit_status());
            }
        }
    }
    // A wrong file of the user's own counts before a failed download.
    Ok(faults.into_iter().min().unwrap_or(0).into())
}

/// Says where the weights came from.
fn install(args: &Args, weights: Weights, target: &Path) -> Result<String> {
    if files::read_bytes(target).and_then(|bytes| weights.check(&bytes)).is_ok() {
        return Ok("already there".to_owned());
    }
    let names = weights.file_names();
    let mut local = args.from.iter().flat_map(|from| names.iter().map(|name| from.join(name)));
    let hub = std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
    let url = weights.url(hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/'));
    let (bytes, source) = if let Some(path) = local.find(|path| path.is_file()) {
        let bytes = weights.installable(files::read_bytes(&path)?);
        (bytes.map_err(|error| error.at(path.display()))?, path.display().to_string())
    } else {
        let fetched = match args.offline {
            true => Err(Error::not_found("--offline was given")),
            false => download(&url).or_fail(ErrorCode::NotFound, "the download failed"),
        };
        let bytes = fetched.and_then(|bytes| weights.installable(bytes)).map_err(|cause| {
            Error::not_found(format!(
                "{cause}; get {url} on any computer, and name its folder with --from"
            ))
        })?;
        (bytes, url)
    };
    replace(target, &bytes)
        .or_fail(ErrorCode::Internal, format_args!("cannot write {}", target.display()))?;
    Ok(format!("from {source}"))
}

fn download(url: &str) -> std::result::Result<Vec<u8>, ureq::Error> {
    const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));
    #[expect(deprecated, reason = "zenoh links ring already, and what is fetched is public")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider.into());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(PATIENCE)
        .timeout_connect(PATIENCE)
        .timeout_recv_response(PATIENCE.map(|time| 6 * time))
        .timeout_recv_body(Some(Duration::from_secs(1800)));
    let body = config.build().new_agent().get(url).call()?.into_body();
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}");
    let bar = (body.content_length().map_or_else(ProgressBar::hidden, ProgressBar::new))
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    let mut bytes = Vec::new();
    let limited = body.into_with_config().limit(files::MAX_FILE_BYTES).reader();
    std::io::copy(&mut bar.wrap_read(limited), &mut bytes)?;
    Ok(bytes)
}

/// The file appears whole or not at all, and whoever may enter its folder can read it.
fn replace(target: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().set_permissions(std::fs::Permissions::from_mode(0o644))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(target).map(drop)?)
}
