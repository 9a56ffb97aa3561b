//! Carries a finalizer change from the version that the caller read to the live one.

use std::collections::HashSet;

use super::difference::Cause;
use super::input::{Basis, Write};

use super::finalizer_patch::FinalizerPatch;
use super::verdict::Verdict;
use crate::kube::object::ObjectMeta;
use crate::rules::config::Rebase;

/// A change of finalizers, and what the server writes with any change.
const WITH_FINALIZERS: [&str; 3] = ["finalizers", "managedFields", "resourceVersion"];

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
        let list = set(list);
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
        let mut list = only_in(live, &self.removed);
        let mut known = set(live);
        list.extend(self.added.iter().filter(|name| known.insert(name)).cloned());
        list
    }
}

fn set(list: &[String]) -> HashSet<&String> {
    list.iter().collect()
}

fn only_in(list: &[String], other: &[String]) -> Vec<String> {
    let other = set(other);
    let kept = list.iter().filter(|name| !other.contains(name));
    kept.cloned().collect()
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
                && write
                    .encoding
                    .codec()
                    .differs_only_in(&basis.stored, live, &WITH_FINALIZERS)?
        }
    };

    let finalizers = change.applied_to(&new.finalizers);
    // The write's edits were moot only because it deleted the object.
    let revives_edits = !finalizers.is_empty()
        && verdict
            .differences
            .iter()
            .any(|difference| difference.cause == Cause::Moot);
    // A controller that lets go of a living object would also let go of one that is being deleted.
    let may_meet_deletion = write.settings.rebase != Rebase::Auto && change.added.is_empty();
    let is_same_object = !old.uid.is_empty() && old.uid == new.uid;
    let is_in_time = old.has_same_life(&new) || is_same_object && may_meet_deletion;
    (is_allowed && !revives_edits && is_in_time).then_some(FinalizerPatch {
        version: new.version,
        finalizers: Some(finalizers),
    })
}
