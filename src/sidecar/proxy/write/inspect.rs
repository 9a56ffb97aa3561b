//! Reads a PUT as far as is needed to tell whether it is worth a lookup.

use std::sync::Arc;

use hyper::HeaderMap;
use hyper::body::Incoming;

use hyper::http::request::Parts;
use tokio::time::Instant;

use crate::client::upstream::Payload;
use crate::kube::api::{Encoding, MAX_BODY, Target};
use crate::kube::quantities::Quantities;
use crate::rules::config::Settings;
use crate::rules::decision::Reason;
use crate::rules::update::{Heading, Put};
use crate::sidecar::lookup::{self, Cut};
use crate::sidecar::proxy::{Proxy, Refusal};
use crate::sync::compute;

pub(super) enum Inspection {
    /// It has been read whole, and is worth a lookup.
    Put(Box<Put>),
    /// It goes as it came, for this reason. The payload has what was read of it, and the rest.
    Forward(Reason, Payload),
}

pub(super) async fn inspect(
    proxy: &Proxy,
    head: &Parts,
    mut body: Incoming,
    heading: Result<Heading, Reason>,
) -> Result<Inspection, Refusal> {
    let heading = match heading {
        Ok(heading) => heading,
        Err(reason) => return Ok(Inspection::Forward(reason, proxy.payload(body).await?)),
    };
    let length = lookup::length(&head.headers, &body);
    let deadline = Instant::now() + heading.patience(proxy.lookup_timeout);
    let whole = match proxy
        .lookups
        .bodies
        .allowance(0)
        .read(&mut body, length, MAX_BODY, deadline)
        .await
    {
        Ok(whole) => whole,
        Err((cut, read)) => {
            let reason = match cut {
                Cut::Broken => return Err(Refusal::BrokenBody),
                Cut::TooLarge => Reason::TooLarge,
                Cut::Late => Reason::Incomplete,
                Cut::Busy => Reason::Busy,
            };
            let unread = Some(body);
            return Ok(Inspection::Forward(reason, Payload { read, unread }));
        }
    };
    let original = whole.clone();
    let put = compute(whole.len(), move || Put::new(heading, whole)).await;
    Ok(match put.unwrap_or(Err(Reason::InternalError)) {
        Ok(put) => Inspection::Put(Box::new(put)),
        Err(reason) => Inspection::Forward(reason, original.into()),
    })
}

/// What a PUT says before its body. The error says why that is not worth reading.
pub(super) fn heading(
    head: &Parts,
    target: Option<Target>,
    settings: Settings,
    follows_rebase: bool,
    quantities: Option<Arc<Quantities>>,
) -> Result<Heading, Reason> {
    let target = target.ok_or(Reason::NotAnObject)?;
    let query = head.uri.query().unwrap_or_default();
    let agent = lookup::user_agent(&head.headers);
    Heading::new(
        target,
        settings,
        query,
        encoding(&head.headers),
        &agent,
        follows_rebase,
        quantities,
    )
}

fn encoding(headers: &HeaderMap) -> Result<Encoding, Reason> {
    if lookup::is_compressed(headers) {
        return Err(Reason::Compressed);
    }
    lookup::encoding(headers).ok_or(Reason::MediaType)
}
