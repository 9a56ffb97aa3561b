//! The way of a PUT, and of a PATCH that needs a look, through the proxy.
//!
//! [`write`] is the entry. [`put`] and [`own_patch`] read the request as far as is needed to tell whether
//! it is worth a lookup. If it is, [`drive`] does what its policy asks for, step by step, and [`after`]
//! looks at the reply.

pub(super) mod after;
mod counted;
mod drive;
mod inspect;
mod own_patch;
mod put;
pub(super) mod queue;
mod send;
pub(super) mod throttle;

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Response};

use super::{Proxy, Refusal, Reply};
use crate::client::upstream::Lane;
use crate::kube::quantities::Quantities;
use crate::rules::update::{Circumstances, Heading};
use crate::sidecar::lookup::Principal;
use crate::sidecar::type_sources::Peer;
use drive::Driver;

/// `quantities` says where the caller is shown quantities in its own spelling, if anywhere.
pub(super) async fn write(
    proxy: &Arc<Proxy>,
    peer: &Peer,
    head: &Parts,
    body: Incoming,
    quantities: Option<Arc<Quantities>>,
) -> Result<Response<Reply>, Refusal> {
    let arrived = tokio::time::Instant::now();
    let driver = Driver {
        proxy,
        peer,
        head,
        arrived,
    };
    let mut response = if head.method == Method::PUT {
        Box::pin(put::put(driver, body, quantities)).await?
    } else if let Some(heading) = own_patch::heading(proxy, head, quantities).map(Box::new) {
        Box::pin(own_patch::patch(driver, body, *heading)).await?
    } else {
        let body = proxy.payload(body).await?;
        proxy.relay(head, body, Lane::Request).await?
    };
    proxy.keep_copy(head, &mut response);
    Ok(response)
}

/// What holds for any write.
fn circumstances(proxy: &Proxy, caller: Principal, heading: &Heading) -> Circumstances {
    Circumstances {
        lookup_timeout: proxy.lookup_timeout,
        own_prefixes: proxy
            .lookups
            .own_prefixes
            .keys(caller, &heading.target.resource),
        is_throttled: !heading.settings.throttle.is_empty()
            && proxy.throttle.is_running(&heading.target),
        seed: fastrand::u64(..),
        ..Circumstances::default()
    }
}
