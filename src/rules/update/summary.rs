//! What has been done with a PUT, for those who count and explain it.

use bytes::Bytes;

use super::steps::FormKind;
use super::{Attempt, CopyUse, Update};
use crate::kube::api::{Encoding, Resource, Target};
use crate::rules::config::{Mode, Rebase, Settings};
use crate::rules::damage::Before;
use crate::rules::decision::Basis;
use crate::rules::decision::Throttled;
use crate::rules::decision::{Action, Class, Decision, Reason, Typing, Verdict};

/// How many of a write's protected values are looked for in its reply.
const SPELLING_SAMPLE: usize = 8;

/// One PUT's outcome so far.
pub(crate) struct Summary<'a> {
    pub(crate) resource: Option<&'a Resource>,
    pub(crate) mode: Mode,
    /// In observe mode, what would have been done.
    pub(crate) action: Action,
    pub(crate) reason: Reason,
    /// What the caller got from the server.
    pub(crate) status: Option<u16>,
    /// Whether it is a PUT to `/status`.
    pub(crate) is_status: bool,
    /// Whether the caller has sent a patch of its finalizers, and no PUT.
    pub(crate) is_patch: bool,
    /// Whether the resource has an `ignore` rule that could not be applied to this write.
    pub(crate) bypasses_ignore: bool,
    pub(crate) inspected: Option<Inspected<'a>>,
}

/// What is known of a write that was looked up.
pub(crate) struct Inspected<'a> {
    pub(crate) object: &'a Target,
    pub(crate) verdict: &'a Verdict,
    pub(crate) settings: &'a Settings,
    /// The field manager that the server records the write under.
    pub(crate) manager: &'a str,
    /// The version that the caller has sent.
    pub(crate) version: &'a str,
    pub(crate) is_child: bool,
    /// Whether it is JSON that starts as a Go struct's does, with the `kind` of its TypeMeta.
    pub(crate) is_from_go_struct: bool,
    pub(crate) refused_rebase: Option<&'a RefusedRebase>,
    pub(crate) dry_run: bool,
    /// Whether it was compared without the schema that it needed.
    pub(crate) lacked_schema: bool,
    pub(crate) copy_use: CopyUse,
    /// Whether the caller may patch, if this write has shown it.
    pub(crate) may_patch: Option<bool>,
}

/// A stale write that was not rebased.
pub(crate) struct RefusedRebase {
    /// What it changes, masked.
    pub(crate) paths: Vec<String>,
    /// Those of them that others have changed too.
    pub(crate) contested: Vec<String>,
    /// The lowest level that would have carried it.
    pub(crate) passes_with: Option<Rebase>,
}

impl<'a> Inspected<'a> {
    /// A write of which nothing more is known.
    pub(crate) fn of(object: &'a Target, verdict: &'a Verdict, settings: &'a Settings) -> Self {
        Self {
            object,
            verdict,
            settings,
            manager: "",
            version: "",
            is_child: false,
            is_from_go_struct: false,
            refused_rebase: None,
            dry_run: false,
            lacked_schema: false,
            copy_use: CopyUse::Unused,
            may_patch: None,
        }
    }
}

impl<'a> Summary<'a> {
    /// For a PUT that is sent as it came, with no lookup.
    pub(crate) fn forwarded(resource: Option<&'a Resource>, mode: Mode, reason: Reason) -> Self {
        Self {
            resource,
            mode,
            action: Action::Forward,
            reason,
            status: None,
            is_status: false,
            is_patch: false,
            bypasses_ignore: false,
            inspected: None,
        }
    }

    pub(crate) fn is_accepted(&self) -> bool {
        matches!(self.status, Some(200..300))
    }
}

impl Update {
    pub(crate) fn summary(&self) -> Summary<'_> {
        let heading = &self.put.heading;
        let mut summary = Summary::forwarded(
            Some(&heading.target.resource),
            heading.settings.mode,
            Reason::Incomplete,
        );
        summary.is_status = heading.target.is_status();
        summary.is_patch = self.put.patch.is_some();
        let Some(plan) = &self.plan else {
            return summary;
        };
        summary.action = plan.decision().action();
        summary.reason = plan.reason();
        if summary.action == Action::Patch
            && let Some(reason) = self.reason_not_to_patch()
        {
            summary.action = Action::Repair;
            if plan.rebased().is_none() {
                summary.reason = reason;
            }
        }
        summary.status = self.attempts.last().and_then(|attempt| attempt.status);
        summary.bypasses_ignore = self.bypasses_ignore(&plan.verdict);

        let mut inspected = Inspected::of(&heading.target, &plan.verdict, &heading.settings);
        inspected.manager = &heading.manager;
        inspected.is_from_go_struct = self.put.body.starts_with(b"{\"kind\":");
        inspected.version = &self.put.sent.version;
        inspected.is_child = self.put.sent.is_child;
        inspected.refused_rebase = self.refused_rebase.as_ref();
        inspected.dry_run = heading.query.dry_run;
        inspected.lacked_schema = self.put.heading.encoding == Encoding::Json
            && plan.verdict.is_compared()
            && plan.basis.schemas.is_none();
        inspected.copy_use = self.copy_use;
        inspected.may_patch = self.may_patch();
        summary.inspected = Some(inspected);
        summary
    }

    fn bypasses_ignore(&self, verdict: &Verdict) -> bool {
        let heading = &self.put.heading;
        let has_rules = !heading.settings.ignore.is_empty()
            || verdict.has(Class::Finalizers)
                && !heading.settings.ignore_with_finalizers.is_empty();
        // Without types, protobuf has no names for a rule to match.
        let is_nameless =
            heading.encoding == Encoding::Protobuf && verdict.typing != Typing::Fitted;
        let is_unseen =
            !verdict.is_compared() || is_nameless && verdict.decision == Decision::Forward;
        has_rules && is_unseen || verdict.sends_ignored_change()
    }

    /// Whether this write has shown that the caller may patch, or that it may not. A 403 alone does not show that the verb is missing: admission may have refused the change.
    fn may_patch(&self) -> Option<bool> {
        let accepted = self.attempts.accepted()?;
        match accepted.form {
            FormKind::Patch => Some(true),
            FormKind::StoredObject if self.attempts.iter().any(Attempt::is_forbidden_patch) => {
                Some(false)
            }
            _ => None,
        }
    }

    /// The object before an accepted write that may have taken or erased something of others'.
    pub(crate) fn before_write(&self) -> Option<Before> {
        let last = self.attempts.accepted()?;
        let plan = self
            .plan
            .as_ref()
            .filter(|plan| !plan.verdict.differences.is_empty())?;
        let heading = &self.put.heading;
        let sent_content = matches!(last.form, FormKind::Original | FormKind::Repair);
        // A patch takes nothing, but it can remove another's finalizer.
        let may_erase = plan.verdict.removes_finalizer;
        let is_worth_a_look = (sent_content || may_erase) && !heading.query.dry_run;
        is_worth_a_look.then(|| Before {
            heading: heading.clone(),
            basis: Basis {
                stored: plan.locked_to().clone(),
                ..plan.basis.clone()
            },
            body: self.put.body.clone(),
            patch: None,
        })
    }

    /// Whether the write has stored a throttled path, so that a new minute begins.
    pub(crate) fn stores_throttled(&self) -> bool {
        let is_held = self.throttled == Throttled::All && self.known.is_throttled;
        let is_stored = self.attempts.accepted().is_some() && !self.put.heading.query.dry_run;
        is_stored && !is_held && self.throttled != Throttled::Nothing
    }

    /// Some of the spellings that an accepted write has kept, by path. Its reply should show them.
    pub(crate) fn kept_spellings(&self) -> Vec<(String, Bytes)> {
        let is_rewritten = self
            .attempts
            .last()
            .is_some_and(|last| last.is_accepted() && last.form != FormKind::Original);
        // After a rebase the live object may hold other values than the one that was compared.
        let Some(plan) = self
            .plan
            .as_ref()
            .filter(|plan| is_rewritten && plan.rebased().is_none())
        else {
            return Vec::new();
        };
        let mut kept = Vec::new();
        let respellings = plan
            .verdict
            .withheld()
            .filter(|difference| difference.cause.is_respelling());
        for difference in respellings.take(SPELLING_SAMPLE) {
            if let Some(span) = difference.stored.clone() {
                kept.push((
                    difference.path.pointer.clone(),
                    plan.basis.stored.slice(span),
                ));
            }
        }
        kept
    }
}
