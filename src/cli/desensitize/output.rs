//! Files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::TempPath;

use super::plan::resolved;

/// A file that is being written. Dropped unpublished, it leaves nothing.
pub struct Pending {
    file: File,
    /// `None` where the file system has nameless files, which not even a kill leaves behind.
    name: Option<TempPath>,
    folder: PathBuf,
    target: PathBuf,
}

impl Pending {
    pub fn new(target: &Path) -> Result<Self> {
        let target = resolved(target);
        // The target's own folder is made only once there is something to put in it.
        let folder = target.ancestors().skip(1).find(|folder| folder.exists());
        let folder = folder.unwrap_or(Path::new("/")).to_owned();
        if (target.exists() && !target.is_file()) || !folder.is_dir() {
            let target = target.display();
            return Err(Error::bad_input(format!("{target} is no place for a file; name another")));
        }
        let opened = nameless(&folder).map(|file| (file, None)).or_else(|_| {
            let (file, name) = temporary().tempfile_in(&folder)?.into_parts();
            io::Result::Ok((file, Some(name)))
        });
        let (file, name) = opened.map_err(|cause| cannot_write(&target, cause))?;
        Ok(Self { file, name, folder, target })
    }

    pub fn holding(target: &Path, bytes: &[u8]) -> Result<Self> {
        let mut pending = Self::new(target)?;
        pending.file.write_all(bytes).map_err(|cause| cannot_write(target, cause))?;
        Ok(pending)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn publish(self) -> Result<()> {
        let Self { file, name, folder, target } = self;
        let publish = || {
            file.sync_all()?;
            let name = match name {
                Some(name) => name,
                None => temporary().make_in(folder, |name| link(&file, name))?.into_temp_path(),
            };
            std::fs::create_dir_all(target.parent().unwrap_or(&target))?;
            io::Result::Ok(name.persist(&target)?)
        };
        publish().map_err(|cause| cannot_write(&target, cause))
    }
}

pub fn cannot_write(target: &Path, cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("cannot write {}: {cause}", target.display()))
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".evaps-").suffix(".partial").permissions(Permissions::from_mode(0o666));
    builder
}

#[cfg(target_os = "linux")]
fn nameless(folder: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    // Without /proc, `link` could not name the file.
    std::fs::metadata("/proc/self/fd")?;
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
}

#[cfg(not(target_os = "linux"))]
fn nameless(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

fn link(file: &File, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let open = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
    Ok(linkat(CWD, open, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

/// Turns Ctrl-C into an error, so that pending files are dropped.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn watch() -> Result<Self> {
        let raised = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal does not wait for the picture in hand.
            signal_hook::flag::register_conditional_default(signal, raised.clone())
                .and_then(|_| signal_hook::flag::register(signal, raised.clone()))
                .or_fail(ErrorCode::Internal, "cannot watch for signals")?;
        }
        Ok(Self(raised))
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            return Err(Error::internal("interrupted; the file in hand was not written"));
        }
        Ok(())
    }
}
