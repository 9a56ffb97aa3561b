//! Has each PUT counted exactly once.
//!
//! A caller may go away at any moment, and its request's future is then dropped. So counting is
//! done in `Drop`: by [`Uninspected`] until the PUT becomes an update, and by [`SharedUpdate`] after.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hyper::StatusCode;

use crate::kube::api::Target;
use crate::kube::go_types::Programs;
use crate::rules::config::Settings;
use crate::rules::decision::Reason;
use crate::rules::update::{
    Circumstances, CopyUse, Event, Inspected, Next, Put, Summary, UnseenGuard, Update,
};
use crate::sidecar::copies::Key;
use crate::sidecar::lookup::{Principal, Subject};
use crate::sidecar::proxy::Proxy;
use crate::sidecar::telemetry::Telemetry;
use crate::sync::{compute, lock};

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

    /// Leaves the counting to a [`SharedUpdate`].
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

/// What is known of a PUT's caller.
pub(super) struct Writer {
    pub(super) principal: Principal,
    pub(super) types: Programs,
    /// Whether its own executable has Go types.
    pub(super) is_go: bool,
    pub(super) unseen: Option<Arc<UnseenGuard>>,
}

/// An update, shared with the thread that works on large objects. Its last owner counts it.
pub(super) struct SharedUpdate {
    proxy: Arc<Proxy>,
    key: Key,
    principal: Principal,
    update: Mutex<Update>,
}

impl SharedUpdate {
    /// Starts an update with all that the proxy remembers of its object and its caller.
    pub(super) fn start(
        proxy: &Arc<Proxy>,
        subject: Subject<'_>,
        put: Put,
        writer: Writer,
    ) -> Arc<Self> {
        let key = Key {
            caller: subject.caller.identity,
            target: subject.target.clone(),
            encoding: subject.encoding,
        };
        let known = Circumstances {
            lookup_timeout: proxy.lookup_timeout,
            copy: proxy.lookups.copies.get(&key),
            may_not_patch: proxy
                .lookups
                .permissions
                .may_not_patch(key.caller, &key.target),
            types: writer.types,
            keys_beyond_type: proxy
                .types
                .other_builds
                .keys(writer.principal, &key.target.resource),
            unseen: writer.unseen,
            seed: fastrand::u64(..),
        };
        Arc::new(Self {
            proxy: Arc::clone(proxy),
            key,
            principal: writer.principal,
            update: Mutex::new(Update::new(put, known)),
        })
    }

    pub(super) fn get(&self) -> MutexGuard<'_, Update> {
        lock(&self.update)
    }

    /// As [`Update::handle`], but on another thread if there is much to do, and safe from a panic.
    pub(super) async fn handle(self: &Arc<Self>, event: Event, now: Duration) -> Next {
        let workload = self.get().workload(&event);
        let shared = Arc::clone(self);
        match compute(workload, move || shared.get().handle(event, now)).await {
            Some(next) => next,
            None => self.get().handle(Event::Panicked, now),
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
        let keys = &write.verdict.keys_beyond_type;
        if !keys.is_empty() {
            self.proxy
                .types
                .other_builds
                .note(self.principal, &self.key.target.resource, keys);
        }
    }
}

impl Drop for SharedUpdate {
    fn drop(&mut self) {
        let update = self.get();
        let summary = update.summary();
        self.proxy.telemetry.record(&summary);
        if let Some(write) = &summary.inspected {
            self.learn_from(write);
        }
    }
}
