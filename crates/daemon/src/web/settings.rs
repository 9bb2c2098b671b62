//! `[web]` in the config.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, Result};
use evaps_robot::bus::Key;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// There is no page without it.
    pub listen: Option<SocketAddr>,
    /// The host names under which the page may be opened, besides addresses and `localhost`.
    pub hosts: Vec<String>,
    /// PEM files, for TLS.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Metres a second at full stick.
    pub speed: f32,
    /// Degrees a second at full stick.
    pub turn_speed: f32,
    pub upload_mib: u64,
    /// Where a simulated rover serves its room.
    pub playground: Option<Key>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: None,
            hosts: Vec::new(),
            certificate: None,
            key: None,
            speed: 0.3,
            turn_speed: 45.0,
            upload_mib: 512,
            playground: None,
        }
    }
}

impl Settings {
    /// Whether anyone but this machine's users could reach the page. A host name on loopback means
    /// a proxy in front of it.
    pub fn needs_secret(&self) -> bool {
        self.listen.is_some_and(|address| !address.ip().is_loopback()) || !self.hosts.is_empty()
    }

    pub(crate) fn anchor(&mut self, folder: &Path) {
        for path in [&mut self.certificate, &mut self.key].into_iter().flatten() {
            *path = folder.join(&path);
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_name = |host: &&String| {
            !host.is_empty()
                && host.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
        };
        let problem = if let Some(host) = self.hosts.iter().find(|host| !is_name(host)) {
            format!("web.hosts: give {host:?} as a bare name, such as \"rover.local\"")
        } else if self.certificate.is_some() != self.key.is_some() {
            "web: give `certificate` and `key` together".to_owned()
        } else if !(0.01..=3.0).contains(&self.speed) {
            "web.speed: give 0.01 to 3 metres a second".to_owned()
        } else if !(1.0..=360.0).contains(&self.turn_speed) {
            "web.turn_speed: give 1 to 360 degrees a second".to_owned()
        } else if !(1..=65_536).contains(&self.upload_mib) {
            "web.upload_mib: give 1 to 65536".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::bad_input(problem))
    }
}
