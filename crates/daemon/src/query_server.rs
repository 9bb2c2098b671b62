//! The queries `synthesize`, `assist`, `program`, `cancel` and `status`.
//!
//! zenoh's threads only take a request in. One thread reads the tasks, and another the rest, so
//! neither a job nor a large task holds up a `cancel` or a `status`.

use std::sync::Arc;
use std::thread::JoinHandle;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use evaps_robot::bus::{answer, json_bytes, refuse};
use evaps_robot::sensing::SkillName;
use flume::{Receiver, RecvTimeoutError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use zenoh::Wait;
use zenoh::key_expr::KeyExpr;
use zenoh::query::{Query, Queryable};

use super::admission::admit;
use super::fleet::Guest;
use super::jobs::{Ticket, Work};
use super::worker::contained;
use super::{Pulse, Shared, TICK, spawn};

const MAX_WAITING_QUESTIONS: usize = 64;
const MAX_QUESTION_BYTES: usize = 64 << 10;

/// Answers until it is dropped.
pub(super) struct QueryServer {
    queryables: Vec<Queryable<()>>,
    threads: Vec<JoinHandle<()>>,
}

struct Asked {
    query: Query,
    key: KeyExpr<'static>,
}

type Responder = fn(&Shared, &[u8]) -> Result<Vec<u8>>;

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "nothing, or an object with `skill` or `examples`"
)]
struct ProgramRequest {
    format: Option<u32>,
    skill: Option<SkillName>,
    examples: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with `id` or `all`")]
struct CancelRequest {
    format: Option<u32>,
    id: Option<Value>,
    all: bool,
}

impl QueryServer {
    pub fn open(shared: &Arc<Shared>) -> Result<Self> {
        let context = shared.context();
        // Tickets bound this one.
        let (task_sender, tasks) = flume::unbounded();
        let (question_sender, questions) = flume::bounded(MAX_WAITING_QUESTIONS);
        let declare = |name, take: Box<dyn Fn(Asked) + Send + Sync>| {
            let key = context.config.robot.key(name);
            let queryable = context.session.declare_queryable(key.clone());
            let queryable =
                queryable.callback(move |query| take(Asked { query, key: key.clone() }));
            queryable.wait().or_fail(ErrorCode::Internal, name)
        };
        let for_tasks = |is_guest: bool| {
            let (jobs, sender) = (context.jobs.clone(), task_sender.clone());
            Box::new(move |asked: Asked| match jobs.reserve(asked.size()) {
                Ok(ticket) => drop(sender.send((asked, ticket, is_guest))),
                Err(error) => asked.reply(Err(jobs.refusal(error))),
            })
        };
        let for_questions = |responder: Responder| {
            let sender = question_sender.clone();
            Box::new(move |asked: Asked| {
                if asked.size() > MAX_QUESTION_BYTES {
                    let error =
                        "the query is over this key's limit of 64 KiB; tasks go to `synthesize`";
                    asked.reply(Err(Error::too_large(error)));
                } else if let Err(unsent) = sender.try_send((asked, responder)) {
                    let error = format!("the limit of {MAX_WAITING_QUESTIONS} open queries is met");
                    unsent.into_inner().0.reply(Err(Error::busy(error)));
                }
            })
        };
        // `status` comes last, so that whoever it answers finds the others too.
        let queryables = vec![
            declare("synthesize", for_tasks(false))?,
            declare("assist", for_tasks(true))?,
            declare("program", for_questions(program))?,
            declare("cancel", for_questions(cancel))?,
            declare("status", for_questions(|shared, _| Ok(json_bytes(&shared.status()))))?,
        ];

        let (own, pulse) = (shared.clone(), context.health.pulse("intake"));
        let intake = spawn("evaps-intake", move || {
            let take = |(asked, ticket, is_guest)| take_task(&own, asked, ticket, is_guest);
            attend(&tasks, &pulse, take, || {});
        })?;
        let (own, pulse) = (shared.clone(), context.health.pulse("queries"));
        let queries = spawn("evaps-queries", move || {
            let respond = |(asked, responder): (Asked, Responder)| {
                asked.reply(contained(|| responder(&own, &asked.payload())));
            };
            attend(&questions, &pulse, respond, || own.keep_house());
        })?;
        Ok(Self { queryables, threads: vec![intake, queries] })
    }
}

impl Drop for QueryServer {
    fn drop(&mut self) {
        // The senders go with the callbacks, which ends the threads.
        self.queryables.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn attend<T>(inbox: &Receiver<T>, pulse: &Pulse, handle: impl Fn(T), between: impl Fn()) {
    loop {
        let next = inbox.recv_timeout(TICK);
        pulse.beat();
        between();
        match next {
            Ok(request) => handle(request),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn take_task(shared: &Shared, asked: Asked, ticket: Ticket, is_guest: bool) {
    let context = shared.context();
    let checked = contained(|| {
        let json = asked.payload();
        if is_guest {
            let (json, guest) = Guest::receive(&json, &context)?;
            Ok((admit(&json, &guest.domain)?, Work::Guest(json, guest)))
        } else {
            Ok((admit(&json, &context.domain)?, Work::Task(json)))
        }
    });
    match checked {
        Ok((task, work)) => {
            let done =
                move |outcome: Result<_>| asked.reply(outcome.map(|found| json_bytes(&found)));
            context.jobs.submit(ticket, work, task.id.clone(), task.options(), Box::new(done));
        }
        Err(error) => {
            drop(ticket);
            asked.reply(Err(context.jobs.refusal(error)));
        }
    }
}

fn program(shared: &Shared, json: &[u8]) -> Result<Vec<u8>> {
    let request: ProgramRequest = if json.trim_ascii().is_empty() {
        ProgramRequest::default()
    } else {
        text::from_json(json)?
    };
    text::check_format("request", request.format.unwrap_or(1), 1)?;
    let unstored = shared.unstored.lock().clone();
    if let Some(answer) =
        unstored.filter(|answer| request.skill.is_none() || request.skill == answer.skill)
    {
        return Ok(json_bytes(&answer));
    }
    let Some(record) = shared.context().store.latest_result(request.skill.as_ref())? else {
        let whose =
            request.skill.map(|skill| format!(" for the skill {skill}")).unwrap_or_default();
        return Err(Error::not_found(format!("there is no program{whose} yet; synthesize one")));
    };
    if !request.examples {
        return Ok(record.answer.into_bytes());
    }
    let mut answer: Map<String, Value> = text::from_json(record.answer.as_bytes())?;
    answer.insert("examples".to_owned(), json!(record.examples));
    Ok(json_bytes(&answer))
}

fn cancel(shared: &Shared, json: &[u8]) -> Result<Vec<u8>> {
    let request: CancelRequest = text::from_json(json)?;
    text::check_format("request", request.format.unwrap_or(1), 1)?;
    if request.all == request.id.is_some() {
        return Err(Error::bad_input(r#"give either a task's `id`, or `"all": true`"#));
    }
    let cancelled = shared.context().jobs.cancel(request.id.as_ref());
    Ok(json_bytes(&json!({"format": 1, "cancelled": cancelled})))
}

impl Asked {
    fn size(&self) -> usize {
        self.query.payload().map_or(0, |payload| payload.len())
    }

    fn payload(&self) -> Vec<u8> {
        self.query.payload().map(|payload| payload.to_bytes().into_owned()).unwrap_or_default()
    }

    fn reply(&self, outcome: Result<Vec<u8>>) {
        match outcome {
            Ok(json) => answer(&self.query, &self.key, json),
            Err(error) => refuse(&self.query, &self.key, error),
        }
    }
}
