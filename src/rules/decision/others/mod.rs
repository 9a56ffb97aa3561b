//! Keeps what others have put on an object from a write that would erase it.
//!
//! [`keep`] is the entry. It gives the written object with those entries put back, much as a forced
//! server-side apply would leave it. `managedFields` says whose each entry is, and which lists have
//! keys, so the rule needs a schema only for details.
//!
//! Only a removal that looks blind is held back. `walk` goes through both objects, `place` says what may
//! happen at one place, and `elements` pairs the elements of lists. `domain` tells whose a label is by
//! its name, and `patched` brings a caller's own PATCH to the same rule.

mod domain;
mod elements;
mod owners;
mod patched;
mod place;
mod walk;

use std::collections::BTreeSet;
use std::ops::Range;

use super::input::{Basis, Write};
use super::reason::Reason;
use crate::kube::defaulting::lacks_identity;
use crate::kube::go_types::GoPlace;
use crate::kube::go_types::Type;
use crate::kube::kinds::StoredParts;
use crate::kube::managed_fields;
use crate::kube::object::ObjectMeta;
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Json;
pub(crate) use domain::{OwnDomains, SHARED_NAME, claimed_prefixes, is_a_map_of_marks, prefix};
use owners::Managers;
pub(crate) use owners::may_be_the_caller;
pub(crate) use patched::{Unkept, claimed_by_patch, keep_from_patch, throttled_in_patch};
use place::{Making, OwnedPlace, Rules};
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
    /// Its name, if it is a finalizer on an object that is being deleted, and not one of Kubernetes' own.
    pub holds_deletion: Option<String>,
    /// Where the value stands in the stored JSON.
    pub stored: Range<usize>,
}

/// What the rule makes of one write.
#[derive(Debug, Default)]
pub(crate) struct Keeping {
    /// The object to write in place of the caller's. `None` if that can go as it is.
    pub(crate) object: Option<String>,
    pub(crate) kept: Vec<Kept>,
    /// What the write adds to [`Basis::own_prefixes`].
    pub(crate) claimed: BTreeSet<String>,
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
    /// Whether it then also gives the whole list of finalizers.
    pub(crate) sets_finalizers: bool,
}

/// Applies `others: keep` and `ignoreIfOwnedByOthers` to a write.
pub(crate) fn keep<'a>(
    write: Write<'a>,
    basis: &'a Basis,
    stored_meta: &ObjectMeta,
    objects: Objects<'a>,
) -> Result<Keeping, Reason> {
    let Objects { stored, sent, .. } = objects;
    let is_rebuilt = lacks_identity(stored, sent);
    // Without any entry, all that the caller has put there itself looks like nobody's.
    let is_tracked = managed_fields::entries(stored).next().is_some();
    if !write.settings.guards_others() || write.target.is_status() || !is_tracked && !is_rebuilt {
        return Ok(Keeping::default());
    }

    let schema = basis.schema(write.target);
    let has_had_status_write =
        managed_fields::entries(stored).any(|entry| entry.subresource == "status");
    let mut claimed = BTreeSet::new();
    let has_shared_name = write.manager == SHARED_NAME;
    if has_shared_name {
        claimed_prefixes(sent, Some(stored).filter(|_| !is_rebuilt), &mut claimed);
    }
    let resource = &write.target.resource;
    let rules = Rules {
        settings: write.settings,
        resource,
        is_custom: basis.is_custom(write.target),
        domains: OwnDomains::of(write.target, stored_meta),
        own_prefixes: has_shared_name.then(|| &claimed | &basis.own_prefixes),
        is_being_deleted: !stored_meta.deletion.is_empty(),
        // During a deletion, to hold a finalizer back could hold the object for ever.
        sets_finalizers_blindly: objects.sets_finalizers && stored_meta.deletion.is_empty(),
    };
    let managers = Managers::of(stored, write.manager, resource);
    let mut root = OwnedPlace::root(
        &rules,
        managers.owners(),
        SchemaPlace::root_of(schema),
        objects.viewed_as.map_or(GoPlace::Unknown, GoPlace::Entry),
    );

    if is_rebuilt {
        root.making = Making::Rebuilt;
    }
    let mut walk = Keeper {
        stored_parts: StoredParts::of(write.target, schema, has_had_status_write),
        is_unlocked: objects.is_unlocked,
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
        claimed,
    })
}
