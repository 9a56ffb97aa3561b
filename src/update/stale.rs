//! Carries a write from the version that the caller read to the live one.

use std::time::Duration;

use bytes::Bytes;

use super::plan::{Plan, Rebased};
use super::replay::ReplayGuard;
use super::steps::{FormKind, Miss, Next, Span};
use super::{Awaiting, Stranded, Update};
use crate::config::{Mode, Rebase, Settings};
use crate::decision::merge::Merge;
use crate::decision::rebase::{FinalizerChange, rebase};
use crate::decision::{Decision, ObjectMeta, Reason, Write, only_item};

const MAX_PAUSE_MILLISECONDS: u64 = 128;
/// A 409 can have another cause than a newer version, and then none comes.
const PATIENCE_FOR_A_VERSION: Duration = Duration::from_secs(1);

impl Update {
    /// `plan` has compared the write with the live object, which is newer.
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
        match list.ok().and_then(|list| only_item(encoding, &list, &live)) {
            Some(read) => self.compare_with(read.into(), Some(live)),
            None => self.adopt(Plan::forward(Reason::Stale)),
        }
    }

    /// Carries the present plan to `live`, if the guards allow it.
    pub(super) fn rebase_onto(&mut self, live: Bytes) -> Next {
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

    fn replay_guard(&mut self) -> Option<&mut ReplayGuard> {
        let plan = self.plan.as_mut()?;
        if plan.replay_guard.is_none() {
            let read = ObjectMeta::read(self.put.heading.encoding, &plan.basis.stored).ok()?;
            let change = FinalizerChange::between(&read.finalizers, &self.put.sent.finalizers);
            plan.replay_guard = Some(ReplayGuard::new(
                change,
                plan.basis.stored.clone(),
                read.version,
            ));
        }
        plan.replay_guard.as_mut()
    }

    /// The newest of the versions stands for the live object, which saves a read between two
    /// attempts.
    pub(super) fn on_history(&mut self, versions: Result<Vec<Bytes>, Miss>) -> Next {
        match versions.ok().and_then(|versions| self.follow(versions)) {
            Some(rebased) => self.send_unless_replayed(rebased),
            None => self.leave_conflict(),
        }
    }

    /// A write has to suit every version in between, or it could repeat an edit that was undone.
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
        Some(merge.passes(&plan.replay_guard.as_ref()?.last_seen, version))
    }

    fn send_unless_replayed(&mut self, rebased: Rebased) -> Next {
        let is_allowed = self
            .replay_guard()
            .is_some_and(|guard| guard.allows(&rebased.meta));
        match self.plan.take() {
            Some(mut plan) if is_allowed => {
                plan.rebased = Some(rebased);
                self.adopt(plan)
            }
            plan => {
                self.plan = plan;
                self.leave_conflict()
            }
        }
    }

    /// A guard has failed, so the caller gets the server's own 409: the one that has come, or else
    /// the original's.
    fn leave_conflict(&mut self) -> Next {
        if self.plan.as_ref().is_some_and(|plan| plan.is_tried) {
            return Next::Finish;
        }
        self.adopt(Plan::forward(Reason::Stale))
    }

    pub(super) fn on_conflict(&mut self, refused: FormKind) -> Next {
        let heading = &self.put.heading;
        let may_be_rebased = match heading.settings.rebase {
            _ if heading.settings.mode == Mode::Observe => false,
            Rebase::Never => false,
            Rebase::Merge => self
                .plan
                .as_ref()
                .is_some_and(|plan| !plan.is_given_up && plan.verdict.is_compared()),
            Rebase::Auto | Rebase::Finalizers | Rebase::Always => {
                refused != FormKind::Original && self.changes_only_finalizers()
            }
        };
        if !self.has_time_for_another_round() {
            return Next::Finish;
        }
        if heading.merges_status() && self.attempts.len() == 1 {
            self.start_lookups();
            return self.read_live();
        }
        if !may_be_rebased {
            return Next::Finish;
        }
        // Full jitter, so that writers that collided do not collide again.
        let longest = MAX_PAUSE_MILLISECONDS.min(2 << self.attempts.len());
        let pause = Duration::from_millis(self.jitter.u64(..longest));
        self.ask(Next::Wait(pause), Awaiting::EndOfPause)
    }

    fn changes_only_finalizers(&self) -> bool {
        self.plan
            .as_ref()
            .is_some_and(|plan| plan.verdict.reason == Reason::Finalizers)
    }

    /// The lookups may take all their time, and the write needs as much again.
    fn has_time_for_another_round(&self) -> bool {
        let timeout = self.put.heading.query.timeout;
        timeout.is_none_or(|timeout| self.now + 2 * self.patience() < timeout)
    }

    pub(super) fn follow_after_conflict(&mut self) -> Next {
        self.deadline = self.now + self.patience().min(PATIENCE_FOR_A_VERSION);
        let until = match self.plan.as_ref().and_then(|plan| plan.rebased.as_ref()) {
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

    /// Where the settings do not allow that, it notes which would have, for the report.
    fn carry_to(&mut self, live: Bytes) -> Option<Rebased> {
        let plan = self.plan.as_ref()?;
        let write = self.put.write();
        let result = rebased(write, plan, live.clone());
        if result.is_none() {
            let would_pass = |level: &Rebase| {
                let settings = &Settings {
                    rebase: *level,
                    ..write.settings.clone()
                };
                rebased(Write { settings, ..write }, plan, live.clone()).is_some()
            };
            self.stranded = Some(Stranded {
                paths: plan
                    .verdict
                    .meant()
                    .map(|difference| difference.folded.clone())
                    .collect(),
                passes_with: [Rebase::Auto, Rebase::Always, Rebase::Merge]
                    .into_iter()
                    .find(would_pass),
            });
        }
        result
    }
}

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
