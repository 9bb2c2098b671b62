//! One file of a recording, in whichever format its first bytes show.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};

use super::Entry;
use super::mcap_file::McapFile;
use super::ros1_file::Ros1File;
use super::sqlite_file::SqliteFile;

pub(super) const MAX_RECORD_BYTES: usize = 256 << 20;
/// Of all the schemas and channels of one file, which are kept while it is read.
const MAX_DEFINITION_BYTES: usize = 64 << 20;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

pub(super) trait Part: Send {
    /// A file that was cut off ends early, with a warning.
    fn next_entry(&mut self, warnings: &mut Vec<String>) -> Result<Option<Entry>>;

    fn share_read(&self) -> io::Result<f64>;
}

/// A file's bytes, with any compression of the whole undone.
pub(super) struct BagBytes {
    pub bytes: Box<dyn BufRead + Send>,
    /// Shares its position with the file under `bytes`.
    pub file: File,
    pub is_packed: bool,
}

pub(super) fn open(path: &Path) -> Result<Box<dyn Part>> {
    let place = format!("cannot read {}", path.display());
    let (source, start) = BagBytes::open(path).or_fail(ErrorCode::BadInput, &place)?;
    // A part that was opened just before a power cut holds nothing, or the start of the magic.
    if start.starts_with(mcap::MAGIC) || mcap::MAGIC.starts_with(&start) {
        Ok(Box::new(McapFile::open(path, source).or_fail(ErrorCode::BadInput, &place)?))
    } else if start.starts_with(b"SQLite format 3") {
        Ok(Box::new(SqliteFile::open(path, source)?))
    } else if start.starts_with(b"#ROSBAG") {
        Ok(Box::new(Ros1File::open(path, source)?))
    } else {
        Err(Error::bad_input(format!(
            "{}: this is not an MCAP file, a SQLite bag or a ROS 1 bag, by its first bytes",
            path.display()
        )))
    }
}

impl BagBytes {
    /// Also gives the first few of its bytes.
    fn open(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        let file = File::open(path)?;
        let mut plain = BufReader::with_capacity(1 << 16, file.try_clone()?);
        let is_packed = plain.fill_buf()?.starts_with(ZSTD_MAGIC);
        let mut bytes: Box<dyn BufRead + Send> = match is_packed {
            true => Box::new(BufReader::new(zstd::Decoder::with_buffer(plain)?)),
            false => Box::new(plain),
        };
        let mut start = Vec::new();
        match bytes.by_ref().take(16).read_to_end(&mut start) {
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => return Err(cause),
            _ => bytes = Box::new(io::Cursor::new(start.clone()).chain(bytes)),
        }
        Ok((Self { bytes, file, is_packed }, start))
    }

    pub fn share_read(&self) -> io::Result<f64> {
        Ok((&self.file).stream_position()? as f64 / self.file.metadata()?.len().max(1) as f64)
    }
}

/// Counts what a file's schemas and channels take.
#[derive(Default)]
pub(super) struct DefinitionBytes(usize);

impl DefinitionBytes {
    pub fn reserve(&mut self, length: usize) -> io::Result<()> {
        self.0 += length;
        if self.0 > MAX_DEFINITION_BYTES {
            return Err(io::Error::other("its schemas and channels take over 64 MiB"));
        }
        Ok(())
    }
}

/// Undoes rosbag2's compression of single messages.
pub(super) fn message_data(encoding: &str, data: Vec<u8>) -> io::Result<Vec<u8>> {
    if encoding != "cdr" || !data.starts_with(ZSTD_MAGIC) {
        return Ok(data);
    }
    unpack(zstd::Decoder::with_buffer(&*data)?)
}

pub(super) fn unpack(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    // Not passed on as it is, since a short payload would read as the end of the file.
    decoder.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut data).map_err(io::Error::other)?;
    if data.len() > MAX_RECORD_BYTES {
        return Err(io::Error::other("a record unpacks to over 256 MiB"));
    }
    Ok(data)
}
