//! Teaching: from the robot's messages to examples on disk.
//!
//! zenoh's threads only put messages in the [`Inbox`]. One thread takes them out in the order of
//! their arrival, so an `action` always follows the pictures that were sent before it.

mod inbox;
mod inputs;
mod outputs;
mod reply;
mod status;
mod survey;
mod teacher;
mod worker;

use std::sync::Arc;
use std::thread::JoinHandle;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_robot::bus::{self, Viewer};
use evaps_wire::ros::Text;
use inbox::Inbox;
use inputs::Inputs;
pub use inputs::Keys;
use outputs::Outputs;
pub use reply::{Lesson, Reply, Taught};
use serde_json::{Map, Value, json};
use status::Tally;
pub use survey::Survey;
use worker::Worker;
use zenoh::Wait;
use zenoh::query::Queryable;
use zenoh::sample::{Sample, SampleKind};

use super::{Answer, Context};

/// Serves until it is dropped.
pub struct Teaching {
    inputs: Inputs,
    inbox: Arc<Inbox>,
    tally: Arc<Tally>,
    outputs: Arc<Outputs>,
    worker: Option<JoinHandle<()>>,
    _commands: Queryable<()>,
}

impl Teaching {
    pub fn start(context: &Context) -> Result<Self> {
        let Context { session, config, domain, .. } = context;
        let tally = Arc::new(Tally::new(&context.stats));
        let inbox =
            Arc::new(Inbox::new(domain.robot.drive.is_some(), config.limits, tally.clone()));
        let mut inputs = Inputs::new(session, config, domain)?;
        let program = config.ros.as_ref().map(|ros| ros.own_topic("program")).transpose()?;
        let program = program.map(|topic| inputs.node.advertise(&topic, Text::TYPE));
        let outputs = Arc::new(Outputs::new(context, program)?);
        let worker = Worker::new(context, tally.clone(), outputs.clone())?;

        let receiver = inbox.clone();
        inputs.listen(move |source, payload| receiver.message(source, payload))?;
        let (key, receiver) = (config.robot.key("teach"), inbox.clone());
        let on_put = move |sample: &Sample| {
            if sample.kind() == SampleKind::Put {
                // The inbox has counted and logged a refusal.
                let _ = receiver.command(&sample.payload().to_bytes(), None);
            }
        };
        if let Some(ros) = &config.ros {
            inputs.node.subscribe(&ros.own_topic("teach")?, Text::TYPE, false, on_put.clone())?;
        }
        inputs.subscribe(key.clone(), on_put)?;
        let (own_key, receiver) = (key.clone(), inbox.clone());
        let commands = session.declare_queryable(&key).callback(move |query| {
            let bytes = query.payload().map(|payload| payload.to_bytes()).unwrap_or_default();
            if let Err(error) = receiver.command(&bytes, Some(&query)) {
                bus::refuse(&query, &own_key, error);
            }
        });
        let commands = commands.wait().or_fail(ErrorCode::Internal, &key)?;

        let receiver = inbox.clone();
        let worker = super::spawn("evaps-teaching", move || worker.run(&receiver))?;
        Ok(Self { inputs, inbox, tally, outputs, worker: Some(worker), _commands: commands })
    }

    pub fn viewer(&self) -> Option<Arc<dyn Viewer>> {
        Some(self.outputs.clone())
    }

    pub fn announce(&self, answer: &Answer) {
        self.outputs.program(&answer.result);
    }

    /// Its part of the daemon's `status`.
    pub fn status(&self) -> Map<String, Value> {
        let inputs = self.tally.inputs(&self.inputs);
        let warnings: Vec<_> = inputs.iter().filter_map(|input| input.warning()).collect();
        let topics = self.inputs.node.graph(|graph| graph.topics());
        Map::from_iter([
            ("warnings".to_owned(), json!(warnings)),
            ("inputs".to_owned(), json!(inputs)),
            ("topics".to_owned(), json!(topics)),
        ])
    }
}

impl Drop for Teaching {
    fn drop(&mut self) {
        self.inbox.close();
        if self.worker.take().is_some_and(|worker| worker.join().is_err()) {
            tracing::error!("the teaching thread had failed");
        }
    }
}
