//! Writing an indexed MCAP file, and the `metadata.yaml` that makes a folder of it a ROS 2 bag.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;
use std::rc::Rc;

use evaps_core::error::{Error, Result};
use evaps_wire::bag::{Channel, Message};
use mcap::records::{MessageHeader, Metadata};
use serde_json::json;

use super::output::cannot_write;

pub struct BagWriter<'a> {
    mcap: mcap::Writer<BufWriter<Sink<'a>>>,
    sink: Sink<'a>,
    /// Each channel's entry in `metadata.yaml`, and its count of messages.
    topics: BTreeMap<u16, (serde_json::Value, u64)>,
    /// The first and the last log time.
    span: Option<(u64, u64)>,
}

/// The output file. It remembers its own fault, which a compressor reports as a broken stream.
#[derive(Clone)]
struct Sink<'a> {
    file: &'a File,
    target: &'a Path,
    first_fault: Rc<OnceCell<String>>,
}

impl Sink<'_> {
    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        cannot_write(self.target, self.first_fault.get_or_init(|| cause.to_string()))
    }
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).inspect_err(|cause| _ = self.failure(cause))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Sink<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

impl<'a> BagWriter<'a> {
    pub fn new(file: &'a File, target: &'a Path, profile: &str) -> Result<Self> {
        let sink = Sink { file, target, first_fault: Rc::default() };
        let mcap = mcap::WriteOptions::new()
            .profile(profile)
            .library(concat!("evaps ", env!("CARGO_PKG_VERSION")))
            .compression(Some(mcap::Compression::Zstd))
            .compression_level(1)
            .compression_threads(0)
            .create(BufWriter::new(sink.clone()))
            .map_err(|cause| sink.failure(cause))?;
        Ok(Self { mcap, sink, topics: BTreeMap::new(), span: None })
    }

    /// The channel's id. The same channel gets the same one again.
    pub fn channel(&mut self, channel: &Channel) -> Result<u16> {
        let Channel { topic, schema, message_encoding, metadata } = channel;
        let schema_id = match schema {
            Some(schema) => self.mcap.add_schema(&schema.name, &schema.encoding, &schema.data),
            None => Ok(0),
        };
        let id = schema_id
            .and_then(|schema_id| {
                self.mcap.add_channel(schema_id, topic, message_encoding, metadata)
            })
            .map_err(|cause| self.sink.failure(cause))?;
        let entry = json!({
            "name": topic,
            "type": channel.type_name(),
            "serialization_format": message_encoding,
            "offered_qos_profiles": metadata.get("offered_qos_profiles").map_or("", String::as_str),
        });
        self.topics.entry(id).or_insert((entry, 0));
        Ok(id)
    }

    pub fn message(&mut self, channel_id: u16, message: &Message) -> Result<()> {
        let Message { sequence, log_time, publish_time, .. } = *message;
        self.topics.entry(channel_id).and_modify(|(_, count)| *count += 1);
        let (first, last) = self.span.unwrap_or((log_time, log_time));
        self.span = Some((first.min(log_time), last.max(log_time)));
        let header = MessageHeader { channel_id, sequence, log_time, publish_time };
        (self.mcap.write_to_known_channel(&header, &message.data))
            .map_err(|cause| self.sink.failure(cause))
    }

    pub fn attachment(&mut self, attachment: &mcap::Attachment<'_>) -> Result<()> {
        self.mcap.attach(attachment).map_err(|cause| self.sink.failure(cause))
    }

    pub fn metadata(&mut self, record: &Metadata) -> Result<()> {
        self.mcap.write_metadata(record).map_err(|cause| self.sink.failure(cause))
    }

    /// Writes the indexes, and returns the `metadata.yaml` of a bag whose one file is `part`.
    pub fn finish(mut self, part: &str) -> Result<String> {
        let sink = self.sink.clone();
        let metadata = self.describe(part).map_err(|cause| sink.failure(cause))?;
        self.mcap.finish().map_err(|cause| sink.failure(cause))?;
        self.mcap.into_inner().flush().map_err(|cause| sink.failure(cause))?;
        // A write that failed and was not reported has left a hole.
        sink.first_fault.get().map_or(Ok(metadata), |cause| Err(sink.failure(cause)))
    }

    fn describe(&self, part: &str) -> yaml_serde::Result<String> {
        let (first, last) = self.span.unwrap_or_default();
        let start = json!({"nanoseconds_since_epoch": first});
        let duration = json!({"nanoseconds": last - first});
        let count: u64 = self.topics.values().map(|(_, count)| count).sum();
        let mut topics: Vec<_> = (self.topics.values())
            .map(|(topic, count)| json!({"topic_metadata": topic, "message_count": count}))
            .collect();
        // The version tells readers how QoS is spelled: in numbers up to 8, in words from 9. The
        // older is kept where it can be, since Humble reads no other.
        let in_words = self.topics.values().any(|(topic, _)| {
            topic["offered_qos_profiles"].as_str().is_some_and(spells_qos_in_words)
        });
        if in_words {
            for topic in topics.iter_mut().map(|topic| &mut topic["topic_metadata"]) {
                let qos = topic["offered_qos_profiles"].as_str().unwrap_or_default();
                topic["offered_qos_profiles"] = match yaml_serde::from_str(qos) {
                    Ok(list @ serde_json::Value::Array(_)) if spells_qos_in_words(qos) => list,
                    _ => json!([]),
                };
                topic["type_description_hash"] = json!("");
            }
        }
        yaml_serde::to_string(&json!({"rosbag2_bagfile_information": {
            "version": if in_words { 9 } else { 5 },
            "storage_identifier": "mcap",
            "relative_file_paths": [part],
            "files": [
                {"path": part, "starting_time": start, "duration": duration, "message_count": count}
            ],
            "starting_time": start,
            "duration": duration,
            "message_count": count,
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": null,
            "ros_distro": "",
        }}))
    }
}

fn spells_qos_in_words(qos: &str) -> bool {
    yaml_serde::from_str::<serde_json::Value>(qos).is_ok_and(|list| list[0]["history"].is_string())
}
