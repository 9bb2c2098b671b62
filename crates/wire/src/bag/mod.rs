//! Reading MCAP, SQLite and ROS 1 bags front to back, one record in memory at a time.
//!
//! No index is used, so a recording that lost its end is read like any other.

mod folder;
mod mcap_file;
mod part;
mod ros1_file;
mod sqlite_file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evaps_core::error::Result;
pub use folder::is_recording;
use part::Part;

/// What a channel's messages hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schema {
    pub name: String,
    pub encoding: String,
    pub data: Vec<u8>,
}

/// One topic. Equal channels of different parts of a bag compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub topic: String,
    pub schema: Option<Arc<Schema>>,
    /// `cdr` for ROS 2; `json`, `protobuf` and `ros1` also occur.
    pub message_encoding: String,
    pub metadata: BTreeMap<String, String>,
}

impl Channel {
    /// The type in the form `pkg/msg/T`, or empty if the channel has no schema.
    pub fn type_name(&self) -> String {
        self.schema.as_ref().map(|schema| super::ros::type_name(&schema.name)).unwrap_or_default()
    }
}

pub struct Message {
    pub channel: Arc<Channel>,
    pub sequence: u32,
    /// When the recorder received it, in nanoseconds.
    pub log_time: u64,
    pub publish_time: u64,
    /// With rosbag2's per-message compression undone.
    pub data: Vec<u8>,
}

/// What a recording holds, in the order of its files, which need not be that of time.
pub enum Entry {
    /// The start of a file, with its profile, such as `ros2`.
    Header {
        profile: String,
    },
    /// Comes before the channel's messages, once in each file, and also for a channel with none.
    Channel(Arc<Channel>),
    Message(Message),
    Attachment(mcap::Attachment<'static>),
    Metadata(mcap::records::Metadata),
}

/// An iterator over a recording's entries. It ends after the first error.
pub struct Bag {
    parts: std::vec::IntoIter<PathBuf>,
    part_count: usize,
    current: Option<Box<dyn Part>>,
    warnings: Vec<String>,
}

impl Bag {
    /// Opens a bag's file, plain or compressed whole with zstd, or a folder of them.
    pub fn open(path: &Path) -> Result<Self> {
        let mut warnings = Vec::new();
        let mut parts = folder::parts(path, &mut warnings)?.into_iter();
        let part_count = parts.len();
        let current = parts.next().map(|first| part::open(&first)).transpose()?;
        Ok(Self { parts, part_count, current, warnings })
    }

    /// Files that were cut off, and where. Complete once the iterator has ended.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// From 0 to 1, for a progress bar.
    pub fn share_read(&self) -> f64 {
        let of_current = self.current.as_ref().and_then(|file| file.share_read().ok());
        let left = self.parts.len() as f64 + 1.0 - of_current.unwrap_or(1.0);
        1.0 - left / self.part_count as f64
    }

    fn next_entry(&mut self) -> Result<Option<Entry>> {
        while let Some(file) = &mut self.current {
            if let Some(entry) = file.next_entry(&mut self.warnings)? {
                return Ok(Some(entry));
            }
            self.current = self.parts.next().map(|next| part::open(&next)).transpose()?;
        }
        Ok(None)
    }
}

impl Iterator for Bag {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_entry().inspect_err(|_| self.current = None).transpose()
    }
}
