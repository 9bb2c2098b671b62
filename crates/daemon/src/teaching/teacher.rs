//! The `teach` commands.

use std::time::{Duration, Instant};

use evaps_core::error::{Error, Result};
use evaps_robot::sensing::{Command, Recorded, Recorder, SkillName, Verb};
use evaps_vision::document::TaskDocument;
use evaps_vision::privacy::Gate;

use super::reply::{Lesson, Reply, Taught};
use crate::library::Library;
use crate::service::OpenDemonstration;
use crate::store::Which;

pub(super) enum Effect {
    Reply(Reply),
    Task(TaskDocument),
    /// The answer is this skill's program.
    Synthesize(SkillName),
}

pub(super) struct Teacher {
    pub recorder: Recorder,
    pub gate: Gate,
    library: Library,
    /// The skill that was last begun, which a command that names none is about.
    current: Option<SkillName>,
    open: Option<Open>,
    /// A client whose demonstration someone else ended, and who has yet to hear of it.
    displaced: Option<String>,
}

/// The demonstration that is neither on disk nor discarded.
struct Open {
    skill: SkillName,
    client: Option<String>,
    began: Instant,
    /// Something may be missing from it.
    spoiled: Option<Error>,
    /// It has ended, and the store refused it. `end` can be tried again.
    unsaved: Option<Recorded>,
}

impl Teacher {
    pub(super) fn new(recorder: Recorder, library: Library, gate: Gate) -> Self {
        Self { recorder, gate, library, current: None, open: None, displaced: None }
    }

    pub(super) fn obey(&mut self, now: Duration, command: &Command) -> Result<Effect> {
        let named = command.skill.as_ref();
        let reply = match command.command {
            Verb::Begin => self.begin(now, command)?,
            Verb::End => self.end(now, command)?,
            Verb::Discard => self.discard(command)?,
            Verb::List => self.list(named)?,
            Verb::Remove => self.remove(command)?,
            Verb::Percepts => self.percepts(named)?,
            Verb::Task => return Ok(Effect::Task(self.library.task(&self.skill(named)?)?)),
            Verb::Synthesize => return Ok(Effect::Synthesize(self.skill(named)?)),
        };
        Ok(Effect::Reply(reply))
    }

    pub(super) fn open(&self) -> Option<OpenDemonstration> {
        let Open { skill, client, began, spoiled, .. } = self.open.as_ref()?;
        Some(OpenDemonstration {
            skill: skill.clone(),
            client: client.clone(),
            elapsed: began.elapsed(),
            fault: spoiled.as_ref().or(self.recorder.spoiled()).map(Error::to_string),
        })
    }

    /// The open demonstration must not become an example.
    pub(super) fn spoil(&mut self, cause: Error) {
        if let Some(open) = self.open.as_mut().filter(|open| open.unsaved.is_none()) {
            open.spoiled.get_or_insert(cause);
        }
    }

    fn skill(&self, named: Option<&SkillName>) -> Result<SkillName> {
        let unnamed = || Error::bad_input("`skill` is missing; name the skill");
        named.or(self.current.as_ref()).cloned().ok_or_else(unnamed)
    }

    fn count(&self, skill: &SkillName) -> Result<Reply> {
        Ok(Reply::new(self.library.store.ids(skill)?.len()))
    }

    /// Takes the open demonstration for `end` or `discard`, if the command may.
    fn close(&mut self, command: &Command) -> Result<Option<Open>> {
        if self.displaced.take_if(|client| Some(&*client) == command.client.as_ref()).is_some() {
            return Err(Error::bad_input(
                "another client has ended or replaced your demonstration",
            ));
        }
        let Some(open) = &self.open else { return Ok(None) };
        if let Some(named) = command.skill.as_ref().filter(|named| **named != open.skill) {
            return Err(Error::bad_input(format!(
                "the open demonstration is of {}, not {named}; name that skill, or none",
                open.skill
            )));
        }
        if open.client.is_some() && command.client.is_some() && open.client != command.client {
            return Err(open.refusal());
        }
        Ok(self.take_open(command))
    }

    fn take_open(&mut self, command: &Command) -> Option<Open> {
        let open = self.open.take()?;
        if open.client.is_some() && open.client != command.client {
            self.displaced.clone_from(&open.client);
        }
        Some(open)
    }

    fn begin(&mut self, now: Duration, command: &Command) -> Result<Reply> {
        let (skill, client) = (self.skill(command.skill.as_ref())?, command.client.clone());
        if let Some(open) =
            self.open.as_ref().filter(|open| client.is_some() && open.client != client)
        {
            return Err(open.refusal());
        }
        let mut reply = self.count(&skill)?;
        reply.warnings.extend(self.take_open(command).map(|open| {
            format!("the open demonstration of {} had no `end`, and was discarded", open.skill)
        }));
        self.displaced.take_if(|displaced| Some(&*displaced) == client.as_ref());
        self.recorder.begin(now, Recorder::PICTURED_STEPS);
        self.current = Some(skill.clone());
        self.open =
            Some(Open { skill, client, began: Instant::now(), spoiled: None, unsaved: None });
        Ok(reply)
    }

    fn end(&mut self, now: Duration, command: &Command) -> Result<Reply> {
        let unopened = || Error::bad_input("no demonstration is open; send `begin` first");
        let mut open = self.close(command)?.ok_or_else(unopened)?;
        let recorded =
            open.unsaved.take().map_or_else(|| self.recorder.end(now, &mut self.gate), Ok);
        let not_kept = |cause: Error| cause.at("the demonstration was not kept");
        let recorded = open.spoiled.take().map_or(recorded, |cause| Err(not_kept(cause)))?;
        let came = recorded.demonstration.steps.len();
        if let Some(sent) = command.steps.filter(|sent| *sent != came) {
            return Err(not_kept(Error::world(format!(
                "{came} steps came, not {sent}; show it again"
            ))));
        }
        match self.library.keep(&open.skill, std::slice::from_ref(&recorded)) {
            Ok(kept) => Ok(Reply {
                // A client that gives no name gets the reply that it always got.
                ids: command.client.is_some().then_some(kept.ids),
                warnings: kept.warnings,
                ..Reply::new(kept.examples)
            }),
            Err(error) => {
                self.displaced.take_if(|client| Some(&*client) == open.client.as_ref());
                self.open = Some(Open { unsaved: Some(recorded), ..open });
                let message = format!("{error}; the demonstration waits for another `end`");
                Err(Error::new(error.code, message))
            }
        }
    }

    fn discard(&mut self, command: &Command) -> Result<Reply> {
        let (skill, open) = (self.skill(command.skill.as_ref())?, self.close(command)?);
        self.recorder.discard();
        let unopened = || "no demonstration was open; `remove` takes away a kept one".to_owned();
        Ok(Reply { warnings: Vec::from_iter(open.is_none().then(unopened)), ..self.count(&skill)? })
    }

    fn list(&self, skill: Option<&SkillName>) -> Result<Reply> {
        if let Some(skill) = skill {
            let (listed, warnings) = self.library.list(skill)?;
            let is_timed = self.library.domain.auto;
            return Ok(Reply {
                ids: Some(listed.iter().map(|example| example.id).collect()),
                seconds: is_timed.then(|| listed.iter().map(|example| example.seconds).collect()),
                shown: Some(listed.iter().map(|example| example.actions.clone()).collect()),
                warnings,
                ..Reply::new(listed.len())
            });
        }
        let skills = self.library.store.skills()?.into_iter().filter(|skill| skill.examples > 0);
        let skills =
            skills.map(|it| Taught { skill: it.name.as_str().to_owned(), examples: it.examples });
        let skills: Vec<_> = skills.collect();
        let examples = skills.iter().map(|taught| taught.examples).sum();
        Ok(Reply { skills: Some(skills), ..Reply::new(examples) })
    }

    fn remove(&self, command: &Command) -> Result<Reply> {
        let (skill, which) = match (
            &command.skill,
            command.example,
            command.example_id,
            command.all,
        ) {
            (Some(skill), Some(position), None, false) => (skill, Which::Position(position)),
            (Some(skill), None, Some(id), false) => (skill, Which::Id(id)),
            (Some(skill), None, None, true) => (skill, Which::All),
            _ => {
                return Err(Error::bad_input(
                    "give `skill`, and one of `example` with its number, `example_id` and `\"all\": true`",
                ));
            }
        };
        self.library.store.remove(skill, which).map(Reply::new)
    }

    fn percepts(&self, named: Option<&SkillName>) -> Result<Reply> {
        let reply = self.skill(named).map_or(Ok(Reply::new(0)), |skill| self.count(&skill))?;
        let (domain, actions) =
            (&self.library.domain, self.recorder.actions().into_iter().flatten());
        let open = self.open().map(|open| Lesson {
            actions: actions.map(|action| domain.action_name(action).to_owned()).collect(),
            seconds: domain.auto.then_some(open.elapsed.as_secs_f32()),
            skill: open.skill,
            client: open.client,
            fault: open.fault,
        });
        Ok(Reply { percepts: Some(self.recorder.readings()), open, ..reply })
    }
}

impl Open {
    fn refusal(&self) -> Error {
        Error::busy(format!(
            "{} is showing {}; wait for the end, or drop it with `evaps teach discard`",
            self.client
                .as_ref()
                .map_or("another client".to_owned(), |client| format!("{client:?}")),
            self.skill
        ))
    }
}
