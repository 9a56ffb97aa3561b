//! One HTTP/2 connection to the upstream.
//!
//! This uses h2, which hyper is built on, because hyper's client hides the two facts that matter
//! here: the server's stream limit, and whether a failed request was processed.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use h2::client::SendRequest;
use h2::{Ping, PingPong, Reason, RecvStream, SendStream};
use http_body_util::BodyExt;
use hyper::body::Body;
use hyper::{Request, Response};
use tokio::sync::watch;
use tokio::time::timeout;

use super::dial::UpstreamStream;
use super::error::{Error, Fault};
use super::options::Timeouts;
use super::payload::Payload;
use super::windows::WIDEST;

const MAX_STREAMS: usize = 1000;

/// It covers every stream's window, so no number of unread streams can stall the others.
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
const _: () = assert!(MAX_STREAMS * WIDEST <= CONNECTION_WINDOW as usize);

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    /// The client certificate that it was opened with.
    identity: Option<u64>,
    streams: AtomicUsize,
    /// Stands for the `Authorization` of the request that it was opened for.
    pub(super) bearer: u64,
    /// Of each of its streams.
    pub(super) window: u32,
    /// Set from when a caller gives up until a ping is answered.
    doubted: watch::Sender<bool>,
    retired: AtomicBool,
    used: AtomicBool,
}

/// The right to one stream.
pub(super) struct StreamPermit(Arc<Connection>);

impl Drop for StreamPermit {
    fn drop(&mut self) {
        self.0.streams.fetch_sub(1, Relaxed);
    }
}

impl Connection {
    /// Returns the new connection's first stream.
    pub(super) async fn open(
        stream: UpstreamStream,
        window: u32,
        identity: Option<u64>,
        bearer: u64,
        timeouts: Timeouts,
    ) -> Result<StreamPermit, Error> {
        let handshake = h2::client::Builder::new()
            .initial_window_size(window)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(1 << 20)
            .max_frame_size(256 << 10)
            .max_send_buffer_size(64 << 10)
            // A caller that cancels many watches at once is no attack.
            .max_concurrent_reset_streams(MAX_STREAMS)
            .max_local_error_reset_streams(None)
            .enable_push(false)
            .handshake(stream);
        let (sender, mut driver) = handshake.await.map_err(handshake_failed)?;
        let mut pings = driver
            .ping_pong()
            .ok_or_else(|| handshake_failed("no pings"))?;
        // The server's settings come before its answer to a ping, so after one the stream limit is
        // known.
        let pong = timeout(timeouts.connect, pings.ping(Ping::opaque()));
        let is_open = tokio::select! {
            pong = pong => pong.map_err(|_| handshake_failed("timed out"))?.is_ok(),
            _ = &mut driver => false,
        };
        // A server that is shedding connections may send GOAWAY at once.
        if !is_open {
            return Err(Error::new(
                Fault::Unprocessed,
                "the server closed a new connection",
            ));
        }
        let doubted = watch::Sender::new(false);
        let connection = Arc::new(Self {
            sender,
            identity,
            bearer,
            window,
            doubted: doubted.clone(),
            streams: 1.into(),
            retired: false.into(),
            used: true.into(),
        });
        let weak = Arc::downgrade(&connection);
        tokio::spawn(async move {
            // In a task of its own, so that traffic does not wake the timer.
            let mut watchdog = tokio::spawn(keep_alive(pings, weak.clone(), doubted, timeouts));
            tokio::select! {
                biased;
                _ = driver => watchdog.abort(),
                _ = &mut watchdog => {}
            }
            if let Some(connection) = weak.upgrade() {
                connection.retired.store(true, Relaxed);
            }
        });
        Ok(StreamPermit(connection))
    }

    pub(super) fn is_usable(&self, identity: Option<u64>) -> bool {
        self.identity == identity && !self.retired.load(Relaxed)
    }

    /// Sends a ping now.
    pub(super) fn doubt(&self) {
        self.doubted.send_replace(true);
    }

    pub(super) fn is_doubted(&self) -> bool {
        *self.doubted.borrow()
    }

    pub(super) async fn answered(&self) {
        self.doubted
            .subscribe()
            .wait_for(|doubted| !doubted)
            .await
            .ok();
    }

    /// Called under the pool's lock.
    pub(super) fn reserve(self: &Arc<Self>) -> Option<StreamPermit> {
        (self.streams.load(Relaxed) < self.sender.current_max_send_streams().min(MAX_STREAMS)).then(
            || {
                self.streams.fetch_add(1, Relaxed);
                self.used.store(true, Relaxed);
                StreamPermit(Arc::clone(self))
            },
        )
    }
}

fn handshake_failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Fault::Connect, format!("HTTP/2 handshake: {cause}"))
}

/// Pings the server. Ends when that has gone silent, or when the connection has been idle for three intervals.
async fn keep_alive(
    mut pings: PingPong,
    connection: Weak<Connection>,
    doubted: watch::Sender<bool>,
    timeouts: Timeouts,
) {
    let mut idle = 0;
    let mut doubts = doubted.subscribe();
    loop {
        let doubt = doubts.wait_for(|doubted| *doubted);
        let is_routine = timeout(timeouts.ping_interval, doubt).await.is_err();
        if is_routine && let Some(connection) = connection.upgrade() {
            idle = if connection.used.swap(false, Relaxed) || connection.streams.load(Relaxed) > 0 {
                0
            } else {
                idle + 1
            };
            // It is retired one round before it is closed, in case a request is just taking it.
            if idle >= 3 && connection.retired.swap(true, Relaxed) {
                return;
            }
        }
        match timeout(timeouts.ping, pings.ping(Ping::opaque())).await {
            Ok(Ok(_)) => {
                doubted.send_replace(false);
            }
            Ok(Err(_)) => return,
            Err(_) => {
                return tracing::warn!(
                    "the upstream did not answer a ping; closing the connection"
                );
            }
        }
    }
}

impl StreamPermit {
    pub(super) fn connection(&self) -> Arc<Connection> {
        Arc::clone(&self.0)
    }

    pub(super) async fn send(
        &self,
        request: Request<Payload>,
    ) -> Result<Response<RecvStream>, Error> {
        let (head, body) = request.into_parts();
        let sent = self
            .0
            .sender
            .clone()
            .send_request(Request::from_parts(head, ()), body.is_end_stream());
        let (response, mut stream) =
            sent.map_err(|error| self.failed(Fault::Unprocessed, &error))?;
        if body.unread.is_some() {
            // The server may reply before it has read the body.
            tokio::spawn(upload(body, stream));
        } else if !body.read.is_empty() {
            // A failure here is the response's too.
            stream.send_data(body.read, true).ok();
        }
        response
            .await
            .map_err(|error| self.failed(fault_of(&error), &error))
    }

    fn failed(&self, fault: Fault, error: &h2::Error) -> Error {
        if !error.is_reset() || fault == Fault::Unprocessed {
            self.0.retired.store(true, Relaxed);
        }
        Error::from_chain(fault, error)
    }
}

/// Whether the server may have acted on a request: RFC 9113, 8.7. h2 gives a GOAWAY error only to
/// streams above the last one that the server processes.
fn fault_of(error: &h2::Error) -> Fault {
    let is_graceful = error.is_go_away() && error.reason() == Some(Reason::NO_ERROR);
    let is_refused = error.is_reset() && error.reason() == Some(Reason::REFUSED_STREAM);
    if error.is_remote() && (is_graceful || is_refused) {
        Fault::Unprocessed
    } else {
        Fault::Exchange
    }
}

/// Copies a body as fast as the server takes it. One that breaks off is cancelled, so that it never
/// looks complete.
async fn upload(mut body: Payload, mut stream: SendStream<Bytes>) {
    let copy = async {
        loop {
            let frame = tokio::select! {
                frame = body.frame() => frame.transpose().ok()?,
                _ = poll_fn(|cx| stream.poll_reset(cx)) => return None,
            };
            let mut data = match frame.map(|frame| frame.into_data()) {
                Some(Ok(data)) => data,
                Some(Err(trailers)) => {
                    return stream.send_trailers(trailers.into_trailers().ok()?).ok();
                }
                None => return stream.send_data(Bytes::new(), true).ok(),
            };
            while !data.is_empty() {
                stream.reserve_capacity(data.len());
                while stream.capacity() == 0 {
                    poll_fn(|cx| stream.poll_capacity(cx)).await?.ok()?;
                }
                stream
                    .send_data(data.split_to(stream.capacity().min(data.len())), false)
                    .ok()?;
            }
        }
    };
    if copy.await.is_none() {
        stream.send_reset(Reason::CANCEL);
    }
}
