//! A few keys that are remembered for each caller and resource.

use std::collections::BTreeSet;

use quick_cache::sync::Cache;

use super::Principal;
use crate::kube::api::Resource;

const MAX_RESOURCES: usize = 64;
const MAX_KEYS: usize = 100;
const MAX_KEY_BYTES: usize = 64;

pub(crate) struct KeySets(Cache<(Principal, Resource), BTreeSet<String>>);

impl Default for KeySets {
    fn default() -> Self {
        Self(Cache::new(MAX_RESOURCES))
    }
}

impl KeySets {
    pub(crate) fn keys(&self, caller: Principal, resource: &Resource) -> BTreeSet<String> {
        self.0.get(&(caller, resource.clone())).unwrap_or_default()
    }

    /// Adds keys, and says whether they are the first.
    pub(crate) fn note(
        &self,
        caller: Principal,
        resource: &Resource,
        more: &BTreeSet<String>,
    ) -> bool {
        if more.is_empty() {
            return false;
        }
        let mut keys = self.keys(caller, resource);
        let had_none = keys.is_empty();
        for key in more {
            if keys.len() < MAX_KEYS && key.len() <= MAX_KEY_BYTES {
                keys.insert(key.clone());
            }
        }
        let are_first = had_none && !keys.is_empty();
        self.0.insert((caller, resource.clone()), keys);
        are_first
    }
}
