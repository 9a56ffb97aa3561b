//! Sends one form of a write, and arranges the wake that may go with it.

use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{Method, Response};

use crate::api::MERGE_PATCH;
use crate::decision::can_be_woken;
use crate::lookup;
use crate::proxy::wake::Audience;
use crate::proxy::{Proxy, Refusal, Reply};
use crate::update::{Form, FormKind};
use crate::upstream::Lane;

/// If the form is to wake its caller, its event is expected first, since that may beat the reply.
pub(super) async fn send(
    proxy: &Proxy,
    head: &Parts,
    mut form: Form,
    audience: &Audience,
) -> Result<Response<Reply>, Refusal> {
    let wake = form.wake.take();
    let agent = head.headers.get(USER_AGENT).map(HeaderValue::as_bytes);
    let is_left_asleep = wake.is_some() && !can_be_woken(agent.unwrap_or_default());
    let expected = wake
        .filter(|_| !is_left_asleep)
        .and_then(|write| proxy.wakes.expect(audience, write));

    let mut response = proxy
        .relay(&head_for(&form, head), form.body.into(), Lane::Request)
        .await?;

    if is_left_asleep && response.status().is_success() {
        proxy.telemetry.did_not_wake(&audience.1);
    }
    if let Some(expected) = expected {
        if response.status().is_client_error() {
            proxy.wakes.withdraw(audience, &expected);
        } else if let Some(encoding) = lookup::encoding(response.headers()) {
            Reply::copy_to(&mut response, move |reply| {
                expected.see_reply(encoding, &reply)
            });
        }
    }
    Ok(response)
}

/// The caller's own request line and headers, but for what describes the method and the body.
fn head_for(form: &Form, original: &Parts) -> Parts {
    let mut head = original.clone();
    if form.kind == FormKind::Patch {
        head.method = Method::PATCH;
        head.headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(MERGE_PATCH));
    }
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    head
}
