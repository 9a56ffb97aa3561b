//! Keeps a rebase under `always` or `merge` from arming a stale write.
//!
//! Directly, a stale write gets a 409, and its caller reads the object again. A rebased one gets a
//! reply with the newest version instead. If the caller's next write has that version around the
//! old content, it gets the 409 that was owed.

use std::sync::OnceLock;

use super::plan::Plan;
use super::steps::{FormKind, Next};
use super::{Attempt, Update};
use crate::rules::config::Rebase;
use crate::rules::decision::{Awareness, Decision, Reason, UnseenChanges};

/// What a caller's earlier write was carried over.
#[derive(Debug)]
pub(crate) struct UnseenGuard {
    pub(crate) changes: UnseenChanges,
    /// The version that the caller had read, at which the server now refuses any write.
    pub(crate) read_version: String,
    /// The version in the last reply. It stays unset if that reply was too large to look at.
    pub(crate) reply_version: OnceLock<String>,
}

/// What an update leaves for its caller's next write to the same object.
pub(crate) enum GuardChange {
    Unchanged,
    Lift,
    Set {
        changes: UnseenChanges,
        read_version: String,
    },
}

impl UnseenGuard {
    /// Whether a write at this version may have it from the reply.
    fn concerns(&self, version: &str) -> bool {
        match self.reply_version.get() {
            Some(replied) => replied == version,
            None => version != self.read_version,
        }
    }
}

impl Update {
    /// If the write would undo what its caller has not seen, sends it at the version that the caller
    /// really read. So the 409 is the server's own.
    pub(super) fn refuse_if_unaware(&mut self) -> Option<Next> {
        let unseen = self.known.unseen.as_ref()?;
        if self.put.sent.is_unlocked() || !unseen.concerns(&self.put.sent.version) {
            return None;
        }
        self.awareness = Some(unseen.changes.judge(self.put.write()));
        if self.awareness != Some(Awareness::Undoes) {
            return None;
        }
        let body = self
            .put
            .heading
            .encoding
            .codec()
            .with_version(&self.put.body, &unseen.read_version)?;
        self.plan = Some(Plan::forward(Reason::Unseen).into_sent());
        Some(self.send(FormKind::AtReadVersion, body.into()))
    }

    /// Call this once the update has finished.
    pub(crate) fn guard_change(&self) -> GuardChange {
        let Some(last) = self
            .attempts
            .last()
            .filter(|_| !self.put.heading.query.dry_run)
        else {
            return GuardChange::Unchanged;
        };
        if last.is_owed_conflict() {
            return GuardChange::Lift;
        }
        if !last.is_accepted() {
            return GuardChange::Unchanged;
        }

        let still_unseen = self
            .known
            .unseen
            .as_ref()
            .filter(|_| self.awareness == Some(Awareness::Harmless));
        match (self.changes(last), still_unseen) {
            (Some(mut changes), earlier) => {
                if let Some(earlier) = earlier {
                    changes.extend(&earlier.changes);
                }
                GuardChange::Set {
                    changes,
                    read_version: self.put.sent.version.clone(),
                }
            }
            // This reply hands the caller yet another version, and it still has the old content.
            (None, Some(earlier)) => GuardChange::Set {
                changes: earlier.changes.clone(),
                read_version: earlier.read_version.clone(),
            },
            (None, None) if self.known.unseen.is_some() => GuardChange::Lift,
            (None, None) => GuardChange::Unchanged,
        }
    }

    /// What the accepted attempt was carried over, if anything.
    fn changes(&self, accepted: &Attempt) -> Option<UnseenChanges> {
        let plan = self.plan.as_ref()?;
        // At the default level, nothing but finalizers is crossed.
        let is_guarded = self.put.heading.settings.rebase != Rebase::Auto;
        let rebased = plan
            .rebased()
            .filter(|_| is_guarded && accepted.form != FormKind::Original)?;
        let result = match &rebased.decision {
            Decision::Patch(patch) => patch.applied_to(self.put.heading.encoding, &rebased.onto)?,
            Decision::Repair(body) => body.to_vec(),
            Decision::Forward => return None,
        };
        UnseenChanges::between(self.put.write(), &plan.basis, &result)
    }
}
