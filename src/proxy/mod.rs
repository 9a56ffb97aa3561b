//! The HTTPS proxy: takes each request from a caller to the upstream, and its reply back.

mod admission;
mod cork;
mod headers;
mod http1;
mod http2;
mod inspect;
mod listen;
mod lookups;
mod put;
mod remember;
mod reply;
mod status;
mod stream;
mod tap;
mod unseen;
mod upgrade;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api;
use crate::config::Config;
use crate::identity::Token;
use crate::lookup::Cut;
use crate::programs::TypeSources;
use crate::telemetry::{Telemetry, Verb};
use crate::upstream::{Lane, Payload, Upstream};
pub(crate) use admission::Admission;
use inspect::MAX_BODY;
pub(crate) use listen::{accept, serve};
pub(crate) use lookups::Lookups;
use reply::Reply;
use status::Refusal;
use stream::Link;
pub(crate) use tap::Copier;
pub(crate) use unseen::UnseenChanges;

/// A body up to this size is read before it is sent, whatever the memory budget says.
const SMALL_BODY: usize = 32 << 10;

pub(crate) struct Proxy {
    pub(crate) config: Config,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) lookups: Lookups,
    pub(crate) copier: Copier,
    pub(crate) unseen: UnseenChanges,
    pub(crate) reads: Admission,
    pub(crate) types: TypeSources,
    pub(crate) telemetry: Arc<Telemetry>,
    /// What callers must show when putpatch holds the credentials.
    pub(crate) token: Option<Token>,
    pub(crate) lookup_timeout: Duration,
    /// Cancelled when the shutdown begins.
    pub(crate) stopping: CancellationToken,
    /// The requests that a shutdown waits for: all but watches, followed logs and tunnels.
    pub(crate) in_flight: TaskTracker,
}

impl Proxy {
    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        link: Arc<Link>,
    ) -> Response<Reply> {
        let started = Instant::now();
        let (mut head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default();
        let watch = head.method == Method::GET && api::is_watch(head.uri.path(), query);
        let endless = watch || head.method == Method::GET && api::follows(query);
        let in_flight = (!endless).then(|| self.in_flight.token());
        let upgrade = headers::upgrade(&head.headers);
        let verb = Verb::of(&head.method, watch, upgrade.is_some());

        headers::strip_hop_by_hop(&mut head.headers);

        let result = match (self.admit(&mut head), upgrade) {
            (Err(refusal), _) => Err(refusal),
            (Ok(()), Some(protocols)) => {
                Box::pin(upgrade::tunnel(&self, head, body, protocols)).await
            }
            (Ok(()), None) if head.method == Method::PUT => {
                Box::pin(put::put(&self, &link.peer, head, body)).await
            }
            (Ok(()), None) => {
                let lane = if endless { Lane::Watch } else { Lane::Request };
                self.forward(&link, &head, body, lane).await
            }
        };

        let mut response = result.unwrap_or_else(|refusal| refusal.into_response(&self, verb));
        self.telemetry.metrics.request(
            verb,
            response.status(),
            started.elapsed(),
            response.body().upstream_time(),
        );
        match in_flight {
            Some(token) => response.body_mut().hold(token),
            None => Reply::make_endless(&mut response, &self, watch),
        }
        response
    }

    fn admit(&self, head: &mut Parts) -> Result<(), Refusal> {
        if let Some(token) = &self.token {
            let shown = head.headers.remove(AUTHORIZATION);
            shown
                .filter(|shown| token.authorizes(shown.as_bytes()))
                .ok_or(Refusal::Unauthorized)?;
        }
        if head.method == Method::CONNECT || !head.uri.path().starts_with('/') {
            return Err(Refusal::NotAPath);
        }
        Ok(())
    }

    async fn forward(
        self: &Arc<Self>,
        link: &Link,
        head: &Parts,
        body: Incoming,
        lane: Lane,
    ) -> Result<Response<Reply>, Refusal> {
        let mut place = None;
        if head.method == Method::GET && lane == Lane::Request && api::is_lease(head.uri.path()) {
            // Leader election is never refused.
            self.telemetry.lease_read();
        } else if head.method == Method::GET {
            place = Some(self.reads.admit(head.version, &link.share)?);
        }

        let mut response = self.relay(head, self.payload(body).await?, lane).await?;
        response.body_mut().place = place;
        match lane {
            Lane::Watch => {
                response.body_mut().tap = tap::Tap::of(self, head, &response).map(Box::new)
            }
            _ => remember::relayed(self, head, &mut response),
        }
        Ok(response)
    }

    /// A body that is held whole can be sent again if the server turns it away unread.
    async fn payload(&self, mut body: Incoming) -> Result<Payload, Refusal> {
        let bodies = &self.lookups.bodies;
        match body
            .size_hint()
            .exact()
            .and_then(|length| usize::try_from(length).ok())
        {
            Some(1..=SMALL_BODY) => {
                let whole = body.collect().await.map_err(|_| Refusal::BrokenBody)?;
                Ok(whole.to_bytes().into())
            }
            Some(length @ 1..=MAX_BODY) if bodies.can_spare(length) => {
                let deadline = tokio::time::Instant::now() + self.lookup_timeout;
                match bodies
                    .account(0)
                    .read(&mut body, Some(length), MAX_BODY, deadline)
                    .await
                {
                    Ok(whole) => Ok(whole.into()),
                    Err((Cut::Broken, _)) => Err(Refusal::BrokenBody),
                    Err((_, read)) => Ok(Payload {
                        read,
                        unread: Some(body),
                    }),
                }
            }
            _ => Ok(Payload::unread(body)),
        }
    }

    async fn relay(
        &self,
        head: &Parts,
        body: Payload,
        lane: Lane,
    ) -> Result<Response<Reply>, Refusal> {
        let mut response = self.upstream.send(head, body, lane).await?;
        response.body_mut().is_paced = true;
        if lane != Lane::Upgrade {
            headers::strip_hop_by_hop(response.headers_mut());
        }
        Ok(response.map(|download| Reply::upstream(download, Arc::clone(&self.telemetry))))
    }
}
