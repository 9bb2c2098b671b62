//! A result, and where it came from.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bus::Robot;
use crate::sensing::Skill;
use crate::synthesis::{ResultDocument, Stop};
use crate::wire::Stamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub result: ResultDocument,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<Skill>,
    /// The networks that took part.
    pub bundle: Option<String>,
    /// The release of evaps.
    pub version: String,
    /// Seconds since 1970.
    pub time: i64,
    /// The daemon that did the work, if it was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assisted_by: Option<Robot>,
    /// Why the program will not outlast a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_stored: Option<String>,
}

impl Answer {
    pub(super) fn new(result: ResultDocument, bundle: Option<String>) -> Self {
        Self {
            result,
            bundle,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            time: Stamp::now().sec.into(),
            skill: None,
            assisted_by: None,
            not_stored: None,
        }
    }

    /// For a job that was cancelled before it had found anything.
    pub(super) fn cancelled(id: Option<Value>) -> Self {
        let result = ResultDocument::empty(id, Stop::Cancelled);
        Self::new(result, None)
    }
}
