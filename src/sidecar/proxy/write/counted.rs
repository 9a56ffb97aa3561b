//! Has each PUT counted exactly once.
//!
//! A caller may go away at any moment, and its request's future is then dropped. So counting is
//! done in `Drop`: by [`Uninspected`] until the PUT becomes an update, and by [`CountedUpdate`] after.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;

use crate::kube::api::Target;
use crate::kube::go_types::Programs;
use crate::rules::config::Settings;
use crate::rules::decision::Reason;
use crate::rules::update::{
    Circumstances, CopyUse, Event, Inspected, Next, Policy, Put, Summary, Update,
};
use crate::sidecar::copies::Key;
use crate::sidecar::lookup::{Principal, Subject};
use crate::sidecar::proxy::Proxy;
use crate::sidecar::telemetry::Telemetry;

/// Counts a PUT that has not become an update.
pub(super) struct Uninspected<'a> {
    telemetry: &'a Telemetry,
    summary: Summary<'a>,
    is_handed_over: bool,
}

impl<'a> Uninspected<'a> {
    pub(super) fn new(
        telemetry: &'a Telemetry,
        target: Option<&'a Target>,
        settings: &Settings,
    ) -> Self {
        let resource = target.map(|target| &target.resource);
        let mut summary = Summary::forwarded(resource, settings.mode, Reason::Incomplete);
        if let Some(target) = target {
            summary.is_status = target.is_status();
            summary.bypasses_ignore = target.subresource.is_empty() && !settings.ignore.is_empty();
        }
        Self {
            telemetry,
            summary,
            is_handed_over: false,
        }
    }

    pub(super) fn set_reason(&mut self, reason: Reason) {
        self.summary.reason = reason;
    }

    pub(super) fn set_status(&mut self, status: StatusCode) {
        self.summary.status = Some(status.as_u16());
    }

    /// Leaves the counting to a [`CountedUpdate`].
    pub(super) fn hand_over(mut self) {
        self.is_handed_over = true;
    }
}

impl Drop for Uninspected<'_> {
    fn drop(&mut self) {
        if !self.is_handed_over {
            self.telemetry.record(&self.summary);
        }
    }
}

/// An update, which the thread that works on large objects may share. Its last owner counts it.
pub(super) struct CountedUpdate {
    proxy: Arc<Proxy>,
    key: Key,
    principal: Principal,
    pub(super) update: Update,
}

impl Policy for CountedUpdate {
    fn handle(&mut self, event: Event, now: Duration) -> Next {
        self.update.handle(event, now)
    }

    fn workload(&self, event: &Event) -> usize {
        self.update.workload(event)
    }
}

impl CountedUpdate {
    /// Starts an update with all that the proxy remembers of its object and its caller.
    pub(super) fn start(
        proxy: &Arc<Proxy>,
        subject: Subject<'_>,
        put: Put,
        principal: Principal,
        types: Programs,
    ) -> Self {
        let Subject {
            target, encoding, ..
        } = subject;
        let caller = subject.caller.identity;
        let key = Key {
            caller,
            target: target.clone(),
            encoding,
        };
        let known = Circumstances {
            copy: proxy.lookups.copies.get(&key),
            is_listening: proxy
                .wakes
                .is_listening(&(principal, target.resource.clone())),
            may_not_patch: proxy.lookups.permissions.may_not_patch(caller, target),
            types,
            keys_beyond_type: proxy.types.other_builds.keys(principal, &target.resource),
            unseen: proxy.unseen.get(principal, target),
            ..super::circumstances(proxy, principal, &put.heading)
        };
        Self {
            proxy: Arc::clone(proxy),
            key,
            principal,
            update: Update::new(put, known),
        }
    }

    /// Keeps what this write has shown, for the writes to come.
    fn learn_from(&self, write: &Inspected<'_>) {
        let lookups = &self.proxy.lookups;
        if write.copy_use == CopyUse::Outdated {
            lookups.copies.forget(&self.key);
        }
        if write.may_patch == Some(false) {
            lookups
                .permissions
                .note_patch_forbidden(self.key.caller, &self.key.target);
        }
        let (resource, verdict) = (&self.key.target.resource, write.verdict);
        lookups
            .own_prefixes
            .note(self.principal, resource, &verdict.claimed);
        let other_builds = &self.proxy.types.other_builds;
        if other_builds.note(self.principal, resource, &verdict.keys_beyond_type) {
            tracing::warn!(%resource, "the caller writes fields that its Go type lacks, so the types are from another build; save them again");
        }
    }
}

impl Drop for CountedUpdate {
    fn drop(&mut self) {
        let summary = self.update.summary();
        self.proxy.telemetry.record(&summary);
        if let Some(write) = &summary.inspected {
            self.learn_from(write);
        }
    }
}
