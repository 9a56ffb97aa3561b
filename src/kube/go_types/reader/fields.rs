//! The fields that JSON sees in a struct, after `typeFields` in
//! <https://github.com/golang/go/blob/go1.26.0/src/encoding/json/encode.go>. The tag option `embed` is
//! read as by `makeStructFields` in <https://github.com/golang/go/blob/go1.27.3/src/encoding/json/v2/fields.go>.

use std::collections::{HashMap, HashSet};

use super::descriptor::{DeclaredField, Descriptors, ReflectKind};
use super::tag::{self, JsonTag};
use super::{ReadError, Result};

const MAX_DEPTH: usize = 16;
const MAX_FIELDS: usize = 4096;

pub(super) struct VisibleField {
    pub(super) name: String,
    pub(super) tag: JsonTag,
    pub(super) descriptor: u64,
    pub(super) number: Option<u16>,
    /// The embedded structs that lead to it, outermost first.
    pub(super) through: Vec<Embedding>,
    /// Its position in each of those, and in its own struct.
    index: Vec<usize>,
    /// Whether its struct is embedded twice at one depth, so that it hides itself.
    is_doubled: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Embedding {
    /// Set if it is embedded by pointer, to a number that no other has.
    pub(super) pointer: Option<u16>,
    pub(super) number: Option<u16>,
}

struct Embedder {
    descriptor: u64,
    through: Vec<Embedding>,
    index: Vec<usize>,
}

#[derive(Default)]
struct FieldSearch {
    found: Vec<VisibleField>,
    next_level: Vec<Embedder>,
    pointers: u16,
    /// Whether a map or raw JSON is embedded, which takes every key that has no field.
    takes_any_key: bool,
}

/// A struct's fields. `None` if it takes any key, so that none can be said to be lacking.
pub(super) fn visible(
    descriptors: &mut Descriptors<'_>,
    descriptor: u64,
) -> Result<Option<Vec<VisibleField>>> {
    let mut search = FieldSearch::default();
    let mut level = vec![Embedder {
        descriptor,
        through: Vec::new(),
        index: Vec::new(),
    }];
    let mut visited = HashSet::new();
    for _ in 0..MAX_DEPTH {
        let mut counts = HashMap::<u64, usize>::new();
        for holder in &level {
            *counts.entry(holder.descriptor).or_default() += 1;
        }
        for holder in level
            .iter()
            .filter(|holder| visited.insert(holder.descriptor))
        {
            for (at, field) in descriptors
                .fields(holder.descriptor)?
                .into_iter()
                .enumerate()
            {
                search.add(
                    descriptors,
                    holder,
                    at,
                    field,
                    counts[&holder.descriptor] > 1,
                )?;
            }
            if search.found.len() + search.next_level.len() > MAX_FIELDS {
                return Err(ReadError::TooLarge);
            }
        }
        level = std::mem::take(&mut search.next_level);
        if level.is_empty() {
            return Ok((!search.takes_any_key).then(|| dominant(search.found)));
        }
    }
    Err(ReadError::TooLarge)
}

impl FieldSearch {
    fn add(
        &mut self,
        descriptors: &mut Descriptors<'_>,
        holder: &Embedder,
        at: usize,
        field: DeclaredField,
        is_doubled: bool,
    ) -> Result<()> {
        let mut tag = tag::json(&field.tag);
        let number = tag::protobuf_number(&field.tag);
        let index = [&holder.index[..], &[at]].concat();

        let is_pointer = descriptors.kind(field.descriptor)? == ReflectKind::Pointer;
        let target = if is_pointer {
            descriptors.element(field.descriptor)?
        } else {
            field.descriptor
        };
        let embeds_by_tag =
            descriptors.has_json_v2 && tag.embeds && tag.name.is_none() && field.is_exported;
        let embeds_struct = (field.is_embedded || embeds_by_tag)
            && descriptors.kind(target)? == ReflectKind::Struct;
        if tag.is_skipped || !field.is_exported && !embeds_struct {
            return Ok(());
        }

        if embeds_struct && tag.name.is_none() {
            self.pointers = self.pointers.wrapping_add(1);
            let embedding = Embedding {
                pointer: is_pointer.then_some(self.pointers),
                number,
            };
            let through = [&holder.through[..], &[embedding]].concat();
            self.next_level.push(Embedder {
                descriptor: target,
                through,
                index,
            });
            return Ok(());
        }
        if embeds_by_tag {
            self.takes_any_key |= can_hold_members(descriptors, target)?;
            // Any other type stays an ordinary field, but loses its other options.
            tag = JsonTag::default();
        }
        self.found.push(VisibleField {
            name: tag.name.clone().unwrap_or(field.name),
            tag,
            descriptor: field.descriptor,
            number,
            through: holder.through.clone(),
            index,
            is_doubled,
        });
        Ok(())
    }
}

/// Whether a type is a map, or `jsontext.Value`, which is a slice with methods of its own.
fn can_hold_members(descriptors: &mut Descriptors<'_>, descriptor: u64) -> Result<bool> {
    Ok(match descriptors.kind(descriptor)? {
        ReflectKind::Map => true,
        ReflectKind::Slice => descriptors.methods(descriptor)?.has_codec,
        _ => false,
    })
}

impl VisibleField {
    /// Lower wins.
    fn rank(&self) -> (usize, bool) {
        (self.index.len(), self.tag.name.is_none())
    }
}

/// Of several fields with one name, the shallowest wins, then a tagged one. A tie hides them all.
fn dominant(mut fields: Vec<VisibleField>) -> Vec<VisibleField> {
    fields.sort_by(|a, b| (&a.name, a.rank()).cmp(&(&b.name, b.rank())));
    fields.dedup_by(|rival, best| {
        let is_same_name = rival.name == best.name;
        best.is_doubled |= is_same_name && rival.rank() == best.rank();
        is_same_name
    });
    fields.retain(|field| !field.is_doubled);
    fields.sort_by(|a, b| a.index.cmp(&b.index));
    fields
}
