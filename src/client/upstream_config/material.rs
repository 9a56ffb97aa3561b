//! Where a certificate, key or token is.

use std::fmt;
use std::path::PathBuf;

use crate::files::{FileError, read_text};
use crate::kube::user_files::text::BOM;

#[derive(Clone)]
pub(crate) enum Material {
    /// It is read anew each time, so it can be rotated.
    File(PathBuf),
    /// The value of this key in a kubeconfig.
    Inline { key: &'static str, text: String },
}

impl Material {
    pub(crate) fn read(&self) -> Result<String, FileError> {
        let text = match self {
            Self::File(path) => &read_text(path)?,
            Self::Inline { text, .. } => text,
        };
        // A bundle that was joined from several files can have one before each part.
        Ok(text.replace(BOM, ""))
    }
}

/// Its name, never its content.
impl fmt::Display for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Inline { key, .. } => key.fmt(f),
        }
    }
}
