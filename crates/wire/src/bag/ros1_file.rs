//! One ROS 1 bag, in format 2.0. Its messages stay in ROS 1's encoding.

use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::error::{Error, Result};

use super::part::{BagBytes, DefinitionBytes, MAX_RECORD_BYTES, Part, unpack};
use super::{Channel, Entry, Message, Schema};

const MAGIC: &[u8] = b"#ROSBAG V2.0\n";
const MESSAGE: u8 = 2;
const BAG_HEADER: u8 = 3;
const INDEX: u8 = 4;
const CHUNK: u8 = 5;
const CHUNK_INFO: u8 = 6;
const CONNECTION: u8 = 7;

pub(super) struct Ros1File {
    path: PathBuf,
    source: BagBytes,
    /// What is left of the last compressed chunk.
    chunk: Cursor<Vec<u8>>,
    channels: HashMap<u32, Arc<Channel>>,
    definition_bytes: DefinitionBytes,
    /// How many chunks the index at the end has yet to list. `None` if the recorder never wrote it.
    unlisted_chunks: Option<u32>,
    messages: u64,
}

impl Ros1File {
    pub(super) fn open(path: &Path, mut source: BagBytes) -> Result<Self> {
        let mut magic = [0; MAGIC.len()];
        if source.bytes.read_exact(&mut magic).is_err() || magic != MAGIC {
            return Err(Error::bad_input(format!(
                "{} is a ROS 1 bag in another format than 2.0; convert it with `rosbag fix`",
                path.display()
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            source,
            chunk: Cursor::default(),
            channels: HashMap::new(),
            definition_bytes: DefinitionBytes::default(),
            unlisted_chunks: None,
            messages: 0,
        })
    }

    fn read_entry(&mut self) -> io::Result<Option<Entry>> {
        loop {
            let is_in_chunk = !self.chunk.fill_buf()?.is_empty();
            let from: &mut dyn BufRead =
                if is_in_chunk { &mut self.chunk } else { &mut self.source.bytes };
            if from.fill_buf()?.is_empty() {
                let is_whole = self.unlisted_chunks == Some(0);
                return if is_whole { Ok(None) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            }
            let header = Fields(sized(from)?);
            let [operation] = header.bytes("op")?;
            // A plain chunk's records follow it, also where its length was never filled in.
            if operation == CHUNK && header.get("compression")? == b"none" {
                from.read_exact(&mut [0; 4])?;
                continue;
            }
            let data = sized(from)?;
            if let Some(entry) = self.entry(operation, &header, data)? {
                return Ok(Some(entry));
            }
        }
    }

    fn entry(
        &mut self,
        operation: u8,
        header: &Fields,
        data: Vec<u8>,
    ) -> io::Result<Option<Entry>> {
        match operation {
            BAG_HEADER => {
                let is_indexed = header.bytes("index_pos")? != [0; 8];
                self.unlisted_chunks = is_indexed.then_some(header.number("chunk_count")?);
                return Ok(Some(Entry::Header { profile: "ros1".to_owned() }));
            }
            CHUNK => {
                self.chunk = Cursor::new(match header.get("compression")? {
                    b"bz2" => unpack(bzip2::bufread::BzDecoder::new(&*data))?,
                    b"lz4" => unpack(lz4::Decoder::new(&*data)?)?,
                    _ => return Err(io::Error::other("a chunk has an unknown compression")),
                });
                if self.chunk.get_ref().len() != header.number("size")? as usize {
                    return Err(io::Error::other("a chunk is shorter or longer than it says"));
                }
            }
            CONNECTION if !self.channels.contains_key(&header.number("conn")?) => {
                self.definition_bytes.reserve(header.0.len() + data.len())?;
                let channel = Arc::new(channel(header.text("topic")?, &Fields(data))?);
                self.channels.insert(header.number("conn")?, channel.clone());
                return Ok(Some(Entry::Channel(channel)));
            }
            MESSAGE => {
                let channel = self.channels.get(&header.number("conn")?).cloned();
                let channel = channel.ok_or_else(|| io::Error::other("a message has no topic"))?;
                let time = u64::from_le_bytes(header.bytes("time")?);
                let log_time = (time & 0xffff_ffff) * 1_000_000_000 + (time >> 32);
                self.messages += 1;
                let message =
                    Message { channel, sequence: 0, log_time, publish_time: log_time, data };
                return Ok(Some(Entry::Message(message)));
            }
            CHUNK_INFO => {
                self.unlisted_chunks = self.unlisted_chunks.map(|it| it.saturating_sub(1))
            }
            CONNECTION | INDEX => {}
            _ => return Err(io::Error::other(format!("a record has the operation {operation}"))),
        }
        Ok(None)
    }
}

impl Part for Ros1File {
    fn next_entry(&mut self, warnings: &mut Vec<String>) -> Result<Option<Entry>> {
        let cause = match self.read_entry() {
            Ok(entry) => return Ok(entry),
            Err(cause) => cause,
        };
        let (path, messages) = (self.path.display(), self.messages);
        let has_ended = self.source.bytes.fill_buf().map_or(true, <[u8]>::is_empty);
        if self.unlisted_chunks.is_none()
            || (has_ended && cause.kind() == io::ErrorKind::UnexpectedEof)
        {
            warnings.push(format!("{path} is cut off; its first {messages} messages were read"));
            return Ok(None);
        }
        Err(Error::bad_input(format!(
            "{path} is damaged after {messages} messages ({cause}); `rosbag reindex` may save the rest"
        )))
    }

    fn share_read(&self) -> io::Result<f64> {
        self.source.share_read()
    }
}

/// Who published is left out, so that the connections of one topic make one channel.
fn channel(topic: String, connection: &Fields) -> io::Result<Channel> {
    let data = connection.get("message_definition")?.to_vec();
    let schema = Schema { name: connection.text("type")?, encoding: "ros1msg".to_owned(), data };
    let kept = ["md5sum", "latching"].into_iter();
    let metadata = kept.filter_map(|key| Some((key.to_owned(), connection.text(key).ok()?)));
    let (schema, metadata) = (Some(schema.into()), metadata.collect());
    Ok(Channel { topic, schema, message_encoding: "ros1".to_owned(), metadata })
}

/// A length, and that many bytes. Memory is taken as they arrive, since the length may be damaged.
fn sized(from: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    from.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_RECORD_BYTES {
        return Err(io::Error::other("a record takes over 256 MiB"));
    }
    if from.take(length as u64).read_to_end(&mut bytes)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

/// A series of `name=value`, each after its length.
struct Fields(Vec<u8>);

impl Fields {
    fn get(&self, name: &str) -> io::Result<&[u8]> {
        let mut rest = &*self.0;
        let mut fields = std::iter::from_fn(|| {
            let (length, after) = rest.split_first_chunk()?;
            let field;
            (field, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some(field)
        });
        let value =
            fields.find_map(|field| field.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.ok_or_else(|| io::Error::other(format!("a record lacks its `{name}`")))
    }

    fn bytes<const N: usize>(&self, name: &str) -> io::Result<[u8; N]> {
        self.get(name)?.try_into().map_err(|_| io::Error::other(format!("a `{name}` is garbled")))
    }

    fn number(&self, name: &str) -> io::Result<u32> {
        self.bytes(name).map(u32::from_le_bytes)
    }

    fn text(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.get(name)?).into_owned())
    }
}
