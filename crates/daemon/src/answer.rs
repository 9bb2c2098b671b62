//! A result, and where it came from.

use evaps_core::synthesis::{ProgramDocument, ResultDocument, Stop};
use evaps_robot::bus::RobotName;
use evaps_robot::sensing::SkillName;
use evaps_wire::Stamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub result: ResultDocument,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillName>,
    /// The number under which the skill's best program is stored, for `approve`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_version: Option<u64>,
    /// The networks that took part.
    pub bundle: Option<String>,
    /// The release of evaps.
    pub version: String,
    /// Seconds since 1970.
    pub time: i64,
    /// The daemon that did the work, if it was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assisted_by: Option<RobotName>,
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
            skill_version: None,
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

/// The skill's file, if the program means nothing without it. One that has the flat form needs
/// only its domain.
pub fn needed_file(program: &ProgramDocument) -> Option<&str> {
    program.file.as_deref().filter(|_| !program.text.starts_with("DEF "))
}
