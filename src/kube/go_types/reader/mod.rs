//! Reads the types from a Go executable, which keeps them for `reflect`, also when it is stripped.
//!
//! `runtime.moduledata` changes with most releases, so it is not used. Struct descriptors have
//! stayed the same, and are found by their shape. The file is not trusted: every read is counted,
//! and what does not check out gives an error and never a guess.

mod build;
mod descriptor;
mod fields;
mod image;
mod release;
mod search;
mod sections;
mod tag;

use std::io::{self, Read, Seek};

use super::Program;
use descriptor::Descriptors;
use image::Image;

pub use sections::is_executable;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is cut short or damaged")]
    Damaged,
    #[error("it is not an executable for Linux or macOS, on either amd64 or arm64")]
    Platform,
    #[error("it is not a Go program, or is packed, or is from before Go 1.13")]
    NotGo,
    #[error("it was built with {0:?}, and putpatch knows the types of Go 1.13 to 1.27")]
    Release(String),
    #[error("its types are not laid out as putpatch expects")]
    Layout,
    #[error("it has no Kubernetes kinds")]
    NoKinds,
    #[error("it has more types than any real program")]
    TooLarge,
    #[error(transparent)]
    Io(io::Error),
}

type Result<T> = std::result::Result<T, ReadError>;

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput => Self::Damaged,
            _ => Self::Io(error),
        }
    }
}

pub fn read(name: &str, file: &mut (impl Read + Seek)) -> Result<Program> {
    let mut image = Image::open(file)?;
    let release = release::read(&mut image)?;
    let mut descriptors = Descriptors::new(image, &release);
    let addresses = search::kinds(&mut descriptors)?;
    let (kinds, forms) = build::build(&mut descriptors, &addresses)?;
    Ok(Program {
        name: name.to_owned(),
        go: release.name,
        kinds,
        forms,
    })
}
