//! A set of facts that are each believed for five minutes.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

/// Roles change, so what the server once allowed or refused is forgotten after this.
const MEMORY: Duration = Duration::from_secs(300);
const MAX_FACTS: usize = 4096;

/// A fact is any value that can be hashed. Only its hash is kept.
pub(crate) struct Facts {
    learned: Cache<u64, Instant>,
    hasher: RandomState,
}

impl Default for Facts {
    fn default() -> Self {
        Self {
            learned: Cache::new(MAX_FACTS),
            hasher: RandomState::new(),
        }
    }
}

impl Facts {
    pub(crate) fn learn(&self, fact: impl Hash) {
        self.learned
            .insert(self.hasher.hash_one(fact), Instant::now());
    }

    pub(crate) fn forget(&self, fact: impl Hash) {
        self.learned.remove(&self.hasher.hash_one(fact));
    }

    pub(crate) fn holds(&self, fact: impl Hash) -> bool {
        let learned = self.learned.get(&self.hasher.hash_one(fact));
        learned.is_some_and(|when| when.elapsed() < MEMORY)
    }
}
