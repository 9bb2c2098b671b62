//! The page's secret, and the link that carries it.

use std::io::{ErrorKind, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_host::files;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;

use super::Settings;
use crate::Config;

const FILE: &str = "web-secret";
/// 128 bits.
const DIGITS: usize = 32;

/// The stored secret, which is made at the first start. It outlasts a restart, so that an open
/// page recovers by itself.
pub(super) fn secret(state_dir: &Path) -> Result<String> {
    let path = state_dir.join(FILE);
    // A temporary file is its owner's alone, and appears under its name only when it is whole.
    let written = tempfile::NamedTempFile::new_in(state_dir).and_then(|mut file| {
        writeln!(file, "{:0DIGITS$x}", rand::random::<u128>())?;
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(&path).map(drop)?)
    });
    match written {
        Err(error) if error.kind() != ErrorKind::AlreadyExists && !path.exists() => {
            Err(error).or_fail(ErrorCode::Internal, format_args!("cannot write {}", path.display()))
        }
        _ => read(&path),
    }
}

fn read(path: &Path) -> Result<String> {
    let secret = files::read_text(path)?.trim().to_owned();
    if secret.len() < DIGITS || !secret.chars().all(|it| it.is_ascii_alphanumeric()) {
        return Err(Error::bad_input(format!(
            "{}: a secret has {DIGITS} or more letters and digits; delete the file for a new one",
            path.display()
        )));
    }
    Ok(secret)
}

/// Where the page can be opened, the likeliest address first.
pub(super) fn addresses(settings: &Settings, bound: SocketAddr) -> Vec<String> {
    let mut ips = vec![bound.ip()];
    if bound.ip().is_unspecified() {
        let interfaces = pnet_datalink::interfaces().into_iter().filter(|it| it.is_up());
        ips = interfaces.flat_map(|it| it.ips).map(|it| it.ip()).filter(IpAddr::is_ipv4).collect();
        ips.sort_by_key(IpAddr::is_loopback);
    }
    let named = settings.hosts.iter().map(|host| format!("{host}:{}", bound.port()));
    let numbered = ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port()).to_string());
    let scheme = if settings.certificate.is_some() { "https" } else { "http" };
    named.chain(numbered).map(|authority| format!("{scheme}://{authority}/")).collect()
}

/// For a terminal: the links to the page, and a QR code of the first where a phone could open it.
pub fn invitation(config: &Config) -> Result<String> {
    let listen = config.web.listen.ok_or_else(|| {
        Error::bad_input("there is no page; set `listen = \"127.0.0.1:8450\"` under `[web]`")
    })?;
    let mut links = addresses(&config.web, listen);
    if !config.web.needs_secret() {
        return Ok(links.join("\n") + "\n");
    }
    let secret = read(&config.state_dir.join(FILE)).map_err(|error| match error.code {
        ErrorCode::Internal => error,
        code => Error::new(code, format!("{error}; start the daemon, and ask as its user or root")),
    })?;
    links.iter_mut().for_each(|link| *link += &format!("?secret={secret}"));
    let first = links.first().ok_or_else(|| Error::not_found("this machine has no address"))?;
    let code = QrCode::new(first).or_fail(ErrorCode::BadInput, "cannot make a QR code")?;
    // Terminals draw light on dark.
    let mut drawing = code.render::<Dense1x2>();
    let drawing = drawing.dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    Ok(format!("{drawing}\n{}\n", links.join("\n")))
}
