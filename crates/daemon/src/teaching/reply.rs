//! The answer to a `teach` command, as the daemon writes it and `evaps teach` reads it.

use evaps_core::error::Result;
use evaps_robot::sensing::{Reading, SkillName};
use evaps_vision::document::TaskDocument;
use serde::{Deserialize, Serialize};

use crate::Answer;

/// Takes a command's outcome to whoever gave the command.
pub type Responder = Box<dyn FnOnce(Result<Response>) + Send>;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Reply(Reply),
    Task(TaskDocument),
    Result(Answer),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub format: u32,
    /// How many the skill has now; with no skill, how many all have.
    pub examples: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For `list` with no skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<Taught>>,
    /// For `list` with a skill: each example's actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shown: Option<Vec<Vec<String>>>,
    /// For `list` with a skill, and for the `end` of a client with a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<u64>>,
    /// For `list` with a skill under `auto`: how long each example was driven for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<Vec<Option<f32>>>,
    /// For `percepts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percepts: Option<Vec<Reading>>,
    /// For `percepts`, while a demonstration is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open: Option<Lesson>,
}

impl Reply {
    pub(super) fn new(examples: usize) -> Self {
        Self { format: 1, examples, ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Taught {
    pub skill: String,
    pub examples: usize,
}

/// The demonstration that is being recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    pub skill: SkillName,
    pub actions: Vec<String>,
    /// Its owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// Under `auto`, how long it has lasted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f32>,
    /// Why it will not be kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}
