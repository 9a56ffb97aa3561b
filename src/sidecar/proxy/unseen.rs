//! Keeps, from a rebased write to its caller's next one, what that caller may not have seen.

use std::sync::{Arc, OnceLock};

use hyper::Response;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::Reply;
use crate::budgets;
use crate::kube::api::Target;
use crate::kube::object::ObjectMeta;
use crate::rules::update::{GuardChange, UnseenGuard};
use crate::sidecar::lookup::{self, Principal};

/// The key, the entry and the allocator's share.
const OVERHEAD: usize = 384;
/// So few keep the cache to one shard, in which any one entry fits.
const EXPECTED_ITEMS: usize = 32;

/// A caller, and an object without its subresource.
type CallerAndObject = (Principal, Target);

#[derive(Clone)]
struct ByGuardSize;

impl Weighter<CallerAndObject, Arc<UnseenGuard>> for ByGuardSize {
    fn weight(&self, _: &CallerAndObject, unseen: &Arc<UnseenGuard>) -> u64 {
        (unseen.changes.bytes() + OVERHEAD) as u64
    }
}

pub(crate) struct UnseenGuards(Cache<CallerAndObject, Arc<UnseenGuard>, ByGuardSize>);

impl Default for UnseenGuards {
    fn default() -> Self {
        Self(Cache::with_weighter(
            EXPECTED_ITEMS,
            budgets::UNSEEN_CHANGES as u64,
            ByGuardSize,
        ))
    }
}

impl UnseenGuards {
    pub(super) fn get(&self, caller: Principal, target: &Target) -> Option<Arc<UnseenGuard>> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&key(caller, target))
    }

    /// Does what a finished update says of its object, before the caller gets `response`.
    pub(super) fn follow(
        &self,
        caller: Principal,
        target: &Target,
        guard_change: GuardChange,
        response: &mut Response<Reply>,
    ) {
        let (changes, read_version) = match guard_change {
            GuardChange::Unchanged => return,
            GuardChange::Lift => return drop(self.0.remove(&key(caller, target))),
            GuardChange::Set {
                changes,
                read_version,
            } => (changes, read_version),
        };
        let unseen = Arc::new(UnseenGuard {
            changes,
            read_version,
            reply_version: OnceLock::new(),
        });
        self.0.insert(key(caller, target), Arc::clone(&unseen));
        if let Some(encoding) = lookup::encoding(response.headers()) {
            Reply::copy_to(response, move |reply| {
                if let Ok(meta) = ObjectMeta::read(encoding, &reply)
                    && !meta.version.is_empty()
                {
                    unseen.reply_version.get_or_init(|| meta.version);
                }
            });
        }
    }
}

fn key(caller: Principal, target: &Target) -> CallerAndObject {
    let mut object = target.clone();
    object.subresource.clear();
    (caller, object)
}
