//! Speaking to a daemon's teaching keys.

use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use evaps_robot::bus::{self, RobotName, Session};
use evaps_robot::sensing::{Command, InputKey};
use serde::de::DeserializeOwned;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

/// Beyond a synthesis's own deadline: the daemon may have steps to mask, or other jobs, first.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    session: Session,
    robot: RobotName,
}

impl Client {
    pub fn new(session: Session, robot: RobotName) -> Self {
        Self { session, robot }
    }

    pub fn ask(&self, command: &Command) -> Result<Vec<u8>> {
        let timeout = PATIENCE + Duration::from_millis(command.deadline_ms.unwrap_or(0));
        let reply =
            bus::ask(&self.session, &self.robot.key("teach"), bus::json_bytes(command), timeout);
        reply.map_err(|error| match error.message.starts_with("nothing answers") {
            true => Error::not_found(format!(
                "{error}; start `evaps serve`, and name its config with --config or its robot with --robot"
            )),
            false => error,
        })
    }

    pub fn request<T: DeserializeOwned>(&self, command: &Command) -> Result<T> {
        text::from_json(&self.ask(command)?)
            .map_err(|error| Error::internal(error).at("the daemon's reply"))
    }

    pub fn put(&self, key: InputKey, bytes: Vec<u8>) -> Result<()> {
        let key = self.robot.key(key.name());
        let put = self.session.put(&key, bytes).congestion_control(CongestionControl::Block);
        put.wait().or_fail(ErrorCode::Internal, format_args!("cannot publish on {key}"))
    }
}
