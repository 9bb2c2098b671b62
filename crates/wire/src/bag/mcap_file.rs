//! One MCAP file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::error::{Error, Result};
use mcap::McapError;
use mcap::records::Record;
use mcap::sans_io::linear_reader::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::part::{BagBytes, DefinitionBytes, MAX_RECORD_BYTES, Part, message_data};
use super::{Channel, Entry, Message, Schema};

/// Memory is taken as the bytes arrive, and not on the word of a length that may be damaged.
const READ_BYTES: usize = 1 << 16;

pub(super) struct McapFile {
    path: PathBuf,
    source: BagBytes,
    reader: LinearReader,
    definitions: Definitions,
    /// A plain file that does not end with the magic bytes: its writer never closed it.
    unclosed: bool,
    bytes_read: u64,
    messages: u64,
}

impl McapFile {
    pub(super) fn open(path: &Path, source: BagBytes) -> io::Result<Self> {
        let options = LinearReaderOptions::default()
            .with_validate_chunk_crcs(true)
            .with_record_length_limit(MAX_RECORD_BYTES);
        Ok(Self {
            path: path.to_owned(),
            unclosed: !source.is_packed && !ends_with_magic(&source.file)?,
            source,
            reader: LinearReader::new_with_options(options),
            definitions: Definitions::default(),
            bytes_read: 0,
            messages: 0,
        })
    }

    fn read_entry(&mut self) -> Result<Option<Entry>, McapError> {
        while let Some(event) = self.reader.next_event() {
            match event? {
                LinearReadEvent::ReadRequest(wanted) => {
                    let count =
                        self.source.bytes.read(self.reader.insert(wanted.min(READ_BYTES)))?;
                    self.reader.notify_read(count);
                    self.bytes_read += count as u64;
                }
                LinearReadEvent::Record { opcode: 0, .. } => {
                    return Err(io::Error::other("a record has the opcode 0").into());
                }
                LinearReadEvent::Record { opcode, data } => {
                    let record = mcap::parse_record(opcode, data)?;
                    if let Some(entry) = self.definitions.entry(record, data.len())? {
                        self.messages += u64::from(matches!(entry, Entry::Message(_)));
                        return Ok(Some(entry));
                    }
                }
            }
        }
        Ok(None)
    }
}

impl Part for McapFile {
    fn next_entry(&mut self, warnings: &mut Vec<String>) -> Result<Option<Entry>> {
        let cause = match self.read_entry() {
            Ok(entry) => return Ok(entry),
            Err(cause) => cause,
        };
        let (path, offset, messages) = (self.path.display(), self.bytes_read, self.messages);
        let ended = match &cause {
            McapError::Io(cause) => cause.kind() == io::ErrorKind::UnexpectedEof,
            cause => matches!(cause, McapError::UnexpectedEof),
        };
        // What a power cut leaves after the last good byte may be zeros, or anything.
        if ended || self.unclosed {
            warnings.push(format!(
                "{path} is cut off at byte {offset}; its {messages} whole messages were read"
            ));
            return Ok(None);
        }
        Err(Error::bad_input(format!(
            "{path} is damaged before byte {offset}, after {messages} messages ({cause}); \
             `mcap recover` may save the rest"
        )))
    }

    fn share_read(&self) -> io::Result<f64> {
        self.source.share_read()
    }
}

fn ends_with_magic(file: &File) -> io::Result<bool> {
    let (mut end, length) = ([0; 8], file.metadata()?.len());
    if length < 2 * end.len() as u64 {
        return Ok(false);
    }
    file.read_exact_at(&mut end, length - 8)?;
    Ok(end == mcap::MAGIC)
}

/// The schemas and channels seen so far. Their ids mean nothing outside one file.
#[derive(Default)]
struct Definitions {
    schemas: HashMap<u16, Arc<Schema>>,
    channels: HashMap<u16, Arc<Channel>>,
    bytes: DefinitionBytes,
}

impl Definitions {
    fn entry(&mut self, record: Record<'_>, length: usize) -> Result<Option<Entry>, McapError> {
        Ok(Some(match record {
            Record::Header(header) => Entry::Header { profile: header.profile },
            Record::Schema { header, data } if !self.schemas.contains_key(&header.id) => {
                self.bytes.reserve(length)?;
                let schema =
                    Schema { name: header.name, encoding: header.encoding, data: data.into() };
                self.schemas.insert(header.id, Arc::new(schema));
                return Ok(None);
            }
            Record::Channel(record) if !self.channels.contains_key(&record.id) => {
                self.bytes.reserve(length)?;
                let channel = Arc::new(Channel {
                    topic: record.topic,
                    schema: self.schemas.get(&record.schema_id).cloned(),
                    message_encoding: record.message_encoding,
                    metadata: record.metadata,
                });
                self.channels.insert(record.id, channel.clone());
                Entry::Channel(channel)
            }
            Record::Message { header, data } => {
                let unknown = McapError::UnknownChannel(header.sequence, header.channel_id);
                let channel = self.channels.get(&header.channel_id).ok_or(unknown)?.clone();
                let data = message_data(&channel.message_encoding, data.into_owned())?;
                Entry::Message(Message {
                    channel,
                    sequence: header.sequence,
                    log_time: header.log_time,
                    publish_time: header.publish_time,
                    data,
                })
            }
            Record::Attachment { header, data, .. } => Entry::Attachment(mcap::Attachment {
                log_time: header.log_time,
                create_time: header.create_time,
                name: header.name,
                media_type: header.media_type,
                data: data.into_owned().into(),
            }),
            Record::Metadata(metadata) => Entry::Metadata(metadata),
            _ => return Ok(None),
        }))
    }
}
