//! The cache of objects that putpatch has just relayed, which saves most writes their lookup.
//!
//! A controller gets an object from a watch or a reply, changes it, and PUTs it back at the same
//! version. If putpatch has kept a copy on the way, it need not GET the object again.
//!
//! Start at [`Copies`]. Copies come in through [`from_watches`] and [`from_replies`], and wait in
//! [`store`]. [`access`] sees to it that a caller gets only what its own lookup could have read.
//! Whether a copy is good enough for a decision is up to `update`.
//!
//! A copy must not change any result. So it is keyed by the caller, the API version and the encoding. It is
//! tied to the schema that was current when it arrived, because a CRD's change can alter what the same version
//! reads as. Dry runs, compressed replies, views, lists and Secrets leave none. After a 409 or a 404, the
//! write starts again as if there had been no copy.

mod access;
mod from_replies;
mod from_watches;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use hyper::header::ACCEPT;
use hyper::http::request::Parts;

use crate::kube::api::Target;
use crate::rules::update::RecentCopy;
use crate::sidecar::lookup::{Identity, SchemaStore};
use access::Access;
pub(crate) use from_watches::Tap;
use from_watches::WaitingEvents;
pub(crate) use store::Key;
use store::Store;

/// No larger object is copied. The server compresses larger replies anyway.
pub(crate) const MAX_OBJECT_BYTES: usize = 128 << 10;

/// The whole cache.
pub(crate) struct Copies {
    store: Store,
    access: Access,
    events: WaitingEvents,
    /// Each copy notes which schema was current when it was made.
    schemas: Arc<SchemaStore>,
}

impl Copies {
    /// A cache of this many bytes. With 0 it keeps nothing.
    pub(crate) fn new(bytes: usize, schemas: Arc<SchemaStore>) -> Self {
        Self {
            store: Store::new(bytes),
            access: Access::default(),
            events: WaitingEvents::default(),
            schemas,
        }
    }

    /// The newest copy of an object, if this caller could have made the lookup that it saves.
    pub(crate) fn get(&self, key: &Key) -> Option<RecentCopy> {
        self.copy_waiting_event_of(key);
        let copy = self.store.get(key)?;
        self.access.may_get(key.caller, &key.target).then_some(copy)
    }

    /// Notes whether the server allowed a lookup. Copies are kept only after one that it did.
    pub(crate) fn note_lookup(&self, caller: Identity, target: &Target, is_allowed: bool) {
        self.access.note(caller, target, is_allowed);
    }

    /// Drops a copy that the server has shown to be out of date.
    pub(crate) fn forget(&self, key: &Key) {
        self.store.forget(key);
    }

    /// Frees what has grown old. Call this every few seconds.
    pub(crate) fn keep_house(&self) {
        self.copy_waiting_events();
        self.store.drop_expired();
    }
}

/// Whether a request may ask for less than the whole object, as `Accept: ...;as=Table` does. Such
/// replies do not always say what they are in their content type, so any parameter counts.
fn asks_for_a_view(request: &Parts) -> bool {
    let mut accepted = request.headers.get_all(ACCEPT).iter();
    accepted.any(|accept| accept.as_bytes().contains(&b';'))
}
