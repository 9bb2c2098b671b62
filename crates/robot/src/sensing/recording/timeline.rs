//! The messages of a recording that a domain reads, in the order of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_wire::bag::{Bag, Channel, Entry};
use evaps_wire::ros::Text;

use crate::sensing::{InputKey, MessageSource};

/// A file's order need not be that of time, so this much is held back and sorted.
const SORTED_BYTES: usize = 64 << 20;
/// What a held message costs beside its payload.
const OVERHEAD_BYTES: usize = 128;
const MAX_LISTED_TOPICS: usize = 40;

#[derive(Clone, PartialEq)]
pub enum Route {
    Input(MessageSource),
    /// A `teach` command.
    Mark,
}

pub struct Message {
    /// When the recorder received it: the one clock that all topics share.
    pub time: Duration,
    pub route: Route,
    pub bytes: Vec<u8>,
}

pub struct Timeline {
    bag: Bag,
    topics: HashMap<String, MessageSource>,
    held: BTreeMap<(u64, usize), (Route, Vec<u8>)>,
    held_bytes: usize,
    count: usize,
    latest: u64,
    late: usize,
    /// The prefix of the daemon's own keys, which has the robot's name in it.
    robot: Option<String>,
    /// The first few topics, for a message that says what the recording holds.
    listed: BTreeSet<String>,
}

impl Timeline {
    pub fn open(path: &Path, domain: &Domain) -> Result<Self> {
        let topics = MessageSource::topics(domain)
            .map(|source| (source.to_string()[1..].to_owned(), source));
        Ok(Self {
            bag: Bag::open(path)?,
            topics: topics.collect(),
            held: BTreeMap::new(),
            held_bytes: 0,
            count: 0,
            latest: 0,
            late: 0,
            robot: None,
            listed: BTreeSet::new(),
        })
    }

    pub fn next_message(&mut self) -> Result<Option<Message>> {
        while self.held_bytes < SORTED_BYTES {
            match self.bag.next().transpose()? {
                Some(Entry::Channel(channel)) if self.listed.len() < MAX_LISTED_TOPICS => {
                    self.listed.insert(channel.topic.chars().take(100).collect());
                }
                Some(Entry::Message(message)) => {
                    let Some(route) = self.route(&message.channel)? else { continue };
                    self.count += 1;
                    self.held_bytes += message.data.len() + OVERHEAD_BYTES;
                    self.held.insert((message.log_time, self.count), (route, message.data));
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(self.held.pop_first().map(|((time, _), (route, bytes))| {
            self.held_bytes -= bytes.len() + OVERHEAD_BYTES;
            self.late += usize::from(time < self.latest);
            self.latest = self.latest.max(time);
            Message { time: Duration::from_nanos(self.latest), route, bytes }
        }))
    }

    pub(super) fn contents(&self) -> String {
        if self.listed.is_empty() {
            return "it has no topics".to_owned();
        }
        let topics: Vec<String> =
            self.listed.iter().map(|topic| topic.escape_debug().to_string()).collect();
        let more = if topics.len() == MAX_LISTED_TOPICS { " and maybe more" } else { "" };
        format!("it has {}{more}", topics.join(", "))
    }

    pub(super) fn warnings(&self) -> &[String] {
        self.bag.warnings()
    }

    /// How many messages came too far out of order to be put in their place.
    pub(super) fn late(&self) -> usize {
        self.late
    }

    fn route(&mut self, channel: &Channel) -> Result<Option<Route>> {
        let path = channel.topic.trim_matches('/');
        if let Some(source) = self.topics.get(path) {
            if matches!(&*channel.message_encoding, "json" | "protobuf" | "flatbuffer" | "ros1") {
                return Err(Error::bad_input(format!(
                    "{source} is encoded as {}, and evaps reads ROS 2's CDR",
                    channel.message_encoding
                )));
            }
            return Ok(Some(Route::Input(source.clone())));
        }
        let (prefix, name) = path.rsplit_once('/').unwrap_or(("", path));
        let under_evaps = prefix.split('/').any(|part| part == "evaps");
        if name == "teach" {
            let is_text = channel.message_encoding != "cdr" || channel.type_name() == Text::TYPE;
            return Ok(is_text.then_some(Route::Mark));
        }
        // `/map` and `/action` of a ROS system are its own affair.
        let bare = prefix.is_empty() && self.topics.is_empty();
        let key = InputKey::ALL.into_iter().find(|key| key.name() == name && (under_evaps || bare));
        if key.is_some() && under_evaps {
            let robot = self.robot.get_or_insert_with(|| prefix.to_owned());
            if robot != prefix {
                return Err(Error::bad_input(format!(
                    "it has the keys of two robots, {robot:?} and {prefix:?}; keep one with `mcap filter`"
                )));
            }
        }
        Ok(key.map(|key| Route::Input(MessageSource::Own(key))))
    }
}
