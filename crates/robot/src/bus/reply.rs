//! Queries and their replies, in JSON.

use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use serde::{Deserialize, Serialize};
use zenoh::bytes::Encoding;
use zenoh::key_expr::KeyExpr;
use zenoh::query::{ConsolidationMode, Query};
use zenoh::{Session, Wait};

/// The failure reply. It travels as an ordinary reply, so that every client reads it alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub format: u32,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { format: 1, error }
    }
}

/// The JSON of a value, or of the failure to write it.
pub fn json_bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value)
        .unwrap_or_else(|cause| json_bytes(&Failure::from(Error::internal(cause))))
}

/// Replies under the queryable's own `key`, which tells the answers to a wildcard query apart.
pub fn answer(query: &Query, key: &KeyExpr<'_>, json: Vec<u8>) {
    let reply = query.reply(key, json).encoding(Encoding::APPLICATION_JSON).express(true);
    if let Err(error) = reply.wait() {
        tracing::debug!("cannot reply on {key}: {error}");
    }
}

/// Sends the failure reply.
pub fn refuse(query: &Query, key: &KeyExpr<'_>, error: Error) {
    answer(query, key, json_bytes(&Failure::from(error)));
}

/// Sends one query and returns the first reply. A failure reply becomes the error.
pub fn ask(
    session: &Session,
    key: &KeyExpr<'_>,
    json: Vec<u8>,
    timeout: Duration,
) -> Result<Vec<u8>> {
    let query = session.get(key).payload(json).encoding(Encoding::APPLICATION_JSON);
    let replies = query.consolidation(ConsolidationMode::None).timeout(timeout).wait();
    let Ok(reply) = replies.or_fail(ErrorCode::Internal, key)?.recv() else {
        return Err(Error::not_found(format!("nothing answers on {key}")));
    };
    let sample = reply.into_result().map_err(|failure| {
        let said = String::from_utf8_lossy(&failure.payload().to_bytes()).into_owned();
        Error::not_found(format!("no answer on {key}: {said}"))
    })?;
    let bytes = sample.payload().to_bytes().into_owned();
    serde_json::from_slice::<Failure>(&bytes).map_or(Ok(bytes), |failure| Err(failure.error))
}
