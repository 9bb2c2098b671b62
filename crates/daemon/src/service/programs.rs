//! Tasks, their results, and the versions of a skill.

use evaps_core::error::{Error, Result};
use evaps_core::learn;
use evaps_core::skill::Skill;
use evaps_core::text;
use evaps_robot::bus::json_bytes;
use evaps_robot::sensing::SkillName;
use serde_json::{Map, Value, json};

use super::{Service, Version};
use crate::fleet::Guest;
use crate::jobs::{Ticket, Work};
use crate::{Answer, admit, contained};

impl Service {
    /// A place in the queue for a task of this size. This returns at once.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Ticket> {
        let jobs = self.context().jobs;
        jobs.reserve(bytes).map_err(|error| jobs.refusal(error))
    }

    /// Checks a task, or another daemon's request for help, and queues it.
    pub(crate) fn synthesize(
        &self,
        ticket: Ticket,
        json: Vec<u8>,
        is_guest: bool,
        done: impl FnOnce(Result<Answer>) + Send + 'static,
    ) {
        let context = self.context();
        let checked = contained(|| {
            if is_guest {
                let (json, guest) = Guest::receive(&json, &context)?;
                Ok((admit(&json, &guest.domain)?, Work::Guest(json, guest)))
            } else {
                Ok((admit(&json, &context.domain)?, Work::Task(json)))
            }
        });
        match checked {
            Ok((task, work)) => {
                context.jobs.submit(ticket, work, task.id.clone(), task.options(), Box::new(done))
            }
            Err(error) => {
                drop(ticket);
                done(Err(context.jobs.refusal(error)));
            }
        }
    }

    /// The JSON of the latest result for a skill, or of all, as it was answered.
    pub fn result(&self, skill: Option<&SkillName>, with_examples: bool) -> Result<Vec<u8>> {
        let unstored = self.unstored.lock().clone();
        if let Some(answer) = unstored.filter(|it| skill.is_none() || skill == it.skill.as_ref()) {
            return Ok(json_bytes(&answer));
        }
        let Some(record) = self.context().store.latest_result(skill)? else {
            let whose = skill.map(|skill| format!(" for the skill {skill}")).unwrap_or_default();
            return Err(Error::not_found(format!(
                "there is no program{whose} yet; synthesize one"
            )));
        };
        if !with_examples {
            return Ok(record.answer.into_bytes());
        }
        let mut answer: Map<String, Value> = text::from_json(record.answer.as_bytes())?;
        answer.insert("examples".to_owned(), json!(record.examples));
        Ok(json_bytes(&answer))
    }

    /// Cancels the jobs with this `id`, or all. Returns how many there were.
    pub fn cancel(&self, id: Option<&Value>) -> usize {
        self.context().jobs.cancel(id)
    }

    /// Oldest first.
    pub fn versions(&self, skill: &SkillName) -> Result<Vec<Version>> {
        self.context().store.versions(skill)
    }

    /// Reads a skill's file, or a listing in the daemon's domain.
    pub fn parse_skill(&self, text: &str) -> Result<Skill> {
        Skill::parse(text, Some(self.context().domain))
    }

    /// Keeps a skill that a person edited or brought. It is verified if it fits the demonstrations.
    pub fn add_version(&self, skill: &SkillName, text: &str) -> Result<Version> {
        let (context, parsed) = (self.context(), self.parse_skill(text)?);
        let shown = context.library().demonstrations(skill)?;
        let (examples, drives): (Vec<_>, Vec<_>) =
            shown.into_iter().map(|it| (it.id, it.log)).unzip();
        let is_verified =
            !drives.is_empty() && learn::is_verified(&learn::replay(&parsed, &drives));
        let version =
            Version { text: text.to_owned(), is_verified, examples, ..Version::default() };
        context.store.add_edited(skill, version)
    }

    /// Refuses a version that learning could not verify. An edited one is its author's choice.
    pub fn approve(&self, skill: &SkillName, number: u64) -> Result<()> {
        let version = self.context().store.version(skill, number)?;
        if !version.is_verified
            && (!version.is_edited || self.parse_skill(&version.text)?.unverified)
        {
            return Err(Error::bad_input(format!(
                "version {number} of {skill} is not verified, so it may not do what was shown; \
                 teach it again, or approve it as `unverified`"
            )));
        }
        self.approve_unverified(skill, number)
    }

    pub fn approve_unverified(&self, skill: &SkillName, number: u64) -> Result<()> {
        let store = self.context().store;
        self.parse_skill(&store.version(skill, number)?.text)?;
        store.approve(skill, number)?;
        tracing::info!("version {number} of {skill} is approved");
        Ok(())
    }
}
