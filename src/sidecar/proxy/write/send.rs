//! Sends one form of a write, and arranges the wake that may go with it.

use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response};

use super::drive::Driver;
use crate::client::upstream::Lane;
use crate::kube::api::Resource;
use crate::kube::api::without_force;
use crate::kube::patch_kind::PatchKind;
use crate::rules::decision::is_safe_to_wake;
use crate::rules::update::{Form, FormKind};
use crate::sidecar::lookup::{self, Principal};
use crate::sidecar::proxy::wake::NoRoom;
use crate::sidecar::proxy::{Refusal, Reply};

/// If the write is to wake its caller, its event is expected first, since that may beat the reply.
/// Nothing is sent if there is no room for that.
pub(super) async fn send(
    Driver {
        proxy, peer, head, ..
    }: Driver<'_>,
    resource: &Resource,
    form: Form,
) -> Result<Result<Response<Reply>, Refusal>, NoRoom> {
    let head = &head_for(&form, head);
    let mut pending = None;
    let mut is_left_asleep = false;
    if let Some(wake) = form.wake {
        let audience = (Principal::of(&head.headers), resource.clone());
        if proxy.wakes.is_listening(&audience) {
            // Go types prove that the caller uses client-go.
            let is_go = wake.is_for_go || !peer.known_programs().is_empty();
            is_left_asleep = !is_go && !is_safe_to_wake(&lookup::user_agent(&head.headers));
            if !is_left_asleep {
                pending = proxy.wakes.expect(&audience, wake)?;
            }
        }
    }
    let mut result = proxy.relay(head, form.body.into(), Lane::Request).await;
    if let Ok(response) = &mut result {
        if is_left_asleep && response.status().is_success() {
            proxy.telemetry.owed_wake(resource, false);
        }
        if let Some(pending) = pending {
            pending.follow(response);
        }
    }
    Ok(result)
}

/// The caller's own request line and headers, but for what describes the method and the body.
fn head_for(form: &Form, original: &Parts) -> Parts {
    let mut head = original.clone();
    let patch = match form.kind {
        FormKind::Patch => Some(PatchKind::Merge),
        FormKind::JsonPatch => Some(PatchKind::Json),
        _ => None,
    };
    if let Some(patch) = patch {
        head.method = Method::PATCH;
        if let Some(query) = head.uri.query().filter(|query| query.contains("force=")) {
            let uri = format!("{}?{}", head.uri.path(), without_force(query));
            head.uri = uri.parse().unwrap_or(head.uri);
        }
        let media_type = HeaderValue::from_static(patch.media_type());
        head.headers.insert(CONTENT_TYPE, media_type);
    }
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    head
}
