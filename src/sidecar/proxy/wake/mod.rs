//! Wakes controllers: ties a write to its event in the caller's own watches.
//!
//! [`crate::rules::decision::OwedWake`] says why. A write registers its wake in [`Wakes`] before it is sent.
//! Each watch has a [`Splicer`] that looks out for the events of those writes. A watch that begins
//! after such an event gets the wake from `catch_up`.

mod catch_up;
mod expected;
mod splicer;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::Response;
use hyper::http::request::Parts;
use quick_cache::sync::Cache;

use super::{Capacity, Reply};
use crate::budgets;
use crate::kube::api::{Resource, Target};
use crate::kube::object::ObjectMeta;
use crate::rules::decision::OwedWake;
use crate::sidecar::lookup::{self, Principal};
use crate::sidecar::telemetry::Telemetry;
use crate::sync::lock;

use expected::AwaitedEvent;
pub(super) use splicer::Splicer;

/// For so long after its last list or watch, a caller is taken to be coming back. An informer that
/// cannot reach the server tries every 30 s, and each try counts.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// Past this, a list alone makes no new listener.
const MAX_LISTENERS: usize = 4096;
/// What a wake costs beside its texts.
const OVERHEAD: usize = 256;

/// The watches in which a write's event is looked for: one caller's, of one resource.
pub(super) type Audience = (Principal, Resource);

/// The writes whose events are looked out for.
pub(crate) struct Wakes {
    telemetry: Arc<Telemetry>,
    room: Capacity,
    listeners: Mutex<HashMap<Audience, Listener>>,
    /// A hash of each object's generation that has had its wake. Directly, too, only the first write
    /// raises it, since that stores the noise. So a controller cannot wake itself for ever.
    woken: Cache<u64, ()>,
    hasher: RandomState,
}

/// An audience that lists or watches.
struct Listener {
    open_watches: usize,
    last_heard: Instant,
    /// By the object's uid.
    expected: HashMap<Box<str>, Arc<AwaitedEvent>>,
}

/// There is no memory for a wake that is owed.
pub(super) struct NoRoom;

/// A wake whose write is on its way.
pub(super) struct Pending {
    wakes: Arc<Wakes>,
    audience: Audience,
    expected: Arc<AwaitedEvent>,
}

impl Wakes {
    pub(crate) fn new(telemetry: Arc<Telemetry>, room: Capacity) -> Self {
        Self {
            telemetry,
            room,
            listeners: Mutex::default(),
            woken: Cache::new(budgets::WOKEN_GENERATIONS),
            hasher: RandomState::new(),
        }
    }

    /// Notes a read that may be an informer's list, or a watch that has failed.
    pub(super) fn note_read(&self, request: &Parts, is_success: bool) {
        let collection = Target::parse_read(request.uri.path())
            .filter(|target| target.name.is_empty() && target.resource.may_be_custom());
        let Some(Target { resource, .. }) = collection else {
            return;
        };
        let audience = (Principal::of(&request.headers), resource);
        let mut listeners = lock(&self.listeners);
        if listeners.contains_key(&audience) || is_success && listeners.len() < MAX_LISTENERS {
            listeners.entry(audience).or_default().last_heard = Instant::now();
        }
    }

    /// Counts a watch that opens, with 1, or that ends, with -1.
    fn count_watch(&self, audience: &Audience, change: isize) {
        let mut listeners = lock(&self.listeners);
        let listener = listeners.entry(audience.clone()).or_default();
        listener.open_watches = listener.open_watches.saturating_add_signed(change);
        listener.last_heard = Instant::now();
    }

    /// Whether a caller could hear of its write at all. One that neither lists nor watches cannot.
    pub(super) fn is_listening(&self, audience: &Audience) -> bool {
        lock(&self.listeners).contains_key(audience)
    }

    /// Call this before the write is sent. `None` if the object's generation has had its wake.
    pub(super) fn expect(
        self: &Arc<Self>,
        audience: &Audience,
        wake: OwedWake,
    ) -> Result<Option<Pending>, NoRoom> {
        let mut listeners = lock(&self.listeners);
        let of_audience = &mut listeners.entry(audience.clone()).or_default().expected;
        let is_on_its_way = of_audience
            .get(&*wake.uid)
            .is_some_and(|earlier| earlier.wake.generation == wake.generation);
        if is_on_its_way
            || self
                .woken
                .get(&self.generation_of(audience, &wake))
                .is_some()
        {
            return Ok(None);
        }
        let room = self
            .room
            .lend_for_long(wake.bytes() + OVERHEAD)
            .ok_or(NoRoom)?;
        let expected = Arc::new(AwaitedEvent::new(wake, room));
        of_audience.insert(expected.wake.uid.as_str().into(), Arc::clone(&expected));
        Ok(Some(Pending {
            wakes: Arc::clone(self),
            audience: audience.clone(),
            expected,
        }))
    }

    fn generation_of(&self, audience: &Audience, wake: &OwedWake) -> u64 {
        self.hasher.hash_one((audience, &wake.uid, wake.generation))
    }

    fn note_delivery(&self, audience: &Audience, expected: &AwaitedEvent) {
        let generation = self.generation_of(audience, &expected.wake);
        if self.woken.get(&generation).is_none() {
            self.woken.insert(generation, ());
            self.telemetry.owed_wake(&audience.1, true);
        }
    }

    /// Forgets a wake that turns out not to be owed.
    fn withdraw(&self, audience: &Audience, expected: &Arc<AwaitedEvent>) {
        self.woken
            .remove(&self.generation_of(audience, &expected.wake));
        let uid = expected.wake.uid.as_str();
        if let Some(listener) = lock(&self.listeners).get_mut(audience)
            && listener
                .expected
                .get(uid)
                .is_some_and(|held| Arc::ptr_eq(held, expected))
        {
            listener.expected.remove(uid);
        }
    }

    fn with_expected<T>(
        &self,
        audience: &Audience,
        read: impl FnOnce(&HashMap<Box<str>, Arc<AwaitedEvent>>) -> T,
    ) -> Option<T> {
        Some(read(&lock(&self.listeners).get(audience)?.expected))
    }

    pub(crate) fn drop_expired(&self) {
        lock(&self.listeners).retain(|_, listener| {
            listener
                .expected
                .retain(|_, expected| !expected.has_expired());
            listener.expected.shrink_to(2 * listener.expected.len());
            listener.open_watches > 0 || listener.last_heard.elapsed() < LONGEST_PAUSE
        });
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self {
            open_watches: 0,
            last_heard: Instant::now(),
            expected: HashMap::new(),
        }
    }
}

impl Pending {
    /// Takes in the write's reply. No wake is owed for one that was refused, that stored nothing, or
    /// that raised the generation after all.
    pub(super) fn follow(self, response: &mut Response<Reply>) {
        if response.status().is_client_error() {
            return self.wakes.withdraw(&self.audience, &self.expected);
        }
        let Some(encoding) =
            lookup::encoding(response.headers()).filter(|_| response.status().is_success())
        else {
            return;
        };
        Reply::copy_to(response, move |reply| {
            let meta = ObjectMeta::read(encoding, &reply).unwrap_or_default();
            match self.expected.wake.later_version(&meta) {
                Some(version) => self.expected.set_version(version),
                None if meta.uid.is_empty() => {}
                None => self.wakes.withdraw(&self.audience, &self.expected),
            }
        });
    }
}
