//! Sends one form of a write, and arranges the wake that may go with it.

use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response};

use crate::client::upstream::Lane;
use crate::kube::api::{MERGE_PATCH, Resource};
use crate::rules::decision::{OwedWake, is_safe_to_wake};
use crate::rules::update::{Form, FormKind};
use crate::sidecar::lookup::{self, Principal};
use crate::sidecar::proxy::wake::NoRoom;
use crate::sidecar::proxy::{Proxy, Refusal, Reply};

/// The wake that goes with a write, and whom it is for.
pub(super) struct Waking<'a> {
    pub(super) wake: Option<OwedWake>,
    pub(super) resource: &'a Resource,
    /// Whether the caller's types prove it to be a Go program, and so to use client-go.
    pub(super) is_go: bool,
}

/// If the write is to wake its caller, its event is expected first, since that may beat the reply.
/// Nothing is sent if there is no room for that.
pub(super) async fn send(
    proxy: &Proxy,
    head: &Parts,
    body: bytes::Bytes,
    waking: Waking<'_>,
) -> Result<Result<Response<Reply>, Refusal>, NoRoom> {
    let mut pending = None;
    let mut is_left_asleep = false;
    if let Some(wake) = waking.wake {
        let audience = (Principal::of(&head.headers), waking.resource.clone());
        if proxy.wakes.is_listening(&audience) {
            is_left_asleep = !waking.is_go && !is_safe_to_wake(&lookup::user_agent(&head.headers));
            if !is_left_asleep {
                pending = proxy.wakes.expect(&audience, wake)?;
            }
        }
    }
    let mut result = proxy.relay(head, body.into(), Lane::Request).await;
    if let Ok(response) = &mut result {
        if is_left_asleep && response.status().is_success() {
            proxy.telemetry.did_not_wake(waking.resource);
        }
        if let Some(pending) = pending {
            pending.follow(response);
        }
    }
    Ok(result)
}

/// The caller's own request line and headers, but for what describes the method and the body.
pub(super) fn head_for(form: &Form, original: &Parts) -> Parts {
    let mut head = original.clone();
    if form.kind == FormKind::Patch {
        head.method = Method::PATCH;
        head.headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(MERGE_PATCH));
    }
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    head
}
