//! Notices a controller that keeps sending a change that putpatch keeps leaving out.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

use crate::kube::api::Target;
use crate::rules::decision::{Difference, Reason};
use crate::rules::update::Inspected;

/// A loop is this many such writes to one object in a row, each within `GAP` of the last.
const STREAK: u32 = 5;
const GAP: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Streak {
    change: u64,
    length: u32,
    /// The version in the last reply. A write at any other answers an outside event.
    version: String,
    last: Instant,
}

pub(super) struct Repeats(Cache<u64, Streak>);

impl Default for Repeats {
    fn default() -> Self {
        Self(Cache::new(1024))
    }
}

impl Repeats {
    /// Adds an accepted write, and says whether it is part of a loop.
    pub(super) fn extend_streak(&self, write: &Inspected<'_>) -> bool {
        let object = hash([write.object].into_iter());
        if write.verdict.reason == Reason::Throttled
            || !write.verdict.meant().all(is_a_stamp)
            || write.verdict.withheld().next().is_none()
        {
            self.0.remove(&object);
            return false;
        }
        let change = hash(
            write
                .verdict
                .withheld()
                .map(|difference| &difference.path.pointer),
        );
        let before = self.0.get(&object).filter(|streak| {
            streak.change == change
                && streak.version == write.version
                && streak.last.elapsed() < GAP
        });
        let length = before.map_or(1, |streak| streak.length.saturating_add(1));
        self.0.insert(
            object,
            Streak {
                change,
                length,
                version: write.version.to_owned(),
                last: Instant::now(),
            },
        );
        length >= STREAK
    }

    pub(super) fn note_reply(&self, object: &Target, version: &str) {
        let object = hash([object].into_iter());
        if let Some(streak) = self.0.peek(&object) {
            let version = version.to_owned();
            self.0.insert(object, Streak { version, ..streak });
        }
    }
}

/// Whether a change may be a mere stamp, such as the time of the last attempt. That makes each write
/// the cause of the next.
fn is_a_stamp(difference: &Difference) -> bool {
    difference.path.pointer.starts_with("/metadata/annotations")
        || difference.path.pointer.starts_with("/metadata/labels")
}

fn hash(items: impl Iterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for item in items {
        item.hash(&mut hasher);
    }
    hasher.finish()
}
