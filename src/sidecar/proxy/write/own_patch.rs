//! The way of a PATCH that could erase what others have put on an object, or store a quantity as its
//! caller was shown it.
//!
//! [`patch`] reads the body, and does what its `OwnPatch` asks for. Every other PATCH is forwarded
//! like any request.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::Response;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;

use super::drive::Driver;
use crate::client::upstream::Payload;
use crate::kube::api::{MAX_BODY, Target};
use crate::kube::go_types::Programs;
use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::Quantities;
use crate::kube::wire::json::Document;
use crate::rules::decision::others::{SHARED_NAME, claimed_by_patch};
use crate::rules::update::{Heading, OwnPatch, PatchOutcome, Put};
use crate::sidecar::lookup::{self, Cut, Principal};
use crate::sidecar::proxy::sight::Sent;
use crate::sidecar::proxy::{Proxy, Refusal, Reply};
use crate::sync::{compute, lock};

/// What a PATCH says before its body, if that is worth reading.
pub(super) fn heading(
    proxy: &Proxy,
    head: &Parts,
    quantities: Option<Arc<Quantities>>,
) -> Option<(Heading, PatchKind)> {
    if lookup::is_compressed(&head.headers) {
        return None;
    }
    let config = proxy.config.in_force();
    let kind = PatchKind::of(head.headers.get(CONTENT_TYPE)?.to_str().ok()?)?;
    let target = Target::parse(head.uri.path())?;
    let settings = config.settings(&target.resource);
    let query = head.uri.query().unwrap_or_default();
    let agent = lookup::user_agent(&head.headers);
    Some((
        Heading::of_patch(target, settings, query, &agent, quantities)?,
        kind,
    ))
}

pub(super) async fn patch(
    driver: Driver<'_>,
    body: Incoming,
    (heading, kind): (Heading, PatchKind),
) -> Result<Response<Reply>, Refusal> {
    let Driver { proxy, head, .. } = driver;
    let payload = if heading.has_rules_for_patches() {
        read_whole(driver, &heading, body).await?
    } else {
        proxy.payload(body).await?
    };
    if payload.unread.is_some() {
        let result = driver.pass(payload).await;
        if heading.has_rules_for_patches() {
            let outcome = PatchOutcome::Unprotected;
            proxy
                .telemetry
                .patched(&heading, outcome, &[], is_accepted(&result));
        }
        return result;
    }

    let whole = payload.read;
    let principal = Principal::of(&head.headers);
    if let Some(put) = Put::of_finalizer_patch(&heading, kind, &whole) {
        return Box::pin(super::put::update(
            driver,
            put,
            principal,
            Programs::default(),
        ))
        .await;
    }
    let heading = Arc::new(heading);
    let resource = &heading.target.resource;
    let known = super::circumstances(proxy, principal, &heading);
    let (original, shared) = (whole.clone(), Arc::clone(&heading));
    let read = compute(whole.len(), move || {
        let patch = (shared.manager == SHARED_NAME).then(|| Document::parse(&whole).ok());
        let claimed = patch.flatten().map(|patch| claimed_by_patch(patch.root()));
        (
            OwnPatch::new(shared, kind, whole, &known),
            claimed.unwrap_or_default(),
        )
    });
    let (own, claimed) = read.await.unwrap_or_default();
    proxy
        .lookups
        .own_prefixes
        .note(principal, resource, &claimed);
    match own {
        Some(own) => Box::pin(run(driver, own, original)).await,
        None => driver.pass(original.into()).await,
    }
}

/// Waits for the memory to read a body whole. If none comes, a part of it stays unread.
async fn read_whole(
    driver: Driver<'_>,
    heading: &Heading,
    mut body: Incoming,
) -> Result<Payload, Refusal> {
    let proxy = driver.proxy;
    let deadline = driver.arrived + heading.patience(proxy.lookup_timeout);
    let length = lookup::length(&driver.head.headers, &body);
    let allowance = proxy.lookups.bodies.allowance(0);
    match allowance.read(&mut body, length, MAX_BODY, deadline).await {
        Ok(whole) => Ok(whole.into()),
        Err((Cut::Broken, _)) => Err(Refusal::BrokenBody),
        Err((_, read)) => Ok(Payload {
            read,
            unread: Some(body),
        }),
    }
}

/// Runs a patch to its end, and counts it also if it got no reply.
async fn run(driver: Driver<'_>, own: OwnPatch, body: Bytes) -> Result<Response<Reply>, Refusal> {
    let proxy = driver.proxy;
    let heading = own.heading.clone();
    let allowance = proxy.lookups.objects.allowance(0);
    let subject = driver.subject(&heading, &allowance);
    let own = Arc::new(Mutex::new(own));
    let result = driver.run(&own, &heading, subject).await;

    let own = lock(&own);
    let is_accepted = is_accepted(&result);
    proxy
        .telemetry
        .patched(&heading, own.outcome, &own.kept, is_accepted);
    if is_accepted && own.stores_throttled() {
        proxy.throttle.start(&heading.target);
    }
    let mut response = result?;
    let before = own.before_write().map(Arc::new);
    let was_compared = before.is_some();
    response.extensions_mut().insert(Sent {
        body,
        was_compared,
        before,
    });
    Ok(response)
}

fn is_accepted(result: &Result<Response<Reply>, Refusal>) -> bool {
    result
        .as_ref()
        .is_ok_and(|reply| reply.status().is_success())
}
