//! The sections that are loaded from an executable: an ELF file for Linux, or a Mach-O file for macOS.

use std::io::SeekFrom;
use std::ops::Range;

use object::elf::{self, FileHeader64};
use object::macho::{self, MachHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::read::macho::{MachHeader, Section as _, Segment};
use object::{LittleEndian, ReadCache, ReadRef};

use super::image::Executable;
use super::{ReadError, Result};

const MAX_SECTIONS: usize = 512;
/// A program for macOS begins at 4 GiB.
pub(super) const MAX_ADDRESS: u64 = 8 << 30;
const ELF: &[u8] = b"\x7fELF";
const MACH_O: &[u8] = b"\xcf\xfa\xed\xfe";
/// Several Mach-O files in one.
const UNIVERSAL: &[u8] = b"\xca\xfe\xba\xbe";

pub(super) struct Section {
    /// As in an ELF file, such as `.rodata`.
    pub(super) name: Vec<u8>,
    pub(super) addresses: Range<u64>,
    pub(super) offset: u64,
    pub(super) holds_relocations: bool,
}

/// Whether a file that begins with these bytes is an executable.
pub fn is_executable(start: &[u8]) -> bool {
    [ELF, MACH_O, UNIVERSAL]
        .iter()
        .any(|magic| start.starts_with(magic))
}

/// In the order of their addresses.
pub(super) fn read(file: &mut dyn Executable) -> Result<Vec<Section>> {
    let length = file.seek(SeekFrom::End(0))?;
    if length < size_of::<FileHeader64<LittleEndian>>() as u64 {
        return Err(ReadError::Damaged);
    }
    let data = &ReadCache::new(file);
    let mut sections = match data.read_bytes_at(0, MACH_O.len() as u64) {
        Ok(MACH_O) => of_mach_o(data)?,
        _ => of_elf(data)?,
    };
    sections.retain(|section| !section.addresses.is_empty());
    sections.sort_by_key(|section| section.addresses.start);
    let is_whole = sections.iter().all(|section| {
        let size = section.addresses.end - section.addresses.start;
        section.offset.saturating_add(size) <= length && section.addresses.end <= MAX_ADDRESS
    });
    if !is_whole || !sections.is_sorted_by(|a, b| a.addresses.end <= b.addresses.start) {
        return Err(ReadError::Damaged);
    }
    Ok(sections)
}

fn of_elf<'a>(data: impl ReadRef<'a>) -> Result<Vec<Section>> {
    let header = FileHeader64::<LittleEndian>::parse(data).map_err(|_| ReadError::Platform)?;
    let order = header.endian().map_err(|_| ReadError::Platform)?;
    if !matches!(header.e_machine(order), elf::EM_X86_64 | elf::EM_AARCH64) {
        return Err(ReadError::Platform);
    }
    if !(1..=MAX_SECTIONS).contains(&header.e_shnum(order).into()) {
        return Err(ReadError::NotGo);
    }
    let table = header
        .sections(order, data)
        .map_err(|_| ReadError::Damaged)?;
    let mut sections = Vec::new();
    // The first entry is reserved, and patchelf may have written over it.
    for section in table
        .iter()
        .skip(1)
        .filter(|section| section.sh_addr(order) != 0)
    {
        let Some((offset, size)) = section.file_range(order) else {
            continue;
        };
        let start = section.sh_addr(order);
        sections.push(Section {
            name: table
                .section_name(order, section)
                .map_err(|_| ReadError::Damaged)?
                .to_vec(),
            addresses: start..start.saturating_add(size),
            offset,
            holds_relocations: section.sh_type(order) == elf::SHT_RELA,
        });
    }
    Ok(sections)
}

/// Go's linker writes each pointer in place, and names `.go.buildinfo` `__go_buildinfo`: `machoshbits` in
/// <https://github.com/golang/go/blob/go1.26.0/src/cmd/link/internal/ld/macho.go>.
fn of_mach_o<'a>(data: impl ReadRef<'a>) -> Result<Vec<Section>> {
    let header = MachHeader64::<LittleEndian>::parse(data, 0).map_err(|_| ReadError::Platform)?;
    if !matches!(
        header.cputype(LittleEndian),
        macho::CPU_TYPE_X86_64 | macho::CPU_TYPE_ARM64
    ) {
        return Err(ReadError::Platform);
    }
    let mut commands = header
        .load_commands(LittleEndian, data, 0)
        .map_err(|_| ReadError::Damaged)?;
    let mut sections = Vec::new();
    while let Some(command) = commands.next().map_err(|_| ReadError::Damaged)? {
        let Some((segment, table)) = command.segment_64().map_err(|_| ReadError::Damaged)? else {
            continue;
        };
        // Debug information is not loaded.
        if segment.name() == b"__DWARF" {
            continue;
        }
        for section in segment
            .sections(LittleEndian, table)
            .map_err(|_| ReadError::Damaged)?
        {
            let Some(size) = section.file_size(LittleEndian) else {
                continue;
            };
            let start = section.addr(LittleEndian);
            sections.push(Section {
                name: String::from_utf8_lossy(section.name())
                    .replacen("__", "_", 1)
                    .replace('_', ".")
                    .into(),
                addresses: start..start.saturating_add(size),
                offset: section.offset(LittleEndian).into(),
                holds_relocations: false,
            });
        }
    }
    if sections.len() > MAX_SECTIONS {
        return Err(ReadError::NotGo);
    }
    Ok(sections)
}
