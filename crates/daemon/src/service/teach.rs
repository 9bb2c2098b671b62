//! Teaching, and a skill's examples.

use std::path::Path;

use evaps_core::error::{Error, Result};
use evaps_robot::sensing::bags::{Choices, Lessons};
use evaps_robot::sensing::{Command, SkillName, Verb};

use super::{Demonstration, Kept, Service, SkillSummary, wait};
use crate::store::Which;
use crate::teaching::{Reply, Responder, Response};

/// Removed examples are kept in memory, for undoing, up to this many bytes or the newest alone.
const UNDO_BYTES: usize = 32 << 20;

impl Service {
    /// Has a `teach` command obeyed after the messages that came before it, and returns at once.
    /// With no `responder`, its failure is logged.
    pub fn teach(&self, command: Result<Command>, responder: Option<Responder>) {
        self.teaching.read().command(command, responder);
    }

    pub fn skills(&self) -> Result<Vec<SkillSummary>> {
        self.context().store.skills()
    }

    pub fn begin(&self, client: &str, skill: &SkillName) -> Result<()> {
        self.ask(Some(client), Verb::Begin, Some(skill)).map(drop)
    }

    /// Keeps the open demonstration, and learns its skill again.
    pub fn end(&self, client: &str) -> Result<Kept> {
        let skill = self.teaching.read().open().map(|open| open.skill);
        let reply = self.ask(Some(client), Verb::End, skill.as_ref())?;
        skill.iter().try_for_each(|skill| self.learn(skill))?;
        Ok(Kept {
            ids: reply.ids.unwrap_or_default(),
            examples: reply.examples,
            warnings: reply.warnings,
        })
    }

    pub fn discard(&self, client: &str) -> Result<()> {
        self.ask(Some(client), Verb::Discard, None).map(drop)
    }

    /// Discards the open demonstration, whoever began it.
    pub fn discard_any(&self) -> Result<()> {
        self.ask(None, Verb::Discard, None).map(drop)
    }

    fn ask(&self, client: Option<&str>, verb: Verb, skill: Option<&SkillName>) -> Result<Reply> {
        let command = Command { client: client.map(str::to_owned), ..Command::new(verb, skill) };
        match wait(|responder| self.teach(Ok(command), Some(responder)))? {
            Response::Reply(reply) => Ok(reply),
            Response::Task(_) | Response::Result(_) => {
                Err(Error::internal("that command has no plain reply"))
            }
        }
    }

    /// The examples that were driven, oldest first, as today's config and domain read them.
    pub fn demonstrations(&self, skill: &SkillName) -> Result<Vec<Demonstration>> {
        self.context().library().demonstrations(skill)
    }

    /// Removes an example, and learns the skill again.
    pub fn remove(&self, skill: &SkillName, id: u64) -> Result<()> {
        let store = self.context().store;
        let example = store.copy_out(skill, id)?;
        store.remove(skill, Which::Id(id))?;
        let mut removed = self.removed.lock();
        removed.push_back((skill.clone(), id, example));
        while removed.len() > 1
            && removed.iter().map(|(.., it)| it.bytes()).sum::<usize>() > UNDO_BYTES
        {
            removed.pop_front();
        }
        drop(removed);
        self.learn(skill)
    }

    /// Undoes a recent [`Self::remove`].
    pub fn restore(&self, skill: &SkillName, id: u64) -> Result<()> {
        let mut removed = self.removed.lock();
        let index = removed.iter().position(|it| (&it.0, it.1) == (skill, id));
        let index =
            index.ok_or_else(|| Error::not_found("that removal can no longer be undone"))?;
        self.context().store.put_back(skill, &removed[index].2)?;
        removed.remove(index);
        drop(removed);
        self.learn(skill)
    }

    /// Keeps all the demonstrations of a bag or none, and learns the skill again.
    pub fn import(&self, skill: &SkillName, bag: &Path) -> Result<Kept> {
        let context = self.context();
        let (domain, setup, mut gate) = (&context.domain, &context.config.sensing, context.gate()?);
        let mut read = |skill| Lessons::read(&[bag], Choices { domain, setup, skill }, &mut gate);
        // The name in the marks matters only where a bag shows several skills.
        let lessons = read(None).or_else(|error| read(Some(skill)).or(Err(error)))?;
        let kept = context.library().keep(skill, &lessons.shown)?;
        self.learn(skill)?;
        Ok(Kept { warnings: lessons.warnings, ..kept })
    }

    /// Starts to learn a skill, if it has examples. [`Self::snapshot`] tells how that goes.
    pub fn learn(&self, skill: &SkillName) -> Result<()> {
        let context = self.context();
        match context.store.ids(skill)?.is_empty() {
            true => context.attempts.forget(&context, skill),
            false => context.attempts.start(&context, skill),
        }
        Ok(())
    }
}
