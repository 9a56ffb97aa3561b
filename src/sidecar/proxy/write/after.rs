//! The looks that putpatch takes at the reply to a write, to tell what became of it.
//!
//! Each is taken on a copy that is made while the reply streams, so it delays nothing. A reply that
//! is large or compressed gets none.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use hyper::http::request::Parts;

use crate::kube::api::{Encoding, Resource, Target};
use crate::kube::managed_fields::Step;
use crate::kube::wire::json::Document;
use crate::rules::decision::others::{SHARED_NAME, is_a_map_of_marks, prefix};
use crate::sidecar::lookup::{self, Principal};
use crate::sidecar::proxy::{Proxy, Reply};

/// Counts a write whose protected values come back respelled all the same, which a mutating webhook
/// does. `kept` has each one's path and stored text.
pub(super) fn check_spelling(
    proxy: &Proxy,
    resource: &Resource,
    kept: Vec<(String, Bytes)>,
    response: &mut Response<Reply>,
) {
    if kept.is_empty() || lookup::encoding(response.headers()) != Some(Encoding::Json) {
        return;
    }
    let telemetry = Arc::clone(&proxy.telemetry);
    let resource = resource.clone();
    Reply::copy_to(response, move |reply| {
        let Ok(reply) = Document::parse(&reply) else {
            return;
        };
        for (path, stored) in &kept {
            if reply
                .root()
                .pointer(path)
                .is_some_and(|now| now.raw().as_bytes() != stored)
            {
                return telemetry.respelled_anyway(&resource);
            }
        }
    });
}

/// Notes the labels and annotations with which a caller has created an object: see `Basis::own_prefixes`.
pub(in crate::sidecar::proxy) fn note_own_prefixes(
    proxy: &Proxy,
    head: &Parts,
    response: &mut Response<Reply>,
) {
    let Some((target, encoding)) =
        Target::parse(head.uri.path()).zip(lookup::encoding(response.headers()))
    else {
        return;
    };
    let (prefixes, caller) = (
        Arc::clone(&proxy.lookups.own_prefixes),
        Principal::of(&head.headers),
    );
    Reply::copy_to(response, move |reply| {
        let mut managers = encoding.codec().managers(&reply).unwrap_or_default();
        managers.retain(|manager| manager.name == SHARED_NAME);
        let mut claimed = BTreeSet::new();
        for path in managers.iter().flat_map(|manager| manager.fields.leaves()) {
            if let [.., Step::Member(map), Step::Member(key)] = &path[..]
                && is_a_map_of_marks(map)
            {
                claimed.insert(prefix(key).to_owned());
            }
        }
        prefixes.note(caller, &target.resource, &claimed);
    });
}
