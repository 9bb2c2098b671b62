//! The store's folder: its lock, its database file, and room kept back for a full disk.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};

use super::fault::{Fault, disk_is_full};

pub const FILE_NAME: &str = "store.redb";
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
        self.folder.join(FILE_NAME)
    }

    /// Where a new store is made, so that a half-made file is never taken for one.
    pub fn draft(&self) -> PathBuf {
        self.folder.join("store.new")
    }

    /// The file's inode, which changes when a backup is restored.
    pub fn identity(&self) -> Result<u64> {
        let file = self.file();
        fs::metadata(&file).map(|file| file.ino()).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::internal(format!(
                "the store {} has been deleted or moved away; put it back, use `evaps store \
                 restore`, or restart the daemon to start afresh",
                file.display()
            )),
            _ => Fault::from(cause).explain(&file),
        })
    }

    /// Refuses to write `bytes` where that would leave no room to recover in.
    pub fn make_room(&self, bytes: u64) -> Result<(), Fault> {
        self.keep_reserve()?;
        if self.free_bytes() < bytes + RESERVE_BYTES {
            return Err(Fault::Refused(disk_is_full(&self.file())));
        }
        Ok(())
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
