//! What a run did, for people and as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use evaps_core::domain::Domain;
use evaps_core::dsl;
use evaps_core::error::Result;
use evaps_core::example::Observation;
use evaps_core::skill::Skill;
use evaps_core::world::Episode;
use evaps_robot::bus;
use evaps_robot::executor::{Ending, Report};
use serde::Serialize;

use crate::cli::output::print;

#[derive(Serialize)]
pub(super) struct RunSummary {
    format: u32,
    actions: Vec<String>,
    ending: &'static str,
    start: Seen,
    end: Seen,
    /// Why the program did not reach its end.
    #[serde(skip)]
    failure: Option<&'static str>,
    /// Whether its steps were printed as they ran.
    #[serde(skip)]
    was_followed: bool,
}

#[derive(Default, Serialize)]
struct Seen {
    percepts: Vec<String>,
    state: BTreeMap<String, f64>,
}

impl RunSummary {
    fn new(actions: Vec<String>, ending: Option<dsl::Ending>, [start, end]: [Seen; 2]) -> Self {
        let (ending, failure) = match ending {
            Some(dsl::Ending::Finished) => ("finished", None),
            Some(dsl::Ending::Overran) => {
                ("overran", Some("it reached the limit; raise it with --max-actions"))
            }
            Some(dsl::Ending::Stalled) => ("stalled", Some("a loop turned without acting")),
            Some(dsl::Ending::Blind) => ("blind", Some("it tested a percept that was unknown")),
            None => ("interrupted", Some("it was interrupted")),
        };
        Self { format: 1, actions, ending, start, end, failure, was_followed: false }
    }

    pub fn in_world(episode: &Episode, domain: &Domain) -> Self {
        let actions = episode.trace.actions.iter().map(|it| domain.action_name(*it).to_owned());
        let seen = [&episode.observations[0], episode.end()].map(|seen: &Observation| Seen {
            percepts: domain.percept_names(seen.percepts),
            state: domain.named_state(&seen.state),
        });
        Self::new(actions.collect(), episode.trace.ending, seen)
    }

    pub fn on_robot(report: &Report, skill: &Skill, was_followed: bool) -> Self {
        let lines = skill.lines();
        let actions = report.steps.iter().map(|line| lines[*line].text.clone()).collect();
        let seen = report.percepts.map(|percepts| {
            let names = skill.vocabulary.domain.as_ref().map(|it| it.percept_names(percepts));
            Seen { percepts: names.unwrap_or_default(), ..Seen::default() }
        });
        let ending = match report.ending {
            Ending::Finished => Some(dsl::Ending::Finished),
            Ending::Overran => Some(dsl::Ending::Overran),
            Ending::Stalled => Some(dsl::Ending::Stalled),
            Ending::Stopped | Ending::TakenOver => None,
        };
        let outcome = Self { was_followed, ..Self::new(actions, ending, seen) };
        if report.ending == Ending::TakenOver {
            return Self { ending: "taken_over", failure: Some("a person took over"), ..outcome };
        }
        outcome
    }

    pub fn report(&self, json: bool) -> Result<ExitCode> {
        if json {
            print(&format!("{}\n", String::from_utf8_lossy(&bus::json_bytes(self))))?;
        } else if !self.was_followed {
            let steps = self.actions.iter().zip(1..).map(|(name, at)| format!("{at:5}  {name}\n"));
            let steps: String = steps.collect();
            print(&format!("start  {}\n{steps}  end  {}\n", self.start, self.end))?;
        }
        Ok(self.failure.map_or(ExitCode::SUCCESS, |why| {
            let done = self.actions.len();
            match self.was_followed {
                true => eprintln!("evaps: stopped in step {}: {why}", done + 1),
                false => eprintln!("evaps: the program was stopped after {done} actions: {why}"),
            }
            ExitCode::from(1)
        }))
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}]", self.percepts.join(", "))?;
        self.state
            .iter()
            .try_for_each(|(name, value)| write!(formatter, " {}={value}", name.escape_debug()))
    }
}
