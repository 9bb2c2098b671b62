//! What a demonstration is made from: the daemon's own keys, and the robot's topics.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::skill::Setup;
use evaps_robot::bus::ros::{self, Node};
use evaps_robot::bus::{self, RobotName, Session};
use evaps_robot::sensing::{InputKey, MessageSource, Sensing};
use serde::Deserialize;
use zenoh::Wait;
use zenoh::bytes::ZBytes;
use zenoh::pubsub::Subscriber;
use zenoh::sample::{Sample, SampleKind};

use super::finder::Found;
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

#[derive(Clone)]
pub(super) struct Input {
    pub source: MessageSource,
    pub key: String,
    /// Whether it was named or seen. Otherwise it is listened to on the off chance.
    pub is_expected: bool,
}

type Receive = Arc<dyn Fn(&MessageSource, &ZBytes) + Send + Sync>;

pub(super) struct Inputs {
    pub all: Vec<Input>,
    pub node: Node,
    /// What there is to say about the choice of topics.
    pub notes: Vec<String>,
    receive: Receive,
    subscribed: Vec<MessageSource>,
    _subscribers: Vec<Subscriber<()>>,
}

impl Inputs {
    /// Listens to the daemon's own keys. `receive` runs on zenoh's threads, and must not block: it
    /// would stall the publisher.
    pub(super) fn new(
        session: &Session,
        config: &Config,
        receive: impl Fn(&MessageSource, &ZBytes) + Send + Sync + 'static,
    ) -> Result<Self> {
        let receive: Receive = Arc::new(receive);
        let all = InputKey::ALL.map(|key| Input {
            source: MessageSource::Own(key),
            key: config.keys.of(key, &config.robot),
            is_expected: true,
        });
        let subscribe = |Input { source, key, .. }: &Input| {
            let on_sample = on_sample(&receive, source);
            let subscriber =
                session.declare_subscriber(key).callback(move |sample| on_sample(&sample));
            subscriber
                .wait()
                .or_fail(ErrorCode::Internal, format_args!("cannot subscribe to {key}"))
        };
        Ok(Self {
            node: Node::start(session, &config.ros.clone().unwrap_or_default())?,
            _subscribers: all.iter().map(subscribe).collect::<Result<_>>()?,
            all: all.into(),
            notes: Vec::new(),
            subscribed: Vec::new(),
            receive,
        })
    }

    /// Listens to these topics, in place of any before.
    pub(super) fn follow(&mut self, domain: &Arc<Domain>, found: &Found) -> Result<()> {
        let topics = |setup: &Setup| Sensing::new(domain.clone(), setup.clone()).topics();
        let known = topics(&found.known);
        self.notes.clone_from(&found.notes);
        self.all.retain(|input| matches!(input.source, MessageSource::Own(_)));
        for (topic, role) in topics(&found.all) {
            let source = MessageSource::Topic(topic.clone(), role);
            if !self.subscribed.contains(&source) {
                let on_sample = on_sample(&self.receive, &source);
                self.node.subscribe(
                    &topic,
                    ros::usual_type(&topic, role),
                    role.is_latched(),
                    on_sample,
                )?;
                self.subscribed.push(source.clone());
            }
            let key = self.node.settings().key(&topic);
            let is_expected = !role.is_optional() && known.contains(&(topic, role));
            self.all.push(Input { source, key, is_expected });
        }
        Ok(())
    }

    pub(super) fn reads(&self, source: &MessageSource) -> bool {
        self.all.iter().any(|input| input.source == *source)
    }

    /// Says that an input is silent and, for a topic, why.
    pub(super) fn silence(&self, Input { source, key, .. }: &Input) -> String {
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

fn on_sample(receive: &Receive, source: &MessageSource) -> impl Fn(&Sample) + Send + Sync + use<> {
    let (receive, source) = (receive.clone(), source.clone());
    move |sample| {
        if sample.kind() == SampleKind::Put {
            receive(&source, sample.payload());
        }
    }
}
