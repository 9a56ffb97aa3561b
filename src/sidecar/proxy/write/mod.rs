//! A PUT's way through the proxy.
//!
//! [`put`] is the entry. [`inspect`] reads the request as far as is needed to tell whether it is
//! worth a lookup. If it is, [`drive`] does what its `Update` asks for, step by step, and
//! [`after`] looks at the reply. Every PUT is counted once, however it ends: see [`counted`].

mod after;
mod counted;
mod drive;
mod inspect;
pub(super) mod own_patch;
pub(super) mod queue;
mod send;

use std::sync::Arc;

use hyper::Response;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use tokio::time::Instant;

use super::{Proxy, Refusal, Reply};
use crate::client::upstream::Lane;
use crate::kube::api::{Resource, Target};
use crate::kube::go_types::Programs;
use crate::kube::quantities::Quantities;
use crate::rules::update::Put;
use crate::sidecar::lookup::Principal;
use crate::sidecar::type_sources::Peer;
use counted::{Uninspected, Writer};
use inspect::{Inspection, inspect};

pub(super) async fn put(
    proxy: &Arc<Proxy>,
    peer: &Peer,
    head: Parts,
    body: Incoming,
    quantities: Option<Arc<Quantities>>,
) -> Result<Response<Reply>, Refusal> {
    let arrived = Instant::now();
    let target = Target::parse(head.uri.path());
    let config = proxy.config.in_force();
    let settings = match &target {
        Some(target) => config.settings(&target.resource),
        None => config.settings(&Resource::default()),
    };
    let principal = Principal::of(&head.headers);
    let unseen = target
        .as_ref()
        .and_then(|target| proxy.unseen.get(principal, target));
    let mut uninspected = Uninspected::new(&proxy.telemetry, target.as_ref(), &settings);

    let heading = inspect::heading(
        &head,
        target.clone(),
        settings,
        unseen.is_some(),
        quantities,
    );
    let mut response = match inspect(proxy, &head, body, heading).await? {
        Inspection::Forward(reason, body) => {
            uninspected.set_reason(reason);
            let response = proxy.relay(&head, body, Lane::Request).await?;
            uninspected.set_status(response.status());
            response
        }
        Inspection::Put(put) => {
            let types = types_of(proxy, peer, &put, arrived).await;
            uninspected.hand_over();
            let writer = Writer {
                principal,
                types,
                is_go: !peer.known_programs().is_empty(),
                unseen,
            };
            drive::drive(proxy, &head, *put, writer, arrived).await?
        }
    };
    proxy.keep_copy(&head, &mut response);
    Ok(response)
}

/// The caller's Go types. Waiting for them may take half of the time that the lookups have.
async fn types_of(proxy: &Proxy, peer: &Peer, put: &Put, arrived: Instant) -> Programs {
    if !put.heading.settings.uses_types() {
        return Programs::default();
    }
    let deadline = arrived + put.heading.patience(proxy.lookup_timeout) / 2;
    proxy.types.of(peer, deadline).await
}
