//! Go's type descriptors on 64-bit machines:
//! <https://github.com/golang/go/blob/go1.26.0/src/internal/abi/type.go>.

use super::image::Image;
use super::release::Release;
use super::{ReadError, Result};

// Offsets in every descriptor.
const FLAGS: u64 = 20;
const KIND: u64 = 23;
const NAME: u64 = 40;
const POINTER_TO_THIS: u64 = 44;
/// In that of a pointer or a slice. A map has its key here, and its value in the next word.
pub(super) const ELEMENT: u64 = 48;
/// In that of a struct: a pointer to the fields, and then their count.
pub(super) const FIELDS: u64 = 56;

// Where the package and the methods are listed, in a type that has either.
const UNCOMMON_OF_POINTER: u64 = 56;
const UNCOMMON_OF_STRUCT: u64 = 80;
/// A named struct's fields follow that list's header.
pub(super) const FIELDS_OF_NAMED_STRUCT: u64 = 96;

const HAS_UNCOMMON: u8 = 1;
const FIELD_BYTES: u64 = 24;
const METHOD_BYTES: u64 = 16;
const MAX_FIELDS: u64 = 4096;

// The flags of a name.
const IS_EXPORTED: u8 = 1;
const HAS_TAG: u8 = 2;
const IS_EMBEDDED: u8 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReflectKind {
    Bool,
    Byte,
    Integer,
    Float,
    Interface,
    Map,
    Pointer,
    Slice,
    String,
    Struct,
    Other,
}

pub(super) struct DeclaredField {
    pub(super) name: String,
    pub(super) tag: String,
    pub(super) is_exported: bool,
    pub(super) is_embedded: bool,
    pub(super) descriptor: u64,
}

/// The methods by which a type takes a hand in its JSON.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Methods {
    pub(super) has_codec: bool,
    pub(super) has_is_zero: bool,
}

pub(super) struct Descriptors<'a> {
    pub(super) image: Image<'a>,
    /// The 22 of Go 1.22.
    pub(super) minor: u32,
    pub(super) has_json_v2: bool,
    /// What the offsets of names and types count from.
    pub(super) base: u64,
}

impl<'a> Descriptors<'a> {
    pub(super) fn new(image: Image<'a>, release: &Release) -> Self {
        Self {
            image,
            minor: release.minor,
            has_json_v2: release.has_json_v2(),
            base: 0,
        }
    }

    pub(super) fn kind(&mut self, descriptor: u64) -> Result<ReflectKind> {
        let [byte] = self.image.array(descriptor + KIND)?;
        Ok(match byte & 0x1f {
            1 => ReflectKind::Bool,
            8 => ReflectKind::Byte,
            2..=12 => ReflectKind::Integer,
            13 | 14 => ReflectKind::Float,
            20 => ReflectKind::Interface,
            21 => ReflectKind::Map,
            22 => ReflectKind::Pointer,
            23 => ReflectKind::Slice,
            24 => ReflectKind::String,
            25 => ReflectKind::Struct,
            15..=19 | 26 => ReflectKind::Other,
            _ => return Err(ReadError::Layout),
        })
    }

    pub(super) fn element(&mut self, descriptor: u64) -> Result<u64> {
        self.image.pointer(descriptor + ELEMENT)
    }

    pub(super) fn map_value(&mut self, descriptor: u64) -> Result<u64> {
        self.image.pointer(descriptor + ELEMENT + 8)
    }

    fn offset(&mut self, address: u64) -> Result<u64> {
        Ok(u32::from_le_bytes(self.image.array(address)?).into())
    }

    pub(super) fn offset_of_pointer_type(&mut self, descriptor: u64) -> Result<u64> {
        self.offset(descriptor + POINTER_TO_THIS)
    }

    /// That of `*T`. The compiler keeps it for every `T` that has a name or a method: see
    /// `sptrWeak` in
    /// <https://github.com/golang/go/blob/go1.26.0/src/cmd/compile/internal/reflectdata/reflect.go>.
    pub(super) fn pointer_type(&mut self, descriptor: u64) -> Result<Option<u64>> {
        let offset = self.offset_of_pointer_type(descriptor)?;
        if offset == 0 {
            return Ok(None);
        }
        let pointer = self.base + offset;
        if self.kind(pointer)? != ReflectKind::Pointer || self.element(pointer)? != descriptor {
            return Err(ReadError::Layout);
        }
        Ok(Some(pointer))
    }

    /// Such as `v1.Pod`.
    pub(super) fn name(&mut self, descriptor: u64) -> Result<String> {
        let name = self.name_by_offset(descriptor + NAME)?;
        Ok(name.trim_start_matches('*').to_owned())
    }

    /// The import path of a struct's package, which is empty for a struct without a name.
    pub(super) fn package(&mut self, descriptor: u64) -> Result<String> {
        if !self.has_uncommon(descriptor)? || self.offset(descriptor + UNCOMMON_OF_STRUCT)? == 0 {
            return Ok(String::new());
        }
        let path = self.name_by_offset(descriptor + UNCOMMON_OF_STRUCT)?;
        Ok(path
            .rsplit("/vendor/")
            .next()
            .unwrap_or_default()
            .to_owned())
    }

    fn has_uncommon(&mut self, descriptor: u64) -> Result<bool> {
        let [flags] = self.image.array(descriptor + FLAGS)?;
        Ok(flags & HAS_UNCOMMON != 0)
    }

    /// Those of `*T`, which include those of `T`.
    pub(super) fn methods(&mut self, descriptor: u64) -> Result<Methods> {
        let mut methods = Methods::default();
        let Some(pointer) = self.pointer_type(descriptor)? else {
            return Ok(methods);
        };
        if !self.has_uncommon(pointer)? {
            return Ok(methods);
        }
        let uncommon = pointer + UNCOMMON_OF_POINTER;
        let count = u16::from_le_bytes(self.image.array(uncommon + 4)?);
        let first = uncommon + self.offset(uncommon + 8)?;
        for index in 0..u64::from(count) {
            match self.name_by_offset(first + index * METHOD_BYTES)?.as_str() {
                "MarshalJSON" | "UnmarshalJSON" | "MarshalJSONTo" | "UnmarshalJSONFrom"
                | "MarshalText" | "UnmarshalText" | "AppendText" => methods.has_codec = true,
                "IsZero" => methods.has_is_zero = true,
                _ => {}
            }
        }
        Ok(methods)
    }

    pub(super) fn fields(&mut self, descriptor: u64) -> Result<Vec<DeclaredField>> {
        let first = self.image.pointer(descriptor + FIELDS)?;
        let count = self.image.word(descriptor + FIELDS + 8)?;
        if count > MAX_FIELDS || count != self.image.word(descriptor + FIELDS + 16)? {
            return Err(ReadError::Layout);
        }
        (0..count)
            .map(|index| self.field(first + index * FIELD_BYTES))
            .collect()
    }

    fn field(&mut self, address: u64) -> Result<DeclaredField> {
        let name_address = self.image.pointer(address)?;
        let [flags] = self.image.array(name_address)?;
        let (name, end) = self.counted_text(name_address + 1)?;
        let mut tag = String::new();
        if flags & HAS_TAG != 0 {
            (tag, _) = self.counted_text(end)?;
        }
        let is_embedded = if self.minor >= 19 {
            flags & IS_EMBEDDED != 0
        } else {
            self.image.word(address + 16)? & 1 != 0
        };
        Ok(DeclaredField {
            name,
            tag,
            is_exported: flags & IS_EXPORTED != 0,
            is_embedded,
            descriptor: self.image.pointer(address + 8)?,
        })
    }

    fn name_by_offset(&mut self, address: u64) -> Result<String> {
        let name = self.base + self.offset(address)?;
        self.counted_text(name + 1).map(|(text, _)| text)
    }

    /// A text behind its length, and the address that follows it.
    fn counted_text(&mut self, address: u64) -> Result<(String, u64)> {
        let (length, start) = match self.image.array(address)? {
            bytes if self.minor < 17 => (u16::from_be_bytes(bytes), address + 2),
            [only @ ..0x80, _] => (only.into(), address + 1),
            [low, high @ ..0x80] => (u16::from(low & 0x7f) | u16::from(high) << 7, address + 2),
            _ => return Err(ReadError::Layout),
        };
        Ok((self.image.text(start, length)?, start + u64::from(length)))
    }
}
