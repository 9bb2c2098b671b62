//! Where a message came from.

use std::borrow::Cow;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::Result;
use evaps_core::text;
use evaps_wire::ros::Text;

use super::Sensing;

/// The daemon's own keys that make up a demonstration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputKey {
    Camera,
    Depth,
    Map,
    Percepts,
    State,
    Action,
    Step,
}

impl InputKey {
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
pub enum MessageSource {
    Own(InputKey),
    /// One of the domain's topics.
    Topic(Topic, Role),
}

impl MessageSource {
    pub fn topics(sensing: &Sensing) -> Vec<Self> {
        sensing.topics().into_iter().map(|(topic, role)| Self::Topic(topic, role)).collect()
    }

    /// Whether each message replaces the last, so that a backlog may skip to the newest.
    pub fn is_sample(&self) -> bool {
        match self {
            Self::Own(key) => matches!(key, InputKey::Camera | InputKey::Depth | InputKey::Map),
            Self::Topic(_, role) => role.is_sample(),
        }
    }

    /// Which of a step's pictures this is.
    pub fn picture(&self, domain: &Domain) -> Option<InputKey> {
        let pictures = &domain.robot.pictures;
        match self {
            Self::Own(key) => self.is_sample().then_some(*key),
            Self::Topic(_, Role::Camera) => Some(InputKey::Camera),
            Self::Topic(_, Role::Map) => Some(InputKey::Map),
            Self::Topic(topic, _) => {
                (pictures.depth.as_ref() == Some(topic)).then_some(InputKey::Depth)
            }
        }
    }
}

impl std::fmt::Display for MessageSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Own(key) => formatter.write_str(key.name()),
            Self::Topic(topic, _) => topic.fmt(formatter),
        }
    }
}

/// A payload of text, bare or in a `std_msgs/String`.
pub(super) fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if evaps_wire::cdr::is_cdr(bytes) {
        Ok(Text::decode(bytes)?.0.into())
    } else {
        text::decode(bytes)
    }
}
