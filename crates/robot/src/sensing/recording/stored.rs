//! A recording's stored form: a tag, the format's number, and postcard in a zstd frame with a
//! checksum.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::time::Duration;

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::picture::Picture;
use evaps_core::skill::Setup;
use evaps_core::text;
use evaps_vision::privacy::Gate;
use serde::{Deserialize, Serialize};

use super::{Event, MAX_BYTES, MAX_DURATION, Recording};
use crate::sensing::habits::CommandHabits;
use crate::sensing::sample::Sample;

const TAG: &[u8] = b"evaps recording\n";
const FORMAT: u8 = 1;
/// Past any clock, and far from overflowing a sum.
const LATEST: Duration = Duration::from_secs(1 << 40);

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    start: Duration,
    end: Duration,
    /// The lines of a skill's `ROBOT:` section.
    setup: Vec<(String, String)>,
    habits: CommandHabits,
    laser_habits: Vec<(Topic, String)>,
    events: Cow<'a, [(Duration, Event)]>,
    /// Masked, as JPEG.
    frames: Vec<(Duration, Vec<u8>)>,
    /// As PNG.
    maps: Vec<(Duration, Vec<u8>)>,
}

impl Recording {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let files = |pictures: &[(Duration, Picture)], encode: fn(&Picture) -> Result<Vec<u8>>| {
            pictures.iter().map(|(time, it)| Ok((*time, encode(it)?))).collect::<Result<Vec<_>>>()
        };
        let laser_habits = self.laser_habits.iter();
        let stored = Stored {
            start: self.start,
            end: self.end,
            setup: self.setup.entries().into_iter().map(|(key, it)| (key.into(), it)).collect(),
            habits: self.habits,
            laser_habits: laser_habits.map(|(topic, it)| (topic.clone(), it.to_string())).collect(),
            events: Cow::Borrowed(&self.events),
            frames: files(&self.frames, |picture| picture.to_jpeg())?,
            maps: files(&self.maps, |picture| picture.to_png())?,
        };
        let place = "cannot encode the recording";
        let plain = postcard::to_stdvec(&stored).or_fail(ErrorCode::Internal, place)?;
        let packed = zstd::Encoder::new([TAG, &[FORMAT]].concat(), 3).and_then(|mut encoder| {
            encoder.include_checksum(true)?;
            encoder.write_all(&plain)?;
            encoder.finish()
        });
        packed.or_fail(ErrorCode::Internal, place)
    }

    /// For the store alone: its pictures are trusted to have been masked.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let place = "the recording is damaged";
        let (format, packed) = (bytes.strip_prefix(TAG).and_then(<[u8]>::split_first))
            .ok_or_else(|| Error::bad_input(format!("{place}: it does not begin as one does")))?;
        text::check_format("recording", (*format).into(), FORMAT.into())?;
        let mut plain = Vec::new();
        zstd::Decoder::with_buffer(packed)
            .and_then(|decoder| decoder.take(2 * MAX_BYTES as u64).read_to_end(&mut plain))
            .or_fail(ErrorCode::BadInput, place)?;
        let stored: Stored<'_> =
            postcard::from_bytes(&plain).or_fail(ErrorCode::BadInput, place)?;
        stored.restore().map_err(|error| error.at(place))
    }
}

impl Stored<'_> {
    fn restore(self) -> Result<Recording> {
        let Self { start, end, habits, .. } = self;
        let events = self.events.into_owned();
        let is_whole = |event: &Event| match event {
            Event::Message(_, sample) => !matches!(&**sample, Sample::Depth(it) if !it.is_whole()),
            _ => true,
        };
        let is_sound = end < LATEST
            && end.checked_sub(start).is_some_and(|lasted| lasted <= MAX_DURATION)
            && events.is_sorted_by_key(|(time, _)| *time)
            && events.iter().all(|(time, event)| *time <= end && is_whole(event));
        if !is_sound {
            return Err(Error::bad_input("its times or sizes do not agree"));
        }
        let mut setup = Setup::default();
        self.setup.iter().try_for_each(|(key, value)| setup.set(key, value))?;
        let laser_habits = self.laser_habits.into_iter();
        Ok(Recording {
            laser_habits: laser_habits
                .map(|(topic, it)| Ok((topic, it.parse()?)))
                .collect::<Result<_>>()?,
            frames: pictures(&self.frames)?,
            maps: pictures(&self.maps)?,
            bytes: events.iter().map(|(_, event)| event.bytes()).sum(),
            start,
            end,
            setup,
            habits,
            events,
        })
    }
}

fn pictures(files: &[(Duration, Vec<u8>)]) -> Result<Vec<(Duration, Picture)>> {
    let mut gate = Gate::dropping();
    let picture = |(time, file): &(Duration, Vec<u8>)| {
        gate.admit_map(file, true).map(|picture| Some((*time, picture?))).transpose()
    };
    files.iter().filter_map(picture).collect()
}
