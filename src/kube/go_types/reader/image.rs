//! An executable as the program sees itself in memory, read a page at a time.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use object::elf;

use super::sections::{self, MAX_ADDRESS, Section};
use super::{ReadError, Result};

const PAGE: u64 = 4096;
const MAX_PAGES: usize = 1024;

/// Bounds the time for any file. Kubernetes' own programs take a fiftieth of it.
const MAX_WORK: u64 = 50_000_000;
const WORK_PER_PAGE: u64 = 50;

const RELOCATION_BYTES: usize = 24;
const MAX_RELOCATIONS: usize = 4 << 20;
/// A linker treats all relocations alike, so a few show whether it has applied them.
const RELOCATION_SAMPLE: usize = 64;

pub(super) trait Executable: Read + Seek {}

impl<T: Read + Seek> Executable for T {}

pub(super) struct Image<'a> {
    file: &'a mut dyn Executable,
    sections: Vec<Section>,
    /// Addresses in order, each with the pointer that belongs there and is not in the file.
    relocations: Vec<(u32, u32)>,
    pages: HashMap<u64, Vec<u8>>,
    work: u64,
}

impl<'a> Image<'a> {
    pub(super) fn open(file: &'a mut dyn Executable) -> Result<Self> {
        let sections = sections::read(file)?;
        let mut image = Self {
            file,
            sections,
            relocations: Vec::new(),
            pages: HashMap::new(),
            work: 0,
        };
        image.relocations = image.pending_relocations()?;
        image.pages.clear();
        Ok(image)
    }

    /// The addresses of the sections whose name is wanted.
    pub(super) fn sections(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Range<u64>> {
        let wanted = self
            .sections
            .iter()
            .filter(|section| is_wanted(&section.name));
        wanted.map(|section| section.addresses.clone()).collect()
    }

    pub(super) fn spend(&mut self, work: u64) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(ReadError::TooLarge);
        }
        Ok(())
    }

    pub(super) fn array<const N: usize>(&mut self, address: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(address, &mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn word(&mut self, address: u64) -> Result<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    /// A pointer, which is small enough to add any offset to.
    pub(super) fn pointer(&mut self, address: u64) -> Result<u64> {
        let pointer = Some(self.word(address)?).filter(|pointer| *pointer <= MAX_ADDRESS);
        pointer.ok_or(ReadError::Layout)
    }

    pub(super) fn text(&mut self, address: u64, length: u16) -> Result<String> {
        let mut bytes = vec![0; length.into()];
        self.fill(address, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn fill(&mut self, mut address: u64, mut bytes: &mut [u8]) -> Result<()> {
        self.spend(1 + bytes.len() as u64 / 8)?;
        while !bytes.is_empty() {
            let page = &self.cached_page(address - address % PAGE)?[(address % PAGE) as usize..];
            let count = page.len().min(bytes.len());
            bytes[..count].copy_from_slice(&page[..count]);
            bytes = &mut bytes[count..];
            address += count as u64;
        }
        Ok(())
    }

    fn cached_page(&mut self, start: u64) -> Result<&[u8]> {
        if !self.pages.contains_key(&start) {
            if self.pages.len() == MAX_PAGES {
                self.pages.clear();
            }
            let page = self.page(start)?;
            self.pages.insert(start, page);
        }
        Ok(&self.pages[&start])
    }

    fn page(&mut self, start: u64) -> Result<Vec<u8>> {
        self.spend(WORK_PER_PAGE)?;
        let mut page = vec![0; PAGE as usize];
        let mut is_mapped = false;
        for section in &self.sections {
            let from = section.addresses.start.max(start);
            let to = section.addresses.end.min(start + PAGE);
            if from < to {
                is_mapped = true;
                self.file.seek(SeekFrom::Start(
                    section.offset + from - section.addresses.start,
                ))?;
                self.file
                    .read_exact(&mut page[(from - start) as usize..(to - start) as usize])?;
            }
        }
        if !is_mapped {
            return Err(ReadError::Layout);
        }

        let first = self
            .relocations
            .partition_point(|(address, _)| u64::from(*address) < start);
        for (address, pointer) in &self.relocations[first..] {
            let at = (u64::from(*address) - start) as usize;
            let Some(word) = page.get_mut(at..at + 8) else {
                break;
            };
            word.copy_from_slice(&u64::from(*pointer).to_le_bytes());
        }
        Ok(page)
    }

    /// The addresses of the aligned words in `range` that are wanted, given address and value.
    pub(super) fn find_words(
        &mut self,
        range: Range<u64>,
        is_wanted: impl Fn(u64, u64) -> bool,
    ) -> Result<Vec<u64>> {
        const WORK_PER_MATCH: u64 = 50;

        let mut found = Vec::new();
        for start in (range.start - range.start % PAGE..range.end).step_by(PAGE as usize) {
            let page = self.page(start)?;
            for (word, address) in page.as_chunks().0.iter().zip((start..).step_by(8)) {
                if is_wanted(address, u64::from_le_bytes(*word)) && range.contains(&address) {
                    self.spend(WORK_PER_MATCH)?;
                    found.push(address);
                }
            }
        }
        Ok(found)
    }

    /// Some linkers leave a position-independent program's pointers to the loader.
    fn pending_relocations(&mut self) -> Result<Vec<(u32, u32)>> {
        let tables = self
            .sections
            .iter()
            .filter(|section| section.holds_relocations);
        let tables: Vec<_> = tables.map(|section| section.addresses.clone()).collect();
        let mut found = Vec::new();
        let mut are_applied = true;
        for entry in tables
            .into_iter()
            .flat_map(|table| table.step_by(RELOCATION_BYTES))
        {
            let Some((address, pointer)) = self.relative_relocation(entry)? else {
                continue;
            };
            found.push((address, pointer));
            are_applied = are_applied && self.word(address.into()).ok() == Some(pointer.into());
            if are_applied && found.len() == RELOCATION_SAMPLE {
                return Ok(Vec::new());
            }
            if found.len() > MAX_RELOCATIONS {
                return Err(ReadError::TooLarge);
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|(address, _)| *address);
        Ok(found)
    }

    fn relative_relocation(&mut self, entry: u64) -> Result<Option<(u32, u32)>> {
        let kind = elf::RelocationType(u32::from_le_bytes(self.array(entry + 8)?));
        if kind != elf::R_X86_64_RELATIVE && kind != elf::R_AARCH64_RELATIVE {
            return Ok(None);
        }
        let address = u32::try_from(self.word(entry)?).ok();
        Ok(address.zip(u32::try_from(self.word(entry + 16)?).ok()))
    }
}
