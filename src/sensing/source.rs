//! Where a message came from.

use std::borrow::Cow;

use crate::domain::Domain;
use crate::domain::robot::{Role, Topic};
use crate::error::Result;
use crate::wire::ros::Text;
use crate::{text, wire};

/// The daemon's own keys that make up a demonstration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Camera,
    Depth,
    Map,
    Percepts,
    State,
    Action,
    Step,
}

impl Key {
    pub const ALL: [Self; 7] = [
        Self::Camera,
        Self::Depth,
        Self::Map,
        Self::Percepts,
        Self::State,
        Self::Action,
        Self::Step,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Camera => "camera",
            Self::Depth => "depth",
            Self::Map => "map",
            Self::Percepts => "percepts",
            Self::State => "state",
            Self::Action => "action",
            Self::Step => "step",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Own(Key),
    /// One of the domain's topics.
    Topic(Topic, Role),
}

impl Source {
    pub fn topics(domain: &Domain) -> impl Iterator<Item = Self> {
        domain.robot.topics().into_iter().map(|(topic, role)| Self::Topic(topic.clone(), role))
    }

    /// Whether each message replaces the last, so that a backlog may skip to the newest.
    pub fn is_sample(&self) -> bool {
        match self {
            Self::Own(key) => matches!(key, Key::Camera | Key::Depth | Key::Map),
            Self::Topic(_, role) => !matches!(role, Role::Drive | Role::Bool),
        }
    }

    /// The topic whose rules read this. The own `depth` key stands for the domain's depth picture.
    pub fn sensor_topic<'a>(&'a self, domain: &'a Domain) -> Option<&'a Topic> {
        match self {
            Self::Own(Key::Depth) => domain.robot.pictures.depth.as_ref(),
            Self::Own(_) => None,
            Self::Topic(topic, _) => Some(topic),
        }
    }

    /// Which of a step's pictures this is.
    pub fn picture(&self, domain: &Domain) -> Option<Key> {
        let pictures = &domain.robot.pictures;
        match self {
            Self::Own(key) => self.is_sample().then_some(*key),
            Self::Topic(_, Role::Camera) => Some(Key::Camera),
            Self::Topic(_, Role::Map) => Some(Key::Map),
            Self::Topic(topic, _) => (pictures.depth.as_ref() == Some(topic)).then_some(Key::Depth),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Own(key) => formatter.write_str(key.name()),
            Self::Topic(topic, _) => topic.fmt(formatter),
        }
    }
}

/// A payload of text, bare or in a `std_msgs/String`.
pub(super) fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if wire::cdr::is_cdr(bytes) { Ok(Text::decode(bytes)?.0.into()) } else { text::decode(bytes) }
}
