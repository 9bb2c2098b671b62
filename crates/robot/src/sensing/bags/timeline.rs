//! The messages of a bag that evaps reads, in the order of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use evaps_core::error::{Error, Result};
use evaps_wire::bag::{Bag, Channel, Entry};
use evaps_wire::ros::{self, Text, Transforms, Twist};

use crate::sensing::{InputKey, MessageSource};

/// A file's order need not be that of time, so this much is held back and sorted.
const SORTED_BYTES: usize = 64 << 20;
/// What a held message costs beside its payload.
const OVERHEAD_BYTES: usize = 128;
const MAX_LISTED_TOPICS: usize = 40;
const MAX_FRAMES: usize = 1000;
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
    /// The frames that ROS 1's `/tf` has placed.
    mounted: BTreeSet<String>,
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
            mounted: BTreeSet::new(),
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
                    let mut bytes = payload(&message.channel, message.data);
                    if is_ros1_tf(&message.channel) {
                        let Some(mountings) = self.new_mountings(&bytes) else { continue };
                        bytes = mountings;
                    }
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

    /// The links on the robot itself that have not been told before, if there are any.
    fn new_mountings(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let Transforms(mut links) = Transforms::decode(bytes).ok()?;
        links.retain(|link| {
            !["odom", "map", "world"].iter().any(|world| link.header.frame_id.contains(world))
                && self.mounted.len() < MAX_FRAMES
                && self.mounted.insert(link.child_frame_id.to_owned())
        });
        (!links.is_empty()).then(|| Transforms(links).encode())
    }

    fn route(&mut self, channel: &Channel) -> Result<Option<Route>> {
        let path = if is_ros1_tf(channel) { "tf_static" } else { channel.topic.trim_matches('/') };
        if let Some(source) = self.topics.get(path) {
            if !is_readable(channel) {
                if matches!(source, MessageSource::Topic(_, role) if role.is_optional()) {
                    return Ok(None);
                }
                return Err(Error::bad_input(format!(
                    "{source} is a {} encoded as {}, and evaps reads that only in ROS 2's CDR",
                    channel.type_name(),
                    channel.message_encoding
                )));
            }
            return Ok(Some(Route::Input(source.clone())));
        }
        let (prefix, name) = path.rsplit_once('/').unwrap_or(("", path));
        let under_evaps = prefix.split('/').any(|part| part == "evaps");
        if name == "teach" {
            let is_text = !matches!(&*channel.message_encoding, "cdr" | "ros1")
                || channel.type_name() == Text::TYPE;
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

/// A message's bytes as ROS 2 would send them. A damaged one of ROS 1 becomes empty, and so
/// unreadable.
pub(super) fn payload(channel: &Channel, data: Vec<u8>) -> Vec<u8> {
    let is_ros1 = channel.message_encoding == "ros1";
    let converted = is_ros1.then(|| ros::from_ros1(&channel.type_name(), &data)).flatten();
    converted.map_or(data, Result::unwrap_or_default)
}

/// Whether its messages are CDR or text, or can be converted.
fn is_readable(channel: &Channel) -> bool {
    match &*channel.message_encoding {
        "json" | "protobuf" | "flatbuffer" => false,
        "ros1" => ros::from_ros1(&channel.type_name(), &[]).is_some(),
        _ => true,
    }
}

/// In ROS 1, fixed frames are mostly repeated on `/tf`, among those that move.
fn is_ros1_tf(channel: &Channel) -> bool {
    channel.message_encoding == "ros1" && channel.topic.trim_matches('/') == "tf"
}

/// Whether a topic carries the actions of a demonstration by name.
pub(super) fn is_named_step(topic: &str) -> bool {
    let (prefix, name) =
        topic.trim_matches('/').rsplit_once('/').unwrap_or(("", topic.trim_matches('/')));
    (prefix.is_empty() || prefix.split('/').any(|part| part == "evaps"))
        && [InputKey::Action, InputKey::Step].iter().any(|key| key.name() == name)
}
