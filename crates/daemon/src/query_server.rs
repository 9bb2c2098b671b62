//! The service on zenoh: the keys under `evaps/<robot>/` that take queries.
//!
//! zenoh's threads only take a request in. One thread reads the tasks, and another the rest, so
//! neither a job nor a large task holds up a `cancel` or a `status`. A `stop` waits for nothing.

use std::sync::Arc;
use std::thread::JoinHandle;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use evaps_robot::bus::{answer, json_bytes, refuse};
use evaps_robot::sensing::SkillName;
use flume::{Receiver, RecvTimeoutError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zenoh::Wait;
use zenoh::key_expr::KeyExpr;
use zenoh::pubsub::Subscriber;
use zenoh::query::{Query, Queryable};
use zenoh::sample::SampleKind;

use crate::service::{Run, RunState, Service};
use crate::{Pulse, TICK, contained, spawn, teaching};

const MAX_WAITING_QUESTIONS: usize = 64;
const MAX_QUESTION_BYTES: usize = 64 << 10;

/// Answers until it is dropped.
pub(super) struct QueryServer {
    queryables: Vec<Queryable<()>>,
    subscribers: Vec<Subscriber<()>>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Clone)]
struct Asked {
    query: Query,
    key: KeyExpr<'static>,
}

/// Takes a query in on zenoh's thread, and so must not block.
type Intake = Box<dyn Fn(&Service, Asked) + Send + Sync>;
/// Replies to a query, unless it fails.
type Handler = Box<dyn FnOnce(&Service, &Asked) -> Result<()> + Send>;

impl QueryServer {
    pub fn open(service: &Arc<Service>) -> Result<Self> {
        let context = service.context();
        // Tickets bound this one.
        let (task_sender, tasks) = flume::unbounded();
        let (question_sender, questions) = flume::bounded(MAX_WAITING_QUESTIONS);
        let declare = |name, take: Intake| {
            let (key, service) = (context.config.robot.key(name), service.clone());
            let queryable = context.session.declare_queryable(key.clone());
            let queryable =
                queryable.callback(move |query| take(&service, Asked { query, key: key.clone() }));
            queryable.wait().or_fail(ErrorCode::Internal, name)
        };
        let subscribe = |name, take: fn(&Service, &[u8])| {
            let (key, service) = (context.config.robot.key(name), service.clone());
            let subscriber = context.session.declare_subscriber(key).callback(move |sample| {
                if sample.kind() == SampleKind::Put {
                    take(&service, &sample.payload().to_bytes());
                }
            });
            subscriber.wait().or_fail(ErrorCode::Internal, name)
        };
        let for_tasks = |is_guest: bool| {
            let sender = task_sender.clone();
            Box::new(move |service: &Service, asked: Asked| match service.reserve(asked.size()) {
                Ok(ticket) => drop(sender.send((asked, ticket, is_guest))),
                Err(error) => asked.reply(Err(error)),
            })
        };
        let for_questions = |handler: fn(&Service, &Asked) -> Result<()>| {
            let sender = question_sender.clone();
            Box::new(move |_: &Service, asked: Asked| asked.queue(&sender, Box::new(handler)))
        };
        let sender = question_sender.clone();
        let stop = Box::new(move |service: &Service, asked: Asked| {
            // It stops again in its turn, for a `run` that came before it and has yet to begin.
            let has_stopped = service.stop();
            asked.queue(
                &sender,
                Box::new(move |service, asked| {
                    asked.tell(json!({"stopped": service.stop() || has_stopped}));
                    Ok(())
                }),
            );
        });
        let subscribers = vec![
            subscribe("teach", |service, bytes| service.teach(teaching::parse(bytes), None))?,
            subscribe("stop", |service, _| _ = service.stop())?,
        ];
        // `status` comes last, so that whoever it answers finds the others too.
        let queryables = vec![
            declare("synthesize", for_tasks(false))?,
            declare("assist", for_tasks(true))?,
            declare("teach", Box::new(teach))?,
            declare("program", for_questions(program))?,
            declare("cancel", for_questions(cancel))?,
            declare("versions", for_questions(versions))?,
            declare("approve", for_questions(approve))?,
            declare("stop", stop)?,
            declare("run", for_questions(run))?,
            declare("status", for_questions(status))?,
        ];

        let (own, pulse) = (service.clone(), context.health.pulse("intake"));
        let intake = spawn("evaps-intake", move || {
            let take = |(asked, ticket, is_guest): (Asked, _, _)| {
                own.synthesize(ticket, asked.payload(), is_guest, move |outcome| {
                    asked.reply(outcome.map(|answer| json_bytes(&answer)));
                });
            };
            attend(&tasks, &pulse, take, || {});
        })?;
        let (own, pulse) = (service.clone(), context.health.pulse("queries"));
        let queries = spawn("evaps-queries", move || {
            let respond = |(asked, handler): (Asked, Handler)| {
                if let Err(error) = contained(|| handler(&own, &asked)) {
                    asked.reply(Err(error));
                }
            };
            attend(&questions, &pulse, respond, || own.keep_house());
        })?;
        Ok(Self { queryables, subscribers, threads: vec![intake, queries] })
    }
}

impl Drop for QueryServer {
    fn drop(&mut self) {
        // The senders go with the callbacks, which ends the threads.
        self.subscribers.clear();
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

fn teach(service: &Service, asked: Asked) {
    let bytes = asked.query.payload().map(|payload| payload.to_bytes());
    let command = teaching::parse(&bytes.unwrap_or_default());
    let respond = move |response: Result<_>| asked.reply(response.map(|it| json_bytes(&it)));
    service.teach(command, Some(Box::new(respond)));
}

fn status(service: &Service, asked: &Asked) -> Result<()> {
    asked.reply(Ok(json_bytes(&service.status())));
    Ok(())
}

fn program(service: &Service, asked: &Asked) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(
        default,
        deny_unknown_fields,
        expecting = "nothing, or an object with `skill` or `examples`"
    )]
    struct Request {
        #[serde(rename = "format")]
        _format: Option<u32>,
        skill: Option<SkillName>,
        examples: bool,
    }
    let is_bare = asked.payload().trim_ascii().is_empty();
    let Request { skill, examples, .. } =
        if is_bare { Request::default() } else { asked.request()? };
    asked.reply(Ok(service.result(skill.as_ref(), examples)?));
    Ok(())
}

fn cancel(service: &Service, asked: &Asked) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "an object with `id` or `all`")]
    struct Request {
        #[serde(rename = "format")]
        _format: Option<u32>,
        id: Option<Value>,
        all: bool,
    }
    let Request { id, all, .. } = asked.request()?;
    if all == id.is_some() {
        return Err(Error::bad_input(r#"give either a task's `id`, or `"all": true`"#));
    }
    asked.tell(json!({"cancelled": service.cancel(id.as_ref())}));
    Ok(())
}

fn versions(service: &Service, asked: &Asked) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `skill`")]
    struct Request {
        #[serde(rename = "format")]
        _format: Option<u32>,
        skill: SkillName,
    }
    let Request { skill, .. } = asked.request()?;
    asked.tell(json!({"versions": service.versions(&skill)?}));
    Ok(())
}

fn approve(service: &Service, asked: &Asked) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `skill` and `version`")]
    struct Request {
        #[serde(rename = "format")]
        _format: Option<u32>,
        skill: SkillName,
        version: u64,
        #[serde(default)]
        unverified: bool,
    }
    let Request { skill, version, unverified, .. } = asked.request()?;
    let approve = if unverified { Service::approve_unverified } else { Service::approve };
    approve(service, &skill, version)?;
    asked.tell(json!({"skill": skill, "approved": version}));
    Ok(())
}

fn run(service: &Service, asked: &Asked) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `skill`")]
    struct Request {
        #[serde(rename = "format")]
        _format: Option<u32>,
        skill: SkillName,
        #[serde(default)]
        wait: bool,
    }
    let Request { skill, wait, .. } = asked.request()?;
    if !wait {
        asked.tell(json!(service.run(&skill)?));
        return Ok(());
    }
    let waiting = asked.clone();
    let tell_end = move |run: Run| match run.state {
        RunState::Failed(cause) => waiting.reply(Err(Error::world(cause))),
        _ => waiting.tell(json!(run)),
    };
    service.run_then(&skill, tell_end).map(drop)
}

impl Asked {
    fn size(&self) -> usize {
        self.query.payload().map_or(0, |payload| payload.len())
    }

    fn payload(&self) -> Vec<u8> {
        self.query.payload().map(|payload| payload.to_bytes().into_owned()).unwrap_or_default()
    }

    fn request<T: DeserializeOwned>(&self) -> Result<T> {
        let json = self.payload();
        // A newer format's unknown keys are not the sender's mistake.
        if let Ok(text::Version { format }) = text::from_json(&json) {
            text::check_format("request", format, 1)?;
        }
        text::from_json(&json)
    }

    fn queue(self, questions: &flume::Sender<(Self, Handler)>, handler: Handler) {
        if self.size() > MAX_QUESTION_BYTES {
            let error = "the query is over this key's limit of 64 KiB; tasks go to `synthesize`";
            self.reply(Err(Error::too_large(error)));
        } else if let Err(unsent) = questions.try_send((self, handler)) {
            let error = format!("the limit of {MAX_WAITING_QUESTIONS} open queries is met");
            unsent.into_inner().0.reply(Err(Error::busy(error)));
        }
    }

    /// Replies with an object, and its format.
    fn tell(&self, mut object: Value) {
        object["format"] = json!(1);
        self.reply(Ok(json_bytes(&object)));
    }

    fn reply(&self, outcome: Result<Vec<u8>>) {
        match outcome {
            Ok(json) => answer(&self.query, &self.key, json),
            Err(error) => refuse(&self.query, &self.key, error),
        }
    }
}
