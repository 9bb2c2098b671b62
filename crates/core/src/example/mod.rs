//! What a robot was shown: observations, examples and tasks.

mod options;

use std::convert::Infallible;

pub use options::{Engine, MAX_TOP, TaskOptions};

use crate::domain::{Action, Domain, Percepts, State};
use crate::dsl::{Code, Ending, Trace};
use crate::picture::{Depth, Picture};

/// The most examples in a task.
pub const MAX_EXAMPLES: usize = 10_000;
/// The most steps in a task, over all its demonstrations.
pub const MAX_STEPS: usize = 200_000;

/// What was seen at one moment. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub percepts: Percepts,
    pub state: State,
    pub camera: Option<Picture>,
    pub depth: Option<Depth>,
    pub map: Option<Picture>,
}

/// A scene, its start and its goal. Only a trial in a world tells whether a program fits.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub scene: serde_json::Value,
    pub start: Observation,
    pub goal: Observation,
    /// False if the goal gave numbers alone, so that its empty percepts say nothing.
    pub goal_has_percepts: bool,
}

impl Outcome {
    pub fn is_reached_by(&self, end: &Observation, domain: &Domain) -> bool {
        if self.goal.state.is_empty() {
            return end.percepts == self.goal.percepts;
        }
        domain.mismatches(&self.goal.state, &end.state).next().is_none()
    }
}

/// What was seen and done at each step.
#[derive(Clone, Debug)]
pub struct Demonstration {
    /// What was seen, and the action taken upon it.
    pub steps: Vec<(Observation, Action)>,
    pub end: Observation,
}

impl Demonstration {
    /// What was seen after `step` actions.
    pub fn observation(&self, step: usize) -> &Observation {
        self.steps.get(step).map_or(&self.end, |(seen, _)| seen)
    }

    /// Runs a program on the record, up to the step at which it departs from it.
    pub fn replay(&self, code: &Code) -> Trace {
        let mut step = 0;
        let Ok(trace) = code.run(self.observation(0).percepts, self.steps.len(), |action| {
            let follows = self.steps[step].1 == action;
            step += 1;
            Ok::<_, Infallible>(follows.then(|| self.observation(step).percepts))
        });
        trace
    }

    /// Whether a [replay](Self::replay) took exactly the recorded actions and stopped.
    pub fn is_matched_by(&self, trace: &Trace) -> bool {
        trace.ending == Some(Ending::Finished) && trace.actions.len() == self.steps.len()
    }
}

#[derive(Clone, Debug)]
pub enum Example {
    Outcome(Outcome),
    Demonstration(Demonstration),
}

impl Example {
    pub fn first(&self) -> &Observation {
        match self {
            Self::Outcome(outcome) => &outcome.start,
            Self::Demonstration(demonstration) => demonstration.observation(0),
        }
    }

    pub fn last(&self) -> &Observation {
        match self {
            Self::Outcome(outcome) => &outcome.goal,
            Self::Demonstration(demonstration) => &demonstration.end,
        }
    }

    /// The percepts at the end, if the example says.
    pub fn last_percepts(&self) -> Option<Percepts> {
        let silent = matches!(self, Self::Outcome(outcome) if !outcome.goal_has_percepts);
        (!silent).then_some(self.last().percepts)
    }

    pub fn as_demonstration(&self) -> Option<&Demonstration> {
        match self {
            Self::Demonstration(demonstration) => Some(demonstration),
            Self::Outcome(_) => None,
        }
    }
}

/// One or more examples of one skill.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Any JSON, returned with the result.
    pub id: Option<serde_json::Value>,
    pub examples: Vec<Example>,
    pub options: TaskOptions,
}

impl Task {
    /// Whether it takes a world to check a program.
    pub fn has_outcomes(&self) -> bool {
        self.examples.iter().any(|example| example.as_demonstration().is_none())
    }
}
