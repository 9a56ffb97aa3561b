//! Which Go built an executable:
//! <https://github.com/golang/go/blob/go1.26.0/src/debug/buildinfo/buildinfo.go>.

use std::ops::RangeInclusive;

use super::image::Image;
use super::{ReadError, Result};

const KNOWN: RangeInclusive<u32> = 13..=27;

const MAGIC: &[u8] = b"\xff Go buildinf:";
const FLAGS: usize = 15;
const IS_INLINE: u8 = 2;
const POINTER_TO_NAME: u64 = 16;
const INLINE_NAME: u64 = 32;
const MAX_NAME: u64 = 127;

pub(super) struct Release {
    pub(super) name: String,
    /// The 22 of `go1.22.5`.
    pub(super) minor: u32,
}

impl Release {
    /// Whether `encoding/json` runs on its second implementation. A release's name lists the
    /// experiments that differ from the default, as in `go1.27.3-X:nojsonv2`.
    pub(super) fn has_json_v2(&self) -> bool {
        self.minor >= 27 && !self.name.contains("nojsonv2")
    }
}

pub(super) fn read(image: &mut Image<'_>) -> Result<Release> {
    let section = image.sections(|name| name == b".go.buildinfo").pop();
    let start = section.ok_or(ReadError::NotGo)?.start;
    let header: [u8; 16] = image.array(start)?;
    if !header.starts_with(MAGIC) {
        return Err(ReadError::NotGo);
    }

    let (address, length) = if header[FLAGS] & IS_INLINE != 0 {
        let [length] = image.array(start + INLINE_NAME)?;
        (start + INLINE_NAME + 1, length.into())
    } else {
        let string = image.pointer(start + POINTER_TO_NAME)?;
        (image.pointer(string)?, image.word(string + 8)?)
    };
    let name = image.text(address, length.min(MAX_NAME) as u16)?;
    match minor(&name) {
        Some(minor) if KNOWN.contains(&minor) => Ok(Release { name, minor }),
        _ => Err(ReadError::Release(name)),
    }
}

fn minor(name: &str) -> Option<u32> {
    let (_, rest) = name.split_once("go1.")?;
    rest.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
