//! Which form of a write is sent, and what follows its reply.

use bytes::Bytes;

use super::attempts::{Attempt, CONFLICT, MAX_ATTEMPTS, NOT_FOUND};
use super::plan::{Plan, Rebased};
use super::steps::{Form, FormKind, Next};
use super::{Awaiting, CopyUse, Update};
use crate::kube::api::Encoding;
use crate::rules::config::{Mode, SendAs};

use crate::rules::decision::{Decision, OwedWake, Reason, Typing};

impl Update {
    /// Sends a new plan, in place of any earlier one.
    pub(super) fn adopt(&mut self, plan: Plan) -> Next {
        self.rebasing = None;
        self.set_plan(plan.into_sent());
        // The copy was out of date, and the original has been refused already. The new plan is
        // made only so that the write is counted as it would have been without a copy.
        if self.has_sent_original() {
            return Next::Finish;
        }
        self.send_planned()
    }

    /// Sends the plan as it has been carried to a newer version.
    pub(super) fn send_rebased(&mut self, rebased: Rebased) -> Next {
        let Some(plan) = self.plan.take() else {
            return self.abandon();
        };
        self.set_plan(plan.into_rebased(rebased));
        if self.has_sent_original() && !self.put.goes_first() {
            return Next::Finish;
        }
        self.send_planned()
    }

    fn set_plan(&mut self, plan: Plan) {
        let heading = &self.put.heading;
        let codec = heading.encoding.codec();
        self.has_raw_bytes = matches!(plan.decision(), Decision::Patch(_))
            && !codec.survives_patch(plan.locked_to(), &heading.target.resource);
        self.plan = Some(plan);
    }

    fn has_sent_original(&self) -> bool {
        self.attempts
            .iter()
            .any(|attempt| attempt.form == FormKind::Original)
    }

    /// Sends the form that the plan's decision calls for.
    fn send_planned(&mut self) -> Next {
        let Some(plan) = &self.plan else {
            return self.abandon();
        };
        if self.put.heading.settings.mode == Mode::Observe {
            return self.send_original();
        }
        match plan.decision() {
            Decision::Forward => self.send_original(),
            Decision::Repair(body) => self.send(FormKind::Repair, body.clone()),
            Decision::Patch(patch) if self.reason_not_to_patch().is_none() => {
                self.send(FormKind::Patch, patch.body().into())
            }
            Decision::Patch(patch) => {
                match patch.applied_to(self.put.heading.encoding, plan.locked_to()) {
                    Some(body) => self.send(FormKind::StoredObject, body.into()),
                    None => self.adopt(Plan::forward(Reason::LookupFailed)),
                }
            }
        }
    }

    /// Why the stored object is PUT in place of a patch.
    pub(super) fn reason_not_to_patch(&self) -> Option<Reason> {
        let settings = &self.put.heading.settings;
        if settings.send == SendAs::Put {
            return Some(Reason::Configured);
        }
        if self.has_raw_bytes {
            return Some(Reason::RawBytes);
        }
        let is_forbidden =
            self.known.may_not_patch || self.attempts.iter().any(Attempt::is_forbidden_patch);
        if is_forbidden && settings.mode != Mode::Observe {
            return Some(Reason::PatchForbidden);
        }
        let is_invalid = self.attempts.iter().any(Attempt::is_invalid_patch);
        (is_invalid && self.is_built_in()).then_some(Reason::RawBytes)
    }

    fn send_original(&mut self) -> Next {
        let original = self.put.patch.as_ref().unwrap_or(&self.put.body);
        self.send(FormKind::Original, original.clone())
    }

    pub(super) fn send(&mut self, kind: FormKind, body: Bytes) -> Next {
        let wake = match kind {
            FormKind::Patch | FormKind::Repair | FormKind::StoredObject => self.owed_wake(),
            FormKind::Original | FormKind::AtReadVersion | FormKind::JsonPatch => None,
        };
        self.awaiting = Awaiting::Reply;
        self.attempts.send(Form { kind, body, wake })
    }

    /// The wake for the planned write, if its withheld noise would have raised a custom resource's generation.
    fn owed_wake(&self) -> Option<OwedWake> {
        let plan = self.plan.as_ref()?;
        let is_owed = self.put.heading.may_wake()
            && !self.forgoes_wake
            && !self.is_built_in()
            && plan.verdict.withholds_new_generation();
        // After a rebase, the caller's cache has moved on to the version that the write is locked to.
        let mut wake = is_owed.then(|| OwedWake::new(plan.locked_to()))??;
        wake.is_for_go = plan.verdict.typing == Typing::Fitted;
        Some(wake)
    }

    /// Goes on after a form was not sent. The original raises the generation itself, but it cannot be
    /// sent where a rule holds a part of it back.
    pub(super) fn send_without_wake(&mut self) -> Next {
        self.attempts.take_back();
        self.forgoes_wake = true;
        match &self.plan {
            Some(plan) if plan.verdict.has_ignored_change() || !plan.verdict.kept.is_empty() => {
                self.send_planned()
            }
            _ => self.adopt(Plan::forward(Reason::Busy)),
        }
    }

    /// Decides what follows the server's answer to the last attempt.
    pub(super) fn on_reply(&mut self, status: u16) -> Next {
        let refused = self.attempts.note_reply(status);
        let Some(attempt) = refused.filter(|attempt| attempt.form != FormKind::AtReadVersion)
        else {
            return Next::Finish;
        };

        // A caller's patch has no other form than a patch.
        if self.put.patch.is_some() && status != CONFLICT {
            return Next::Finish;
        }
        // A built-in kind may hold raw parts that the way through JSON changes, unlike a PUT.
        if attempt.is_forbidden_patch() || attempt.is_invalid_patch() && self.is_built_in() {
            return self.send_planned();
        }
        if attempt.is_invalid() && attempt.form != FormKind::Original {
            return self.give_way_to_original();
        }
        let is_locked_by_putpatch =
            self.put.sent.is_unlocked() && attempt.form != FormKind::Original;
        if is_locked_by_putpatch && matches!(status, CONFLICT | NOT_FOUND) {
            return self.try_unlocked_again();
        }
        if matches!(status, CONFLICT | NOT_FOUND)
            && let Some(next) = self.start_over_without_copy()
        {
            return next;
        }
        if status == CONFLICT {
            return self.on_conflict(attempt.form);
        }
        Next::Finish
    }

    /// Reads the object again for a caller that has set no version, and so expects no 409. The last
    /// attempt is kept for the original.
    fn try_unlocked_again(&mut self) -> Next {
        if self.attempts.len() + 1 == MAX_ATTEMPTS || !self.has_time_for_another_round() {
            return self.adopt(Plan::forward(Reason::NoVersion));
        }
        self.start_over_without_copy()
            .unwrap_or_else(|| self.pause())
    }

    /// Reads the live object after the server has shown a copy to be out of date. `None` if none was used.
    fn start_over_without_copy(&mut self) -> Option<Next> {
        self.copy_use = match self.copy_use {
            CopyUse::Used => CopyUse::Outdated,
            CopyUse::FromServer => CopyUse::Unused,
            CopyUse::Unused | CopyUse::Outdated => return None,
        };
        self.start_lookups();
        Some(self.read_live())
    }

    fn is_built_in(&self) -> bool {
        let heading = &self.put.heading;
        let is_custom = self
            .plan
            .as_ref()
            .is_some_and(|plan| plan.basis.is_custom(&heading.target));
        heading.encoding == Encoding::Protobuf || !is_custom
    }

    /// Sends the original after validation has refused the composed form, since it may pass. But an
    /// `ignore` rule is a promise, so a write that one holds back keeps its refusal.
    fn give_way_to_original(&mut self) -> Next {
        match &mut self.plan {
            Some(plan) if !plan.verdict.has_ignored_change() => {
                plan.fall_back_to_original();
                self.send_original()
            }
            _ => Next::Finish,
        }
    }

    /// Gives up on rewriting. The original is sent, unless something may have been applied.
    pub(super) fn abandon(&mut self) -> Next {
        if !self.attempts.allow_another() {
            return Next::Finish;
        }
        self.adopt(Plan::forward(Reason::InternalError))
    }
}
