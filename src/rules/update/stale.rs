//! Carries a write from the version that the caller read to the live one.
//!
//! There are two ways in. A lookup shows that the write is stale ([`Update::on_stale`]), or the
//! server refuses it with a 409 ([`Update::on_conflict`]). Both then read the versions in between,
//! check each, and send the write at the newest. If any check fails, the caller gets the 409.

use std::time::Duration;

use bytes::Bytes;

use super::gather::Purpose;
use super::plan::{Plan, Rebased};
use super::replay::ReplayGuard;
use super::steps::{FormKind, Miss, Next, Span};
use super::{Awaiting, RefusedRebase, Update};
use crate::kube::object::ObjectMeta;
use crate::rules::config::{Mode, Rebase, Settings};
use crate::rules::decision::merge::Merge;
use crate::rules::decision::rebase::{FinalizerChange, rebase};
use crate::rules::decision::{Decision, Reason, Write};

const MAX_PAUSE_MILLISECONDS: u64 = 128;
/// A 409 can have another cause than a newer version, and then none comes.
const PATIENCE_FOR_A_VERSION: Duration = Duration::from_secs(1);

impl Update {
    /// Reads the version that the caller read, once `plan` has found the live object to be newer.
    pub(super) fn on_stale(&mut self, plan: Plan) -> Next {
        if self.put.heading.settings.rebase == Rebase::Never {
            return self.adopt(plan);
        }
        let next = Next::ReadVersion {
            version: self.put.sent.version.clone(),
            deadline: self.deadline,
        };
        self.ask(
            next,
            Awaiting::Version {
                live: plan.basis.stored,
            },
        )
    }

    pub(super) fn on_version(&mut self, list: Result<Bytes, Miss>, live: Bytes) -> Next {
        let encoding = self.put.heading.encoding;
        match list
            .ok()
            .and_then(|list| encoding.codec().only_item(&list, &live))
        {
            Some(read) => self.compare_with(read.into(), Purpose::RebaseOnto(live)),
            None => self.adopt(Plan::forward(Reason::Stale)),
        }
    }

    /// Carries a plan that is stale from the start to `live`, if the guards allow it.
    pub(super) fn start_rebase(&mut self, plan: Plan, live: Bytes) -> Next {
        self.plan = Some(plan);
        self.replay_guard = None;
        let rebased = self.carry_to(live);
        let (Some(rebased), Some(guard)) = (rebased, self.replay_guard()) else {
            return self.leave_conflict();
        };
        let has_edits = matches!(rebased.decision, Decision::Repair(_));
        if !has_edits && !guard.needs_history(&rebased.meta) {
            return self.send_unless_replayed(rebased);
        }
        let span = Span {
            after: guard.seen_until.clone(),
            until: rebased.meta.version,
            is_outdated: false,
        };
        self.read_history(span)
    }

    fn read_history(&mut self, span: Span) -> Next {
        let deadline = self.deadline;
        self.ask(Next::ReadHistory { span, deadline }, Awaiting::History)
    }

    /// The plan's guard, which is made when it is first needed.
    fn replay_guard(&mut self) -> Option<&mut ReplayGuard> {
        if self.replay_guard.is_none() {
            let plan = self.plan.as_ref()?;
            let read = &plan.basis.stored;
            let meta = ObjectMeta::read(self.put.heading.encoding, read).ok()?;
            let change = FinalizerChange::between(&meta.finalizers, &plan.verdict.finalizers);
            self.replay_guard = Some(ReplayGuard::new(change, read.clone(), meta.version));
        }
        self.replay_guard.as_mut()
    }

    /// The newest of the versions stands for the live object, which saves a read between two
    /// attempts.
    pub(super) fn on_history(&mut self, versions: Result<Vec<Bytes>, Miss>) -> Next {
        match versions.ok().and_then(|versions| self.follow(versions)) {
            Some(rebased) => self.send_unless_replayed(rebased),
            None => self.leave_conflict(),
        }
    }

    /// Checks each of the versions, and gives the write as it is made at the newest. A merge has to
    /// suit every one of them, or it could repeat an edit that was undone.
    fn follow(&mut self, versions: Vec<Bytes>) -> Option<Rebased> {
        let mut newest = None;
        let count = versions.len();
        for (at, version) in versions.into_iter().enumerate() {
            let meta = ObjectMeta::read(self.put.heading.encoding, &version).ok()?;
            if self.put.write().overwrites_own_status() && !self.passes_step_to(&version)? {
                return None;
            }
            self.replay_guard()?.see(version.clone(), meta);
            if at + 1 == count || self.put.heading.settings.rebase == Rebase::Merge {
                newest = Some(self.carry_to(version)?);
            }
        }
        newest
    }

    fn passes_step_to(&self, version: &[u8]) -> Option<bool> {
        let plan = self.plan.as_ref()?;
        let merge = Merge {
            write: self.put.write(),
            basis: &plan.basis,
            verdict: &plan.verdict,
        };
        Some(merge.passes(&self.replay_guard.as_ref()?.last_seen, version))
    }

    fn send_unless_replayed(&mut self, rebased: Rebased) -> Next {
        let is_allowed = self
            .replay_guard()
            .is_some_and(|guard| guard.allows(&rebased.meta));
        if is_allowed {
            self.send_rebased(rebased)
        } else {
            self.leave_conflict()
        }
    }

    /// A guard has failed, so the caller gets the server's own 409: the one that has come, or else
    /// the original's.
    fn leave_conflict(&mut self) -> Next {
        if self.plan.as_ref().is_some_and(Plan::has_been_sent) {
            return Next::Finish;
        }
        self.adopt(Plan::forward(Reason::Stale))
    }

    /// Decides what follows a 409 to the form `refused`.
    pub(super) fn on_conflict(&mut self, refused: FormKind) -> Next {
        if self.put.sent.is_unlocked() || !self.has_time_for_another_round() {
            return Next::Finish;
        }
        // A status write went without a lookup, so it is compared only now.
        if self.put.heading.merges_status() && self.attempts.len() == 1 {
            self.start_lookups();
            return self.read_live();
        }
        if !self.may_rebase_after(refused) {
            return Next::Finish;
        }
        self.pause()
    }

    /// Waits with full jitter, so that writers that collided do not collide again.
    pub(super) fn pause(&mut self) -> Next {
        let longest = MAX_PAUSE_MILLISECONDS.min(2 << self.attempts.len());
        let pause = Duration::from_millis(self.jitter.u64(..longest));
        self.ask(Next::Wait(pause), Awaiting::EndOfPause)
    }

    fn may_rebase_after(&self, refused: FormKind) -> bool {
        let settings = &self.put.heading.settings;
        let Some(plan) = self
            .plan
            .as_ref()
            .filter(|_| settings.mode != Mode::Observe)
        else {
            return false;
        };
        match settings.rebase {
            Rebase::Never => false,
            Rebase::Merge => !plan.has_fallen_back() && plan.verdict.is_compared(),
            Rebase::Auto | Rebase::Always => {
                refused != FormKind::Original && plan.verdict.reason == Reason::Finalizers
            }
        }
    }

    /// Whether the caller's timeout leaves room. The lookups may take all their time, and the write needs as much again.
    pub(super) fn has_time_for_another_round(&self) -> bool {
        let timeout = self.put.heading.query.timeout;
        timeout.is_none_or(|timeout| self.now + 2 * self.patience() < timeout)
    }

    /// After the pause that follows a 409, asks for the versions that have come meanwhile.
    pub(super) fn follow_after_conflict(&mut self) -> Next {
        self.deadline = self.now + self.patience().min(PATIENCE_FOR_A_VERSION);
        let until = match self.plan.as_ref().and_then(Plan::rebased) {
            Some(rebased) => rebased.meta.version.clone(),
            None => self.put.sent.version.clone(),
        };
        match self.replay_guard() {
            Some(guard) => {
                let after = guard.seen_until.clone();
                self.read_history(Span {
                    after,
                    until,
                    is_outdated: true,
                })
            }
            None => self.leave_conflict(),
        }
    }

    /// The write as it would be made at `live`. Where the settings do not allow that, it notes
    /// which would have, for the report.
    fn carry_to(&mut self, live: Bytes) -> Option<Rebased> {
        let plan = self.plan.as_ref()?;
        let write = self.put.write();
        let result = rebased(write, plan, live.clone());
        if result.is_none() {
            let meant = plan.verdict.meant();
            self.refused_rebase = Some(RefusedRebase {
                paths: meant
                    .map(|difference| difference.path.masked.clone())
                    .collect(),
                passes_with: lowest_passing_level(write, plan, &live),
            });
        }
        result
    }
}

fn lowest_passing_level(write: Write<'_>, plan: &Plan, live: &Bytes) -> Option<Rebase> {
    for level in [Rebase::Always, Rebase::Merge] {
        let settings = &Settings {
            rebase: level,
            ..write.settings.clone()
        };
        if rebased(Write { settings, ..write }, plan, live.clone()).is_some() {
            return Some(level);
        }
    }
    None
}

/// The write at `live`: a rebased patch, or under `rebase: merge` a merge. `None` if it conflicts.
fn rebased(write: Write<'_>, plan: &Plan, live: Bytes) -> Option<Rebased> {
    let Plan { basis, verdict, .. } = plan;
    let patch = match &verdict.decision {
        Decision::Patch(intent) if !write.target.is_status() => {
            rebase(write, basis, verdict, intent, &live)
        }
        _ => None,
    };
    let decision = match patch {
        Some(patch) => Decision::Patch(patch),
        None if write.settings.rebase == Rebase::Merge => Merge {
            write,
            basis,
            verdict,
        }
        .onto(&live)?,
        None => return None,
    };
    Some(Rebased {
        meta: ObjectMeta::read(write.encoding, &live).ok()?,
        onto: live,
        decision,
    })
}
