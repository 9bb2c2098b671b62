//! A run's messages as a bag, which is kept only if a person takes over.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::executor::Message;
use evaps_wire::Stamp;
use mcap::records::MessageHeader;
use mcap::{McapResult, WriteOptions};
use tempfile::{NamedTempFile, TempPath};

pub(super) struct Heard {
    time: Duration,
    topic: String,
    type_name: String,
    bytes: Vec<u8>,
}

impl From<Message<'_>> for Heard {
    fn from(Message { time, topic, type_name, bytes }: Message<'_>) -> Self {
        Self { time, topic: topic.to_string(), type_name: type_name.into(), bytes: bytes.into() }
    }
}

pub(super) struct CorrectionBag<'a> {
    target: &'a Path,
    /// After a failure to write, the run goes on, and the error waits for its end.
    writer: McapResult<mcap::Writer<BufWriter<File>>>,
    draft: TempPath,
    /// Unix nanoseconds.
    began: u64,
}

impl<'a> CorrectionBag<'a> {
    /// Fails now, and not after the person's effort, if the file cannot be written.
    pub fn create(target: &'a Path) -> Result<Self> {
        let place = format!("--correction {}", target.display());
        if target.symlink_metadata().is_ok() {
            return Err(Error::bad_input("it exists already; name a new file").at(place));
        }
        let folder = target.parent().unwrap_or(Path::new(""));
        let (file, draft) =
            NamedTempFile::new_in(folder).or_fail(ErrorCode::BadInput, place)?.into_parts();
        let options = WriteOptions::new().profile("ros2").compression_level(1);
        let writer = options.compression_threads(0).create(BufWriter::new(file));
        Ok(Self { target, writer, draft, began: Stamp::now().nanos() as u64 })
    }

    pub fn add(&mut self, message: &Heard) {
        let time = self.began + message.time.as_nanos() as u64;
        let write = |writer: &mut mcap::Writer<_>| {
            let schema = writer.add_schema(&message.type_name, "ros2msg", &[])?;
            let channel_id = writer.add_channel(schema, &message.topic, "cdr", &[].into())?;
            let header =
                MessageHeader { channel_id, sequence: 0, log_time: time, publish_time: time };
            writer.write_to_known_channel(&header, &message.bytes)
        };
        if let Ok(Err(error)) = self.writer.as_mut().map(write) {
            self.writer = Err(error);
        }
    }

    pub fn keep(self, has_lost_messages: bool) -> Result<&'a Path> {
        let place = format!("cannot write {}", self.target.display());
        if has_lost_messages {
            return Err(Error::busy("the disk did not keep up with the sensors").at(place));
        }
        let finished = self.writer.and_then(|mut writer| {
            writer.finish()?;
            let mut file = writer.into_inner();
            Ok(file.flush().and_then(|()| file.get_ref().sync_all())?)
        });
        finished.or_fail(ErrorCode::Internal, &place)?;
        self.draft.persist_noclobber(self.target).or_fail(ErrorCode::Internal, &place)?;
        Ok(self.target)
    }
}
