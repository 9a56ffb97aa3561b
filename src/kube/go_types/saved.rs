//! The file that `putpatch types` writes: JSON, with a format version.

use serde::{Deserialize, Serialize};

use super::{Id, Layout, Program};
use crate::kube::user_files::text::{self, BOM, TextError};

const FORMAT: &str = "putpatch-types";
const VERSION: u64 = 1;
pub const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error(
        "it is no Go executable, and at over 16 MiB too large for a file from `putpatch types`"
    )]
    TooLarge,
    #[error("it is neither a Go executable for Linux nor a file from `putpatch types`")]
    Foreign,
    #[error("its format version is {0}, and this putpatch reads version {VERSION}")]
    Version(u64),
    #[error(transparent)]
    Text(TextError),
    #[error("it is cut or damaged, so run `putpatch types` again: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error(
        "it is damaged, so run `putpatch types` again: its types do not refer to each other rightly"
    )]
    Reference,
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Saved<P> {
    format: String,
    version: u64,
    programs: Vec<P>,
}

pub fn write<'a>(programs: impl Iterator<Item = &'a Program>) -> serde_json::Result<String> {
    let saved = Saved {
        format: FORMAT.to_owned(),
        version: VERSION,
        programs: programs.collect(),
    };
    serde_json::to_string(&saved).map(|text| text + "\n")
}

pub fn read(bytes: &[u8]) -> Result<Vec<Program>, SavedError> {
    if bytes.len() > MAX_BYTES {
        return Err(SavedError::TooLarge);
    }
    let text = match text::decode(bytes) {
        Ok(text) if text.contains(FORMAT) => text,
        Err(error)
            if String::from_utf8_lossy(bytes)
                .replace('\0', "")
                .contains(FORMAT) =>
        {
            return Err(SavedError::Text(error));
        }
        _ => return Err(SavedError::Foreign),
    };
    let text = text.trim_start_matches(BOM);

    let header: Header = serde_json::from_str(text)?;
    if header.format != FORMAT {
        return Err(SavedError::Foreign);
    }
    if header.version != VERSION {
        return Err(SavedError::Version(header.version));
    }
    let mut saved: Saved<Program> = serde_json::from_str(text)?;
    for program in &mut saved.programs {
        if !program.is_sound() {
            return Err(SavedError::Reference);
        }
        program.forms.shrink_to_fit();
    }
    Ok(saved.programs)
}

impl Program {
    /// Whether every walk over these types stays in bounds, and ends with the value that it
    /// follows.
    fn is_sound(&self) -> bool {
        self.forms.iter().all(|layout| self.refers_rightly(layout))
            && self.kinds.iter().all(|kind| self.has(kind.form))
    }

    fn refers_rightly(&self, layout: &Layout) -> bool {
        match layout {
            Layout::Pointer(target) => !matches!(
                self.forms.get(*target as usize),
                None | Some(Layout::Pointer(_))
            ),
            Layout::List(inner) | Layout::Map(inner) => self.has(*inner),
            Layout::Struct(fields) => fields.iter().all(|field| self.has(field.form)),
            Layout::Scalar(_) | Layout::Quoted(_) | Layout::Bytes | Layout::Opaque(_) => true,
        }
    }

    fn has(&self, id: Id) -> bool {
        (id as usize) < self.forms.len()
    }
}
