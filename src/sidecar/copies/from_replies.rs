//! Takes copies from the replies to GETs and writes.

use std::sync::Arc;

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Method, Response};

use super::{Copies, Key, asks_for_a_view};
use crate::kube::api::{Query, Target};
use crate::kube::object::ObjectMeta;
use crate::rules::update::RecentCopy;
use crate::sidecar::lookup::{self, Caller};

/// A reply that is worth keeping, once its body has passed.
pub(crate) struct WantedReply {
    copies: Arc<Copies>,
    key: Key,
    /// Whether it answers a write.
    written: bool,
    /// The fingerprint of the schema that was current when the reply began.
    schema: Option<u64>,
}

impl Copies {
    /// `None` unless the reply is one whole stored object, of a resource that its caller updates.
    pub(crate) fn want<B>(
        self: &Arc<Self>,
        request: &Parts,
        response: &Response<B>,
    ) -> Option<WantedReply> {
        if !self.access.has_any() || !matches!(response.status().as_u16(), 200 | 201) {
            return None;
        }
        let mut target = Target::parse(request.uri.path())?;
        let is_worth_keeping = self.store.keeps(&target)
            && is_about_one_object(&request.method, &target)
            && !asks_for_a_view(request)
            && has_plain_query(request);
        if !is_worth_keeping {
            return None;
        }
        let caller = Caller::of(&request.headers).identity;
        if !self.access.may_get(caller, &target) {
            return None;
        }
        target.subresource.clear();
        Some(WantedReply {
            copies: Arc::clone(self),
            written: request.method != Method::GET,
            schema: self.schemas.held(&target),
            key: Key {
                caller,
                target,
                encoding: lookup::encoding(response.headers())?,
            },
        })
    }
}

impl WantedReply {
    /// Keeps the reply's whole body.
    pub(crate) fn keep(mut self, object: Bytes) {
        let store = &self.copies.store;
        let mut version = None;
        if self.written {
            let Ok(meta) = ObjectMeta::read(self.key.encoding, &object) else {
                return;
            };
            // A POST's path has no name.
            self.key.target.name = meta.name;
            version = meta.version.parse().ok();
            // The write that removes the last finalizer deletes the object, and its reply keeps the
            // old version.
            if !meta.deletion.is_empty() && meta.finalizers.is_empty() {
                return store.forget(&self.key);
            }
        }
        let copy = RecentCopy {
            object,
            schema: self.schema,
            written: self.written,
        };
        store.insert(self.key, copy, version);
    }
}

fn is_about_one_object(method: &Method, target: &Target) -> bool {
    match *method {
        Method::GET | Method::PUT | Method::PATCH => {
            !target.name.is_empty() && matches!(&*target.subresource, "" | "status")
        }
        Method::POST => target.name.is_empty(),
        _ => false,
    }
}

/// Whether the query leaves the reply as the stored object. A dry run's has new content at the old
/// version.
fn has_plain_query(request: &Parts) -> bool {
    Query::of_patch(request.uri.query().unwrap_or_default()).is_some_and(|query| !query.dry_run)
}
