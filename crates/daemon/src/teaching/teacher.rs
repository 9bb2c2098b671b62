//! The `teach` commands.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::Example;
use evaps_robot::sensing::{Command, Recorded, Recorder, SkillName, Verb};
use evaps_vision::document::{TaskDocument, ToDocument};
use evaps_vision::privacy::Gate;

use super::reply::{Lesson, Reply, Taught};
use crate::store::{Content, Store, Which};

/// The pictures of a task that is written out. Past this, examples have percepts and actions only.
const TASK_PICTURE_BYTES: usize = 48 << 20;

pub(super) enum Effect {
    Reply(Reply),
    Task(TaskDocument),
    /// The answer is this skill's program.
    Synthesize(SkillName),
}

pub(super) struct Teacher {
    pub recorder: Recorder,
    pub gate: Gate,
    pub domain: Arc<Domain>,
    store: Arc<Store>,
    /// The skill that was last begun, which a command that names none is about.
    current: Option<SkillName>,
    /// A demonstration that the disk refused, kept so that `end` can be tried again.
    unsaved: Option<Recorded>,
}

impl Teacher {
    pub(super) fn new(domain: Arc<Domain>, store: Arc<Store>, gate: Gate) -> Self {
        let recorder = Recorder::new(domain.clone(), Default::default());
        Self { recorder, gate, domain, store, current: None, unsaved: None }
    }

    pub(super) fn obey(&mut self, now: Duration, command: &Command) -> Result<Effect> {
        let named = command.skill.as_ref();
        let reply = match command.command {
            Verb::Begin => self.begin(now, self.skill(named)?)?,
            Verb::End => self.end(now, &self.open_skill(named)?)?,
            Verb::Discard => self.discard(&self.open_skill(named)?)?,
            Verb::List => self.list(named)?,
            Verb::Remove => self.remove(command)?,
            Verb::Percepts => self.percepts(named)?,
            Verb::Task => return Ok(Effect::Task(self.task(&self.skill(named)?)?)),
            Verb::Synthesize => return Ok(Effect::Synthesize(self.skill(named)?)),
        };
        Ok(Effect::Reply(reply))
    }

    /// The skill of the demonstration that is neither on disk nor discarded.
    pub(super) fn open(&self) -> Option<&SkillName> {
        self.current.as_ref().filter(|_| self.recorder.is_open() || self.unsaved.is_some())
    }

    fn skill(&self, named: Option<&SkillName>) -> Result<SkillName> {
        let unnamed = || Error::bad_input("`skill` is missing; name the skill");
        named.or(self.current.as_ref()).cloned().ok_or_else(unnamed)
    }

    fn open_skill(&self, named: Option<&SkillName>) -> Result<SkillName> {
        match (self.open(), self.skill(named)?) {
            (Some(open), named) if *open != named => Err(Error::bad_input(format!(
                "the open demonstration is of {open}, not {named}; name that skill, or none"
            ))),
            (_, named) => Ok(named),
        }
    }

    fn begin(&mut self, now: Duration, skill: SkillName) -> Result<Reply> {
        let mut reply = Reply::new(self.store.ids(&skill)?.len());
        if let Some(open) = self.open() {
            let warning =
                format!("the open demonstration of {open} had no `end`, and was discarded");
            reply.warnings.push(warning);
        }
        self.recorder.begin(now, Recorder::PICTURED_STEPS);
        (self.current, self.unsaved) = (Some(skill), None);
        Ok(reply)
    }

    fn end(&mut self, now: Duration, skill: &SkillName) -> Result<Reply> {
        let recorded = match self.unsaved.take() {
            Some(recorded) => recorded,
            None => self.recorder.end(now, &mut self.gate)?,
        };
        let example =
            Example::Demonstration(recorded.demonstration.clone()).document(&self.domain)?;
        let examples = match self.store.add(skill, &[Content::Steps(example)]) {
            Ok((_, examples)) => examples,
            Err(error) => {
                self.unsaved = Some(recorded);
                let message = format!("{error}; the demonstration waits for another `end`");
                return Err(Error::new(error.code, message));
            }
        };
        let steps = recorded.demonstration.steps.len();
        tracing::info!(steps, "kept example {examples} of {skill}");
        Ok(Reply { warnings: recorded.warnings, ..Reply::new(examples) })
    }

    fn discard(&mut self, skill: &SkillName) -> Result<Reply> {
        let mut reply = Reply::new(self.store.ids(skill)?.len());
        if self.open().is_none() {
            reply
                .warnings
                .push("no demonstration was open; `remove` takes away a kept one".to_owned());
        }
        self.recorder.discard();
        self.unsaved = None;
        Ok(reply)
    }

    fn list(&self, skill: Option<&SkillName>) -> Result<Reply> {
        if let Some(skill) = skill {
            let examples = self.store.steps(skill, 0)?;
            let count = examples.len();
            let shown = examples.into_iter().map(|example| {
                example.steps.into_iter().flatten().filter_map(|step| step.action).collect()
            });
            return Ok(Reply { shown: Some(shown.collect()), ..Reply::new(count) });
        }
        let skills = self.store.skills()?.into_iter();
        let skills = skills.filter(|skill| skill.examples > 0);
        let skills =
            skills.map(|it| Taught { skill: it.name.as_str().to_owned(), examples: it.examples });
        let skills: Vec<_> = skills.collect();
        let examples = skills.iter().map(|taught| taught.examples).sum();
        Ok(Reply { skills: Some(skills), ..Reply::new(examples) })
    }

    fn remove(&self, command: &Command) -> Result<Reply> {
        let Some(skill) =
            command.skill.as_ref().filter(|_| command.example.is_some() != command.all)
        else {
            return Err(Error::bad_input(
                "give `skill`, and either `example` with its number or `\"all\": true`",
            ));
        };
        self.store
            .remove(skill, command.example.map_or(Which::All, Which::Position))
            .map(Reply::new)
    }

    fn percepts(&self, named: Option<&SkillName>) -> Result<Reply> {
        let examples =
            self.skill(named).map_or(Ok(Vec::new()), |skill| self.store.ids(&skill))?.len();
        let actions = self.recorder.actions().into_iter().flatten();
        let open = self.open().map(|skill| Lesson {
            skill: skill.clone(),
            actions: actions.map(|action| self.domain.action_name(action).to_owned()).collect(),
            fault: self.recorder.spoiled().map(Error::to_string),
        });
        Ok(Reply { percepts: Some(self.recorder.readings()), open, ..Reply::new(examples) })
    }

    fn task(&self, skill: &SkillName) -> Result<TaskDocument> {
        let examples = self.store.steps(skill, TASK_PICTURE_BYTES)?;
        if examples.is_empty() {
            let remedy = "show one between `begin` and `end`";
            return Err(Error::not_found(format!("{skill} has no example; {remedy}")));
        }
        Ok(TaskDocument { id: Some(skill.as_str().into()), ..TaskDocument::new(examples) })
    }
}
