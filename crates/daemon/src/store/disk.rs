//! The store's folder: its lock, its database file, and room kept back for a full disk.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use redb::Database;

const CACHE_BYTES: usize = 4 << 20;
/// Opening after a power cut writes a little, and so does removing an example.
const RESERVE_BYTES: u64 = 1 << 20;

pub(super) struct Disk {
    folder: PathBuf,
    _lock: File,
}

impl Disk {
    pub fn lock(folder: &Path) -> Result<Self> {
        let place = format!("cannot use {} as `state_dir`", folder.display());
        fs::create_dir_all(folder).or_fail(ErrorCode::Internal, &place)?;
        let lock = File::open(folder).or_fail(ErrorCode::Internal, &place)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder: folder.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::busy(format!(
                "{place}: another evaps is using it; stop that one, or name another folder"
            ))),
            Err(cause) => Err(Error::internal(cause).at(place)),
        }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join("store.redb")
    }

    pub fn open(&self) -> Result<Database, redb::Error> {
        if !self.file().try_exists()? {
            self.create()?;
        }
        self.release_reserve_if_full();
        Ok(Database::builder().set_cache_size(CACHE_BYTES).open(self.file())?)
    }

    /// Under another name first, so that a half-made file is never taken for a store.
    fn create(&self) -> Result<(), redb::Error> {
        let new = self.folder.join("store.new");
        File::create(&new)?;
        Database::create(&new)?.close()?;
        fs::rename(new, self.file())?;
        Ok(File::open(&self.folder)?.sync_all()?)
    }

    /// Refuses to write `bytes` where that would leave no room to recover in.
    pub fn make_room(&self, bytes: u64) -> Result<()> {
        if self.keep_reserve().is_ok() && self.free_bytes() >= bytes + RESERVE_BYTES {
            return Ok(());
        }
        Err(self.full())
    }

    pub fn full(&self) -> Error {
        Error::too_large(format!(
            "the disk of {} is full; free some space, or remove examples",
            self.folder.display()
        ))
    }

    pub fn release_reserve_if_full(&self) {
        if self.free_bytes() < RESERVE_BYTES {
            let _ = fs::remove_file(self.reserve());
        }
    }

    fn keep_reserve(&self) -> io::Result<()> {
        if fs::metadata(self.reserve()).is_ok_and(|reserve| reserve.len() == RESERVE_BYTES) {
            return Ok(());
        }
        if self.free_bytes() < 2 * RESERVE_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        // Zeros would take no room on a file system that compresses.
        let mut noise = vec![0_u8; RESERVE_BYTES as usize];
        rand::fill(&mut noise[..]);
        let mut reserve = File::create(self.reserve())?;
        reserve.write_all(&noise)?;
        reserve.sync_all()
    }

    fn reserve(&self) -> PathBuf {
        self.folder.join("reserve")
    }

    fn free_bytes(&self) -> u64 {
        // Where the size is not told, the write itself will tell.
        let disk = rustix::fs::statvfs(&self.folder).ok().filter(|disk| disk.f_blocks > 0);
        disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}
