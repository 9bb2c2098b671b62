//! One request to a world and its reply, with every way in which the reply can fail to come.

use std::time::{Duration, Instant};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use flume::RecvTimeoutError;
use zenoh::bytes::Encoding;
use zenoh::key_expr::KeyExpr;
use zenoh::query::ConsolidationMode;
use zenoh::{Session, Wait};

use super::messages::{Answer, Refusal, Request};
use crate::bus::{Key, json_bytes};

/// How long a reset or a step may take, unless the user says otherwise.
pub const WORLD_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a world may take to appear. Longer than a session's pause between attempts to connect.
const ARRIVAL: Duration = Duration::from_millis(1500);
const SLICE: Duration = Duration::from_millis(50);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) struct Link {
    session: Session,
    reset: KeyExpr<'static>,
    step: KeyExpr<'static>,
    pub timeout: Duration,
    pub give_up: Box<dyn Fn() -> bool + Send>,
}

impl Link {
    pub fn new(session: &Session, key: &Key) -> Self {
        Self {
            session: session.clone(),
            reset: key.join("reset"),
            step: key.join("step"),
            timeout: WORLD_TIMEOUT,
            give_up: Box::new(|| false),
        }
    }

    pub fn call(&self, request: &Request<'_>) -> Result<Answer> {
        let (start, is_reset) = (Instant::now(), request.scene.is_some());
        let key = if is_reset { &self.reset } else { &self.step };
        loop {
            if let Some(reply) = self.send(key, request)? {
                return Ok(reply);
            }
            // A step is never sent twice: the first may have moved the robot.
            if !is_reset {
                return Err(Error::world("it went away in the middle of a trial; start it again"));
            }
            if start.elapsed() > ARRIVAL || (self.give_up)() {
                return Err(Error::world(format!(
                    "nothing answers on {key}; start the world, and check its key and endpoint"
                )));
            }
            std::thread::sleep(SLICE);
        }
    }

    /// `None` if the query ended with no reply.
    fn send(&self, key: &KeyExpr<'_>, request: &Request<'_>) -> Result<Option<Answer>> {
        let (sender, replies) = flume::bounded(1);
        let query =
            self.session.get(key).payload(json_bytes(request)).encoding(Encoding::APPLICATION_JSON);
        // Unconsolidated, the reply arrives even while the world still holds the query.
        let query = query.consolidation(ConsolidationMode::None).express(true);
        let query = query
            .timeout(self.timeout + ARRIVAL)
            .callback(move |reply| drop(sender.try_send(reply)));
        query.wait().or_fail(ErrorCode::World, key)?;
        let start = Instant::now();
        let reply = loop {
            match replies.recv_timeout(SLICE) {
                Ok(reply) => break reply,
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) if start.elapsed() >= self.timeout => {
                    return Err(Error::world(format!(
                        "no reply on {key} within {} ms; if it is just slow, raise `world_timeout_ms`",
                        self.timeout.as_millis()
                    )));
                }
                Err(RecvTimeoutError::Timeout) if (self.give_up)() => {
                    return Err(Error::world(format!(
                        "no reply on {key} in the time that was left"
                    )));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        let payload =
            reply.result().map_or_else(|failure| failure.payload(), |sample| sample.payload());
        if payload.len() > MAX_REPLY_BYTES {
            return Err(Error::world(format!("the reply on {key} is over the limit of 1 MiB")));
        }
        let bytes = payload.to_bytes();
        match Answer::parse(&bytes) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(_) if reply.result().is_err() => {
                let message = String::from_utf8_lossy(&bytes).into_owned();
                Ok(Some(Answer::Refused(Refusal { code: String::new(), message })))
            }
            Err(cause) => {
                Err(Error::world(format!("the reply on {key} breaks the protocol: {cause}")))
            }
        }
    }
}
