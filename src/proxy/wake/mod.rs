//! Wakes controllers: ties a write to its event in the caller's own watches.
//!
//! [`crate::decision::WakingWrite`] says why. A PUT registers its write in [`Wakes`] before it sends
//! it, and each watch has a [`Splicer`] that looks out for the events of those writes.

mod splicer;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::api::{Encoding, Resource};
use crate::budgets;
use crate::decision::{ObjectMeta, WakingWrite};
use crate::lookup::Principal;
use crate::sync::lock;
use crate::telemetry::Telemetry;
pub(super) use splicer::Splicer;

/// How far a watch may lag behind a write.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Directly, only the first write raises the generation, since it stores the noise. Without a limit,
/// a controller that adds and removes a finalizer in each reconcile would wake itself for ever.
const MAX_WAKES_PER_GENERATION: usize = 3;

/// The watches in which a write's event is looked for: one caller's, of one resource.
pub(super) type Audience = (Principal, Resource);

/// Each object's expected events, oldest first.
type ByUid = HashMap<String, Vec<Arc<Expected>>>;

/// The writes whose events are looked out for.
pub(crate) struct Wakes {
    telemetry: Arc<Telemetry>,
    expected: Mutex<HashMap<Audience, ByUid>>,
    /// The room for events that are held back until their end has arrived.
    held_bytes: Arc<Semaphore>,
}

/// The event of one write that has been sent.
pub(super) struct Expected {
    write: WakingWrite,
    sent: Instant,
    /// The event's version, from the reply or from the event, whichever comes first.
    version: OnceLock<String>,
    is_delivered: AtomicBool,
}

impl Wakes {
    pub(crate) fn new(telemetry: Arc<Telemetry>) -> Self {
        Self {
            telemetry,
            expected: Mutex::default(),
            held_bytes: Arc::new(Semaphore::new(budgets::HELD_EVENTS)),
        }
    }
    /// Call this before the write is sent. `None` if the object has had all its wakes.
    pub(super) fn expect(&self, audience: &Audience, write: WakingWrite) -> Option<Arc<Expected>> {
        let mut all = lock(&self.expected);
        let objects = all.entry(audience.clone()).or_default();
        let of_object = objects.entry(write.uid.clone()).or_default();
        of_object.retain(|earlier| earlier.write.generation == write.generation);
        if of_object.len() == MAX_WAKES_PER_GENERATION {
            return None;
        }
        let expected = Arc::new(Expected {
            write,
            sent: Instant::now(),
            version: OnceLock::new(),
            is_delivered: AtomicBool::new(false),
        });
        of_object.push(Arc::clone(&expected));

        if all.values().map(HashMap::len).sum::<usize>() > budgets::WAKING_OBJECTS {
            drop(all);
            self.make_room();
        }
        Some(expected)
    }

    /// For a write that the server has refused, so that no event comes.
    pub(super) fn withdraw(&self, audience: &Audience, expected: &Arc<Expected>) {
        let mut all = lock(&self.expected);
        if let Some(objects) = all.get_mut(audience)
            && let Some(of_object) = objects.get_mut(&expected.write.uid)
        {
            of_object.retain(|other| !Arc::ptr_eq(other, expected));
        }
    }

    fn has_any(&self, audience: &Audience) -> bool {
        lock(&self.expected).contains_key(audience)
    }

    fn of_object(&self, audience: &Audience, uid: &str) -> Vec<Arc<Expected>> {
        let all = lock(&self.expected);
        let of_object = all.get(audience).and_then(|objects| objects.get(uid));
        of_object.cloned().unwrap_or_default()
    }

    pub(crate) fn drop_expired(&self) {
        self.retain(|expected| expected.sent.elapsed() < MAX_AGE);
    }

    /// Forgets half of the writes: those that have been delivered first, and then the oldest.
    fn make_room(&self) {
        let mut ranks = Vec::new();
        for objects in lock(&self.expected).values() {
            ranks.extend(objects.values().flatten().map(|expected| expected.rank()));
        }
        ranks.sort_unstable();
        let median = ranks.get(ranks.len() / 2).copied();
        self.retain(|expected| Some(expected.rank()) >= median);
    }

    fn retain(&self, is_kept: impl Fn(&Expected) -> bool) {
        lock(&self.expected).retain(|_, objects| {
            objects.retain(|_, of_object| {
                of_object.retain(|expected| is_kept(expected));
                !of_object.is_empty()
            });
            !objects.is_empty()
        });
    }
}

impl Expected {
    /// Takes the event's version from the write's reply.
    pub(super) fn see_reply(&self, encoding: Encoding, reply: &[u8]) {
        if self.version.get().is_none()
            && let Ok(meta) = ObjectMeta::read(encoding, reply)
            && meta.uid == self.write.uid
        {
            self.version.get_or_init(|| meta.version);
        }
    }

    /// Those that rank higher are kept longer.
    fn rank(&self) -> (bool, Instant) {
        (!self.is_delivered.load(Relaxed), self.sent)
    }

    /// Says whether this is the write's event. The first one that shows its change is taken for it.
    fn claim(&self, event: &ObjectMeta) -> bool {
        self.write.is_in_effect(event)
            && *self.version.get_or_init(|| event.version.clone()) == event.version
    }
}
