//! Keeps a rebase from repeating a change that was made and then undone.
//!
//! A caller whose reply was lost sends the same bytes again. The live object alone cannot show that
//! they have been applied before, so the versions in between are read. Nothing is remembered from
//! one request to the next, so this holds across restarts and replicas.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::kube::object::ObjectMeta;
use crate::rules::decision::rebase::FinalizerChange;

/// Follows one write's change of finalizers through the versions since its read.
pub(super) struct ReplayGuard {
    /// Absent if the write adds and removes no finalizer.
    change: Option<FinalizerChange>,
    /// Every version up to this one has been seen.
    pub(super) seen_until: String,
    /// The object at that version.
    pub(super) last_seen: Bytes,
    /// The finalizers whose change was in effect at some version.
    were_in_effect: BTreeSet<String>,
}

impl ReplayGuard {
    pub(super) fn new(change: Option<FinalizerChange>, read: Bytes, read_version: String) -> Self {
        Self {
            change,
            seen_until: read_version,
            last_seen: read,
            were_in_effect: BTreeSet::new(),
        }
    }

    /// Whether the versions up to `live` have to be read first. A change that is still in effect
    /// does nothing, so its past does not matter.
    pub(super) fn needs_history(&self, live: &ObjectMeta) -> bool {
        self.seen_until != live.version
            && self
                .change
                .as_ref()
                .is_some_and(|change| !change.is_done(&live.finalizers))
    }

    fn in_effect(&self, meta: &ObjectMeta) -> Vec<String> {
        self.change
            .as_ref()
            .map(|change| change.in_effect(&meta.finalizers))
            .unwrap_or_default()
    }

    /// Takes in the version that follows `seen_until`.
    pub(super) fn see(&mut self, object: Bytes, next: ObjectMeta) {
        self.last_seen = object;
        self.were_in_effect.extend(self.in_effect(&next));
        self.seen_until = next.version;
    }

    /// Whether the write may be made at `live`: its past is known, and no part of it was undone.
    pub(super) fn allows(&self, live: &ObjectMeta) -> bool {
        let in_effect = BTreeSet::from_iter(self.in_effect(live));
        let is_undone = !self.were_in_effect.is_subset(&in_effect);
        !is_undone && !self.needs_history(live)
    }
}
