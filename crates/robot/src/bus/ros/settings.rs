//! The config's `[ros]` table, and the keys that follow from it.

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, Result};
use serde::Deserialize;

/// The two ways in which ROS 2 reaches zenoh. They do not hear each other.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    #[serde(alias = "rmw_zenoh_cpp")]
    RmwZenoh,
    /// A topic's key is its name, so this also serves programs that know nothing of ROS.
    #[default]
    #[serde(alias = "zenoh-bridge-ros2dds")]
    Bridge,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub scheme: Scheme,
    /// `ROS_DOMAIN_ID`. The bridge's keys do not have it.
    #[serde(default)]
    pub domain_id: u32,
    /// The bridge's `namespace`.
    pub namespace: Option<Topic>,
    node: Option<String>,
}

impl Settings {
    pub(super) fn reaching(scheme: Scheme, domain_id: u32, namespace: Option<Topic>) -> Self {
        Self { scheme, domain_id, namespace, node: None }
    }

    pub fn check(&self) -> Result<()> {
        let name = self.node();
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !plain || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(Error::bad_input("ros.node: use a letter, then letters, digits and `_`"));
        }
        if self.scheme == Scheme::RmwZenoh && self.namespace.is_some() {
            return Err(Error::bad_input(
                "ros.namespace is the bridge's; with rmw_zenoh, give each topic's full name in the domain",
            ));
        }
        Ok(())
    }

    pub fn node(&self) -> &str {
        self.node.as_deref().unwrap_or("evaps")
    }

    /// One of the node's own topics, such as `/evaps/program`.
    pub fn own_topic(&self, name: &str) -> Result<Topic> {
        format!("{}/{name}", self.node()).try_into()
    }

    /// The key that hears a topic, whatever its type and hash. Not `**`, which would also catch
    /// the child topic `compressed`.
    pub fn key(&self, topic: &Topic) -> String {
        match (self.scheme, &self.namespace) {
            (Scheme::RmwZenoh, _) => format!("{}/{}/*/*", self.domain_id, topic.path()),
            (Scheme::Bridge, Some(namespace)) => format!("{}/{}", namespace.path(), topic.path()),
            (Scheme::Bridge, None) => topic.path().to_owned(),
        }
    }
}
