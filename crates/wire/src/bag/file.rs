//! One MCAP file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use mcap::McapError;
use mcap::records::Record;
use mcap::sans_io::linear_reader::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::{Channel, Entry, Message, Schema};

const MAX_RECORD_BYTES: usize = 256 << 20;
/// Of all the schemas and channels of one file, which are kept while it is read.
const MAX_DEFINITION_BYTES: usize = 64 << 20;
/// Memory is taken as the bytes arrive, and not on the word of a length that may be damaged.
const READ_BYTES: usize = 1 << 16;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

pub(super) struct McapFile {
    path: PathBuf,
    source: Box<dyn Read + Send>,
    /// Shares its position with the file under `source`, which may be compressed.
    handle: File,
    reader: LinearReader,
    definitions: Definitions,
    /// A plain file that does not end with the magic bytes: its writer never closed it.
    unclosed: bool,
    bytes_read: u64,
    messages: u64,
}

impl McapFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let place = format!("cannot read {}", path.display());
        let mut file = File::open(path).or_fail(ErrorCode::BadInput, &place)?;
        let closed = ends_with_magic(&mut file).or_fail(ErrorCode::BadInput, &place)?;
        let handle = file.try_clone().or_fail(ErrorCode::BadInput, &place)?;
        let mut file = BufReader::with_capacity(1 << 16, file);
        let start = file.fill_buf().or_fail(ErrorCode::BadInput, &place)?;
        refuse_other_formats(start).map_err(|error| error.at(path.display()))?;
        let packed = start.starts_with(ZSTD_MAGIC);
        let source: Box<dyn Read + Send> = if packed {
            Box::new(zstd::Decoder::with_buffer(file).or_fail(ErrorCode::BadInput, &place)?)
        } else {
            Box::new(file)
        };
        let options = LinearReaderOptions::default()
            .with_validate_chunk_crcs(true)
            .with_record_length_limit(MAX_RECORD_BYTES);
        Ok(Self {
            path: path.to_owned(),
            source,
            handle,
            reader: LinearReader::new_with_options(options),
            definitions: Definitions::default(),
            unclosed: !packed && !closed,
            bytes_read: 0,
            messages: 0,
        })
    }

    pub(super) fn share_read(&self) -> io::Result<f64> {
        Ok((&self.handle).stream_position()? as f64 / self.handle.metadata()?.len().max(1) as f64)
    }

    pub(super) fn next_entry(&mut self, warnings: &mut Vec<String>) -> Result<Option<Entry>> {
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

    fn read_entry(&mut self) -> Result<Option<Entry>, McapError> {
        while let Some(event) = self.reader.next_event() {
            match event? {
                LinearReadEvent::ReadRequest(wanted) => {
                    let count = self.source.read(self.reader.insert(wanted.min(READ_BYTES)))?;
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

fn ends_with_magic(file: &mut File) -> io::Result<bool> {
    let mut end = [0; 8];
    if file.metadata()?.len() < 2 * end.len() as u64 {
        return Ok(false);
    }
    file.seek(SeekFrom::End(-8))?;
    file.read_exact(&mut end)?;
    file.rewind()?;
    Ok(end == mcap::MAGIC)
}

fn refuse_other_formats(start: &[u8]) -> Result<()> {
    // A part that was opened just before a power cut holds nothing, or the start of the magic.
    if start.starts_with(mcap::MAGIC)
        || start.starts_with(ZSTD_MAGIC)
        || mcap::MAGIC.starts_with(start)
    {
        return Ok(());
    }
    Err(Error::bad_input(if start.starts_with(b"SQLite format 3") {
        "this is a SQLite bag (.db3), and evaps reads MCAP; convert it with `ros2 bag convert`, \
         or record with `ros2 bag record -s mcap`"
    } else if start.starts_with(b"#ROSBAG") {
        "this is a ROS 1 bag, and evaps reads MCAP; convert it with `rosbags-convert --dst-storage mcap`"
    } else {
        "this is not an MCAP file: it does not begin with the MCAP magic bytes"
    }))
}

/// The schemas and channels seen so far. Their ids mean nothing outside one file.
#[derive(Default)]
struct Definitions {
    schemas: HashMap<u16, Arc<Schema>>,
    channels: HashMap<u16, Arc<Channel>>,
    bytes: usize,
}

impl Definitions {
    fn entry(&mut self, record: Record<'_>, length: usize) -> Result<Option<Entry>, McapError> {
        Ok(Some(match record {
            Record::Header(header) => Entry::Header { profile: header.profile },
            Record::Schema { header, data } if !self.schemas.contains_key(&header.id) => {
                self.reserve(length)?;
                let schema =
                    Schema { name: header.name, encoding: header.encoding, data: data.into() };
                self.schemas.insert(header.id, Arc::new(schema));
                return Ok(None);
            }
            Record::Channel(record) if !self.channels.contains_key(&record.id) => {
                self.reserve(length)?;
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
                let packed = channel.message_encoding == "cdr" && data.starts_with(ZSTD_MAGIC);
                Entry::Message(Message {
                    channel,
                    sequence: header.sequence,
                    log_time: header.log_time,
                    publish_time: header.publish_time,
                    data: if packed { unpack(&data)? } else { data.into_owned() },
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

    fn reserve(&mut self, length: usize) -> io::Result<()> {
        self.bytes += length;
        if self.bytes > MAX_DEFINITION_BYTES {
            return Err(io::Error::other("its schemas and channels take over 64 MiB"));
        }
        Ok(())
    }
}

fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    let mut limited = zstd::Decoder::with_buffer(packed)?.take(MAX_RECORD_BYTES as u64 + 1);
    // Not passed on as it is, since a short payload would read as the end of the file.
    limited.read_to_end(&mut data).map_err(io::Error::other)?;
    if data.len() > MAX_RECORD_BYTES {
        return Err(io::Error::other("a message unpacks to over 256 MiB"));
    }
    Ok(data)
}
