//! Which callers have lately had a lookup allowed, for which resource and namespace.
//!
//! This does two jobs. A copy never stands in for a lookup that the server would have refused. And
//! nothing is copied for the many resources that a controller only reads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::kube::api::{Resource, Target};
use crate::sidecar::lookup::{Facts, Identity};

#[derive(Default)]
pub(super) struct Access {
    facts: Facts,
    has_any: AtomicBool,
}

impl Access {
    pub(super) fn note(&self, caller: Identity, target: &Target, is_allowed: bool) {
        let in_namespace = (caller, &target.resource, &target.namespace);
        if is_allowed {
            self.has_any.store(true, Relaxed);
            self.facts.learn(in_namespace);
            self.facts.learn((caller, &target.resource));
        } else {
            self.facts.forget(in_namespace);
        }
    }

    /// Whether any lookup has been allowed yet. Until then no reply is worth a look.
    pub(super) fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// Whether the caller has had a lookup of this resource allowed in the target's namespace.
    pub(super) fn may_get(&self, caller: Identity, target: &Target) -> bool {
        self.facts
            .holds((caller, &target.resource, &target.namespace))
    }

    /// Whether it has in any namespace.
    pub(super) fn may_get_somewhere(&self, caller: Identity, resource: &Resource) -> bool {
        self.has_any() && self.facts.holds((caller, resource))
    }
}
