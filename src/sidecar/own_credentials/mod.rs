//! What lets a caller trust and reach putpatch: its CA, its token, and the files that point a
//! client at it.

mod authority;
mod error;
mod pod;
mod redirect;
mod token;

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub(crate) use authority::Authority;
pub(crate) use error::OwnCredentialsError;
pub(crate) use pod::PodFolder;
pub(crate) use redirect::{Login, Redirect};
pub(crate) use token::BearerToken;

/// The state folder, held by this process alone.
pub(crate) struct StateFolder {
    pub(crate) folder: PathBuf,
    _lock: File,
}

impl StateFolder {
    pub(crate) fn open(folder: &Path) -> Result<Self, OwnCredentialsError> {
        Self::try_open(folder).map_err(|source| match source.kind() {
            ErrorKind::WouldBlock => OwnCredentialsError::StateInUse(folder.to_owned()),
            _ => OwnCredentialsError::Folder {
                flag: "--state-dir",
                path: folder.to_owned(),
                source,
            },
        })
    }

    fn try_open(folder: &Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let lock = File::open(folder)?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Self {
            folder: std::path::absolute(folder)?,
            _lock: lock,
        })
    }
}
