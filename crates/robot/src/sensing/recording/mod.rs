//! Cutting recordings into demonstrations.
//!
//! `teach` commands in a recording mark where each begins and ends. With none, a long rest ends
//! one, and so does the end of the recording.

mod timeline;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Example, MAX_EXAMPLES, MAX_STEPS, Task};
use evaps_vision::privacy::Gate;
pub use timeline::{Message, Route, Timeline};

use super::{Command, Recorded, Recorder, SkillName, Verb};

/// The steps of a task that keep their pictures.
const PICTURED_STEPS: usize = 4 * Recorder::PICTURED_STEPS;
const MAX_WARNINGS: usize = 100;

/// A task of the demonstrations in some recordings, and what there is to say about them.
#[derive(Debug, Default)]
pub struct Lessons {
    pub task: Task,
    /// For each example, its recording and its time there.
    pub origins: Vec<String>,
    pub warnings: Vec<String>,
    steps: usize,
    skill: Option<SkillName>,
}

impl Lessons {
    /// With `skill`, demonstrations that are marked as another are left out.
    pub fn read(
        paths: &[impl AsRef<Path>],
        skill: Option<&SkillName>,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Result<Self> {
        let (mut lessons, domain) = (Self::default(), Arc::new(domain.clone()));
        for path in paths {
            let path = path.as_ref();
            let mut timeline = Timeline::open(path, &domain)?;
            let reader = Reader {
                first: Snapshot {
                    examples: lessons.origins.len(),
                    warnings: lessons.warnings.len(),
                    steps: lessons.steps,
                },
                lessons: &mut lessons,
                recorder: Recorder::new(domain.clone()),
                domain: &domain,
                gate,
                path,
                wanted: skill,
                marked: false,
                start: Duration::ZERO,
                began: Duration::ZERO,
            };
            reader.read(&mut timeline).map_err(|error| {
                let named = error.message.contains(&*path.to_string_lossy());
                if named { error } else { error.at(path.display()) }
            })?;
        }
        Ok(lessons)
    }

    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            0..MAX_WARNINGS => self.warnings.push(warning),
            MAX_WARNINGS => self.warnings.push("further warnings are left out".to_owned()),
            _ => {}
        }
    }
}

/// How far the lessons had come before this recording.
struct Snapshot {
    examples: usize,
    warnings: usize,
    steps: usize,
}

struct Reader<'a> {
    lessons: &'a mut Lessons,
    first: Snapshot,
    recorder: Recorder,
    domain: &'a Domain,
    gate: &'a mut Gate,
    path: &'a Path,
    wanted: Option<&'a SkillName>,
    marked: bool,
    start: Duration,
    began: Duration,
}

impl Reader<'_> {
    fn read(mut self, timeline: &mut Timeline) -> Result<()> {
        let mut next = timeline.next_message()?;
        self.start = next.as_ref().map_or(Duration::ZERO, |message| message.time);
        self.begin(self.start);
        while let Some(Message { time, route, bytes }) = next {
            self.recorder.advance(time, self.gate);
            let pause = self.domain.robot.drive.as_ref().map_or(Duration::MAX, |drive| drive.pause);
            if !self.marked && self.recorder.rest().is_some_and(|rest| rest >= pause) {
                self.end_unmarked()?;
                self.begin(time);
            }
            match route {
                Route::Mark => {
                    self.mark(time, &bytes).map_err(|error| error.at(self.place(time)))?
                }
                Route::Input(source) => {
                    drop(self.recorder.message(time, &source, bytes.into(), self.gate))
                }
            }
            next = timeline.next_message()?;
        }
        if !self.marked {
            self.end_unmarked()?;
        } else if self.recorder.actions().is_some() {
            self.lessons
                .warn(format!("{}: `begin` has no `end`, and is left out", self.place(self.began)));
        }
        self.finish(timeline)
    }

    fn finish(self, timeline: &Timeline) -> Result<()> {
        if self.lessons.origins.len() == self.first.examples {
            let sought = match (&self.domain.robot.drive, self.wanted) {
                (_, Some(skill)) if self.marked => format!("none is marked as {skill}"),
                _ if self.marked => "no `begin` mark is followed by an `end`".to_owned(),
                (Some(drive), _) => format!("no command on {} makes a step", drive.topic),
                (None, _) => format!(
                    "the domain {:?} has no [drive] table (choose one with --domain), and no `action` topic has a message",
                    self.domain.name
                ),
            };
            let said =
                timeline.warnings().iter().chain(&self.lessons.warnings[self.first.warnings..]);
            let said: String = said.map(|warning| format!("; {warning}")).collect();
            return Err(Error::bad_input(format!(
                "no demonstration: {sought}; {}{said}",
                timeline.contents()
            )));
        }
        timeline.warnings().iter().for_each(|warning| self.lessons.warn(warning.clone()));
        if let late @ 1.. = timeline.late() {
            let path = self.path.display();
            self.lessons.warn(format!(
                "{path}: {late} messages are far out of order; run `mcap sort` on it"
            ));
        }
        Ok(())
    }

    fn begin(&mut self, time: Duration) {
        self.began = time;
        let left = PICTURED_STEPS.saturating_sub(self.lessons.steps);
        self.recorder.begin(time, left.min(Recorder::PICTURED_STEPS));
    }

    fn mark(&mut self, time: Duration, bytes: &[u8]) -> Result<()> {
        let command = Command::parse(bytes).map_err(|error| error.at("teach"))?;
        match command.command {
            Verb::Begin => {
                if !std::mem::replace(&mut self.marked, true) {
                    // What came before the first mark was the drive to the start.
                    self.lessons.task.examples.truncate(self.first.examples);
                    self.lessons.origins.truncate(self.first.examples);
                    self.lessons.warnings.truncate(self.first.warnings);
                    self.lessons.steps = self.first.steps;
                } else if self.recorder.actions().is_some_and(|actions| actions.len() > 0) {
                    self.lessons.warn(format!(
                        "{}: `begin` has no `end`, and is left out",
                        self.place(self.began)
                    ));
                }
                self.recorder.discard();
                if self.takes(command.skill)? {
                    self.begin(time);
                }
            }
            Verb::End if self.marked && self.recorder.actions().is_some() => {
                let recorded = self.recorder.end(time, self.gate)?;
                self.keep(recorded)?;
            }
            Verb::Discard if self.marked => self.recorder.discard(),
            _ => {}
        }
        Ok(())
    }

    /// One task is one skill.
    fn takes(&mut self, skill: Option<SkillName>) -> Result<bool> {
        let Some(skill) = skill else { return Ok(true) };
        if let Some(wanted) = self.wanted {
            return Ok(*wanted == skill);
        }
        match self.lessons.skill.get_or_insert_with(|| skill.clone()) {
            first if *first == skill => Ok(true),
            first => Err(Error::bad_input(format!(
                "both {first} and {skill} are shown; choose one with --skill"
            ))),
        }
    }

    fn end_unmarked(&mut self) -> Result<()> {
        let acted = self.recorder.actions().is_some_and(|actions| actions.len() > 0);
        if !acted && self.recorder.spoiled().is_none() {
            return Ok(());
        }
        let recorded = self.recorder.end_at_rest(self.gate);
        self.keep(recorded.map_err(|error| error.at(self.place(self.began)))?)
    }

    fn keep(&mut self, Recorded { demonstration, warnings }: Recorded) -> Result<()> {
        let place = self.place(self.began);
        self.lessons.steps += demonstration.steps.len() + 1;
        if self.lessons.origins.len() == MAX_EXAMPLES || self.lessons.steps > MAX_STEPS {
            return Err(Error::too_large(format!(
                "a task is limited to {MAX_EXAMPLES} examples and {MAX_STEPS} steps; name fewer recordings"
            )));
        }
        warnings.into_iter().for_each(|warning| self.lessons.warn(format!("{place}: {warning}")));
        self.lessons.task.examples.push(Example::Demonstration(demonstration));
        self.lessons.origins.push(place);
        Ok(())
    }

    fn place(&self, time: Duration) -> String {
        format!("{} at {:.1} s", self.path.display(), (time - self.start).as_secs_f64())
    }
}
