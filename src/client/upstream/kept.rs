//! A few HTTP/1.1 connections that are kept for reads, which the apiserver answers sooner there.
//!
//! They are only a short cut. No read waits for one to be opened, and one that fails on them is sent
//! again over HTTP/2. Each is driven by the request that has it, so a reply that arrives in one piece
//! leaves in one.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::{Request, Response};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Sleep, sleep};

use super::dial::Dialer;
use super::error::{Error, Fault};
use super::http1::{self, Http1Driver, IDLE_TIMEOUT};
use super::payload::Payload;
use super::tls::Protocols;
use crate::budgets::KEPT_CONNECTIONS;
use crate::client::upstream_config::Certificate;
use crate::sync::lock;

/// A connection is worth its handshake once so many reads have found none within [`SECOND`].
const FREQUENT: u32 = 4;
const SECOND: Duration = Duration::from_secs(1);

pub(super) struct KeptPool {
    dialer: Arc<Dialer>,
    /// One for each connection that is idle, in use or being opened.
    places: Arc<Semaphore>,
    #[allow(
        clippy::vec_box,
        reason = "each moves into a reply's body, which has to stay small"
    )]
    idle: Mutex<Vec<Box<KeptConnection>>>,
    /// When the count began, and the reads that have found no connection since.
    misses: Mutex<(Instant, u32)>,
}

pub(super) struct KeptConnection {
    sender: SendRequest<Payload>,
    /// `None` once the connection has ended.
    driver: Option<Http1Driver>,
    /// The client certificate that it was opened with.
    identity: Option<u64>,
    idle_since: Instant,
    _place: OwnedSemaphorePermit,
}

/// A reply's body. Its connection goes back to the pool if it has been read whole.
pub(super) struct KeptBody {
    body: Incoming,
    /// Taken only when this is dropped.
    connection: Option<Box<KeptConnection>>,
    pool: Arc<KeptPool>,
    /// HTTP/1.1 has no pings, so a server that sends nothing for so long is taken for dead.
    patience: Duration,
    silence: Option<Pin<Box<Sleep>>>,
}

impl KeptPool {
    pub(super) fn new(dialer: Arc<Dialer>) -> Self {
        Self {
            dialer,
            places: Arc::new(Semaphore::new(KEPT_CONNECTIONS)),
            idle: Mutex::default(),
            misses: Mutex::new((Instant::now(), 0)),
        }
    }

    /// An idle connection. Without one, this may open one for later reads, but at most one a second.
    pub(super) fn take(
        self: &Arc<Self>,
        certificate: Option<&Certificate>,
    ) -> Option<Box<KeptConnection>> {
        let identity = certificate.map(Certificate::id);
        let now = Instant::now();
        let mut idle = lock(&self.idle);
        idle.retain(|kept| kept.identity == identity && now - kept.idle_since < IDLE_TIMEOUT);
        if let Some(connection) = idle.pop() {
            return Some(connection);
        }
        let (since, misses) = &mut *lock(&self.misses);
        if now - *since > SECOND {
            (*since, *misses) = (now, 0);
        }
        *misses += 1;
        if *misses == FREQUENT
            && let Ok(place) = Arc::clone(&self.places).try_acquire_owned()
        {
            tokio::spawn(Arc::clone(self).open(certificate.cloned(), place));
        }
        None
    }

    pub(super) fn clear(&self) {
        lock(&self.idle).clear();
    }

    async fn open(
        self: Arc<Self>,
        certificate: Option<Certificate>,
        place: OwnedSemaphorePermit,
    ) -> Result<(), Error> {
        let stream = self
            .dialer
            .dial(Protocols::KeptHttp1, certificate.as_ref())
            .await?;
        // hyper has room for 100 headers without allocating. A reply with more is read again over HTTP/2.
        let (sender, driver) = http1::handshake(&mut Builder::new(), stream).await?;
        self.put_back(Box::new(KeptConnection {
            sender,
            driver: Some(driver),
            identity: certificate.as_ref().map(Certificate::id),
            idle_since: Instant::now(),
            _place: place,
        }));
        Ok(())
    }

    /// Closes a connection that cannot take another request.
    fn put_back(&self, mut connection: Box<KeptConnection>) {
        connection.drive(&mut Context::from_waker(Waker::noop()));
        if connection.sender.is_ready() {
            connection.idle_since = Instant::now();
            lock(&self.idle).push(connection);
        }
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        mut connection: Box<KeptConnection>,
        request: Request<Payload>,
        patience: Duration,
    ) -> Result<Response<KeptBody>, Error> {
        let mut reply = pin!(
            connection
                .sender
                .send_request(http1::in_origin_form(request))
        );
        let reply = poll_fn(|cx| {
            connection.drive(cx);
            reply.as_mut().poll(cx)
        });
        let response = reply
            .await
            .map_err(|error| Error::from_chain(Fault::Exchange, &error))?;
        Ok(response.map(|body| KeptBody {
            body,
            connection: Some(connection),
            pool: Arc::clone(self),
            patience,
            silence: None,
        }))
    }
}

impl KeptConnection {
    /// Writes and reads what it can. A failure reaches the reply, or its body.
    fn drive(&mut self, cx: &mut Context<'_>) {
        self.driver
            .take_if(|driver| driver.poll_unpin(cx).is_ready());
    }
}

impl KeptBody {
    pub(super) fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if let Some(connection) = &mut self.connection {
            connection.drive(cx);
        }
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.silence = None;
            return Poll::Ready(frame).map_err(|error| Error::from_chain(Fault::Body, &error));
        }
        let silence = self
            .silence
            .get_or_insert_with(|| Box::pin(sleep(self.patience)));
        ready!(silence.poll_unpin(cx));
        self.pool.clear();
        Poll::Ready(Some(Err(Error::new(
            Fault::Body,
            "the upstream went silent within a reply",
        ))))
    }

    pub(super) fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

impl Drop for KeptBody {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool.put_back(connection);
        }
    }
}
