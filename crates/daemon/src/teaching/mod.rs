//! Teaching: from the robot's messages to examples on disk.
//!
//! zenoh's threads only put messages in the `Inbox`. One thread takes them out in the order of
//! their arrival, so an `action` always follows the pictures that were sent before it.

mod finder;
mod inbox;
mod inputs;
mod links;
mod outputs;
mod reply;
mod status;
mod survey;
mod teacher;
mod view;
mod worker;

use std::sync::Arc;
use std::thread::JoinHandle;

use evaps_core::error::{Error, Result};
use evaps_core::senses::Senses;
use evaps_robot::bus::Viewer;
use evaps_robot::sensing::Command;
use evaps_wire::ros::Text;
use inbox::Inbox;
use inputs::Inputs;
pub use inputs::Keys;
use outputs::Outputs;
use parking_lot::Mutex;
pub use reply::{Lesson, Reply, Responder, Response, Taught};
use serde_json::{Map, Value, json};
use status::Tally;
pub use survey::Survey;
use view::View;
use worker::Worker;
use zenoh::pubsub::Subscriber;
use zenoh::sample::SampleKind;

use crate::service::{OpenDemonstration, SensorHealth};
use crate::{Answer, Context};

const MAX_COMMAND_BYTES: usize = 16 << 10;

/// Serves until it is dropped.
pub(crate) struct Teaching {
    shared: Arc<Shared>,
    worker: Option<JoinHandle<()>>,
    _links: Subscriber<()>,
}

/// What the teaching thread shares with those who ask about it.
struct Shared {
    inputs: Mutex<Inputs>,
    inbox: Arc<Inbox>,
    tally: Arc<Tally>,
    outputs: Arc<Outputs>,
    view: View,
}

/// Reads a `teach` command as a key or a topic carries it.
pub(crate) fn parse(bytes: &[u8]) -> Result<Command> {
    if bytes.len() > MAX_COMMAND_BYTES {
        return Err(Error::too_large(format!(
            "a command may have at most {MAX_COMMAND_BYTES} bytes"
        )));
    }
    Command::parse(bytes)
}

impl Teaching {
    pub fn start(context: &Context) -> Result<Self> {
        let Context { session, config, domain, .. } = context;
        let tally = Arc::new(Tally::new(&context.stats));
        let is_driven = domain.auto || domain.robot.drive.is_some();
        let inbox = Arc::new(Inbox::new(is_driven, config.limits, tally.clone()));
        let receiver = inbox.clone();
        let mut inputs = Inputs::new(session, config, move |source, payload| {
            // A copy, since the payload holds on to one of zenoh's few receive buffers.
            receiver.message(source, payload.len(), || payload.to_bytes().into_owned());
        })?;
        let mut program = None;
        if let Some(ros) = &config.ros {
            program = Some(inputs.node.advertise(&ros.own_topic("program")?, Text::TYPE));
            let receiver = inbox.clone();
            inputs.node.subscribe(&ros.own_topic("teach")?, Text::TYPE, false, move |sample| {
                if sample.kind() == SampleKind::Put {
                    receiver.command(parse(&sample.payload().to_bytes()), None);
                }
            })?;
        }
        let receiver = inbox.clone();
        let links =
            links::watch(session, &config.zenoh.connect, move |link| receiver.link_broke(link))?;
        let (outputs, view) = (Arc::new(Outputs::new(context, program)?), View::default());
        let shared = Arc::new(Shared { inputs: Mutex::new(inputs), inbox, tally, outputs, view });
        let worker = Worker::new(context, shared.clone())?;
        let worker = Some(crate::spawn("evaps-teaching", move || worker.run())?);
        Ok(Self { shared, worker, _links: links })
    }

    pub fn command(&self, command: Result<Command>, responder: Option<Responder>) {
        self.shared.inbox.command(command, responder);
    }

    /// Has a call made, and recorded in its place among the messages.
    pub fn call(&self, name: &str, done: Box<dyn FnOnce(Result<()>) + Send>) {
        self.shared.inbox.call(name, done);
    }

    pub fn open(&self) -> Option<OpenDemonstration> {
        self.shared.view.open()
    }

    /// They are measured only while this is called, so the first call after a pause has none.
    pub fn senses(&self) -> Senses {
        self.shared.view.senses()
    }

    pub fn sensors(&self) -> Vec<SensorHealth> {
        self.shared.tally.sensors(&self.shared.inputs.lock())
    }

    pub fn viewer(&self) -> Arc<dyn Viewer> {
        self.shared.outputs.clone()
    }

    pub fn announce(&self, answer: &Answer) {
        self.shared.outputs.program(&answer.result);
    }

    pub fn warnings(&self) -> Vec<String> {
        self.shared.tally.warnings(&self.shared.inputs.lock())
    }

    /// Its part of the daemon's `status`.
    pub fn status(&self) -> Map<String, Value> {
        let inputs = self.shared.inputs.lock();
        Map::from_iter([
            ("inputs".to_owned(), json!(self.shared.tally.inputs(&inputs))),
            ("topics".to_owned(), json!(inputs.node.graph(|graph| graph.topics()))),
        ])
    }
}

impl Drop for Teaching {
    fn drop(&mut self) {
        self.shared.inbox.close();
        if self.worker.take().is_some_and(|worker| worker.join().is_err()) {
            tracing::error!("the teaching thread had failed");
        }
    }
}
