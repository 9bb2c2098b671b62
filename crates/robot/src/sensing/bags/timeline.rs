//! The messages of a bag that evaps reads, in the order of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use evaps_core::error::{Error, Result};
use evaps_wire::bag::{Bag, Channel, Entry};
use evaps_wire::ros::{Text, Twist};

use crate::sensing::{InputKey, MessageSource};

/// A file's order need not be that of time, so this much is held back and sorted.
const SORTED_BYTES: usize = 64 << 20;
/// What a held message costs beside its payload.
const OVERHEAD_BYTES: usize = 128;
const MAX_LISTED_TOPICS: usize = 40;
const MAX_CLOCKS: usize = 1000;
/// A topic whose log time falls by more was recorded on a clock that was set back.
const JUMP_NANOS: u64 = 1_000_000_000;

#[derive(Clone, PartialEq)]
pub enum Route {
    Input(MessageSource),
    /// A `teach` command.
    Mark,
    /// A person's command during a run.
    Takeover,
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
    /// Each topic's last log time, and how often its clock has been set back.
    clocks: HashMap<String, (u64, usize)>,
    /// What is added to a log time after each such jump, so that time runs on.
    offsets: Vec<u64>,
    newest: u64,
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
    pub fn open(path: &Path, sources: Vec<MessageSource>) -> Result<Self> {
        let topics = sources.into_iter().map(|source| (source.to_string()[1..].to_owned(), source));
        Ok(Self {
            bag: Bag::open(path)?,
            topics: topics.collect(),
            clocks: HashMap::new(),
            offsets: vec![0],
            newest: 0,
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
                    let time = self.unwound(&message.channel.topic, message.log_time);
                    let bytes = payload(&message.channel, message.data)?;
                    self.count += 1;
                    self.held_bytes += bytes.len() + OVERHEAD_BYTES;
                    self.held.insert((time, self.count), (route, bytes));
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

    /// How often the recorder's clock was set back.
    pub(super) fn jumps(&self) -> usize {
        self.offsets.len() - 1
    }

    /// A log time on a clock that never jumps back. Topics may be written in any order, but one
    /// topic's own messages are in order unless the clock jumped.
    fn unwound(&mut self, topic: &str, log_time: u64) -> u64 {
        let latest_epoch = self.offsets.len() - 1;
        if !self.clocks.contains_key(topic) && self.clocks.len() < MAX_CLOCKS {
            self.clocks.insert(topic.to_owned(), (log_time, latest_epoch));
        }
        let Some((last, epoch)) = self.clocks.get_mut(topic) else { return log_time };
        if log_time.saturating_add(JUMP_NANOS) < *last && *epoch == latest_epoch {
            self.offsets.push(self.newest.saturating_sub(log_time));
        }
        // A quiet topic shows no jump of its own, but it is on the new clock if that puts it now.
        let on_newest = log_time.saturating_add(self.offsets[self.offsets.len() - 1]);
        if log_time < *last || on_newest.abs_diff(self.newest) <= JUMP_NANOS {
            *epoch = self.offsets.len() - 1;
        }
        *last = log_time;
        let time = log_time.saturating_add(self.offsets[*epoch]);
        self.newest = self.newest.max(time);
        time
    }

    fn route(&mut self, channel: &Channel) -> Result<Option<Route>> {
        let path = channel.topic.trim_matches('/');
        if let Some(source) = self.topics.get(path) {
            if matches!(&*channel.message_encoding, "json" | "protobuf" | "flatbuffer" | "ros1") {
                if matches!(source, MessageSource::Topic(_, role) if role.is_optional()) {
                    return Ok(None);
                }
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
        if name == "takeover" && under_evaps {
            return Ok((channel.type_name() == Twist::TYPE).then_some(Route::Takeover));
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

/// A message's bytes as ROS 2 would send them.
pub(super) fn payload(_: &Channel, data: Vec<u8>) -> Result<Vec<u8>> {
    Ok(data)
}

/// Whether a topic carries the actions of a demonstration by name.
pub(super) fn is_named_step(topic: &str) -> bool {
    let (prefix, name) =
        topic.trim_matches('/').rsplit_once('/').unwrap_or(("", topic.trim_matches('/')));
    (prefix.is_empty() || prefix.split('/').any(|part| part == "evaps"))
        && [InputKey::Action, InputKey::Step].iter().any(|key| key.name() == name)
}
