//! Reading users' files and writing putpatch's own, with errors that name the file.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::kube::user_files::{objects, text};

/// As much as a ConfigMap can hold.
pub(crate) const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The path that stands for standard input.
pub(crate) const STANDARD_INPUT: &str = "-";

#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("{}: cannot read it: {source}", name(path))]
    Read { path: PathBuf, source: io::Error },
    #[error("{}: cannot write it: {source}", name(path))]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: {source}", name(path))]
    Content {
        path: PathBuf,
        source: Box<dyn Error + Send + Sync>,
    },
}

fn name(path: &Path) -> std::path::Display<'_> {
    if path == STANDARD_INPUT {
        return Path::new("standard input").display();
    }
    path.display()
}

impl FileError {
    pub(crate) fn read(path: &Path, source: io::Error) -> Self {
        Self::Read {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn write(path: &Path, source: io::Error) -> Self {
        Self::Write {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn content(path: &Path, source: impl Error + Send + Sync + 'static) -> Self {
        Self::Content {
            path: path.to_owned(),
            source: Box::new(source),
        }
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String, FileError> {
    let bytes = std::fs::read(path).map_err(|error| FileError::read(path, error))?;
    text::decode(&bytes).map_err(|error| FileError::content(path, error))
}

/// The same, but it refuses a file that is longer than `limit`, and reads no further.
pub(crate) fn read_small_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| FileError::read(path, error))? as u64 > limit {
        let cause = io::Error::other(format!("it is larger than {} KiB", limit >> 10));
        return Err(FileError::content(path, cause));
    }
    text::decode(&bytes).map_err(|error| FileError::content(path, error))
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read_input(path: &Path) -> Result<String, FileError> {
    if path != STANDARD_INPUT {
        return read_text(path);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| FileError::read(path, error))?;
    text::decode(&bytes).map_err(|error| FileError::content(path, error))
}

/// Every object in a file or on standard input, as JSON.
pub(crate) fn read_objects(path: &Path) -> Result<Vec<String>, FileError> {
    objects::parse(&read_input(path)?).map_err(|error| FileError::content(path, error))
}

/// The files that `kubectl -f` would read: a folder stands for the manifests directly in it.
pub(crate) fn manifest_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut inside = entries(path)?;
        inside.retain(|file| file.is_file() && is_manifest_name(file));
        if inside.is_empty() {
            let cause = io::Error::other("it holds no .yaml, .yml or .json file");
            return Err(FileError::content(path, cause));
        }
        files.extend(inside);
    }
    Ok(files)
}

pub(crate) fn is_manifest_name(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension == *known)
}

/// What a folder holds, in the order of the names.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = std::fs::read_dir(folder).map_err(|error| FileError::read(folder, error))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// Replaces a file in one step, so that no reader and no crash ever finds half of it.
pub(crate) fn write_atomically(path: &Path, content: &str, mode: u32) -> Result<(), FileError> {
    replace(path, content.as_bytes(), mode).map_err(|error| FileError::write(path, error))
}

/// The same for content of any size, which is copied and not held.
pub(crate) fn replace(path: &Path, mut content: impl Read, mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new()
        .prefix(".putpatch")
        .tempfile_in(folder)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.flush()?;
    draft
        .as_file()
        .set_permissions(PermissionsExt::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}
