//! One bag's messages, played to a recorder.

use std::path::Path;
use std::time::Duration;

use evaps_core::domain::robot::Drive;
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_vision::privacy::Gate;
use evaps_wire::ros::Twist;

use super::{Choices, Lessons, Message, Route, Spent, Survey, Timeline};
use crate::sensing::{Command, Discovery, Recorded, Recorder, SkillName, Verb, discover};

/// Less motion than this many metres or radians, between two rests, is a nudge.
const LEAST_MOTION: [f32; 2] = [0.05, 0.15];

pub(super) fn read(
    lessons: &mut Lessons,
    path: &Path,
    survey: &Survey,
    choices: Choices<'_>,
    gate: &mut Gate,
) -> Result<()> {
    let Discovery { setup, notes } = discover(&survey.offers, choices.domain, choices.setup)?;
    notes.into_iter().for_each(|note| lessons.warn(format!("{}: {note}", path.display())));
    let habits = survey.habits(setup.drive.as_ref());
    let mut recorder = Recorder::new(choices.domain.clone(), setup);
    recorder.assume(habits);
    let mut timeline = Timeline::open(path, recorder.sources())?;
    let first = Snapshot {
        shown: lessons.shown.len(),
        warnings: lessons.warnings.len(),
        spent: lessons.spent,
    };
    let (start, began) = Default::default();
    let mut reader =
        Reader { lessons, first, recorder, choices, gate, path, marked: false, start, began };
    reader.play(&mut timeline)?;
    reader.finish(&timeline)
}

/// How far the lessons had come before this bag.
struct Snapshot {
    shown: usize,
    warnings: usize,
    spent: Spent,
}

struct Reader<'a> {
    lessons: &'a mut Lessons,
    first: Snapshot,
    recorder: Recorder,
    choices: Choices<'a>,
    gate: &'a mut Gate,
    path: &'a Path,
    marked: bool,
    start: Duration,
    began: Duration,
}

impl Reader<'_> {
    fn play(&mut self, timeline: &mut Timeline) -> Result<()> {
        let pause =
            self.choices.domain.robot.drive.as_ref().map_or(Drive::USUAL_PAUSE, |it| it.pause);
        let mut next = timeline.next_message()?;
        self.start = next.as_ref().map_or(Duration::ZERO, |message| message.time);
        self.begin(self.start);
        while let Some(Message { time, route, bytes }) = next {
            self.recorder.advance(time, self.gate);
            if !self.marked && self.recorder.rest().is_some_and(|rest| rest >= pause) {
                self.end_unmarked()?;
                self.begin(time);
            } else if !self.marked
                && self.is_idle()
                && self.recorder.elapsed() >= pause.saturating_mul(2)
            {
                // A robot may stand for hours before it is driven, and that need not be kept.
                self.begin(time);
            }
            match route {
                Route::Mark => {
                    self.mark(time, &bytes).map_err(|error| error.at(self.place(time)))?
                }
                Route::Takeover if Twist::decode(&bytes).is_ok_and(|it| it != Twist::default()) => {
                    self.recorder.take_over(time);
                }
                Route::Takeover => {}
                Route::Input(source) => {
                    drop(self.recorder.message(time, &source, bytes.into(), self.gate));
                }
            }
            next = timeline.next_message()?;
        }
        if !self.marked {
            self.end_unmarked()?;
        } else if self.recorder.is_open() {
            self.warn(self.began, "`begin` has no `end`, and is left out");
        }
        Ok(())
    }

    fn finish(self, timeline: &Timeline) -> Result<()> {
        if self.lessons.shown.len() == self.first.shown {
            let said =
                timeline.warnings().iter().chain(&self.lessons.warnings[self.first.warnings..]);
            let said: String = said.map(|warning| format!("; {warning}")).collect();
            let (sought, contents) = (self.sought(), timeline.contents());
            return Err(Error::bad_input(format!("no demonstration: {sought}; {contents}{said}")));
        }
        timeline.warnings().iter().for_each(|warning| self.lessons.warn(warning.clone()));
        let path = self.path.display();
        if let late @ 1.. = timeline.late() {
            self.lessons.warn(format!(
                "{path}: {late} messages are far out of order; run `mcap sort` on it"
            ));
        }
        if timeline.jumps() > 0 {
            self.lessons.warn(format!(
                "{path}: the recorder's clock jumps back, so the messages are read in the file's order"
            ));
        }
        Ok(())
    }

    /// What a bag with no demonstration lacks.
    fn sought(&self) -> String {
        let Choices { domain, skill, .. } = self.choices;
        match (&domain.robot.drive, skill) {
            (_, Some(skill)) if self.marked => format!("none is marked as {skill}"),
            _ if self.marked => "no `begin` mark is followed by an `end`".to_owned(),
            (Some(drive), _) => format!("no command on {} makes a step", drive.topic),
            _ if domain.auto => "the robot does not move; drive it while you record its velocity \
                                 commands or its odometry, as with `ros2 bag record -a`"
                .to_owned(),
            (None, _) => format!(
                "the domain {:?} has no [drive] table (choose one with --domain), and no `action` \
                 topic has a message",
                domain.name
            ),
        }
    }

    fn is_idle(&self) -> bool {
        !self.recorder.has_acted() && self.recorder.spoiled().is_none()
    }

    fn begin(&mut self, time: Duration) {
        self.began = time;
        self.recorder.begin(time, self.lessons.pictures_left());
    }

    fn mark(&mut self, time: Duration, bytes: &[u8]) -> Result<()> {
        let command = Command::parse(bytes).map_err(|error| error.at("teach"))?;
        match command.command {
            Verb::Begin => {
                if !self.marked {
                    self.forget_unmarked();
                } else if self.recorder.has_acted() {
                    self.warn(self.began, "`begin` has no `end`, and is left out");
                }
                self.recorder.discard();
                if self.takes(command.skill)? {
                    self.begin(time);
                }
            }
            Verb::End if self.marked && self.recorder.is_open() => {
                let recorded = self.recorder.end(time, self.gate);
                self.keep(recorded)?;
            }
            // How much of the driving before it was meant cannot be known.
            Verb::End if !self.marked => {
                self.first.warnings += 1;
                let warning = "`end` has no `begin`, as when that was sent before the recorder \
                               had subscribed; where others are marked, this one is left out";
                let warning = format!("{}: {warning}", self.place(time));
                self.lessons.warnings.insert(self.first.warnings - 1, warning);
            }
            Verb::Discard if self.marked => self.recorder.discard(),
            _ => {}
        }
        Ok(())
    }

    /// What came before the first `begin` was the drive to the start.
    fn forget_unmarked(&mut self) {
        self.marked = true;
        self.lessons.shown.truncate(self.first.shown);
        self.lessons.origins.truncate(self.first.shown);
        self.lessons.warnings.truncate(self.first.warnings);
        self.lessons.spent = self.first.spent;
    }

    /// One task is one skill.
    fn takes(&mut self, skill: Option<SkillName>) -> Result<bool> {
        let Some(skill) = skill else { return Ok(true) };
        if let Some(wanted) = self.choices.skill {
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
        let has_steps = || self.recorder.actions().is_some_and(|actions| actions.len() > 0);
        let is_empty =
            !self.choices.domain.auto && self.recorder.spoiled().is_none() && !has_steps();
        if self.is_idle() || is_empty {
            return Ok(());
        }
        let recorded = self.recorder.end_at_rest(self.gate);
        let recording = recorded.as_ref().ok().and_then(|recorded| recorded.recording.as_ref());
        if self.choices.domain.auto && recording.is_some_and(|it| it.stays_within(LEAST_MOTION)) {
            return Ok(());
        }
        self.keep(recorded.map_err(|error| error.at(self.place(self.began))))
    }

    fn keep(&mut self, recorded: Result<Recorded>) -> Result<()> {
        match recorded {
            Ok(recorded) => self.lessons.keep(recorded, self.place(self.began)),
            // A lost link costs one demonstration, and not the bag.
            Err(error) if error.code == ErrorCode::World && self.marked => {
                self.warn(self.began, &error.message);
                Ok(())
            }
            Err(error) if error.code == ErrorCode::World => {
                self.lessons.warn(error.message);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn warn(&mut self, time: Duration, warning: &str) {
        self.lessons.warn(format!("{}: {warning}", self.place(time)));
    }

    fn place(&self, time: Duration) -> String {
        format!("{} at {:.1} s", self.path.display(), (time - self.start).as_secs_f64())
    }
}
