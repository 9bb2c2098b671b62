//! Cutting bags into demonstrations.
//!
//! `teach` commands in a bag mark where each begins and ends. With none, a long rest ends one, and
//! so does the end of the bag.

mod reader;
mod survey;
mod timeline;

use std::path::Path;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Example, MAX_EXAMPLES, MAX_STEPS};
use evaps_core::skill::Setup;
use evaps_vision::privacy::Gate;
pub use survey::Survey;
pub use timeline::{Message, Route, Timeline};

use super::{Recorded, Recorder, SkillName};

/// The steps of a task that keep their pictures.
const PICTURED_STEPS: usize = 4 * Recorder::PICTURED_STEPS;
const MAX_WARNINGS: usize = 100;
/// Of all the recordings together.
const MAX_BYTES: usize = 1 << 30;

/// The demonstrations in some bags, and what there is to say about them.
#[derive(Debug, Default)]
pub struct Lessons {
    /// Their warnings have been moved to `warnings`.
    pub shown: Vec<Recorded>,
    /// For each demonstration, its bag and its time there.
    pub origins: Vec<String>,
    pub warnings: Vec<String>,
    skill: Option<SkillName>,
    spent: Spent,
}

#[derive(Clone, Copy, Debug, Default)]
struct Spent {
    steps: usize,
    pictures: usize,
    bytes: usize,
}

/// How to read a bag.
#[derive(Clone, Copy)]
pub struct Choices<'a> {
    pub domain: &'a Arc<Domain>,
    /// What the user has said of the robot. The rest is found in the bag.
    pub setup: &'a Setup,
    /// Demonstrations that are marked as another skill are left out.
    pub skill: Option<&'a SkillName>,
}

impl Lessons {
    pub fn read(paths: &[impl AsRef<Path>], choices: Choices<'_>, gate: &mut Gate) -> Result<Self> {
        let mut lessons = Self::default();
        for path in paths.iter().map(AsRef::as_ref) {
            lessons.add(path, &Survey::take(path)?, choices, gate)?;
        }
        Ok(lessons)
    }

    /// Reads one more bag, of which `survey` was taken.
    pub fn add(
        &mut self,
        path: &Path,
        survey: &Survey,
        choices: Choices<'_>,
        gate: &mut Gate,
    ) -> Result<()> {
        reader::read(self, path, survey, choices, gate).map_err(|error| {
            let is_named = error.message.contains(&*path.to_string_lossy());
            if is_named { error } else { error.at(path.display()) }
        })
    }

    /// Each demonstration as its steps.
    pub fn examples(&self) -> Vec<Example> {
        self.shown.iter().map(|shown| Example::Demonstration(shown.demonstration.clone())).collect()
    }

    fn pictures_left(&self) -> usize {
        PICTURED_STEPS.saturating_sub(self.spent.pictures).min(Recorder::PICTURED_STEPS)
    }

    fn keep(&mut self, mut recorded: Recorded, place: String) -> Result<()> {
        let (steps, recording) =
            (recorded.demonstration.steps.len() + 1, recorded.recording.as_ref());
        self.spent.steps += steps;
        self.spent.pictures += steps.max(recording.map_or(0, |it| it.frames.len() / 2));
        self.spent.bytes += recording.map_or(0, |recording| recording.bytes());
        if self.shown.len() == MAX_EXAMPLES
            || self.spent.steps > MAX_STEPS
            || self.spent.bytes > MAX_BYTES
        {
            return Err(Error::too_large(format!(
                "a task is limited to {MAX_EXAMPLES} examples, {MAX_STEPS} steps and {} GiB of \
                 readings; name fewer recordings",
                MAX_BYTES >> 30
            )));
        }
        for warning in std::mem::take(&mut recorded.warnings) {
            // What is said of the robot is said of each of its demonstrations.
            if !self.warnings.iter().any(|earlier| earlier.ends_with(&format!(" s: {warning}"))) {
                self.warn(format!("{place}: {warning}"));
            }
        }
        self.shown.push(recorded);
        self.origins.push(place);
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            0..MAX_WARNINGS => self.warnings.push(warning),
            MAX_WARNINGS => self.warnings.push("further warnings are left out".to_owned()),
            _ => {}
        }
    }
}
