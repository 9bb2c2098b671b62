//! Handing a job to a stronger machine's daemon, from both ends.

use std::sync::Arc;
use std::time::Instant;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::{Example, Task, TaskOptions};
use evaps_core::synthesis::Stop;
use evaps_core::text;
use evaps_robot::bus::{self, Failure, Key, RobotName, json_bytes};
use evaps_vision::document::{TaskDocument, ToDocument};
use flume::RecvTimeoutError;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use zenoh::Wait;
use zenoh::query::ConsolidationMode;

use super::admission::check_bulk;
use super::jobs::Job;
use super::{Answer, Context, Pulse, TICK};

/// The share of a job's time that the assistant gets, and after which it counts as gone.
const ASSISTANT_SHARE: f64 = 0.55;
const PATIENCE_SHARE: f64 = 0.7;

/// The payload of an `assist` query.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<T> {
    format: u32,
    /// The text of the asking robot's domain file.
    domain: String,
    world: Option<Key>,
    /// Whether the asking robot would use networks, so that an answer without them is no help.
    needs_networks: bool,
    task: T,
}

/// What another daemon's task is to be solved with.
pub(super) struct Guest {
    pub domain: Arc<Domain>,
    pub world: Option<Key>,
}

impl Guest {
    /// Reads an `assist` query. Returns the task's JSON too.
    pub fn receive(json: &[u8], context: &Context) -> Result<(Vec<u8>, Self)> {
        let config = &context.config;
        if !config.fleet.assist {
            return Err(Error::not_found(format!(
                "{} takes no jobs from others; set `fleet.assist = true` there",
                config.robot
            )));
        }
        check_bulk(json)?;
        let request: Request<Box<RawValue>> = text::from_json(json)?;
        text::check_format("request", request.format, 1)?;
        let is_allowed =
            |world: &&Key| config.world.iter().chain(&config.fleet.worlds).any(|own| own == *world);
        if let Some(world) = request.world.as_ref().filter(|world| !is_allowed(world)) {
            return Err(Error::not_found(format!(
                "{} may not move the world {world}; add it to `fleet.worlds` there",
                config.robot
            )));
        }
        let is_own = request.domain == context.domain.source;
        if request.needs_networks && !(is_own && context.bundle.is_some()) {
            return Err(Error::not_found(format!(
                "{} has no networks for this domain; give it the same domain file and a bundle",
                config.robot
            )));
        }
        let domain = if is_own {
            context.domain.clone()
        } else {
            Arc::new(Domain::parse(&request.domain).map_err(|error| error.at("domain"))?)
        };
        Ok((request.task.get().into(), Self { domain, world: request.world }))
    }
}

/// Has `assistant` solve a task, whose pictures have passed this daemon's gate.
pub(super) fn offload(
    context: &Context,
    assistant: &RobotName,
    job: &Job,
    task: &Task,
    needs_networks: bool,
    pulse: &Pulse,
) -> Result<Answer> {
    let id = Value::from(format!("{}-{:016x}", context.config.robot, rand::random::<u64>()));
    let mut sent =
        Task { id: Some(id.clone()), examples: task.examples.clone(), ..Task::default() };
    // No network reads them, so they need not leave the robot.
    sent.examples.iter_mut().for_each(drop_cameras);
    let left = job.deadline.saturating_duration_since(Instant::now());
    let give_up = Instant::now() + left.mul_f64(PATIENCE_SHARE);
    let deadline_ms = Some(left.mul_f64(ASSISTANT_SHARE).as_millis() as u64);
    sent.options = TaskOptions { deadline_ms, ..job.options };
    let request = Request::<TaskDocument> {
        format: 1,
        domain: context.domain.source.clone(),
        world: context.config.world.clone().filter(|_| task.has_outcomes()),
        needs_networks,
        task: sent.document(&context.domain)?,
    };

    let (key, (sender, replies)) = (assistant.key("assist"), flume::bounded(1));
    let query = context.session.get(&key).payload(json_bytes(&request));
    let query = query.consolidation(ConsolidationMode::None).timeout(left + TICK);
    query
        .callback(move |reply| drop(sender.try_send(reply)))
        .wait()
        .or_fail(ErrorCode::Internal, &key)?;
    let reply = loop {
        pulse.beat();
        match replies.recv_deadline(give_up.min(Instant::now() + TICK)) {
            Ok(reply) => break reply,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::not_found(format!("nothing answers on {key}")));
            }
            Err(RecvTimeoutError::Timeout) if job.is_cancelled() || Instant::now() >= give_up => {
                // It has to let go of the world before this daemon takes it.
                let cancel = json_bytes(&json!({"id": id}));
                let _ = bus::ask(&context.session, &assistant.key("cancel"), cancel, TICK);
                let _ = replies.recv_timeout(TICK);
                return Err(Error::busy(format!("no reply on {key} in time")));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    let sample = reply.into_result().or_fail(ErrorCode::Busy, &key)?;
    context.config.limits.check_message(sample.payload().len())?;
    let json = sample.payload().to_bytes();
    if let Ok(failure) = serde_json::from_slice::<Failure>(&json) {
        return Err(failure.error);
    }
    let mut answer: Answer = text::from_json(&json)?;
    check(&answer, task, &context.domain)?;
    (answer.result.id, answer.assisted_by) = (job.id.clone(), Some(assistant.clone()));
    Ok(answer)
}

fn drop_cameras(example: &mut Example) {
    match example {
        Example::Outcome(outcome) => (outcome.start.camera, outcome.goal.camera) = (None, None),
        Example::Demonstration(shown) => {
            shown.steps.iter_mut().for_each(|(seen, _)| seen.camera = None);
            shown.end.camera = None;
        }
    }
}

/// Replays what can be checked here for nothing. For outcomes, the assistant's trials count.
fn check(answer: &Answer, task: &Task, domain: &Domain) -> Result<()> {
    if answer.result.stop == Stop::Cancelled {
        return Err(Error::busy("it cancelled the job"));
    }
    for found in &answer.result.programs {
        let code = Program::parse(&found.text, domain)?.compile();
        let mut shown = task.examples.iter().filter_map(Example::as_demonstration);
        if found.verified && !shown.all(|shown| shown.is_matched_by(&shown.replay(&code))) {
            return Err(Error::internal("a program that it calls verified does not fit"));
        }
    }
    Ok(())
}
