//! One wake, from its write until every watch that needs it has had it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use crate::kube::api::Encoding;
use crate::kube::object::ObjectMeta;
use crate::rules::decision::OwedWake;
use crate::sync::lock;

/// How long a wake waits for any watch at all.
const UNDELIVERED: Duration = Duration::from_secs(3600);
/// How far a caller's other watches may lag behind the first that had it.
const DELIVERED: Duration = Duration::from_secs(60);

/// Stands for what one informer watches. Each of its watches has the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Informer(pub(super) u64);

pub(super) struct AwaitedEvent {
    pub(super) wake: OwedWake,
    state: Mutex<WakeProgress>,
    _room: OwnedSemaphorePermit,
}

struct WakeProgress {
    /// That of the write's event, from the reply or from the event, whichever comes first.
    version: Option<u64>,
    /// Whether any watch has shown that very event.
    was_seen: bool,
    served: Vec<Informer>,
    expiry: Instant,
}

impl AwaitedEvent {
    pub(super) fn new(wake: OwedWake, room: OwnedSemaphorePermit) -> Self {
        let progress = WakeProgress {
            version: None,
            was_seen: false,
            served: Vec::new(),
            expiry: Instant::now() + UNDELIVERED,
        };
        Self {
            wake,
            state: Mutex::new(progress),
            _room: room,
        }
    }

    pub(super) fn version(&self) -> Option<u64> {
        lock(&self.state).version
    }

    pub(super) fn set_version(&self, version: u64) {
        lock(&self.state).version = Some(version);
    }

    pub(super) fn has_expired(&self) -> bool {
        lock(&self.state).expiry < Instant::now()
    }

    /// Whether the write's own event has passed every watch by, and this informer still waits.
    pub(super) fn is_overdue_for(&self, informer: Informer) -> bool {
        let progress = lock(&self.state);
        !progress.was_seen && !progress.served.contains(&informer)
    }

    /// Gives the object of the extra event, if that is to go before this version of the object, and takes
    /// it for delivered. `is_event` is false for a version that was looked up.
    pub(super) fn claim(
        &self,
        informer: Informer,
        encoding: Encoding,
        (object, meta): (&[u8], &ObjectMeta),
        is_event: bool,
    ) -> Option<Vec<u8>> {
        let version = self.wake.later_version(meta)?;
        let own = match self.version() {
            Some(own) => own,
            // The event has beaten the reply, or the reply was too large to look at.
            None => self
                .wake
                .shows_a_change(encoding, object)?
                .then_some(version)?,
        };
        let is_own_event = is_event && version == own;
        if !is_own_event && (version < own || !self.is_overdue_for(informer)) {
            return None;
        }
        let mut progress = lock(&self.state);
        progress.version.get_or_insert(own);
        progress.was_seen |= is_own_event;
        progress.served.push(informer);
        progress.expiry = progress.expiry.min(Instant::now() + DELIVERED);
        drop(progress);
        self.wake.forerunner(encoding, object)
    }
}
