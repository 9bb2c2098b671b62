//! A world's requests and replies.

use std::collections::BTreeMap;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_wire::Stamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize)]
pub(super) struct Request<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<&'a str>,
    /// Left out, all are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pictures: Option<Wanted<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Wanted<'a> {
    All(bool),
    Some(&'a [&'static str]),
}

/// Fields that we do not know are ignored: worlds are written by others.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub episode: Value,
    pub stamp: Stamp,
    pub percepts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    #[serde(default)]
    pub state: Option<BTreeMap<String, f64>>,
    #[serde(default)]
    pub pictures: Option<Vec<String>>,
    #[serde(default)]
    pub deterministic: Option<bool>,
}

/// The failure reply, with any code.
#[derive(Deserialize)]
struct Failure {
    error: Refusal,
}

#[derive(Deserialize)]
pub(super) struct Refusal {
    #[serde(default)]
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub fn blames_request(&self) -> bool {
        matches!(self.code.as_str(), "bad_input" | "too_large")
    }
}

/// What a reply says was seen, read as a remote world reads it. For the fuzzer.
pub fn read_world_reply(bytes: &[u8], domain: &Domain) -> Result<Observation> {
    match Answer::parse(bytes)? {
        Answer::Done(reply) => reply.observation(domain),
        Answer::Refused(refusal) => Err(Error::world(refusal.message)),
    }
}

/// What a world may say within the protocol.
pub(super) enum Answer {
    Done(Reply),
    Refused(Refusal),
}

impl Answer {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if let Ok(reply) = serde_json::from_slice(bytes) {
            return Ok(Self::Done(reply));
        }
        // Only a reply that is not plain pays for the reader that names the field.
        match evaps_core::text::from_json::<Failure>(bytes) {
            Ok(failure) => Ok(Self::Refused(failure.error)),
            Err(_) => evaps_core::text::from_json(bytes).map(Self::Done),
        }
    }
}

impl Reply {
    /// All but the pictures.
    pub fn observation(&self, domain: &Domain) -> Result<Observation> {
        let in_domain = |error: Error| error.at(format_args!("in the domain {:?}", domain.name));
        let mut percepts = domain.percepts_from(&self.percepts).map_err(in_domain)?;
        for name in &self.unknown {
            percepts = percepts.with_unknown(domain.percept(name).map_err(in_domain)?);
        }
        let state = self.state.as_ref().map(|named| domain.state_from(named)).transpose()?;
        Ok(Observation { percepts, state: state.unwrap_or_default(), ..Observation::default() })
    }
}
