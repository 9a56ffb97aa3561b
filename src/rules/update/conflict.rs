//! Takes a stale write to its [`Rebasing`], and does what that asks for.
//!
//! There are two ways in. A lookup shows that the write is stale ([`Update::on_stale`]), or the
//! server refuses it with a 409 ([`Update::on_conflict`]).

use std::time::Duration;

use bytes::Bytes;

use super::gather::Purpose;
use super::plan::Plan;
use super::stale::{RebaseStep, Rebasing};
use super::steps::{FormKind, Miss, Next};
use super::{Awaiting, Update};
use crate::rules::config::{Mode, Rebase};
use crate::rules::decision::{Reason, Write};

/// A 409 can have another cause than a newer version, and then none comes.
const PATIENCE_FOR_A_VERSION: Duration = Duration::from_secs(1);

impl Update {
    /// Reads the version that the caller read, once `plan` has found the live object to be newer.
    pub(super) fn on_stale(&mut self, plan: Plan) -> Next {
        if self.put.heading.settings.rebase == Rebase::Never {
            return self.adopt(plan);
        }
        self.read_version(plan.basis.stored)
    }

    pub(super) fn read_version(&mut self, live: Bytes) -> Next {
        let next = Next::ReadVersion {
            version: self.put.sent.version.clone(),
            deadline: self.deadline,
        };
        self.ask(next, Awaiting::Version { live })
    }

    pub(super) fn on_version(&mut self, list: Result<Bytes, Miss>, live: Bytes) -> Next {
        let codec = self.put.heading.encoding.codec();
        let Some(read) = list.ok().and_then(|list| codec.only_item(&list, &live)) else {
            return self.adopt(Plan::forward(Reason::Stale));
        };
        if self.put.patch.is_some() {
            let as_put = codec.with_finalizers(&read, &self.put.sent.finalizers);
            self.put.body = as_put.unwrap_or_default().into();
        }
        self.compare_with(read.into(), Purpose::RebaseOnto(live))
    }

    /// Carries a plan that is stale from the start to `live`, if the guards allow it.
    pub(super) fn start_rebase(&mut self, plan: Plan, live: Bytes) -> Next {
        self.plan = Some(plan);
        self.rebasing = None;
        self.rebase(|rebasing, write, plan| rebasing.start_at(write, plan, live))
    }

    pub(super) fn on_history(&mut self, versions: Result<Vec<Bytes>, Miss>) -> Next {
        self.rebase(|rebasing, write, plan| rebasing.follow(write, plan, versions.ok()?))
    }

    /// After the pause that follows a 409, asks for the versions that have come meanwhile.
    pub(super) fn follow_after_conflict(&mut self) -> Next {
        self.deadline = self.now + self.patience().min(PATIENCE_FOR_A_VERSION);
        self.rebase(|rebasing, _, plan| Some(rebasing.after_conflict(plan)))
    }

    /// Takes one step of the plan's rebasing, which is made when it is first needed.
    fn rebase(
        &mut self,
        step: impl FnOnce(&mut Rebasing, Write<'_>, &Plan) -> Option<RebaseStep>,
    ) -> Next {
        let Some(plan) = &self.plan else {
            return self.leave_conflict();
        };
        let write = self.put.write();
        let rebasing = self
            .rebasing
            .get_or_insert_with(|| Rebasing::of(write, plan));
        let deadline = self.deadline;
        match step(rebasing, write, plan) {
            Some(RebaseStep::Read(span)) => {
                self.ask(Next::ReadHistory { span, deadline }, Awaiting::History)
            }
            Some(RebaseStep::Send(rebased)) => self.send_rebased(*rebased),
            None => {
                self.refused_rebase = rebasing.refusal.take();
                self.leave_conflict()
            }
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
        // These went without a lookup, so they are compared only now.
        let went_first = self.put.heading.merges_status() || self.put.patch.is_some();
        if went_first && self.attempts.len() == 1 {
            self.start_lookups();
            return self.read_live();
        }
        if !self.may_rebase_after(refused) {
            return Next::Finish;
        }
        self.pause()
    }

    pub(super) fn pause(&mut self) -> Next {
        self.awaiting = Awaiting::EndOfPause;
        self.attempts.pause()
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
}
