//! The topics that others have announced, and what they say about one that is silent.

use std::collections::{BTreeMap, BTreeSet};

use evaps_core::domain::robot::Topic;
use evaps_wire::ros::{Twist, TwistStamped};
use serde::{Deserialize, Serialize};

use super::token::{Endpoint, NO_HASH, Side};
use super::{Scheme, Settings};

const MAX_ENDPOINTS: usize = 10_000;
const MAX_TOKEN_BYTES: usize = 1024;

/// A topic that has a publisher.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SeenTopic {
    pub topic: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub scheme: Scheme,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_id: Option<u32>,
}

impl std::fmt::Display for SeenTopic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} ({}, ", self.topic, self.type_name)?;
        match self.domain_id {
            Some(id) => write!(formatter, "rmw_zenoh domain {id})"),
            None => write!(formatter, "bridge)"),
        }
    }
}

/// The publishers, subscribers and servers of both schemes and every domain id, by their tokens.
#[derive(Clone, Debug, Default)]
pub struct Graph(BTreeMap<String, Endpoint>);

impl Graph {
    /// The keys that hear every token.
    pub(super) const KEYS: [&str; 2] = ["@ros2_lv/**", "@/*/@ros2_lv/**"];

    pub fn update(&mut self, token: &str, alive: bool) {
        if !alive {
            self.0.remove(token);
        } else if self.0.len() < MAX_ENDPOINTS
            && token.len() <= MAX_TOKEN_BYTES
            && !token.contains(char::is_control)
        {
            self.0.extend(Endpoint::parse(token).map(|endpoint| (token.to_owned(), endpoint)));
        }
    }

    pub fn topics(&self) -> BTreeSet<SeenTopic> {
        let seen =
            self.0.values().filter(|endpoint| endpoint.side == Side::Publisher).map(|endpoint| {
                SeenTopic {
                    topic: format!("/{}", endpoint.topic),
                    type_name: endpoint.type_name.clone(),
                    scheme: endpoint.scheme,
                    domain_id: endpoint.domain_id,
                }
            });
        seen.collect()
    }

    /// The settings that reach each ROS system in sight.
    pub fn systems(&self) -> Vec<Settings> {
        let usual = Settings::default();
        let ids: BTreeSet<u32> = self.others(&usual).filter_map(|one| one.domain_id).collect();
        let bridged = self.others(&usual).filter(|one| one.scheme == Scheme::Bridge);
        let keys: Vec<String> = bridged.map(|one| format!("/{}", one.topic)).collect();
        // A bridge's namespace looks like any other, but stands before the names at ROS's root too.
        let before = |names: &[&str]| -> BTreeSet<&str> {
            keys.iter()
                .filter_map(|key| names.iter().find_map(|name| key.strip_suffix(name)))
                .collect()
        };
        let mut namespaces = before(&["/rosout", "/parameter_events"]);
        if namespaces.is_empty() && !keys.is_empty() {
            let mut bases = before(&["/cmd_vel", "/scan"]);
            bases.retain(|base| keys.iter().all(|key| key.starts_with(&format!("{base}/"))));
            namespaces.insert(bases.first().copied().unwrap_or_default());
        }
        let by_id = ids.into_iter().map(|id| Settings::reaching(Scheme::RmwZenoh, id, None));
        let by_name =
            namespaces.into_iter().map(|it| Settings::reaching(Scheme::Bridge, 0, it.parse().ok()));
        by_id.chain(by_name).collect()
    }

    /// The topics and types that these settings reach, by their names in ROS. Of those that have
    /// only a subscriber, just the velocity commands: a base is known by what it takes.
    pub fn offered(&self, settings: &Settings) -> BTreeSet<(String, String)> {
        let prefix = settings.namespace.as_ref().map(|it| format!("{}/", it.path()));
        let domain_id = (settings.scheme == Scheme::RmwZenoh).then_some(settings.domain_id);
        let offered = self.others(settings).filter(|one| {
            let is_command = [Twist::TYPE, TwistStamped::TYPE].contains(&&*one.type_name);
            one.domain_id == domain_id && (one.side == Side::Publisher || is_command)
        });
        let named = offered.filter_map(|one| {
            let path = one.topic.strip_prefix(prefix.as_deref().unwrap_or_default())?;
            Some((format!("/{path}"), one.type_name.clone()))
        });
        named.collect()
    }

    /// The first on this side of a name that these settings reach.
    pub(super) fn reached(
        &self,
        settings: &Settings,
        topic: &Topic,
        side: Side,
    ) -> Option<&Endpoint> {
        let (domain_id, name) = match settings.scheme {
            Scheme::RmwZenoh => (Some(settings.domain_id), topic.path().to_owned()),
            Scheme::Bridge => (None, settings.key(topic)),
        };
        (self.others(settings))
            .find(|one| (one.domain_id, &one.topic, one.side) == (domain_id, &name, side))
    }

    /// Without those of evaps itself: a daemon that listens to `/cmd_vel` is not the robot's base.
    fn others<'a>(&'a self, settings: &Settings) -> impl Iterator<Item = &'a Endpoint> + use<'a> {
        let own = settings.node().to_owned();
        self.0.values().filter(move |one| one.node != own)
    }

    /// Whether the nodes of this domain id are Humble's, whose keys have no type hash.
    pub(super) fn is_hashless(&self, settings: &Settings) -> bool {
        let mut near = self
            .others(settings)
            .filter(|one| one.domain_id == Some(settings.domain_id))
            .peekable();
        near.peek().is_some() && near.all(|one| one.hash == NO_HASH)
    }

    /// Why nothing comes on a topic, and what to do.
    pub fn why_silent(&self, settings: &Settings, topic: &Topic) -> String {
        match self.reached(settings, topic, Side::Publisher) {
            Some(_) => format!(
                "{topic} has a publisher, which sends nothing; check it with `ros2 topic hz {topic}`"
            ),
            None => self.why_absent(settings, topic, Side::Publisher),
        }
    }

    /// Why nobody hears a message of this type on a topic, and what to do.
    pub fn why_unheard(&self, settings: &Settings, topic: &Topic, type_name: &str) -> String {
        match self.reached(settings, topic, Side::Subscriber) {
            Some(found) if found.type_name != type_name => {
                let remedy = match type_name {
                    Twist::TYPE | TwistStamped::TYPE => {
                        "change `stamped` in [drive], or `command_type` in [sensing]"
                    }
                    _ => "correct the call's `type`",
                };
                format!("{topic} takes {}, not {type_name}; {remedy}", found.type_name)
            }
            Some(_) => format!(
                "{topic} has a subscriber that cannot be reached; set zenoh.mode = \"client\""
            ),
            None => self.why_absent(settings, topic, Side::Subscriber),
        }
    }

    /// The type that a topic's subscriber takes, if one has announced itself.
    pub fn type_taken(&self, settings: &Settings, topic: &Topic) -> Option<&str> {
        self.reached(settings, topic, Side::Subscriber).map(|found| &*found.type_name)
    }

    pub(super) fn why_absent(&self, settings: &Settings, topic: &Topic, side: Side) -> String {
        if self.others(settings).next().is_none() {
            return "no ROS 2 topic is in sight; check that the router or the bridge runs, that \
                    zenoh.connect names it, and that zenoh.mode is \"client\""
                .to_owned();
        }
        let others = || self.others(settings).filter(|one| one.side == side);
        let named = others().filter(|one| format!("/{}", one.topic).ends_with(&topic.to_string()));
        if let Some(found) =
            named.min_by_key(|one| (one.topic.len(), one.scheme != settings.scheme))
        {
            let prefix =
                found.topic[..found.topic.len() - topic.path().len()].trim_end_matches('/');
            return match (found.domain_id, settings.scheme) {
                (Some(_), _) if !prefix.is_empty() => {
                    format!("there is /{}; use that name in the domain", found.topic)
                }
                (Some(id), Scheme::RmwZenoh) => {
                    format!("{topic} is in ROS domain {id}; set ros.domain_id = {id}")
                }
                (Some(id), Scheme::Bridge) => {
                    format!(
                        "{topic} is on rmw_zenoh; set ros.scheme = \"rmw_zenoh\" and ros.domain_id = {id}"
                    )
                }
                (None, Scheme::RmwZenoh) => {
                    format!("{topic} is on the bridge; set ros.scheme = \"bridge\"")
                }
                (None, Scheme::Bridge) if prefix.is_empty() => {
                    "the bridge has no namespace; remove ros.namespace".to_owned()
                }
                (None, Scheme::Bridge) => {
                    format!("the bridge has it as {}; set ros.namespace = {prefix:?}", found.topic)
                }
            };
        }
        let verb = ["publishes", "subscribes to", "serves"][side as usize];
        let likeness = |one: &&Endpoint| strsim::normalized_levenshtein(&one.topic, topic.path());
        match others().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
            Some(nearest) if likeness(&nearest) > 0.5 => {
                format!("nothing {verb} {topic}; the nearest name is /{}", nearest.topic)
            }
            _ => format!("nothing {verb} {topic}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_of_silence_has_its_remedy() {
        let rmw = |domain, topic| {
            format!("@ros2_lv/{domain}/ab/0/1/MP/%/%/n/{topic}/a::msg::dds_::B_/h/::")
        };
        let bridge = |key| format!("@/ab/@ros2_lv/MP/{key}/a§msg§B/:");
        let cases = [
            ("rmw_zenoh", String::new(), "no ROS 2 topic is in sight"),
            ("rmw_zenoh", rmw(0, "%scan"), "which sends nothing"),
            ("rmw_zenoh", rmw(30, "%scan"), "set ros.domain_id = 30"),
            ("rmw_zenoh", rmw(0, "%tb3%scan"), "there is /tb3/scan"),
            ("rmw_zenoh", rmw(0, "%scans"), "the nearest name is /scans"),
            ("rmw_zenoh", bridge("scan"), "set ros.scheme = \"bridge\""),
            ("bridge", rmw(7, "%scan"), "set ros.scheme = \"rmw_zenoh\" and ros.domain_id = 7"),
            ("bridge", bridge("bot1§scan"), "set ros.namespace = \"bot1\""),
        ];
        for (scheme, token, expected) in cases {
            let settings: Settings = toml::from_str(&format!("scheme = '{scheme}'")).unwrap();
            let mut graph = Graph::default();
            graph.update(&token, true);
            let why = graph.why_silent(&settings, &"/scan".to_owned().try_into().unwrap());
            assert!(why.contains(expected), "{why}");
        }
    }
}
