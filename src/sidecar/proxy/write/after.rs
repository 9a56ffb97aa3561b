//! The looks that putpatch takes at the reply to a write, to tell what became of it.
//!
//! Each is taken on a copy that is made while the reply streams, so it delays nothing. A reply that
//! is large or compressed gets none.

use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;

use crate::kube::api::{Encoding, Resource};
use crate::kube::wire::json::Document;
use crate::rules::config::Mode;
use crate::rules::damage::Before;
use crate::sidecar::lookup;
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

/// Counts the fields that a write has taken from users' tools, and the entries of others that it has
/// erased.
pub(super) fn check_ownership(
    proxy: &Proxy,
    before: Before,
    mode: Mode,
    response: &mut Response<Reply>,
) {
    let Some(encoding) = lookup::encoding(response.headers()) else {
        return;
    };
    let telemetry = Arc::clone(&proxy.telemetry);
    Reply::copy_to(response, move |reply| {
        let (losses, encounters) = before.aftermath(encoding, &reply);
        telemetry.fields_taken(&before.target.resource, mode, losses);
        telemetry.met_others(&before.target, mode, encounters);
    });
}
