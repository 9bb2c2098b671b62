//! A recording, message by message: masked, copied or left out.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_vision::privacy::{Content, Stream, holds_picture_file};
use evaps_wire::bag::{Bag, Channel, Entry, Message};

use super::Run;
use super::bag_writer::BagWriter;
use super::output::Pending;
use super::plan::{BAG_METADATA, Job, Kind, resolved};
use crate::cli::output::counted;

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
    content: Content,
    /// Named by `--keep`.
    trusted: bool,
    stream: Stream,
    /// Its id in the output, from its first message there.
    id: Option<u16>,
    messages: u64,
    left_out: u64,
    first_reason: Option<String>,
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
        for topic in &topics.all {
            match topic.omission() {
                Some(omission) => {
                    self.report.left_out(format!("{}: {omission}", job.input.display()))
                }
                // A topic with no messages is kept too.
                None => _ = writer.channel(&topic.channel)?,
            }
        }
        let metadata = writer.finish(&part)?;
        if job.kind == Kind::Mcap {
            return pending.publish();
        }
        let metadata = Pending::holding(&folder.join(BAG_METADATA), metadata.as_bytes())?;
        pending.publish().and_then(|()| metadata.publish())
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
            Entry::Channel(channel) => _ = self.topic(topics, &channel),
            Entry::Message(mut message) => {
                let topic = self.topic(topics, &message.channel);
                topic.messages += 1;
                match self.screen(input, topic, &mut message) {
                    Ok(()) => {
                        let id = topic.id.map_or_else(|| writer.channel(&topic.channel), Ok)?;
                        writer.message(*topic.id.insert(id), &message)?;
                    }
                    Err(error) if error.code == ErrorCode::Internal => return Err(error),
                    Err(error) => {
                        topic.left_out += 1;
                        topic.first_reason.get_or_insert(error.message);
                    }
                }
            }
            Entry::Attachment(attachment) => {
                if str::from_utf8(&attachment.data).is_ok() && !holds_picture_file(&attachment.data)
                {
                    return writer.attachment(&attachment);
                }
                let (input, name) = (input.display(), attachment.name);
                self.report.left_out(format!("{input}: attachment {name:?}: it is not plain text"));
            }
            // rosbag2's own record repeats the counts and the compression of the old file.
            Entry::Metadata(record) if record.name == "rosbag2" => {}
            Entry::Metadata(record) => {
                if !record.metadata.values().any(|value| holds_picture_file(value.as_bytes())) {
                    return writer.metadata(&record);
                }
                let (input, name) = (input.display(), record.name);
                self.report.left_out(format!("{input}: metadata {name:?}: it holds a picture"));
            }
        }
        Ok(())
    }

    /// Makes a message fit to write, or says why it is not.
    fn screen(&mut self, input: &Path, topic: &mut Topic, message: &mut Message) -> Result<()> {
        if topic.trusted {
            return Ok(());
        }
        match topic.content.of_message(&topic.channel, &message.data) {
            Content::Harmless => Ok(()),
            Content::Unmaskable(reason) => Err(Error::bad_input(reason)),
            Content::Camera => {
                let masked = self.gate.rewrite_message(&mut topic.stream, &message.data)?;
                message.data = masked.bytes;
                self.report.picture(input, Some(message), &masked.masks)
            }
        }
    }

    fn topic<'t>(&mut self, topics: &'t mut Topics, channel: &Arc<Channel>) -> &'t mut Topic {
        let Topics { indexes, recent, all } = topics;
        let (_, index) = recent.entry(Arc::as_ptr(channel)).or_insert_with(|| {
            let index = indexes.entry(channel.clone()).or_insert_with(|| {
                all.push(self.new_topic(channel));
                all.len() - 1
            });
            (channel.clone(), *index)
        });
        &mut all[*index]
    }

    fn new_topic(&mut self, channel: &Arc<Channel>) -> Topic {
        let named = |name: &str| name.trim_matches('/') == channel.topic.trim_matches('/');
        self.unseen_topics.retain(|name| !named(name));
        let mut stream = self.gate.stream();
        for (topic, rotation) in &self.args.rotation {
            if topic.as_deref().is_some_and(named) {
                stream = stream.mounted(*rotation);
            }
        }
        Topic {
            channel: channel.clone(),
            content: Content::of_channel(channel),
            trusted: self.args.keep.iter().any(|name| named(name)),
            stream,
            id: None,
            messages: 0,
            left_out: 0,
            first_reason: None,
        }
    }
}

impl Topic {
    fn omission(&self) -> Option<String> {
        let (reason, name) = (self.first_reason.as_ref()?, &self.channel.topic);
        let messages = counted(self.messages, "message");
        Some(format!("topic {name}, {} of {messages}: {reason}", self.left_out))
    }
}
