//! Reads types from executables, saved files and folders.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::{FileError, entries};
use crate::kube::go_types::{Program, Programs, reader, saved};

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("it is neither a file nor a folder")]
    NotAFile,
    #[error("it holds no Go program with Kubernetes kinds, and no file from `putpatch types`")]
    EmptyFolder,
}

pub(crate) fn load(paths: &[PathBuf]) -> Result<Programs, FileError> {
    let mut programs = Vec::new();
    for path in paths {
        programs.extend(if path.is_dir() {
            folder(path)?
        } else {
            file(path)?
        });
    }
    Ok(programs.into_iter().map(Arc::new).collect())
}

/// A folder of programs has other files too, so only one without any types is an error.
fn folder(path: &Path) -> Result<Vec<Program>, FileError> {
    let files = entries(path)?;

    let mut programs = Vec::new();
    for path in files.iter().filter(|path| path.is_file()) {
        match file(path) {
            Ok(found) => programs.extend(found),
            Err(error) => tracing::warn!(%error, "taking no types from this file"),
        }
    }
    if programs.is_empty() {
        return Err(FileError::content(path, LoadError::EmptyFolder));
    }
    Ok(programs)
}

/// The types in an executable or a saved file, whichever it is.
pub(super) fn file(path: &Path) -> Result<Vec<Program>, FileError> {
    // Opening a named pipe would wait for ever.
    let metadata = path
        .metadata()
        .map_err(|error| FileError::read(path, error))?;
    if !metadata.is_file() {
        return Err(FileError::content(path, LoadError::NotAFile));
    }
    let mut file = File::open(path).map_err(|error| FileError::read(path, error))?;
    if let Some(bytes) =
        content_unless_executable(&file).map_err(|error| FileError::read(path, error))?
    {
        return saved::read(&bytes).map_err(|error| FileError::content(path, error));
    }

    let program = reader::read(&program_name(path), &mut file)
        .map_err(|error| FileError::content(path, error))?;
    Ok(vec![program])
}

/// An executable's file name. For a process, the path is a link in `/proc`.
pub(super) fn program_name(executable: &Path) -> String {
    let target = executable
        .read_link()
        .unwrap_or_else(|_| executable.to_owned());
    target
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A file's bytes, as far as shows whether it is too large for saved types. `None` for an executable.
fn content_unless_executable(file: &File) -> std::io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    file.take(4).read_to_end(&mut bytes)?;
    if reader::is_executable(&bytes) {
        return Ok(None);
    }
    file.take(saved::MAX_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Stands for a file's content: it differs once the file has been replaced or changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stamp([u64; 3], [i64; 2]);

impl Stamp {
    pub(super) fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;

        let file = path.metadata().ok()?;
        Some(Self(
            [file.dev(), file.ino(), file.size()],
            [file.ctime(), file.ctime_nsec()],
        ))
    }
}

/// The folders of the processes in `/proc`, by rising id. There are none on other systems than Linux.
pub(super) fn processes() -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered =
        entries.filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok());
    numbered.map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_saved_types_or_an_executable_and_else_is_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("given");
        let saved = include_str!("../../../tests/data/types-v1.json");
        for (content, is_read) in [
            (saved.to_owned(), true),
            (
                r#"{"format": "putpatch-types", "version": 2, "programs": []}"#.to_owned(),
                false,
            ),
            (saved.replace("putpatch", "other"), false),
            ("#!/bin/sh\n".to_owned(), false),
            ("\x7fELF".to_owned(), false),
            (String::new(), false),
        ] {
            std::fs::write(&path, &content).unwrap();
            match file(&path) {
                Ok(programs) => assert!(is_read && !programs.is_empty(), "{content}"),
                Err(error) => assert!(!is_read && error.to_string().contains("given"), "{error}"),
            }
        }
    }
}
