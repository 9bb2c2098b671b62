//! Tasks as JSON. Their pictures pass the privacy gate on the way in.

mod pictures;

use std::collections::BTreeMap;

use evaps_core::domain::{Domain, Percepts};
use evaps_core::error::{Error, Result};
use evaps_core::example::{
    Demonstration, Engine, Example, MAX_EXAMPLES, MAX_STEPS, Observation, Outcome, Task,
    TaskOptions,
};
use evaps_core::picture::Picture;
use evaps_core::text::{self, Version};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use self::pictures::PictureReader;
use self::pictures::png_uri;
use crate::frame::depth_to_png;

const FORMAT: u32 = 1;
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a task: an object with `format` and `examples`")]
pub struct TaskDocument {
    #[serde(default = "first_format")]
    pub format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerate: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub perceive: Option<bool>,
    pub examples: Vec<ExampleDocument>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an example: `scene`, `start` and `goal`, or `steps`")]
pub struct ExampleDocument {
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub scene: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<ObservationDocument>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<ObservationDocument>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<ObservationDocument>>,
}

/// An observation, and in a demonstration the action taken upon it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an observation: an object with `percepts`")]
pub struct ObservationDocument {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percepts: Option<Vec<String>>,
    /// The percepts that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<BTreeMap<String, f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub camera: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

fn first_format() -> u32 {
    1
}

/// `null` is a scene like any other JSON.
fn even_null<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(reader).map(Some)
}

impl TaskDocument {
    /// Reads and checks the JSON without touching a picture.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut document: Self = text::from_json(bytes).map_err(|error| {
            // A newer format's unknown keys are not the reader's mistake.
            let version = text::from_json::<Version>(bytes).ok();
            let newer =
                version.and_then(|found| text::check_format("task", found.format, FORMAT).err());
            newer.unwrap_or(error)
        })?;
        text::check_format("task", document.format, FORMAT)?;
        document.options().check()?;
        if document.perceive == Some(true) {
            document.examples.iter_mut().for_each(ExampleDocument::leave_percepts_to_pictures);
        }
        let examples = document.examples.len();
        let steps: usize =
            document.examples.iter().flat_map(|example| &example.steps).map(Vec::len).sum();
        if examples == 0 {
            Err(Error::bad_input("examples: the list is empty; give at least one example"))
        } else if examples > MAX_EXAMPLES {
            Err(Error::too_large(format!(
                "{examples} examples are over the limit of {MAX_EXAMPLES}"
            )))
        } else if steps > MAX_STEPS {
            Err(Error::too_large(format!(
                "{steps} steps are over the limit of {MAX_STEPS} in a task"
            )))
        } else {
            Ok(document)
        }
    }

    /// A document of these examples, with no options.
    pub fn new(examples: Vec<ExampleDocument>) -> Self {
        Self { format: FORMAT, examples, ..Self::default() }
    }

    pub fn options(&self) -> TaskOptions {
        let &Self { top, budget, deadline_ms, engine, tolerate, explain, perceive, .. } = self;
        TaskOptions { top, budget, deadline_ms, engine, tolerate, explain, perceive }
    }

    /// Looks up the names, and decodes and masks the pictures.
    pub fn resolve(&self, domain: &Domain, pictures: &mut PictureReader<'_>) -> Result<Task> {
        let examples = self.examples.iter().enumerate().map(|(index, example)| {
            example
                .resolve(domain, pictures)
                .map_err(|error| error.at(format_args!("examples[{index}]")))
        });
        Ok(Task {
            id: self.id.clone(),
            examples: examples.collect::<Result<_>>()?,
            options: self.options(),
        })
    }
}

impl ExampleDocument {
    /// Lets each observation with a camera picture do without `percepts`, which synthesis will read.
    fn leave_percepts_to_pictures(&mut self) {
        let all = self.steps.iter_mut().flatten().chain(&mut self.start).chain(&mut self.goal);
        for seen in all.filter(|seen| seen.camera.is_some()) {
            seen.percepts.get_or_insert_default();
        }
    }

    pub fn resolve(&self, domain: &Domain, pictures: &mut PictureReader<'_>) -> Result<Example> {
        match self {
            Self { scene: None, start: None, goal: None, steps: Some(steps) } => {
                demonstration(steps, domain, pictures).map(Example::Demonstration)
            }
            Self { scene: Some(scene), start: Some(start), goal: Some(goal), steps: None } => {
                if start.action.is_some() || goal.action.is_some() {
                    return Err(Error::bad_input("an `action` belongs in `steps`; remove it here"));
                }
                Ok(Example::Outcome(Outcome {
                    scene: scene.clone(),
                    start: start.resolve(domain, pictures).map_err(|error| error.at("start"))?,
                    goal: goal.resolve_goal(domain, pictures).map_err(|error| error.at("goal"))?,
                    goal_has_percepts: goal.percepts.is_some(),
                }))
            }
            _ => {
                Err(Error::bad_input("give either `steps`, or all of `scene`, `start` and `goal`"))
            }
        }
    }
}

fn demonstration(
    steps: &[ObservationDocument],
    domain: &Domain,
    pictures: &mut PictureReader<'_>,
) -> Result<Demonstration> {
    let Some((end, before)) = steps.split_last() else {
        return Err(Error::bad_input(
            "steps: the list is empty; give at least the final observation",
        ));
    };
    let at_step = |index: usize| move |error: Error| error.at(format_args!("steps[{index}]"));
    if end.action.is_some() {
        let message = "the last step has an action; add one more step with what was seen after it";
        return Err(at_step(before.len())(Error::bad_input(message)));
    }
    let mut step = |step: &ObservationDocument| {
        let missing = || Error::bad_input("`action` is missing; only the last step has none");
        let action = domain.action(step.action.as_ref().ok_or_else(missing)?)?;
        Ok((step.resolve(domain, pictures)?, action))
    };
    let steps = before.iter().enumerate().map(|(index, next)| step(next).map_err(at_step(index)));
    let steps = steps.collect::<Result<_>>()?;
    Ok(Demonstration { steps, end: end.resolve(domain, pictures).map_err(at_step(before.len()))? })
}

impl ObservationDocument {
    /// Everything but the action.
    pub fn resolve(
        &self,
        domain: &Domain,
        pictures: &mut PictureReader<'_>,
    ) -> Result<Observation> {
        if self.percepts.is_none() {
            return Err(Error::bad_input(
                "`percepts` is missing; write `[]` if none holds, or give a `camera` picture and set `perceive`",
            ));
        }
        self.resolve_given(domain, pictures)
    }

    fn resolve_goal(
        &self,
        domain: &Domain,
        pictures: &mut PictureReader<'_>,
    ) -> Result<Observation> {
        let goal = self.resolve_given(domain, pictures)?;
        if self.percepts.is_none() && goal.state.is_empty() {
            return Err(Error::bad_input("it says nothing; give `state` numbers or `percepts`"));
        }
        // In a domain that declares its numbers, any other is a slip that no program could fit.
        if let Some(name) = goal.state.undeclared().next().filter(|_| !domain.numbers.is_empty()) {
            let declared: Vec<&str> = domain.numbers.iter().map(|number| &*number.name).collect();
            let remedy = text::suggest(name, &declared);
            return Err(Error::bad_input(format!("state: unknown number {name:?}; {remedy}")));
        }
        Ok(goal)
    }

    fn resolve_given(
        &self,
        domain: &Domain,
        pictures: &mut PictureReader<'_>,
    ) -> Result<Observation> {
        fn field<S, T: Default>(
            key: &str,
            given: &Option<S>,
            read: impl FnOnce(&S) -> Result<T>,
        ) -> Result<T> {
            given.as_ref().map_or_else(|| Ok(T::default()), read).map_err(|error| error.at(key))
        }
        let mut percepts = field("percepts", &self.percepts, |names| domain.percepts_from(names))?;
        for name in &self.unknown {
            let percept = domain.percept(name).map_err(|error| error.at("unknown"))?;
            if percepts.holds(percept) {
                return Err(Error::bad_input(format!(
                    "{name:?} is in `percepts` and in `unknown`; keep one"
                )));
            }
            percepts = percepts.with_unknown(percept);
        }
        Ok(Observation {
            percepts,
            state: field("state", &self.state, |named| domain.state_from(named))?,
            camera: field("camera", &self.camera, |source| pictures.camera(source))?,
            depth: field("depth", &self.depth, |source| pictures.depth(source, domain))?,
            map: field("map", &self.map, |source| pictures.map(source, domain))?,
        })
    }
}

/// What has a form in a task's JSON, with its pictures as `data:` URIs.
pub trait ToDocument {
    type Document;

    fn document(&self, domain: &Domain) -> Result<Self::Document>;
}

impl ToDocument for Observation {
    type Document = ObservationDocument;

    fn document(&self, domain: &Domain) -> Result<ObservationDocument> {
        let uri = |frame: &Option<Picture>| {
            frame.as_ref().map(|frame| Ok(png_uri(&frame.to_png()?))).transpose()
        };
        Ok(ObservationDocument {
            percepts: Some(domain.percept_names(self.percepts)),
            unknown: domain.percept_names(Percepts { holding: self.percepts.unknown, unknown: 0 }),
            state: (!self.state.is_empty()).then(|| domain.named_state(&self.state)),
            camera: uri(&self.camera)?,
            depth: self.depth.as_ref().map(depth_to_png).transpose()?.map(|png| png_uri(&png)),
            map: uri(&self.map)?,
            action: None,
        })
    }
}

impl ToDocument for Example {
    type Document = ExampleDocument;

    fn document(&self, domain: &Domain) -> Result<ExampleDocument> {
        match self {
            Self::Outcome(outcome) => {
                let mut goal = outcome.goal.document(domain)?;
                goal.percepts = goal.percepts.filter(|_| outcome.goal_has_percepts);
                let (scene, start) =
                    (Some(outcome.scene.clone()), Some(outcome.start.document(domain)?));
                Ok(ExampleDocument { scene, start, goal: Some(goal), steps: None })
            }
            Self::Demonstration(demonstration) => {
                let steps = demonstration.steps.iter().map(|(seen, action)| {
                    let action = Some(domain.action_name(*action).to_owned());
                    Ok(ObservationDocument { action, ..seen.document(domain)? })
                });
                let steps =
                    steps.chain([demonstration.end.document(domain)]).collect::<Result<_>>()?;
                Ok(ExampleDocument { steps: Some(steps), ..ExampleDocument::default() })
            }
        }
    }
}

impl ToDocument for Task {
    type Document = TaskDocument;

    fn document(&self, domain: &Domain) -> Result<TaskDocument> {
        let examples =
            self.examples.iter().map(|example| example.document(domain)).collect::<Result<_>>()?;
        let TaskOptions { top, budget, deadline_ms, engine, tolerate, explain, perceive } =
            self.options;
        let id = self.id.clone();
        Ok(TaskDocument {
            format: FORMAT,
            id,
            top,
            budget,
            deadline_ms,
            engine,
            tolerate,
            explain,
            perceive,
            examples,
        })
    }
}
