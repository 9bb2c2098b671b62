//! One SQLite file of rosbag2, which Humble and the releases before it record by default.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Row};

use super::part::{BagBytes, DefinitionBytes, MAX_RECORD_BYTES, Part, message_data};
use super::{Channel, Entry, Message, Schema};

/// Messages are fetched this many bytes at a time.
const BATCH_BYTES: usize = 1 << 20;
/// What a fetched message costs beside its payload.
const OVERHEAD_BYTES: usize = 64;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct SqliteFile {
    path: PathBuf,
    database: Connection,
    channels: HashMap<i64, Arc<Channel>>,
    fetched: VecDeque<Entry>,
    /// The row last fetched, and the last that there is.
    row: i64,
    last_row: i64,
    messages: u64,
    /// What ended the last batch early.
    fault: Option<String>,
    /// It is shorter than its header says, so damage at its end is to be expected.
    is_cut_off: bool,
}

impl SqliteFile {
    pub(super) fn open(path: &Path, source: BagBytes) -> Result<Self> {
        let place = format!("cannot read {}", path.display());
        // SQLite would fill half a page with zeros, so such a file is read from a copy without it.
        let is_ragged = |pages: &Pages| pages.whole_bytes < pages.file_bytes;
        // SQLite opens a file by its name, and an upload has none.
        let is_named = source.file.metadata().is_ok_and(|file| file.nlink() > 0);
        let pages = (is_named && !source.is_packed).then(|| Pages::of(&source.file)).transpose();
        let (database, pages) = match pages.or_fail(ErrorCode::BadInput, &place)? {
            Some(pages) if !is_ragged(&pages) => {
                (in_place(path).or_fail(ErrorCode::BadInput, &place)?, pages)
            }
            _ => copied(path, source)?,
        };
        let mut file = Self {
            path: path.to_owned(),
            database,
            channels: HashMap::new(),
            fetched: [Entry::Header { profile: "ros2".to_owned() }].into(),
            row: i64::MIN,
            last_row: 1,
            messages: 0,
            fault: None,
            is_cut_off: pages.whole_bytes < pages.stated_bytes,
        };
        let place = format!("{} is damaged, or is no ROS 2 bag", path.display());
        file.read_topics().or_fail(ErrorCode::BadInput, place)?;
        Ok(file)
    }

    fn read_topics(&mut self) -> Fallible<()> {
        let database = &self.database;
        // A view could run for ever. With a writable schema, a file that lacks its end still opens.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        database.prepare("SELECT id, topic_id, timestamp, data FROM messages")?;
        let last_row = database.query_row("SELECT max(id) FROM messages", [], |row| row.get(0));
        self.last_row = last_row.unwrap_or(i64::MAX);

        let (mut schemas, mut bytes) = (HashMap::new(), DefinitionBytes::default());
        // From Iron on.
        let definitions =
            "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions";
        if let Ok(mut definitions) = database.prepare(definitions) {
            let mut rows = definitions.query([])?;
            while let Some(row) = rows.next()? {
                let (name, encoding, text): (String, String, String) = row.try_into()?;
                bytes.reserve(name.len() + encoding.len() + text.len() + OVERHEAD_BYTES)?;
                schemas
                    .insert(name.clone(), Arc::new(Schema { name, encoding, data: text.into() }));
            }
        }
        let mut topics = database.prepare("SELECT * FROM topics")?;
        let mut rows = topics.query([])?;
        while let Some(row) = rows.next()? {
            let (channel, length) = channel(row, &schemas)?;
            bytes.reserve(length)?;
            self.channels.insert(row.get("id")?, channel.clone());
            self.fetched.push_back(Entry::Channel(channel));
        }
        Ok(())
    }

    /// In the order of writing, which takes no sorting and no index.
    fn fetch(&mut self) -> Fallible<()> {
        let mut messages = self.database.prepare(
            "SELECT id, topic_id, timestamp, CASE WHEN length(data) <= ?2 THEN data END \
             FROM messages WHERE id > ?1 ORDER BY id",
        )?;
        let (mut rows, mut bytes) = (messages.query([self.row, MAX_RECORD_BYTES as i64])?, 0);
        while bytes < BATCH_BYTES
            && let Some(row) = rows.next()?
        {
            let (id, topic, time, data): (i64, i64, i64, Option<Vec<u8>>) = row.try_into()?;
            let channel = self.channels.get(&topic).ok_or("a message has no topic")?.clone();
            let data = data.ok_or("a message has no data, or over 256 MiB")?;
            let data = message_data(&channel.message_encoding, data)?;
            let log_time = u64::try_from(time).map_err(|_| "a message's time is negative")?;
            (self.row, self.messages) = (id, self.messages + 1);
            bytes += data.len() + OVERHEAD_BYTES;
            let message = Message { channel, sequence: 0, log_time, publish_time: log_time, data };
            self.fetched.push_back(Entry::Message(message));
        }
        Ok(())
    }
}

impl Part for SqliteFile {
    fn next_entry(&mut self, warnings: &mut Vec<String>) -> Result<Option<Entry>> {
        if self.fetched.is_empty() && self.fault.is_none() {
            self.fault = self.fetch().err().map(|cause| cause.to_string());
        }
        if let Some(entry) = self.fetched.pop_front() {
            return Ok(Some(entry));
        }
        let (path, messages) = (self.path.display(), self.messages);
        if self.is_cut_off {
            warnings.push(format!("{path} is cut off; its first {messages} messages were read"));
        } else if let Some(cause) = &self.fault {
            return Err(Error::bad_input(format!(
                "{path} is damaged after {messages} messages ({cause}); `sqlite3 FILE .recover` \
                 may save the rest"
            )));
        }
        Ok(None)
    }

    fn share_read(&self) -> io::Result<f64> {
        Ok((self.row as f64 / self.last_row.max(1) as f64).clamp(0.0, 1.0))
    }
}

/// The channel of a row of `topics`, and about how many bytes it takes.
fn channel(
    row: &Row<'_>,
    schemas: &HashMap<String, Arc<Schema>>,
) -> Fallible<(Arc<Channel>, usize)> {
    let (topic, name): (String, String) = (row.get("name")?, row.get("type")?);
    let message_encoding: String = row.get("serialization_format")?;
    // The older a bag, the fewer of these it has.
    let extras = [
        ("offered_qos_profiles", "offered_qos_profiles"),
        ("type_description_hash", "topic_type_hash"),
    ];
    let extras = extras
        .into_iter()
        .filter_map(|(column, key)| Some((key.to_owned(), row.get::<_, String>(column).ok()?)));
    let metadata: std::collections::BTreeMap<_, _> = extras.collect();
    let texts = [&topic, &name, &message_encoding].into_iter().chain(metadata.values());
    let length = texts.map(String::len).sum::<usize>() + OVERHEAD_BYTES;
    let undefined = || Schema { name: name.clone(), encoding: String::new(), data: Vec::new() };
    let schema = Some(schemas.get(&name).cloned().unwrap_or_else(|| undefined().into()));
    Ok((Arc::new(Channel { topic, schema, message_encoding, metadata }), length))
}

/// Opens a file so that nothing is written to it or beside it. Without locks SQLite keeps the index
/// of a write-ahead log in memory, and so reads the log that a power cut left, even on a read-only disk.
fn in_place(path: &Path) -> rusqlite::Result<Connection> {
    let mut log = OsString::from(path);
    log.push("-wal");
    if !Path::new(&log).exists() {
        return connect(path, "immutable=1");
    }
    let database = connect(path, "vfs=unix-none")?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    database.pragma_update(None, "locking_mode", "exclusive")?;
    Ok(database)
}

fn connect(path: &Path, options: &str) -> rusqlite::Result<Connection> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{escaped}?{options}"), flags)
}

/// SQLite needs a file. This one loses its name before it holds an unmasked picture, so not even a
/// kill leaves one behind.
fn copied(path: &Path, mut source: BagBytes) -> Result<(Connection, Pages)> {
    let place = format!(
        "cannot unpack {} in {}; name another folder in TMPDIR",
        path.display(),
        std::env::temp_dir().display()
    );
    let named = tempfile::NamedTempFile::new().or_fail(ErrorCode::Internal, &place)?;
    let database = connect(named.path(), "vfs=unix-none").or_fail(ErrorCode::Internal, &place)?;
    let mut file = named.into_file();
    loop {
        let bytes = match source.bytes.fill_buf() {
            Ok([]) => break,
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(cause) => {
                return Err(Error::bad_input(format!("{} is damaged: {cause}", path.display())));
            }
        };
        io::Write::write_all(&mut file, bytes).or_fail(ErrorCode::Internal, &place)?;
        let length = bytes.len();
        source.bytes.consume(length);
    }
    // Marks it as having no write-ahead log, which SQLite would otherwise create.
    file.write_all_at(&[1, 1], 18).or_fail(ErrorCode::Internal, &place)?;
    let pages = Pages::of(&file).or_fail(ErrorCode::BadInput, path.display())?;
    file.set_len(pages.whole_bytes).or_fail(ErrorCode::Internal, &place)?;
    Ok((database, pages))
}

struct Pages {
    file_bytes: u64,
    /// Of its whole pages, and of all that its header counts.
    whole_bytes: u64,
    stated_bytes: u64,
}

impl Pages {
    fn of(file: &std::fs::File) -> io::Result<Self> {
        let (mut header, file_bytes) = ([0; 32], file.metadata()?.len());
        file.read_exact_at(&mut header, 0)?;
        let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
            0 | 1 => 1 << 16,
            bytes => u64::from(bytes),
        };
        let count = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
        let whole_bytes = file_bytes / page_bytes * page_bytes;
        Ok(Self { file_bytes, whole_bytes, stated_bytes: page_bytes * u64::from(count) })
    }
}
