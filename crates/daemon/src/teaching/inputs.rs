//! What a demonstration is made from: the daemon's own keys, and the domain's topics.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::bus::ros::{self, Node};
use evaps_robot::bus::{self, RobotName, Session};
use evaps_robot::sensing::{InputKey, MessageSource, Sensing};
use serde::Deserialize;
use zenoh::Wait;
use zenoh::bytes::ZBytes;
use zenoh::key_expr::KeyExpr;
use zenoh::pubsub::Subscriber;
use zenoh::sample::{Sample, SampleKind};

use crate::Config;

/// The config's `[keys]` table: where pictures come, if not under `evaps/<robot>/`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    pub camera: Option<bus::Key>,
    pub depth: Option<bus::Key>,
    pub map: Option<bus::Key>,
}

impl Keys {
    pub fn check(&self, robot: &RobotName) -> Result<()> {
        let others =
            ["teach", "program", "camera/safe"].map(|name| (name, robot.key(name).to_string()));
        let inputs = InputKey::ALL.map(|key| (key.name(), self.of(key, robot)));
        let all = [&inputs[..], &others].concat();
        for (index, (name, key)) in all.iter().enumerate() {
            if let Some((twin, _)) = all[index + 1..].iter().find(|(_, other)| other == key) {
                return Err(Error::bad_input(format!(
                    "keys.{name}: {key} is also the key of `{twin}`; give each its own"
                )));
            }
        }
        Ok(())
    }

    fn of(&self, key: InputKey, robot: &RobotName) -> String {
        let named = match key {
            InputKey::Camera => self.camera.as_ref(),
            InputKey::Depth => self.depth.as_ref(),
            InputKey::Map => self.map.as_ref(),
            _ => None,
        };
        named.map_or_else(|| robot.key(key.name()).to_string(), bus::Key::to_string)
    }
}

pub(super) struct Input {
    pub source: MessageSource,
    pub key: String,
}

pub(super) struct Inputs {
    pub all: Vec<Input>,
    pub node: Node,
    session: Session,
    subscribers: Vec<Subscriber<()>>,
}

impl Inputs {
    pub(super) fn new(session: &Session, config: &Config, domain: &Domain) -> Result<Self> {
        let node = Node::start(session, &config.ros.clone().unwrap_or_default())?;
        let sensing = Sensing::new(Arc::new(domain.clone()), Default::default());
        let sources = InputKey::ALL
            .map(MessageSource::Own)
            .into_iter()
            .chain(MessageSource::topics(&sensing));
        let all = sources.map(|source| {
            let key = match &source {
                MessageSource::Own(key) => config.keys.of(*key, &config.robot),
                MessageSource::Topic(topic, _) => node.settings().key(topic),
            };
            Input { source, key }
        });
        Ok(Self { all: all.collect(), node, session: session.clone(), subscribers: Vec::new() })
    }

    /// `receive` runs on zenoh's threads, and must not block: it would stall the publisher.
    pub(super) fn listen(
        &mut self,
        receive: impl Fn(&MessageSource, &ZBytes) + Send + Sync + 'static,
    ) -> Result<()> {
        let receive = Arc::new(receive);
        for index in 0..self.all.len() {
            let Input { source, key } = &self.all[index];
            let (receive, sender) = (receive.clone(), source.clone());
            let on_sample = move |sample: &Sample| {
                if sample.kind() == SampleKind::Put {
                    receive(&sender, sample.payload());
                }
            };
            if let MessageSource::Topic(topic, role) = source {
                let latched = role.is_latched();
                self.node.subscribe(topic, ros::usual_type(topic, *role), latched, on_sample)?;
            } else {
                let key = KeyExpr::try_from(key.clone()).or_fail(ErrorCode::BadInput, key)?;
                self.subscribe(key, on_sample)?;
            }
        }
        Ok(())
    }

    pub(super) fn subscribe(
        &mut self,
        key: KeyExpr<'static>,
        on_sample: impl Fn(&Sample) + Send + Sync + 'static,
    ) -> Result<()> {
        let subscriber = self.session.declare_subscriber(&key);
        let subscriber = subscriber.callback(move |sample| on_sample(&sample)).wait();
        let place = format_args!("cannot subscribe to {key}");
        self.subscribers.push(subscriber.or_fail(ErrorCode::Internal, place)?);
        Ok(())
    }

    /// Says that an input is silent and, for a topic, why.
    pub(super) fn silence(&self, Input { source, key }: &Input) -> String {
        let is_picture = match source {
            MessageSource::Own(_) => source.is_sample(),
            MessageSource::Topic(_, role) => matches!(role, Role::Camera | Role::Depth | Role::Map),
        };
        let silence = format!("no {} on key {key}", if is_picture { "frames" } else { "messages" });
        let MessageSource::Topic(topic, _) = source else { return silence };
        let why = self.node.graph(|graph| graph.why_silent(self.node.settings(), topic));
        format!("{silence}: {why}")
    }
}
