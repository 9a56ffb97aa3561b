//! Remembers when each object's throttled paths were last stored.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use quick_cache::sync::Cache;

use crate::budgets;
use crate::kube::api::Target;
use crate::rules::decision::THROTTLE_PERIOD;

/// An object that is forgotten has its next write stored.
pub(crate) struct ThrottleClock {
    stored: Cache<u64, Instant>,
    hasher: RandomState,
}

impl Default for ThrottleClock {
    fn default() -> Self {
        Self {
            stored: Cache::new(budgets::THROTTLED_OBJECTS),
            hasher: RandomState::new(),
        }
    }
}

impl ThrottleClock {
    /// An object and its status each have a minute of their own.
    pub(super) fn is_running(&self, target: &Target) -> bool {
        let stored = self.stored.get(&self.hasher.hash_one(target));
        stored.is_some_and(|stored| stored.elapsed() < THROTTLE_PERIOD)
    }

    pub(super) fn start(&self, target: &Target) {
        self.stored
            .insert(self.hasher.hash_one(target), Instant::now());
    }
}
