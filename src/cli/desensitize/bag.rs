//! A recording, message by message: masked, copied or left out.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_vision::privacy::{Screen, Screened, screen_text};
use evaps_wire::bag::{Bag, Channel, Entry, Message};

use super::Run;
use super::bag_writer::BagWriter;
use super::output::Pending;
use super::plan::{BAG_METADATA, Job, Kind, resolved};
use super::table::{Tally, table};

/// Channels in the order of their first mention. Those of a bag's parts are merged.
#[derive(Default)]
struct Topics {
    indexes: HashMap<Arc<Channel>, usize>,
    /// This file's channels by address, which spares hashing a schema for each message.
    recent: HashMap<*const Channel, (Arc<Channel>, usize)>,
    all: Vec<Topic>,
}

struct Topic {
    channel: Arc<Channel>,
    /// `None` for a topic named by `--keep`.
    screen: Option<Screen>,
    /// Its id in the output, from its first message there.
    id: Option<u16>,
    tally: Tally,
}

impl Run<'_> {
    pub(super) fn recording(&mut self, job: &Job) -> Result<()> {
        let mut bag = Bag::open(&job.input)?;
        let folder = resolved(&job.output);
        let part = format!("{}_0.mcap", folder.file_name().unwrap_or_default().display());
        let target = if job.kind == Kind::Mcap { job.output.clone() } else { folder.join(&part) };
        let Some(Entry::Header { profile }) = bag.next().transpose()? else {
            let input = job.input.display();
            return Err(Error::bad_input(format!("{input} is empty, or cut off in its header")));
        };
        let pending = Pending::new(&target)?;
        let mut writer = BagWriter::new(pending.file(), &target, &profile)?;
        let mut topics = Topics::default();
        while let Some(entry) = bag.next() {
            self.interrupt.check()?;
            self.entry(entry?, &job.input, &mut topics, &mut writer)?;
            self.report.progress(bag.share_read());
        }
        bag.warnings().iter().for_each(|warning| self.report.note(warning));
        for Topic { channel, tally, .. } in &topics.all {
            match tally.omission() {
                Some(omission) => {
                    let (input, topic) = (job.input.display(), &channel.topic);
                    self.report.left_out(format!("{input}: topic {topic}, {omission}"));
                }
                // A topic with no messages is kept too.
                None => _ = writer.channel(channel)?,
            }
        }
        let metadata = writer.finish(&part)?;
        // ROS 2 could not play the messages of ROS 1, so they do not pose as its bag.
        let metadata = (job.kind == Kind::BagFolder && profile != "ros1")
            .then(|| Pending::holding(&folder.join(BAG_METADATA), metadata.as_bytes()))
            .transpose()?;
        pending.publish()?;
        metadata.map(Pending::publish).transpose()?;
        let rows = topics.all.iter().map(|topic| (&*topic.channel, &topic.tally));
        self.report.end_with(table(&job.input, rows));
        Ok(())
    }

    fn entry(
        &mut self,
        entry: Entry,
        input: &Path,
        topics: &mut Topics,
        writer: &mut BagWriter<'_>,
    ) -> Result<()> {
        match entry {
            Entry::Header { .. } => topics.recent.clear(),
            Entry::Channel(channel) => _ = self.topic(input, topics, &channel),
            Entry::Message(mut message) => {
                let topic = self.topic(input, topics, &message.channel);
                match self.screen(input, topic, &mut message) {
                    Ok(()) => {
                        let id = topic.id.map_or_else(|| writer.channel(&topic.channel), Ok)?;
                        writer.message(*topic.id.insert(id), &message)?;
                    }
                    Err(error) if error.code == ErrorCode::Internal => return Err(error),
                    Err(error) => topic.tally.leave_out(error.message),
                }
            }
            Entry::Attachment(attachment) => {
                let Err(reason) = screen_text(&attachment.data) else {
                    return writer.attachment(&attachment);
                };
                let (input, name) = (input.display(), attachment.name);
                self.report.left_out(format!("{input}: attachment {name:?}: {reason}"));
            }
            // rosbag2's own record repeats the counts and the compression of the old file.
            Entry::Metadata(record) if record.name == "rosbag2" => {}
            Entry::Metadata(record) => {
                let mut values = record.metadata.values();
                let Err(reason) = values.try_for_each(|value| screen_text(value.as_bytes())) else {
                    return writer.metadata(&record);
                };
                let (input, name) = (input.display(), record.name);
                self.report.left_out(format!("{input}: metadata {name:?}: {reason}"));
            }
        }
        Ok(())
    }

    /// Makes a message fit to write, or says why it is not.
    fn screen(&mut self, input: &Path, topic: &mut Topic, message: &mut Message) -> Result<()> {
        let Topic { screen, tally, .. } = topic;
        let screened = screen.as_mut().map(|screen| screen.message(&mut self.gate, &message.data));
        match screened.transpose()? {
            None => tally.kept += 1,
            Some(Screened::Harmless) => tally.copied += 1,
            Some(Screened::Depth) => tally.depth += 1,
            Some(Screened::Masked(masked)) => {
                tally.masked += 1;
                message.data = masked.bytes;
                self.report.picture(input, Some(message), &masked.masks)?;
            }
        }
        Ok(())
    }

    fn topic<'t>(
        &mut self,
        input: &Path,
        topics: &'t mut Topics,
        channel: &Arc<Channel>,
    ) -> &'t mut Topic {
        let Topics { indexes, recent, all } = topics;
        let (_, index) = recent.entry(Arc::as_ptr(channel)).or_insert_with(|| {
            let index = indexes.entry(channel.clone()).or_insert_with(|| {
                all.push(self.new_topic(input, channel));
                all.len() - 1
            });
            (channel.clone(), *index)
        });
        &mut all[*index]
    }

    fn new_topic(&mut self, input: &Path, channel: &Arc<Channel>) -> Topic {
        let named = |name: &str| name.trim_matches('/') == channel.topic.trim_matches('/');
        self.unseen_topics.retain(|name| !named(name));
        let rotation =
            self.args.rotation.iter().rfind(|(topic, _)| topic.as_deref().is_some_and(named));
        let screen = (!self.args.keep.iter().any(|name| named(name)))
            .then(|| Screen::new(&self.gate, channel, rotation.map(|(_, rotation)| *rotation)));
        let mut channel = Channel::clone(channel);
        channel.metadata.retain(|key, value| {
            let Err(reason) = screen_text(value.as_bytes()) else { return true };
            let (input, topic) = (input.display(), &channel.topic);
            self.report.left_out(format!("{input}: metadata {key:?} of topic {topic}: {reason}"));
            false
        });
        Topic { channel: channel.into(), screen, id: None, tally: Tally::default() }
    }
}
