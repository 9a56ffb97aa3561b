//! The way of a PATCH that could erase what others have put on an object, or store a quantity as its
//! caller was shown it.
//!
//! [`patch`] reads the body, and does what its `OwnPatch` asks for. Every other PATCH is forwarded
//! like any request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::Response;
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use tokio::time::{Instant, sleep};

use super::after::check_ownership;
use super::send::{Waking, send};
use crate::client::upstream::{Lane, Payload};
use crate::kube::api::{Encoding, MAX_BODY, Target};
use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::Quantities;
use crate::rules::update::{Freshness, Heading, OwnPatch, PatchEvent, PatchForm, PatchStep};
use crate::sidecar::lookup::{self, Caller, Cut, Subject};
use crate::sidecar::proxy::wake::NoRoom;
use crate::sidecar::proxy::{Proxy, Refusal, Reply};
use crate::sidecar::type_sources::Peer;
use crate::sync::{compute, lock};

const MAX_PAUSE_MILLISECONDS: u64 = 64;

/// What a PATCH says before its body, if that is worth reading.
pub(in crate::sidecar::proxy) fn heading(
    proxy: &Proxy,
    head: &Parts,
    quantities: Option<Arc<Quantities>>,
) -> Option<(Heading, PatchKind)> {
    if head.method != hyper::Method::PATCH || lookup::is_compressed(&head.headers) {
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

pub(in crate::sidecar::proxy) async fn patch(
    proxy: &Proxy,
    peer: &Peer,
    head: &Parts,
    mut body: Incoming,
    (heading, kind): (Heading, PatchKind),
) -> Result<Response<Reply>, Refusal> {
    let arrived = Instant::now();
    let deadline = arrived + heading.patience(proxy.lookup_timeout);
    let length = lookup::length(&head.headers, &body);
    let allowance = proxy.lookups.bodies.allowance(0);

    let mut response = match allowance.read(&mut body, length, MAX_BODY, deadline).await {
        Ok(whole) => {
            let original = PatchForm {
                kind,
                body: whole.clone(),
            };
            match compute(whole.len(), move || OwnPatch::new(heading, original))
                .await
                .flatten()
            {
                Some(patching) => Box::pin(drive(proxy, peer, head, patching, deadline)).await?,
                None => proxy.relay(head, whole.into(), Lane::Request).await?,
            }
        }
        Err((Cut::Broken, _)) => return Err(Refusal::BrokenBody),
        Err((_, read)) => {
            let unread = Some(body);
            let response = proxy
                .relay(head, Payload { read, unread }, Lane::Request)
                .await?;
            let outcome = crate::rules::update::PatchOutcome::Unprotected;
            proxy
                .telemetry
                .patched(&heading, outcome, &[], response.status().is_success());
            response
        }
    };
    proxy.keep_copy(head, &mut response);
    Ok(response)
}

/// Runs a patch to its end. All of its lookups share one deadline.
async fn drive(
    proxy: &Proxy,
    peer: &Peer,
    head: &Parts,
    patching: OwnPatch,
    deadline: Instant,
) -> Result<Response<Reply>, Refusal> {
    let heading = patching.heading().clone();
    let patching = Arc::new(Mutex::new(patching));
    let allowance = proxy.lookups.objects.allowance(0);
    let subject = Subject {
        caller: Caller::of(&head.headers),
        target: &heading.target,
        encoding: Encoding::Json,
        allowance: &allowance,
    };

    let mut event = read_live(proxy, subject, deadline).await;
    let mut last_reply = None;
    loop {
        event = match handle(&patching, event).await {
            PatchStep::ReadLive if Instant::now() >= deadline => PatchEvent::GiveUp,
            PatchStep::ReadLive => {
                // Full jitter, so that writers that collided do not collide again.
                sleep(Duration::from_millis(fastrand::u64(
                    ..MAX_PAUSE_MILLISECONDS,
                )))
                .await;
                read_live(proxy, subject, deadline).await
            }
            PatchStep::DryRun(form) => PatchEvent::Tried(
                proxy
                    .lookups
                    .dry_run(subject, &heading, form, deadline)
                    .await,
            ),
            PatchStep::Send(form) => {
                let waking = Waking {
                    wake: lock(&patching).owed_wake(),
                    resource: &heading.target.resource,
                    is_go: !peer.known_programs().is_empty(),
                };
                match send(proxy, &head_for(&form, head), form.body, waking).await {
                    Ok(result) => PatchEvent::Replied(last_reply.insert(result?).status().as_u16()),
                    Err(NoRoom) => PatchEvent::NoRoomForWake,
                }
            }
            PatchStep::Finish => break,
        };
    }

    // A patching sends at least once before it finishes.
    let mut response = last_reply.ok_or(Refusal::BrokenBody)?;
    let patching = lock(&patching);
    let is_accepted = response.status().is_success();
    proxy
        .telemetry
        .patched(&heading, patching.outcome, &patching.kept, is_accepted);
    if let Some(before) = patching.before_write().filter(|_| is_accepted) {
        check_ownership(proxy, before, heading.settings.mode, &mut response);
    }
    Ok(response)
}

async fn read_live(proxy: &Proxy, subject: Subject<'_>, deadline: Instant) -> PatchEvent {
    let live = proxy.lookups.live(subject, deadline).await;
    let mut schemas = None;
    if live.is_ok() {
        schemas = proxy
            .lookups
            .schema(subject.caller, subject.target, Freshness::Recent, deadline)
            .await;
    }
    PatchEvent::Live(live, schemas)
}

/// As [`OwnPatch::handle`], but on another thread if there is much to do, and safe from a panic.
async fn handle(patching: &Arc<Mutex<OwnPatch>>, event: PatchEvent) -> PatchStep {
    if let PatchEvent::Replied(_) = event {
        return lock(patching).handle(event);
    }
    let workload = lock(patching).workload(&event);
    let shared = Arc::clone(patching);
    match compute(workload, move || lock(&shared).handle(event)).await {
        Some(step) => step,
        None => lock(patching).handle(PatchEvent::GiveUp),
    }
}

/// The caller's own request line and headers, but for what describes the body.
fn head_for(form: &PatchForm, original: &Parts) -> Parts {
    let mut head = original.clone();
    head.headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static(form.kind.media_type()),
    );
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    head
}
