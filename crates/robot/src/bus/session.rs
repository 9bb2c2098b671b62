//! Opening sessions. None scouts by multicast, and none listens where it was not told to.

use std::path::Path;
use std::time::Duration;

use evaps_core::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zenoh::config::EndPoint;
use zenoh::{Session, Wait};

use super::security::{self, Auth, Permit, Tls};

const DEFAULT_LISTEN: &str = "tcp/127.0.0.1:7450";
/// How long a command tries to reach its endpoint.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Peer,
    /// Reaches everything through one router or peer.
    Client,
    /// Also carries the traffic of others.
    Router,
}

/// The config's `[zenoh]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ZenohSettings {
    #[serde(deserialize_with = "evaps_core::text::choice")]
    pub mode: Mode,
    /// Left out, it is one loopback port, or none for a client.
    pub listen: Option<Vec<String>>,
    pub connect: Vec<String>,
    pub tls: Option<Tls>,
    pub auth: Option<Auth>,
    /// If there are any, whatever none of them permits is denied.
    pub permit: Vec<Permit>,
}

/// Opens a session for a command: it listens nowhere, and fails if it reaches no endpoint.
pub fn connect(endpoints: &[impl AsRef<str>]) -> Result<Session> {
    let connect = endpoints.iter().map(|endpoint| endpoint.as_ref().to_owned()).collect();
    ZenohSettings { connect, ..ZenohSettings::default() }.connect()
}

impl ZenohSettings {
    /// A peer that listens on these endpoints.
    pub fn listening(endpoints: &[impl AsRef<str>]) -> Self {
        let listen = endpoints.iter().map(|endpoint| endpoint.as_ref().to_owned()).collect();
        Self { listen: Some(listen), ..Self::default() }
    }

    pub fn listen_endpoints(&self) -> Vec<String> {
        let default = (self.mode != Mode::Client).then(|| DEFAULT_LISTEN.to_owned());
        self.listen.clone().unwrap_or_else(|| default.into_iter().collect())
    }

    /// Counts the paths of keys and certificates from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        self.tls.iter_mut().for_each(|tls| tls.anchor(folder));
        self.auth.iter_mut().for_each(|auth| auth.anchor(folder));
    }

    /// Refuses what [`Self::open`] would, without touching the network.
    pub fn check(&self) -> Result<()> {
        self.config(None).map(drop)
    }

    /// Opens a session that keeps trying each endpoint, for good. In client mode this returns only
    /// once one has answered.
    pub fn open(&self) -> Result<Session> {
        zenoh::open(self.config(None)?).wait().map_err(|cause| {
            let (endpoints, cause) = (self.listen_endpoints().join(", "), plain(&cause));
            Error::internal(format!(
                "cannot listen on {endpoints}: {cause}; stop what uses it, or change `zenoh.listen`"
            ))
        })
    }

    /// As [`connect`], with these settings' endpoints and credentials.
    pub fn connect(&self) -> Result<Session> {
        if self.connect.is_empty() {
            return Err(Error::bad_input(
                "name an endpoint with --connect, such as tcp/127.0.0.1:7448",
            ));
        }
        // A client is served by routers and peers alike, but keeps only one link.
        let mode = if self.connect.len() == 1 { Mode::Client } else { Mode::Peer };
        let settings = Self { mode, listen: Some(Vec::new()), permit: Vec::new(), ..self.clone() };
        let timeout = (mode == Mode::Client).then_some(CONNECT_TIMEOUT);
        zenoh::open(settings.config(timeout)?).wait().map_err(|_| {
            Error::not_found(format!(
                "cannot connect to {}; check that something listens there, and any credentials",
                self.connect.join(", ")
            ))
        })
    }

    /// A command's session with the daemon of these settings: where it listens, or else its router.
    /// Endpoints that are `named` come first.
    pub fn reach_daemon(&self, named: &[String]) -> Result<Session> {
        self.reach([named, &self.own_endpoint(), &self.connect])
    }

    /// A command's session with what that daemon connects to, or else with the daemon.
    pub fn reach_robot(&self, named: &[String]) -> Result<Session> {
        self.reach([named, &self.connect, &self.own_endpoint()])
    }

    fn reach(&self, choices: [&[String]; 3]) -> Result<Session> {
        let connect = choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or_default();
        Self { connect: connect.to_vec(), ..self.clone() }.connect()
    }

    /// The first endpoint that these settings listen on, as seen from the same machine.
    fn own_endpoint(&self) -> Vec<String> {
        let local =
            |one: &String| one.replace("/0.0.0.0:", "/127.0.0.1:").replace("/[::]:", "/[::1]:");
        self.listen_endpoints().iter().take(1).map(local).collect()
    }

    fn config(&self, connect_timeout: Option<Duration>) -> Result<zenoh::Config> {
        if self.mode == Mode::Client && self.connect.is_empty() {
            return Err(Error::bad_input("zenoh.connect: a client needs its router's endpoint"));
        }
        let listen = self.listen_endpoints();
        let listen = endpoints(&listen).map_err(|error| error.at("zenoh.listen"))?;
        let connect = endpoints(&self.connect)?;
        let mut config = json!({
            "mode": self.mode,
            "listen": {"endpoints": listen},
            "connect": {
                "endpoints": connect,
                "timeout_ms": connect_timeout.map_or(-1, |timeout| timeout.as_millis() as i64),
                "exit_on_failure": connect_timeout.is_some(),
                "retry": {"period_init_ms": 100, "period_max_ms": 1000, "period_increase_factor": 2},
            },
            "scouting": {"multicast": {"enabled": false}},
            "transport": {"link": {"rx": {"max_message_size": MAX_MESSAGE_BYTES}}},
        });
        security::configure(self, &mut config)?;
        zenoh::Config::from_json5(&Value::to_string(&config))
            .map_err(|cause| Error::bad_input(plain(&cause)).at("zenoh"))
    }
}

/// zenoh closes a link that sends more than this at once, so it lies well above the sizes that we
/// refuse with a reply.
const MAX_MESSAGE_BYTES: usize = 320 << 20;

fn endpoints(given: &[String]) -> Result<Vec<&str>> {
    given.iter().map(|endpoint| check_endpoint(endpoint.trim())).collect()
}

fn check_endpoint(text: &str) -> Result<&str> {
    let is_usable = text.parse::<EndPoint>().is_ok_and(|endpoint| {
        let address = endpoint.address();
        let has_port = (address.as_str().rsplit_once(':')).is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
        });
        has_port && ["tcp", "tls"].contains(&endpoint.protocol().as_str())
    });
    if is_usable {
        return Ok(text);
    }
    Err(Error::bad_input(format!(
        "{text:?} is not an endpoint; write tcp/HOST:PORT or tls/HOST:PORT, such as tcp/127.0.0.1:7448"
    )))
}

/// zenoh's message without the places in its source.
fn plain(cause: &zenoh::Error) -> String {
    let text = cause.to_string();
    let end = text.find(" at /").unwrap_or(text.len());
    text[..end].to_owned()
}
