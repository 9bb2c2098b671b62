//! A file whose changes stay in memory, so that redb can recover a store without touching it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

const PAGE_BYTES: u64 = 4096;

#[derive(Debug)]
pub(super) struct Overlay(Mutex<State>);

#[derive(Debug)]
struct State {
    file: File,
    /// How much of the file still shows through.
    visible: u64,
    length: u64,
    written: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    pub fn new(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self(Mutex::new(State { file, visible: length, length, written: BTreeMap::new() })))
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.0.lock();
        if offset.saturating_add(out.len() as u64) > state.length {
            return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
        }
        read_or_zero(&state.file, state.visible, offset, out)?;
        for (page, in_page, in_buffer) in pages(offset, out.len()) {
            if let Some(written) = state.written.get(&page) {
                out[in_buffer].copy_from_slice(&written[in_page]);
            }
        }
        Ok(())
    }

    /// redb's lengths are whole pages, so no written page needs trimming.
    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut state = self.0.lock();
        (state.length, state.visible) = (length, state.visible.min(length));
        state.written.retain(|page, _| page * PAGE_BYTES < length);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let State { file, visible, written, .. } = &mut *self.0.lock();
        for (page, in_page, in_buffer) in pages(offset, data.len()) {
            let bytes = match written.entry(page) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut bytes = vec![0; PAGE_BYTES as usize];
                    read_or_zero(file, *visible, page * PAGE_BYTES, &mut bytes)?;
                    new.insert(bytes)
                }
            };
            bytes[in_page].copy_from_slice(&data[in_buffer]);
        }
        Ok(())
    }
}

fn read_or_zero(file: &File, visible: u64, offset: u64, out: &mut [u8]) -> io::Result<()> {
    let in_file = visible.saturating_sub(offset).min(out.len() as u64);
    let (in_file, beyond) = out.split_at_mut(in_file as usize);
    beyond.fill(0);
    file.read_exact_at(in_file, offset)
}

/// Each page that a buffer at `offset` touches, and where the two overlap in either.
fn pages(offset: u64, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let end = offset + bytes as u64;
    (offset / PAGE_BYTES..end.div_ceil(PAGE_BYTES)).map(move |page| {
        let first = page * PAGE_BYTES;
        let from = |origin: u64| {
            (offset.max(first) - origin) as usize..(end.min(first + PAGE_BYTES) - origin) as usize
        };
        (page, from(first), from(offset))
    })
}
