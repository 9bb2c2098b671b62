//! The commands of the `teach` key, which also mark the demonstrations in a recording.

use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, TaskOptions};
use evaps_core::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::text_of;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Begin,
    End,
    Discard,
    Synthesize,
    #[default]
    List,
    Remove,
    Task,
    Percepts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `command` and `skill`")]
pub struct Command {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    pub command: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillName>,
    /// A client that names itself owns the demonstration that it begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// For `end`: how many steps were sent. With any other number, the demonstration is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// For `remove`: which example, by the id that it keeps for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example_id: Option<u64>,
    /// For `remove`: which example, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<usize>,
    /// For `remove`: every example of the skill.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    // The rest is for `synthesize`, as in a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerate: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub perceive: Option<bool>,
}

impl Command {
    pub fn new(command: Verb, skill: Option<&SkillName>) -> Self {
        Self { command, skill: skill.cloned(), ..Self::default() }
    }

    /// Reads JSON, or the short form for `ros2 topic pub`: the command, then the skill.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text_of(bytes)?;
        let text = text.trim();
        if text.starts_with(char::is_alphabetic) {
            let (verb, skill) = text.split_once(char::is_whitespace).unzip();
            let verb = Value::from(verb.unwrap_or(text).to_lowercase());
            let skill = skill.map(str::parse).transpose()?;
            return Ok(Self::new(
                Verb::deserialize(verb).map_err(Error::bad_input)?,
                skill.as_ref(),
            ));
        }
        let command: Self = text::from_json(text.as_bytes())?;
        text::check_format("command", command.format.unwrap_or(1), 1)?;
        command.options().check()?;
        Ok(command)
    }

    pub fn options(&self) -> TaskOptions {
        let &Self { top, budget, deadline_ms, engine, tolerate, explain, perceive, .. } = self;
        TaskOptions { top, budget, deadline_ms, engine, tolerate, explain, perceive }
    }
}

/// Reads the `action` key's message: a name, bare or as a JSON string.
pub fn action_name(bytes: &[u8]) -> Result<String> {
    let text = text_of(bytes)?;
    Ok(serde_json::from_str(&text).unwrap_or_else(|_| text.into_owned()))
}

/// A skill's name, in the form in which names are compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SkillName(String);

impl SkillName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for SkillName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = text::fold(name);
        if name.is_empty() || name.len() > 200 || name.contains(char::is_control) {
            return Err(Error::bad_input("give the skill a name of 1 to 200 printable bytes"));
        }
        Ok(Self(name))
    }
}

impl TryFrom<String> for SkillName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl std::fmt::Display for SkillName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?}", self.0)
    }
}
