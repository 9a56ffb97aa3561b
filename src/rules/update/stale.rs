//! Carries a write from the version that the caller read to the live one.
//!
//! It reads the versions in between, checks each, and gives the write as it is made at the newest. If
//! any check fails it gives `None`, and the caller gets the 409.

use bytes::Bytes;

use super::RefusedRebase;
use super::plan::{Plan, Rebased};
use super::replay::ReplayGuard;
use super::steps::Span;
use crate::kube::object::ObjectMeta;
use crate::rules::config::{Rebase, Settings};
use crate::rules::decision::merge::Merge;
use crate::rules::decision::rebase::{FinalizerChange, rebase};
use crate::rules::decision::{Cause, Decision, Difference, StatusChanges, Write};

/// One plan on its way through the versions since its read.
pub(super) struct Rebasing {
    guard: ReplayGuard,
    since: StatusChanges,
    /// Set once the settings have not allowed it, for the report.
    pub(super) refusal: Option<RefusedRebase>,
}

pub(super) enum RebaseStep {
    /// These versions are needed for [`Rebasing::follow`].
    Read(Span),
    Send(Box<Rebased>),
}

impl Rebasing {
    pub(super) fn of(write: Write<'_>, plan: &Plan) -> Self {
        let read = &plan.basis.stored;
        let meta = ObjectMeta::read(write.encoding, read).unwrap_or_default();
        let change = FinalizerChange::between(&meta.finalizers, &plan.verdict.finalizers);
        Self {
            guard: ReplayGuard::new(change, read.clone(), meta.version),
            since: StatusChanges::default(),
            refusal: None,
        }
    }

    /// For a write that a lookup has shown to be stale.
    pub(super) fn start_at(
        &mut self,
        write: Write<'_>,
        plan: &Plan,
        live: Bytes,
    ) -> Option<RebaseStep> {
        let rebased = self.carry_to(write, plan, live)?;
        let has_edits = matches!(rebased.decision, Decision::Repair(_));
        if has_edits || self.guard.needs_history(&rebased.meta) {
            return Some(self.read_until(&rebased.meta.version, false));
        }
        self.send_unless_replayed(rebased)
    }

    /// For one that the server has refused at the version that it was locked to.
    pub(super) fn after_conflict(&self, plan: &Plan) -> RebaseStep {
        let refused_at = plan.rebased().map(|rebased| &rebased.meta.version);
        self.read_until(refused_at.unwrap_or(&self.guard.seen_until), true)
    }

    fn read_until(&self, until: &str, is_outdated: bool) -> RebaseStep {
        RebaseStep::Read(Span {
            after: self.guard.seen_until.clone(),
            until: until.to_owned(),
            is_outdated,
        })
    }

    /// Checks each of the versions, and gives the write as it is made at the newest. A merge has to
    /// suit every one of them, or it could repeat an edit that was undone.
    ///
    /// The newest stands for the live object, which saves a read between two attempts.
    pub(super) fn follow(
        &mut self,
        write: Write<'_>,
        plan: &Plan,
        versions: Vec<Bytes>,
    ) -> Option<RebaseStep> {
        let mut newest = None;
        let count = versions.len();
        for (at, version) in versions.into_iter().enumerate() {
            let meta = ObjectMeta::read(write.encoding, &version).ok()?;
            if write.overwrites_own_status() {
                merge(write, plan).see(&mut self.since, &self.guard.last_seen, &version)?;
            }
            self.guard.see(version.clone(), meta);
            if at + 1 == count || write.settings.rebase == Rebase::Merge {
                newest = Some(self.carry_to(write, plan, version)?);
            }
        }
        self.send_unless_replayed(newest?)
    }

    fn send_unless_replayed(&self, rebased: Rebased) -> Option<RebaseStep> {
        let is_allowed = self.guard.allows(&rebased.meta);
        is_allowed.then(|| RebaseStep::Send(rebased.into()))
    }

    /// The write as it would be made at `live`. Where the settings do not allow that, it notes
    /// which would have, for the report.
    fn carry_to(&mut self, write: Write<'_>, plan: &Plan, live: Bytes) -> Option<Rebased> {
        let result = rebased(write, plan, &self.since, live.clone());
        if result.is_none() {
            let masked = |difference: &Difference| difference.path.masked.clone();
            // An object that was built from nothing lacks every default, which says nothing of its conflict.
            let is_telling = |difference: &&Difference| difference.cause != Cause::Removed;
            let has_telling = plan.verdict.meant().any(|own| is_telling(&own));
            let meant = plan
                .verdict
                .meant()
                .filter(|own| !has_telling || is_telling(own));
            let contested = merge(write, plan).contested(&live).unwrap_or_default();
            self.refusal = Some(RefusedRebase {
                paths: meant.map(masked).collect(),
                contested: contested.into_iter().map(masked).collect(),
                passes_with: self.lowest_passing_level(write, plan, &live),
            });
        }
        result
    }

    fn lowest_passing_level(&self, write: Write<'_>, plan: &Plan, live: &Bytes) -> Option<Rebase> {
        for level in [Rebase::Always, Rebase::Merge] {
            let settings = &Settings {
                rebase: level,
                ..write.settings.clone()
            };
            if rebased(Write { settings, ..write }, plan, &self.since, live.clone()).is_some() {
                return Some(level);
            }
        }
        None
    }
}

fn merge<'a>(write: Write<'a>, plan: &'a Plan) -> Merge<'a> {
    Merge {
        write,
        basis: &plan.basis,
        verdict: &plan.verdict,
    }
}

/// The write at `live`: a rebased patch, or under `rebase: merge` a merge. `None` if it conflicts.
fn rebased(write: Write<'_>, plan: &Plan, since: &StatusChanges, live: Bytes) -> Option<Rebased> {
    let Plan { basis, verdict, .. } = plan;
    let patch = match &verdict.decision {
        Decision::Patch(intent) if !write.target.is_status() => {
            rebase(write, basis, verdict, intent, &live)
        }
        _ => None,
    };
    let decision = match patch {
        Some(patch) => Decision::Patch(patch),
        None if write.settings.rebase == Rebase::Merge => merge(write, plan).over(since, &live)?,
        None => return None,
    };
    Some(Rebased {
        meta: ObjectMeta::read(write.encoding, &live).ok()?,
        onto: live,
        decision,
    })
}
