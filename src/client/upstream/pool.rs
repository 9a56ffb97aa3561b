//! The upstream connections.
//!
//! hyper-util's pool puts every HTTP/2 request on one connection, where idle watches fill the
//! server's stream limit and the next request hangs. This one counts streams and opens another
//! connection instead.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use hyper::header::AUTHORIZATION;
use hyper::{Request, Response};
use tokio::time::timeout;

use super::dial::Dialer;
use super::download::Download;
use super::error::Error;
use super::kept::KeptPool;
use super::options::{Lane, Timeouts};
use super::payload::Payload;
use super::tls::Protocols;
use super::windows::Windows;
use super::{http1, http2};
use crate::client::upstream_config::Certificate;
use crate::sync::lock;

/// Up to this many connections of one kind, each `Authorization` gets its own. The server closes a
/// connection on which it answers 401: see `WithAuthentication` in
/// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/filters/authentication.go>.
const MAX_SEPARATE: usize = 16;
/// How long a request waits for a doubted connection's ping, before it opens another connection.
const BENEFIT_OF_DOUBT: Duration = Duration::from_millis(200);

pub(super) struct Pool {
    hasher: RandomState,
    dialer: Arc<Dialer>,
    timeouts: Timeouts,
    requests: LaneConnections,
    watches: LaneConnections,
    idle: Arc<http1::Idle>,
    kept: Arc<KeptPool>,
}

/// The HTTP/2 connections of one lane.
struct LaneConnections {
    windows: Windows,
    connections: Mutex<Vec<Arc<http2::Connection>>>,
    /// Held while connecting, so that a burst opens one connection and not hundreds. It keeps how
    /// that went.
    last_dial: tokio::sync::Mutex<LastDial>,
}

impl LaneConnections {
    fn of(lane: Lane) -> Self {
        Self {
            windows: Windows::of(lane),
            connections: Mutex::default(),
            last_dial: tokio::sync::Mutex::default(),
        }
    }
}

#[derive(Default)]
enum LastDial {
    #[default]
    Http2,
    Http1,
    Failed(Instant, Error),
}

enum Route {
    Http1(http1::Http1Connection),
    Http2(http2::StreamPermit),
}

/// What a request needs of its connection.
#[derive(Clone, Copy)]
struct Need<'a> {
    lane: Lane,
    certificate: Option<&'a Certificate>,
    bearer: u64,
    window: u32,
}

/// A request that has no answer yet. If it is dropped, its caller has given up.
struct Unanswered<'a>(Option<&'a Pool>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(pool) = self.0 {
            pool.doubt_all();
        }
    }
}

impl Pool {
    pub(super) fn new(dialer: Dialer, timeouts: Timeouts) -> Self {
        let dialer = Arc::new(dialer);
        Self {
            hasher: RandomState::new(),
            kept: Arc::new(KeptPool::new(Arc::clone(&dialer))),
            dialer,
            timeouts,
            requests: LaneConnections::of(Lane::Request),
            watches: LaneConnections::of(Lane::Watch),
            idle: Arc::default(),
        }
    }

    pub(super) async fn send(
        &self,
        request: Request<Payload>,
        lane: Lane,
        certificate: Option<&Certificate>,
    ) -> Result<Response<Download>, Error> {
        let window = self.shared(lane).windows.take();
        let need = Need {
            lane,
            window: window.bytes,
            certificate,
            bearer: self.hasher.hash_one(request.headers().get(AUTHORIZATION)),
        };
        let route = match self.open(need) {
            Some(route) => route,
            None => Box::pin(self.connect(need)).await?,
        };
        let mut unanswered = Unanswered(Some(self));
        let result = match route {
            Route::Http1(connection) => {
                let idle = (lane != Lane::Upgrade).then_some(&self.idle);
                Box::pin(connection.send(request, idle)).await
            }
            Route::Http2(permit) => {
                let result = permit.send(request).await;
                result.map(|response| {
                    response.map(|stream| Download::http2(stream, lane, permit, window))
                })
            }
        };
        unanswered.0 = None;
        result
    }

    /// Sends a read that may be repeated at will, over a kept connection if one is idle.
    ///
    /// There no ping can tell a slow server from a dead one. So after a ping's interval the read is
    /// also sent the usual way, and the first answer counts.
    pub(super) async fn read(
        &self,
        request: impl Fn() -> Result<Request<Payload>, Error>,
        certificate: Option<&Certificate>,
    ) -> Result<Response<Download>, Error> {
        let usual = || Box::pin(async { self.send(request()?, Lane::Request, certificate).await });
        let Some(connection) = self.kept.take(certificate) else {
            return usual().await;
        };
        let Timeouts {
            ping_interval,
            ping,
            ..
        } = self.timeouts;
        let mut first = pin!(async {
            let mut unanswered = Unanswered(Some(self));
            let result = self
                .kept
                .send(connection, request()?, ping_interval + ping)
                .await;
            unanswered.0 = None;
            Ok::<_, Error>(result?.map(Download::kept))
        });
        match timeout(ping_interval, first.as_mut()).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(_)) => return usual().await,
            Err(_) => self.doubt_all(),
        }
        match select(first, usual()).await {
            Either::Left((Err(_), second)) => second.await,
            Either::Left((result, _)) | Either::Right((result, _)) => result,
        }
    }

    /// Whatever silences one connection, such as a load balancer's failover, silences them all.
    fn doubt_all(&self) {
        self.idle.clear();
        self.kept.clear();
        for shared in [&self.requests, &self.watches] {
            for connection in lock(&shared.connections).iter() {
                connection.doubt();
            }
        }
    }

    fn shared(&self, lane: Lane) -> &LaneConnections {
        if lane == Lane::Watch {
            &self.watches
        } else {
            &self.requests
        }
    }

    /// Room on a connection that is already open.
    fn open(&self, need: Need<'_>) -> Option<Route> {
        if need.lane == Lane::Upgrade {
            return None;
        }
        let identity = need.certificate.map(Certificate::id);
        let mut connections = lock(&self.shared(need.lane).connections);
        connections.retain(|connection| connection.is_usable(identity));

        let fitting = connections
            .iter()
            .filter(|connection| connection.window == need.window);
        let trusted = fitting
            .clone()
            .filter(|connection| !connection.is_doubted());
        let own = trusted
            .clone()
            .filter(|connection| connection.bearer == need.bearer);
        // Another bearer's connection is shared only once no further one may be opened.
        let others = trusted.filter(|_| fitting.clone().count() >= MAX_SEPARATE);
        match own.chain(others).find_map(http2::Connection::reserve) {
            Some(permit) => Some(Route::Http2(permit)),
            None => self.idle.take(identity).map(Route::Http1),
        }
    }

    /// A healthy server answers a ping sooner than a handshake. Without this wait, each request
    /// that is cancelled could cost a new connection.
    async fn wait_for_ping(&self, need: Need<'_>) {
        let doubted = lock(&self.shared(need.lane).connections)
            .iter()
            .rfind(|connection| connection.is_doubted())
            .cloned();
        if let Some(connection) = doubted {
            timeout(BENEFIT_OF_DOUBT, connection.answered()).await.ok();
        }
    }

    async fn connect(&self, need: Need<'_>) -> Result<Route, Error> {
        if need.lane == Lane::Upgrade {
            return self.dial(need).await;
        }
        self.wait_for_ping(need).await;
        let asked = Instant::now();
        let mut last = self.shared(need.lane).last_dial.lock().await;
        if let Some(route) = self.open(need) {
            return Ok(route);
        }
        match &*last {
            LastDial::Failed(when, error) if *when > asked => Err(error.clone()),
            LastDial::Http1 => {
                drop(last);
                self.dial(need).await
            }
            _ => {
                let result = self.dial(need).await;
                *last = match &result {
                    Ok(Route::Http1(_)) => LastDial::Http1,
                    Ok(Route::Http2(_)) => LastDial::Http2,
                    Err(error) => LastDial::Failed(Instant::now(), error.clone()),
                };
                result
            }
        }
    }

    async fn dial(&self, need: Need<'_>) -> Result<Route, Error> {
        let protocols = if need.lane == Lane::Upgrade {
            Protocols::Http1
        } else {
            Protocols::Both
        };
        let stream = self.dialer.dial(protocols, need.certificate).await?;
        let identity = need.certificate.map(Certificate::id);
        if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
            return http1::Http1Connection::open(stream, identity)
                .await
                .map(Route::Http1);
        }
        let permit =
            http2::Connection::open(stream, need.window, identity, need.bearer, self.timeouts)
                .await?;
        lock(&self.shared(need.lane).connections).push(permit.connection());
        Ok(Route::Http2(permit))
    }
}
