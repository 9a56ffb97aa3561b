//! The HTTPS proxy: takes each request from a caller to the upstream, and its reply back.
//!
//! [`listen`] accepts connections, and [`http1`] or [`http2`] serves each. Every request then goes to
//! [`Proxy::handle`], which is the place to start. A PUT or a PATCH goes on to [`write`],
//! and an exec or port-forward to [`upgrade`]. Everything else is
//! forwarded. What the caller gets is a [`Reply`].

mod capacity;
mod cork;
mod handshakes;
mod headers;
mod http1;
mod http2;
mod listen;
mod lookups;
mod reply;
mod sight;
mod spelling;
mod stage;
mod status;
mod stream;
mod unseen;
mod upgrade;
mod wake;
mod write;

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, Version};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::client::upstream::{Lane, Payload, Upstream};
use crate::kube::api::{self, MAX_BODY, Target};
use crate::rules::config::Mode;
use crate::sidecar::copies::Tap;
use crate::sidecar::live_config::LiveConfig;
use crate::sidecar::lookup::Cut;
use crate::sidecar::own_credentials::BearerToken;
use crate::sidecar::telemetry::{Telemetry, Verb};
use crate::sidecar::type_sources::TypeSources;
pub(crate) use capacity::Capacity;
pub(crate) use listen::{accept, serve};
pub(crate) use lookups::Lookups;
use reply::Reply;
pub(crate) use sight::{Sight, judge_writes};
use spelling::Spelling;
pub(crate) use spelling::Spellings;
use status::Refusal;
use stream::Link;
pub(crate) use unseen::UnseenGuards;
use wake::Splicer;
pub(crate) use wake::Wakes;
use write::queue::Turn;
pub(crate) use write::queue::WriteQueue;
pub(crate) use write::throttle::ThrottleClock;

/// A body up to this size is read before it is sent, whatever the memory budget says.
const SMALL_BODY: usize = 32 << 10;

/// All that requests share.
pub(crate) struct Proxy {
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) lookups: Lookups,
    pub(crate) unseen: UnseenGuards,
    pub(crate) wakes: Arc<Wakes>,
    pub(crate) spellings: Spellings,
    pub(crate) capacity: Capacity,
    pub(crate) writes: WriteQueue,
    pub(crate) throttle: ThrottleClock,
    pub(crate) sight: Sight,
    pub(crate) types: TypeSources,
    pub(crate) telemetry: Arc<Telemetry>,
    /// What callers must show when putpatch holds the credentials.
    pub(crate) token: Option<BearerToken>,
    pub(crate) lookup_timeout: Duration,
    /// Cancelled when the shutdown begins.
    pub(crate) stopping: CancellationToken,
    /// The requests that a shutdown waits for: all but watches, followed logs and tunnels.
    pub(crate) in_flight: TaskTracker,
}

impl Proxy {
    /// Answers one request. A write may first have to wait for its turn.
    ///
    /// The future is boxed, or hyper would keep room for it for as long as the reply streams.
    fn handle(
        self: &Arc<Self>,
        request: Request<Incoming>,
        link: &Arc<Link>,
    ) -> Pin<Box<dyn Future<Output = Response<Reply>> + Send>> {
        let started = Instant::now();
        let proxy = Arc::clone(self);
        let link = Arc::clone(link);
        if let Some(turn) = self.writes.turn_at_once(&request) {
            return Box::pin(proxy.respond(request, link, Ok(turn), started));
        }
        // Thousands may wait, so the room for the answer is allocated only afterwards.
        Box::pin(async move {
            let _in_flight = proxy.in_flight.token();
            let turn = proxy
                .writes
                .wait_for_turn(&request, &proxy.capacity, &link.share)
                .await;
            Box::pin(proxy.respond(request, link, turn, started)).await
        })
    }

    /// Answers a request that has its turn, or has been refused one, and counts it.
    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        link: Arc<Link>,
        turn: Result<Turn, Refusal>,
        started: Instant,
    ) -> Response<Reply> {
        let (mut head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default();
        let watch = head.method == Method::GET && api::is_watch(head.uri.path(), query);
        let endless = watch || head.method == Method::GET && api::follows(query);
        let in_flight = (!endless).then(|| self.in_flight.token());
        let upgrade = headers::upgrade(&head.headers);
        let verb = Verb::of(&head.method, watch, upgrade.is_some());

        headers::strip_hop_by_hop(&mut head.headers);

        if watch && self.reads_events_of_watch_list(&head) {
            head.headers.remove(ACCEPT_ENCODING);
        }

        let version = head.version;
        let result = match (self.admit(&mut head).and(turn), upgrade) {
            (Err(Refusal::TooManyWrites), _) if version != Version::HTTP_2 => {
                // A caller that is still sending would get a reset, and no reply.
                Box::pin(discard(body, self.lookup_timeout)).await;
                Err(Refusal::TooManyWrites)
            }
            (Err(refusal), _) => Err(refusal),
            (Ok(_turn), Some(protocols)) => {
                Box::pin(upgrade::tunnel(&self, head, body, protocols)).await
            }
            (Ok(turn), None) => {
                let lane = if endless { Lane::Watch } else { Lane::Request };
                let result = self.exchange(&link, head, body, lane, watch).await;
                result.map(|response| turn.end(response, version))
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

    /// Makes an admitted request, in the way that its verb and its resource call for.
    async fn exchange(
        self: &Arc<Self>,
        link: &Arc<Link>,
        mut head: Parts,
        body: Incoming,
        lane: Lane,
        is_watch: bool,
    ) -> Result<Response<Reply>, Refusal> {
        let spelling = Spelling::of(self, &link.peer, &mut head, is_watch).await;
        let quantities = spelling
            .as_ref()
            .and_then(|spelling| spelling.quantities.clone());
        let mut response = if matches!(head.method, Method::PUT | Method::PATCH) {
            Box::pin(write::write(self, &link.peer, &head, body, quantities)).await?
        } else {
            self.forward(link, &head, body, lane).await?
        };
        if matches!(
            head.method,
            Method::POST | Method::PUT | Method::PATCH | Method::DELETE
        ) {
            sight::look(self, link, head, &mut response);
        }
        if let Some(spelling) = spelling {
            spelling.apply(self, &mut response);
        }
        Ok(response)
    }

    /// Whether this watch begins with a list, and putpatch wants to see its events.
    ///
    /// Since 1.37 the server compresses such a stream for a caller that accepts gzip:
    /// <https://github.com/kubernetes/apiserver/blob/v0.37.0/pkg/endpoints/handlers/watch.go>.
    fn reads_events_of_watch_list(&self, head: &Parts) -> bool {
        if !api::is_watch_list(head.uri.query().unwrap_or_default()) {
            return false;
        }
        let Some(target) = Target::parse_read(head.uri.path()) else {
            return false;
        };
        self.config.may_change
            || self.config.in_force().settings(&target.resource).mode != Mode::Off
    }

    /// Checks the caller's token where putpatch holds the credentials, and that a path is asked for.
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

    /// Relays any request but a PUT, a PATCH or an upgrade, and attaches what looks at its reply.
    async fn forward(
        self: &Arc<Self>,
        link: &Link,
        head: &Parts,
        body: Incoming,
        lane: Lane,
    ) -> Result<Response<Reply>, Refusal> {
        let mut reservation = None;
        if head.method == Method::GET && lane == Lane::Request && api::is_lease(head.uri.path()) {
            // Leader election is never refused.
            self.telemetry.lease_read();
        } else if head.method == Method::GET {
            reservation = Some(self.capacity.admit(head.version, &link.share)?);
        }

        let result = self.relay(head, self.payload(body).await?, lane).await;
        if head.method == Method::GET {
            self.wakes.note_read(
                head,
                result
                    .as_ref()
                    .is_ok_and(|response| response.status().is_success()),
            );
        }
        let mut response = result?;
        response.body_mut().reservation = reservation;
        if lane == Lane::Watch {
            if let Some(target) =
                Target::parse_read(head.uri.path()).filter(|_| response.status().is_success())
            {
                self.telemetry.watched(&target.resource);
            }
            let tap = Tap::of(&self.lookups.copies, head, &response);
            response.body_mut().set_tap(tap);
            if let Some(splicer) = Splicer::of(self, head, &response) {
                response.body_mut().add_stage(splicer);
            }
        } else {
            self.keep_copy(head, &mut response);
        }
        if head.method == Method::POST && self.config.in_force().guards_others() {
            write::after::note_own_prefixes(self, head, &mut response);
        }
        Ok(response)
    }

    /// Has the reply's object kept as it passes, if a later write may need it.
    fn keep_copy(&self, request: &Parts, response: &mut Response<Reply>) {
        if let Some(wanted) = self.lookups.copies.want(request, response) {
            Reply::copy_to(response, |object| wanted.keep(object));
        }
    }

    /// A request's body, read whole if memory allows. One that is held whole can be sent again if the server turns it away unread.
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
                    .allowance(0)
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

    /// Sends one request upstream, and gives its reply as the caller may have it.
    async fn relay(
        &self,
        head: &Parts,
        body: Payload,
        lane: Lane,
    ) -> Result<Response<Reply>, Refusal> {
        self.telemetry.contact.note_request();
        let mut response = self.upstream.send(head, body, lane).await?;
        self.telemetry.contact.note_answer();
        response.body_mut().is_paced = true;
        if lane != Lane::Upgrade {
            headers::strip_hop_by_hop(response.headers_mut());
        }
        Ok(response.map(|download| Reply::upstream(download, Arc::clone(&self.telemetry))))
    }
}

/// Reads a body to its end and keeps none of it.
async fn discard(mut body: Incoming, limit: Duration) {
    let read = async { while let Some(Ok(_)) = body.frame().await {} };
    tokio::time::timeout(limit, read).await.ok();
}
