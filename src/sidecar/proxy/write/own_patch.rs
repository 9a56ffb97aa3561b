//! The way of a PATCH that could erase what others have put on an object, or store a quantity as its
//! caller was shown it.
//!
//! [`patch`] reads the body, and does what its `OwnPatch` asks for. Every other PATCH is forwarded
//! like any request.

use std::sync::{Arc, Mutex};

use hyper::Response;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;

use super::after::check_ownership;
use super::drive::Driver;
use crate::client::upstream::{Lane, Payload};
use crate::kube::api::{MAX_BODY, Target};
use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::Quantities;
use crate::kube::wire::json::Document;
use crate::rules::decision::others::{SHARED_NAME, claimed_by_patch};
use crate::rules::update::{Heading, OwnPatch, PatchOutcome};
use crate::sidecar::lookup::Principal;
use crate::sidecar::lookup::{self, Cut};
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
    if !config.guards_others() && quantities.is_none() {
        return None;
    }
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
    mut body: Incoming,
    (heading, kind): (Heading, PatchKind),
) -> Result<Response<Reply>, Refusal> {
    let Driver { proxy, head, .. } = driver;
    let deadline = driver.arrived + heading.patience(proxy.lookup_timeout);
    let length = lookup::length(&head.headers, &body);
    let allowance = proxy.lookups.bodies.allowance(0);
    let whole = match allowance.read(&mut body, length, MAX_BODY, deadline).await {
        Ok(whole) => whole,
        Err((Cut::Broken, _)) => return Err(Refusal::BrokenBody),
        Err((_, read)) => {
            let unread = Some(body);
            let result = proxy
                .relay(head, Payload { read, unread }, Lane::Request)
                .await;
            let outcome = PatchOutcome::Unprotected;
            proxy
                .telemetry
                .patched(&heading, outcome, &[], is_accepted(&result));
            return result;
        }
    };
    let heading = Arc::new(heading);
    let (principal, resource) = (Principal::of(&head.headers), &heading.target.resource);
    let known = super::circumstances(proxy, principal, resource);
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
        Some(own) => Box::pin(run(driver, own)).await,
        None => proxy.relay(head, original.into(), Lane::Request).await,
    }
}

/// Runs a patch to its end, and counts it also if it got no reply.
async fn run(driver: Driver<'_>, own: OwnPatch) -> Result<Response<Reply>, Refusal> {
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
    let mut response = result?;
    if let Some(before) = own.before_write().filter(|_| is_accepted) {
        check_ownership(proxy, before, heading.settings.mode, &mut response);
    }
    Ok(response)
}

fn is_accepted(result: &Result<Response<Reply>, Refusal>) -> bool {
    result
        .as_ref()
        .is_ok_and(|reply| reply.status().is_success())
}
