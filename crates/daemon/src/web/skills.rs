//! A skill as the page reads it, edits it and downloads it.

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_core::learn;
use evaps_core::senses::DriveLog;
use evaps_render::view::{Map, SkillView};
use evaps_render::{Form, export};
use evaps_robot::sensing::SkillName;
use serde::{Deserialize, Serialize};

use super::Front;
use super::edit::Edit;
use crate::service::{Demonstration, Version};

/// `Skill` in the page's `types.js`.
#[derive(Serialize)]
pub(super) struct SkillDocument {
    name: String,
    versions: Vec<Version>,
    /// The number of the version in `view`.
    shown: Option<u64>,
    view: Option<SkillView>,
    /// In the order of the view's.
    demonstrations: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    id: u64,
    seconds: f32,
    is_correction: bool,
    /// Only where there is no view to hold it.
    map: Option<Map>,
}

/// A skill's text that is not stored yet, and one more change to it.
#[derive(Deserialize)]
pub(super) struct Draft {
    skill: SkillName,
    text: String,
    edit: Option<Edit>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Skill,
    Python,
    BehaviorTree,
    Nav2,
}

impl Front {
    pub fn version(&self, skill: &SkillName, number: u64) -> Result<Version> {
        let found = self.service.versions(skill)?.into_iter().find(|it| it.number == number);
        found.ok_or_else(|| Error::not_found(format!("{skill} has no version {number}")))
    }

    /// A skill that nothing has been kept for yet is empty.
    pub fn skill_document(&self, skill: &SkillName, number: Option<u64>) -> Result<SkillDocument> {
        let versions = or_empty(self.service.versions(skill))?;
        let demonstrations = or_empty(self.service.demonstrations(skill))?;
        let shown = versions.iter().find(|it| Some(it.number) == number).or(versions.last());
        let parsed = shown.map(|version| self.service.parse_skill(&version.text)).transpose()?;
        let view = parsed.map(|parsed| SkillView::replayed(&parsed, &logs(&demonstrations)));
        let entries = demonstrations.iter().map(|Demonstration { id, log, .. }| Entry {
            id: *id,
            seconds: log.ticks.last().map_or(0.0, |tick| tick.time),
            is_correction: log.takeover.is_some(),
            map: view.is_none().then(|| Map::new(log)),
        });
        let (shown, demonstrations) = (shown.map(|it| it.number), entries.collect());
        Ok(SkillDocument { name: skill.as_str().to_owned(), versions, shown, view, demonstrations })
    }

    pub fn preview(&self, draft: &Draft) -> Result<SkillView> {
        let mut skill = self.service.parse_skill(&draft.text)?;
        if let Some(edit) = &draft.edit {
            skill = self.service.parse_skill(&edit.apply(skill)?)?;
        }
        let drives = logs(&or_empty(self.service.demonstrations(&draft.skill))?);
        let replays = learn::replay(&skill, &drives);
        // An edit that makes the demonstrations fit lifts the learner's mark.
        skill.unverified &= drives.is_empty() || !learn::is_verified(&replays);
        Ok(SkillView::new(&skill, &drives, &replays))
    }

    pub fn export(&self, name: &SkillName, number: u64, format: Format) -> Result<String> {
        let text = self.version(name, number)?.text;
        let form = match format {
            Format::Skill => return Ok(text),
            Format::Python => Form::Python,
            Format::BehaviorTree => Form::Tree,
            Format::Nav2 => Form::Nav2,
        };
        Ok(export(&self.service.parse_skill(&text)?, form, name.as_str(), None)?.text)
    }
}

fn logs(demonstrations: &[Demonstration]) -> Vec<DriveLog> {
    demonstrations.iter().map(|demonstration| demonstration.log.clone()).collect()
}

fn or_empty<T>(found: Result<Vec<T>>) -> Result<Vec<T>> {
    found.or_else(
        |error| if error.code == ErrorCode::NotFound { Ok(Vec::new()) } else { Err(error) },
    )
}
