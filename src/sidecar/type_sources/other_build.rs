//! Remembers the proof that a caller is another build than the one whose types putpatch has.

use std::collections::BTreeSet;

use quick_cache::sync::Cache;

use crate::kube::api::Resource;
use crate::sidecar::lookup::Principal;

const MAX_RESOURCES: usize = 64;
const MAX_KEYS: usize = 100;
const MAX_KEY_BYTES: usize = 64;

/// For each caller and resource, the keys that it has written although its supposed type lacks them.
pub(crate) struct OtherBuilds(Cache<(Principal, Resource), BTreeSet<String>>);

impl Default for OtherBuilds {
    fn default() -> Self {
        Self(Cache::new(MAX_RESOURCES))
    }
}

impl OtherBuilds {
    pub(crate) fn keys(&self, caller: Principal, resource: &Resource) -> BTreeSet<String> {
        self.0.get(&(caller, resource.clone())).unwrap_or_default()
    }

    /// Adds keys, and warns of the first.
    pub(crate) fn note(&self, caller: Principal, resource: &Resource, written: &BTreeSet<String>) {
        let mut keys = self.keys(caller, resource);
        let is_news = keys.is_empty();
        for key in written {
            if keys.len() < MAX_KEYS && key.len() <= MAX_KEY_BYTES {
                keys.insert(key.clone());
            }
        }
        if is_news && !keys.is_empty() {
            tracing::warn!(%resource, "the caller writes fields that its Go type lacks, so the types are from another build; save them again");
        }
        self.0.insert((caller, resource.clone()), keys);
    }
}
