//! Holds the copies: the newest of each object, for a short time, within a budget of bytes.

use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::kube::api::{Encoding, Target};
use crate::rules::update::RecentCopy;
use crate::sidecar::lookup::Identity;

/// A controller that has not written by then is not answering that event.
const MAX_AGE: Duration = Duration::from_secs(20);
/// What an entry costs beside its object: the key, the entry and the allocator's share.
const OVERHEAD: u64 = 512;
/// The cache splits its budget into shards by this estimate. So few keep it to one shard, in which
/// any one object fits.
const EXPECTED_ITEMS: usize = 32;

/// Names one copy. Callers never share one, since they may differ in what they may read.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) caller: Identity,
    /// The object, in one API version. Its subresource is empty.
    pub(crate) target: Target,
    pub(crate) encoding: Encoding,
}

#[derive(Clone)]
struct HeldCopy {
    copy: RecentCopy,
    /// The copy's `resourceVersion`. It is unknown for the reply to a GET, which is not parsed.
    version: Option<u64>,
    relayed: Instant,
}

impl HeldCopy {
    fn is_fresh(&self) -> bool {
        self.relayed.elapsed() < MAX_AGE
    }

    fn is_newer_than(&self, version: Option<u64>) -> bool {
        self.version
            .zip(version)
            .is_some_and(|(own, other)| own > other)
    }
}

#[derive(Clone)]
struct ByCopySize;

impl Weighter<Key, HeldCopy> for ByCopySize {
    fn weight(&self, _: &Key, entry: &HeldCopy) -> u64 {
        entry.copy.object.len() as u64 + OVERHEAD
    }
}

pub(super) struct Store(Cache<Key, HeldCopy, ByCopySize>);

impl Store {
    pub(super) fn new(bytes: usize) -> Self {
        Self(Cache::with_weighter(
            EXPECTED_ITEMS,
            bytes as u64,
            ByCopySize,
        ))
    }

    /// Whether objects of this resource are kept at all. Secrets never are.
    pub(super) fn keeps(&self, target: &Target) -> bool {
        self.0.capacity() > 0 && !target.resource.holds_secrets()
    }

    pub(super) fn get(&self, key: &Key) -> Option<RecentCopy> {
        let entry = self.0.get(key).filter(HeldCopy::is_fresh)?;
        Some(entry.copy)
    }

    /// Keeps a copy, unless a newer one is held. That happens because a watch lags behind the
    /// replies to writes.
    pub(super) fn insert(&self, key: Key, mut copy: RecentCopy, version: Option<u64>) {
        if let Some(known) = self.0.peek(&key).filter(HeldCopy::is_fresh) {
            if known.is_newer_than(version) {
                return;
            }
            // A read that shows just what a write left is as good as that write's reply.
            let is_same = known.copy.object.trim_ascii_end() == copy.object.trim_ascii_end();
            copy.written |= known.copy.written && is_same;
        }
        self.0.insert(
            key,
            HeldCopy {
                copy,
                version,
                relayed: Instant::now(),
            },
        );
    }

    pub(super) fn forget(&self, key: &Key) {
        self.0.remove(key);
    }

    pub(super) fn drop_expired(&self) {
        self.0.retain(|_, entry| entry.is_fresh());
    }
}
