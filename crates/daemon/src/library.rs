//! A skill's stored examples, as today's domain reads them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Example, MAX_STEPS};
use evaps_core::senses::Encode;
use evaps_core::skill::Setup;
use evaps_robot::sensing::{Recorded, Recording, SkillName};
use evaps_vision::document::{ExampleDocument, TaskDocument, ToDocument};
use parking_lot::Mutex;

use crate::service::{Demonstration, Kept};
use crate::store::{Content, Store, StoredExample};

/// The pictures of a task that is written out. Past this, examples have percepts and actions only.
const TASK_PICTURE_BYTES: usize = 48 << 20;
/// The learner reads a recording ten times a second, and each of those counts as a step.
const STEPS_PER_SECOND: f32 = 10.0;

#[derive(Clone)]
pub(crate) struct Library {
    pub store: Arc<Store>,
    pub domain: Arc<Domain>,
    pub setup: Setup,
    pub encoder: Arc<dyn Encode>,
    pub recent: Arc<Recent>,
}

/// The demonstrations that were last asked for. A page asks again at each edit, and reading them,
/// with their pictures, is the slow part.
#[derive(Default)]
pub(crate) struct Recent(Mutex<Option<(Instant, Vec<Demonstration>)>>);

impl Recent {
    const KEPT_FOR: Duration = Duration::from_secs(300);

    pub fn keep_house(&self) {
        self.0.lock().take_if(|(asked, _)| asked.elapsed() > Self::KEPT_FOR);
    }

    fn find(&self, id: u64, time: i64) -> Option<Demonstration> {
        self.0.lock().as_ref()?.1.iter().find(|it| (it.id, it.time) == (id, time)).cloned()
    }
}

/// What a skill is learned from.
#[derive(Default)]
pub(crate) struct Examples {
    pub ids: Vec<u64>,
    pub steps: Vec<ExampleDocument>,
    pub recordings: Vec<Recording>,
    pub warnings: Vec<String>,
}

/// One example in a listing.
pub(crate) struct Listed {
    pub id: u64,
    pub actions: Vec<String>,
    /// How long it was driven for, if it was.
    pub seconds: Option<f32>,
}

impl Library {
    /// Keeps all or none.
    pub fn keep(&self, skill: &SkillName, shown: &[Recorded]) -> Result<Kept> {
        let content = |shown: &Recorded| match &shown.recording {
            Some(recording) => self.content(recording),
            None => Example::Demonstration(shown.demonstration.clone())
                .document(&self.domain)
                .map(Content::Steps),
        };
        let kept = self.add(skill, &shown.iter().map(content).collect::<Result<Vec<_>>>()?)?;
        Ok(Kept {
            warnings: shown.iter().flat_map(|shown| shown.warnings.clone()).collect(),
            ..kept
        })
    }

    pub fn keep_recording(&self, skill: &SkillName, recording: &Recording) -> Result<Kept> {
        self.add(skill, &[self.content(recording)?])
    }

    fn add(&self, skill: &SkillName, contents: &[Content]) -> Result<Kept> {
        let (ids, examples) = self.store.add(skill, contents)?;
        tracing::info!(?ids, "kept example {examples} of {skill}");
        Ok(Kept { ids, examples, warnings: Vec::new() })
    }

    fn content(&self, recording: &Recording) -> Result<Content> {
        let steps = match self.domain.auto {
            true => (recording.duration().as_secs_f32() * STEPS_PER_SECOND) as usize,
            false => recording.actions(&self.domain).len(),
        };
        Ok(Content::Recording(recording.to_bytes()?, steps + 1))
    }

    pub fn examples(&self, skill: &SkillName, picture_bytes: usize) -> Result<Examples> {
        let stored = self.store.examples(skill, picture_bytes)?;
        let mut all = Examples { warnings: stale_warnings(&stored), ..Examples::default() };
        for StoredExample { id, steps, .. } in stored {
            if let Some(steps) = steps {
                all.steps.push(steps);
            } else if let Some(recording) = self.recording(id)? {
                all.recordings.push(recording);
            } else {
                continue;
            }
            all.ids.push(id);
        }
        Ok(all)
    }

    /// Also returns warnings.
    pub fn list(&self, skill: &SkillName) -> Result<(Vec<Listed>, Vec<String>)> {
        let (stored, mut listed) = (self.store.examples(skill, 0)?, Vec::new());
        let warnings = stale_warnings(&stored);
        for StoredExample { id, steps, .. } in stored {
            if let Some(example) = steps {
                let actions = example.steps.into_iter().flatten().filter_map(|step| step.action);
                listed.push(Listed { id, actions: actions.collect(), seconds: None });
            } else if let Some(recording) = self.recording(id)? {
                let actions = recording.actions(&self.domain).into_iter();
                let actions = actions.map(|it| self.domain.action_name(it).to_owned()).collect();
                listed.push(Listed {
                    id,
                    actions,
                    seconds: Some(recording.duration().as_secs_f32()),
                });
            }
        }
        Ok((listed, warnings))
    }

    /// The examples that were driven.
    pub fn demonstrations(&self, skill: &SkillName) -> Result<Vec<Demonstration>> {
        let stored = self.store.examples(skill, 0)?.into_iter().filter(|it| it.steps.is_none());
        let read = |StoredExample { id, time, .. }| {
            if let Some(known) = self.recent.find(id, time) {
                return Ok(Some(known));
            }
            let log = self.recording(id)?.map(|it| it.drive_log(&self.domain, &self.setup));
            Ok(log.map(|log| Demonstration { id, time, log: log.seen_through(&self.encoder) }))
        };
        let all = stored.map(read).filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        *self.recent.0.lock() = Some((Instant::now(), all.clone()));
        Ok(all)
    }

    pub fn task(&self, skill: &SkillName) -> Result<TaskDocument> {
        let stored = self.store.examples(skill, TASK_PICTURE_BYTES)?;
        let in_steps: usize = stored.iter().flat_map(|it| &it.steps).map(picture_bytes).sum();
        let (mut examples, mut steps) = (Vec::new(), 0);
        let mut left = TASK_PICTURE_BYTES.saturating_sub(in_steps);
        for stored in stored {
            let example = match stored.steps {
                Some(example) => example,
                None => match self.recording(stored.id)? {
                    Some(recording) => {
                        self.steps_of(&recording, &mut left).map_err(|error| error.at(skill))?
                    }
                    None => continue,
                },
            };
            // A domain with shorter steps makes more of them.
            steps += example.steps.as_ref().map_or(0, Vec::len);
            if steps > MAX_STEPS {
                let limit =
                    format!("{skill} is over a task's limit of {MAX_STEPS} steps; remove examples");
                return Err(Error::too_large(limit));
            }
            examples.push(example);
        }
        if examples.is_empty() {
            let remedy = "show one between `begin` and `end`";
            return Err(Error::not_found(format!("{skill} has no example; {remedy}")));
        }
        Ok(TaskDocument { id: Some(skill.as_str().into()), ..TaskDocument::new(examples) })
    }

    /// With its pictures, while there are bytes `left` for them.
    fn steps_of(&self, recording: &Recording, left: &mut usize) -> Result<ExampleDocument> {
        if self.domain.auto {
            return Err(Error::bad_input(
                "a task holds steps, and driving has none under `auto`; `synthesize` learns from \
                 it, and `evaps store backup` copies it",
            ));
        }
        let shown = Example::Demonstration(recording.demonstration(&self.domain)?.demonstration);
        if *left > 0 {
            let whole = shown.document(&self.domain)?;
            *left = left.saturating_sub(picture_bytes(&whole));
            if *left > 0 {
                return Ok(whole);
            }
        }
        without_pictures(shown).document(&self.domain)
    }

    /// `None` if it has been removed meanwhile.
    fn recording(&self, id: u64) -> Result<Option<Recording>> {
        let read = self.store.recording(id)?.map(|bytes| Recording::from_bytes(&bytes));
        read.transpose().map_err(|error| error.at(format_args!("the example with id {id}")))
    }
}

pub(crate) fn without_pictures(mut example: Example) -> Example {
    if let Example::Demonstration(shown) = &mut example {
        let seen = shown.steps.iter_mut().map(|(seen, _)| seen).chain([&mut shown.end]);
        seen.for_each(|seen| (seen.camera, seen.depth, seen.map) = (None, None, None));
    }
    example
}

fn picture_bytes(example: &ExampleDocument) -> usize {
    let pictures = example.steps.iter().flatten().flat_map(|it| [&it.camera, &it.depth, &it.map]);
    pictures.flatten().map(String::len).sum()
}

fn stale_warnings(examples: &[StoredExample]) -> Vec<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    examples.iter().flat_map(|it| &it.stale).for_each(|name| *counts.entry(name).or_default() += 1);
    let warning = |(name, count)| {
        format!(
            "{name:?} is new to the domain, or has another rule, since {count} of the examples were \
             taught; they have no recording to read it from again, so teach them anew"
        )
    };
    counts.into_iter().map(warning).collect()
}
