//! What can go wrong with a store, and what its owner is told.

use std::fmt::{self, Display};
use std::io::ErrorKind;
use std::path::Path;

use evaps_core::error::Error;

#[derive(Debug)]
pub(super) enum Fault {
    /// A request that cannot be met. Nothing is wrong with the file.
    Refused(Error),
    /// The file is of a newer format.
    Unfit(Error),
    Database(redb::Error),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self::Database(cause.into())
    }
}

impl Fault {
    pub fn damage(what: impl Display) -> Self {
        Self::Database(redb::Error::Corrupted(what.to_string()))
    }

    pub fn is_damage(&self) -> bool {
        match self {
            Self::Refused(_)
            | Self::Unfit(_)
            | Self::Database(redb::Error::DatabaseAlreadyOpen) => false,
            Self::Database(_) => {
                matches!(self.io(), None | Some(ErrorKind::InvalidData | ErrorKind::UnexpectedEof))
            }
        }
    }

    fn io(&self) -> Option<ErrorKind> {
        if let Self::Database(redb::Error::Io(cause)) = self { Some(cause.kind()) } else { None }
    }

    pub fn explain(self, file: &Path) -> Error {
        let name = file.display();
        match (&self, self.io()) {
            (Self::Refused(error), _) => error.clone(),
            (Self::Unfit(error), _) => error.clone().at(name),
            (Self::Database(redb::Error::DatabaseAlreadyOpen), _) => {
                Error::busy(format!("{name}: another program is using it; stop that one first"))
            }
            (
                _,
                Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge),
            ) => disk_is_full(file),
            (_, Some(ErrorKind::NotFound)) => {
                Error::not_found(format!("{name}: {self}; check the path"))
            }
            _ if self.is_damage() => Error::internal(format!(
                "the store {name} is damaged ({self}), and is left as it is; save its sound records \
                 with `evaps store check --save FILE`, restore a backup, or move it away to start afresh"
            )),
            _ => Error::internal(format!(
                "{name}: {self}; check the disk and the folder's permissions"
            )),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) | Self::Unfit(error) => error.fmt(formatter),
            Self::Database(redb::Error::Corrupted(what)) => what.fmt(formatter),
            Self::Database(redb::Error::Io(cause)) => cause.fmt(formatter),
            Self::Database(cause) => cause.fmt(formatter),
        }
    }
}

pub(super) fn disk_is_full(file: &Path) -> Error {
    Error::too_large(format!(
        "the disk of {} is full; free some space, or remove examples",
        file.display()
    ))
}
