//! The simulated rover's room, which `make playground` shows on the page.

use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::bus::{Key, Session};
use serde_json::Value;
use zenoh::Wait;

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Playground {
    session: Session,
    prefix: String,
}

impl Playground {
    pub fn new(session: &Session, prefix: &Key) -> Self {
        Self { session: session.clone(), prefix: prefix.to_string() }
    }

    /// Every query is answered with the playground's state.
    pub fn ask(&self, name: &str, request: &Value) -> Result<Value> {
        let query = self.session.get(format!("{}/{name}", self.prefix));
        let replies = query.payload(request.to_string()).timeout(PATIENCE).wait();
        let reply = replies.ok().and_then(|replies| replies.recv().ok()?.into_result().ok());
        let reply = reply.ok_or_else(|| Error::world("the simulated rover does not answer"))?;
        let state: Value = serde_json::from_slice(&reply.payload().to_bytes())
            .or_fail(ErrorCode::World, "the simulated rover's answer")?;
        match state["error"]["message"].as_str() {
            Some(message) => Err(Error::bad_input(message)),
            None => Ok(state),
        }
    }

    /// Ends a drive by the playground's scripted person. It does not wait for the answer.
    pub fn halt(&self) {
        if let Err(error) = self.session.get(format!("{}/halt", self.prefix)).callback(drop).wait()
        {
            tracing::debug!("cannot halt the playground: {error}");
        }
    }
}
