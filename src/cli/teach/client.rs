//! Speaking to a daemon's keys.

use std::path::PathBuf;
use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use evaps_daemon::Config;
use evaps_robot::bus::{self, RobotName, Session, ZenohSettings};
use evaps_robot::sensing::{Command, InputKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

/// Beyond a synthesis's own deadline: the daemon may have steps to mask, or other jobs, first.
const PATIENCE: Duration = Duration::from_secs(60);

/// The flags that say where a daemon is.
#[derive(clap::Args)]
pub struct Target {
    /// The daemon's config, for its robot's name, endpoint and credentials
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The robot's name [default: the config's, or r1]
    #[arg(long, global = true, value_name = "NAME")]
    robot: Option<RobotName>,
    /// The daemon's or its router's endpoint [default: the config's, or tcp/127.0.0.1:7450]
    #[arg(long, global = true, value_name = "ENDPOINT")]
    connect: Vec<String>,
}

impl Target {
    pub fn connect(&self) -> Result<Client> {
        let config = self.config.as_deref().map(Config::load).transpose()?;
        let robot = self.robot.as_ref().or(config.as_ref().map(|config| &config.robot));
        let robot = robot.cloned().map_or_else(|| "r1".parse(), Ok)?;
        let zenoh = config.map_or_else(ZenohSettings::default, |config| config.zenoh);
        Ok(Client::new(zenoh.reach_daemon(&self.connect)?, robot))
    }
}

pub struct Client {
    session: Session,
    robot: RobotName,
}

impl Client {
    pub fn new(session: Session, robot: RobotName) -> Self {
        Self { session, robot }
    }

    /// The JSON of a `teach` command's reply.
    pub fn ask(&self, command: &Command) -> Result<Vec<u8>> {
        self.send("teach", command, Duration::from_millis(command.deadline_ms.unwrap_or(0)))
    }

    pub fn request<T: DeserializeOwned>(&self, command: &Command) -> Result<T> {
        read(&self.ask(command)?)
    }

    /// Asks another key, whose `work` may take this long.
    pub fn query<T: DeserializeOwned>(
        &self,
        key: &'static str,
        request: &Value,
        work: Duration,
    ) -> Result<T> {
        read(&self.send(key, request, work)?)
    }

    fn send(&self, key: &'static str, request: &impl Serialize, work: Duration) -> Result<Vec<u8>> {
        let reply = bus::ask(
            &self.session,
            &self.robot.key(key),
            bus::json_bytes(request),
            PATIENCE + work,
        );
        reply.map_err(|error| match error.message.starts_with("nothing answers") {
            true => Error::not_found(format!(
                "{error}; start `evaps serve`, and name its config with --config or its robot with --robot"
            )),
            false => error,
        })
    }

    pub fn put(&self, key: InputKey, bytes: Vec<u8>) -> Result<()> {
        let key = self.robot.key(key.name());
        let put = self.session.put(&key, bytes).congestion_control(CongestionControl::Block);
        put.wait().or_fail(ErrorCode::Internal, format_args!("cannot publish on {key}"))
    }
}

fn read<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    text::from_json(json).map_err(|error| Error::internal(error).at("the daemon's reply"))
}
