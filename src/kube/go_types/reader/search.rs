//! Finds the descriptors of the structs that hold an ObjectMeta.

use std::ops::Range;

use super::descriptor::{Descriptors, ELEMENT, FIELDS, FIELDS_OF_NAMED_STRUCT, ReflectKind};
use super::{ReadError, Result, tag};

/// A kind has at least a name and a version, each a string.
const MIN_SIZE: u64 = 32;

/// Also sets the base of `descriptors`.
pub(super) fn kinds(descriptors: &mut Descriptors<'_>) -> Result<Vec<u64>> {
    let sections = descriptors.image.sections(|name| {
        name == b".rodata" || name.starts_with(b".data.rel.ro") || name.ends_with(b".go.type")
    });

    let mut kinds = Vec::new();
    let mut has_structs = false;
    for section in &sections {
        for address in descriptors
            .image
            .find_words(section.clone(), is_field_list)?
        {
            has_structs = true;
            let descriptor = address.saturating_sub(FIELDS);
            match is_kind(descriptors, descriptor) {
                Ok(true) => kinds.push(descriptor),
                // Other data can have this shape by chance.
                Ok(false) | Err(ReadError::Layout) => {}
                Err(error) => return Err(error),
            }
        }
    }
    if !has_structs {
        return Err(ReadError::Layout);
    }
    find_base(descriptors, &sections, &kinds)?;
    Ok(kinds)
}

/// Whether the `word` at this address points just past a named struct's descriptor, as its pointer
/// to its fields does.
fn is_field_list(address: u64, word: u64) -> bool {
    word == address + FIELDS_OF_NAMED_STRUCT - FIELDS
}

fn is_kind(descriptors: &mut Descriptors<'_>, descriptor: u64) -> Result<bool> {
    let size = descriptors.image.word(descriptor)?;
    if size < MIN_SIZE || descriptors.kind(descriptor)? != ReflectKind::Struct {
        return Ok(false);
    }
    let fields = descriptors.fields(descriptor)?;
    let has_metadata = fields.iter().any(|field| {
        field.name == "ObjectMeta" && tag::json(&field.tag).name.as_deref() == Some("metadata")
    });
    Ok(has_metadata && descriptors.offset_of_pointer_type(descriptor)? != 0)
}

/// A struct gives the offset of its pointer type, and that type points back at it. So one such
/// pair shows the base, and all the others have to confirm it.
fn find_base(
    descriptors: &mut Descriptors<'_>,
    sections: &[Range<u64>],
    kinds: &[u64],
) -> Result<()> {
    let first = *kinds.first().ok_or(ReadError::NoKinds)?;
    let offset = descriptors.offset_of_pointer_type(first)?;
    for section in sections {
        for address in descriptors
            .image
            .find_words(section.clone(), |_, word| word == first)?
        {
            descriptors.base = address.saturating_sub(ELEMENT + offset);
            if kinds
                .iter()
                .all(|kind| descriptors.pointer_type(*kind).is_ok())
            {
                return Ok(());
            }
        }
    }
    Err(ReadError::Layout)
}
