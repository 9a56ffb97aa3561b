//! Keeps what others have put on an object from a write that would erase it.
//!
//! [`keep`] is the entry. It gives the written object with those entries put back, much as a forced
//! server-side apply would leave it. `managedFields` says whose each entry is, and which lists have
//! keys, so the rule needs a schema only for details.
//!
//! `walk` goes through both objects, `place` says what may happen at one place, and `elements` pairs
//! the elements of lists. `domain` has the exception for the caller's own labels.

mod domain;
mod elements;
mod owners;
mod place;
mod walk;

use std::ops::Range;

use super::input::{Basis, Write};
use super::reason::Reason;
use crate::kube::go_types::GoPlace;
use crate::kube::go_types::Type;
use crate::kube::kinds::StoredParts;
use crate::kube::managed_fields;
use crate::kube::object::ObjectMeta;
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Json;
pub(crate) use domain::OwnDomains;
use owners::Managers;
pub(crate) use owners::may_be_the_caller;
use place::{OwnedPlace, Rules};
use walk::Keeper;

/// One entry that a write would have removed or changed, and that stays as it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kept {
    /// In the stored object.
    pub path: FieldPath,
    /// The field manager. Empty if nobody owns the entry.
    pub owner: String,
    /// Whether `ignoreIfOwnedByOthers` holds it, as opposed to `others: keep`.
    pub is_by_rule: bool,
    /// Where the value stands in the stored JSON.
    pub stored: Range<usize>,
}

/// What the rule makes of one write.
#[derive(Debug, Default)]
pub(crate) struct Keeping {
    /// The object to write in place of the caller's. `None` if that can go as it is.
    pub(crate) object: Option<String>,
    pub(crate) kept: Vec<Kept>,
}

/// The two objects, as JSON or as views of protobuf.
#[derive(Clone, Copy)]
pub(crate) struct Objects<'a> {
    pub(crate) stored: Json<'a>,
    pub(crate) sent: Json<'a>,
    /// The Go type, if they are views.
    pub(crate) viewed_as: Option<Type<'a>>,
    /// Whether the caller has set no version, so that its write may come from a stale read.
    pub(crate) is_unlocked: bool,
}

/// Applies `others: keep` and `ignoreIfOwnedByOthers` to a write.
pub(crate) fn keep<'a>(
    write: Write<'a>,
    basis: &'a Basis,
    stored_meta: &ObjectMeta,
    objects: Objects<'a>,
) -> Result<Keeping, Reason> {
    let Objects { stored, sent, .. } = objects;
    // Without any entry, the caller's own finalizer would look like nobody's, and stay for ever.
    let is_tracked = managed_fields::entries(stored).next().is_some();
    if !write.settings.guards_others() || write.target.is_status() || !is_tracked {
        return Ok(Keeping::default());
    }

    let schema = basis.schema(write.target);
    let has_had_status_write =
        managed_fields::entries(stored).any(|entry| entry.subresource == "status");
    let rules = Rules {
        settings: write.settings,
        domains: OwnDomains::of(write.target, stored_meta),
    };
    let managers = Managers::of(stored, write.manager);
    let root = OwnedPlace::root(
        &rules,
        managers.owners(),
        SchemaPlace::root_of(schema),
        objects.viewed_as.map_or(GoPlace::Unknown, GoPlace::Entry),
    );

    let mut walk = Keeper {
        stored_parts: StoredParts::of(write.target, schema, has_had_status_write),
        is_unlocked: objects.is_unlocked,
        is_being_deleted: !stored_meta.deletion.is_empty(),
        kept: Vec::new(),
        bytes: 0,
    };
    let object = walk.value(&root, stored, sent);
    if walk.bytes > crate::rules::decision::MAX_DIFFERENCE_BYTES {
        return Err(Reason::TooComplex);
    }
    Ok(Keeping {
        object,
        kept: walk.kept,
    })
}
