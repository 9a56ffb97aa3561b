//! Carries a finalizer change from the version that the caller read to the live one.

use super::difference::Cause;
use super::input::{Basis, Write};

use super::finalizer_patch::FinalizerPatch;
use super::object::ObjectMeta;
use super::verdict::Verdict;
use super::{protobuf, view};
use crate::kube::api::Encoding;
use crate::kube::wire::json::{Document, Json};
use crate::rules::config::Rebase;

/// The finalizers that a write adds and removes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FinalizerChange {
    added: Vec<String>,
    removed: Vec<String>,
}

impl FinalizerChange {
    /// `None` if nothing is added or removed, as in a reordering.
    pub fn between(read: &[String], sent: &[String]) -> Option<Self> {
        let change = Self {
            added: only_in(sent, read),
            removed: only_in(read, sent),
        };
        (!change.added.is_empty() || !change.removed.is_empty()).then_some(change)
    }

    /// The finalizers that `list` has as this change would leave them.
    pub fn in_effect(&self, list: &[String]) -> Vec<String> {
        let added = self.added.iter().filter(|name| list.contains(name));
        let removed = self.removed.iter().filter(|name| !list.contains(name));
        added.chain(removed).cloned().collect()
    }

    /// Whether `list` has every addition and none of the removals.
    pub fn is_done(&self, list: &[String]) -> bool {
        self.in_effect(list).len() == self.added.len() + self.removed.len()
    }

    /// The `live` list with this change made in it. Additions go to its end.
    pub fn applied_to(&self, live: &[String]) -> Vec<String> {
        let mut list: Vec<_> = live
            .iter()
            .filter(|name| !self.removed.contains(name))
            .cloned()
            .collect();
        for name in &self.added {
            if !list.contains(name) {
                list.push(name.clone());
            }
        }
        list
    }
}

fn only_in(list: &[String], other: &[String]) -> Vec<String> {
    list.iter()
        .filter(|name| !other.contains(name))
        .cloned()
        .collect()
}

/// The patch that makes, at `live`, the change that `patch` makes at the version that the caller
/// read. `None` if a guard fails.
pub fn rebase(
    write: Write<'_>,
    basis: &Basis,
    verdict: &Verdict,
    patch: &FinalizerPatch,
    live: &[u8],
) -> Option<FinalizerPatch> {
    let old = ObjectMeta::read(write.encoding, &basis.stored).ok()?;
    let new = ObjectMeta::read(write.encoding, live).ok()?;
    let change = FinalizerChange::between(&old.finalizers, patch.finalizers.as_deref()?)?;
    let is_allowed = match write.settings.rebase {
        Rebase::Never => false,
        Rebase::Always | Rebase::Merge => true,
        // A controller may do its one-time work once its Update has succeeded. So only one of two
        // writes of the same change may pass.
        Rebase::Auto => {
            change.in_effect(&new.finalizers).is_empty()
                && differs_only_in_finalizers(write, basis, verdict, live)?
        }
    };

    let finalizers = change.applied_to(&new.finalizers);
    // The write's edits were moot only because it deleted the object.
    let revives_edits = !finalizers.is_empty()
        && verdict
            .differences
            .iter()
            .any(|difference| difference.cause == Cause::Moot);
    (is_allowed && !revives_edits && old.has_same_life(&new)).then_some(FinalizerPatch {
        version: new.version,
        finalizers: Some(finalizers),
    })
}

/// Whether `live` differs from what the caller read only in its finalizers, and in what the server
/// writes with any change. `None` if either cannot be read.
fn differs_only_in_finalizers(
    write: Write<'_>,
    basis: &Basis,
    verdict: &Verdict,
    live: &[u8],
) -> Option<bool> {
    match (write.encoding, verdict.written_by(basis)) {
        (Encoding::Json, _) => json_differs_only_in_finalizers(&basis.stored, live),
        (Encoding::Protobuf, Some(of_type)) => json_differs_only_in_finalizers(
            view::of(of_type, &basis.stored)?.as_bytes(),
            view::of(of_type, live)?.as_bytes(),
        ),
        (Encoding::Protobuf, None) => protobuf::differs_only_in_finalizers(&basis.stored, live),
    }
}

fn json_differs_only_in_finalizers(old: &[u8], new: &[u8]) -> Option<bool> {
    let old = Document::parse(old).ok()?;
    let new = Document::parse(new).ok()?;
    // A built-in kind's list items have no type.
    let top = ["apiVersion", "kind", "metadata"];
    let metadata = ["finalizers", "resourceVersion", "managedFields"];
    let old_metadata = old.root().get("metadata")?;
    let new_metadata = new.root().get("metadata")?;
    Some(
        same_but_for(old.root(), new.root(), &top)
            && same_but_for(old_metadata, new_metadata, &metadata),
    )
}

fn same_but_for<'a>(old: Json<'a>, new: Json<'a>, keys: &[&str]) -> bool {
    old.join(new)
        .all(|(key, a, b)| keys.contains(&&*key) || a.zip(b).is_some_and(|(a, b)| a.same(b)))
}
