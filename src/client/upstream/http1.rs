//! HTTP/1.1 connections: for upgrades, and for an upstream behind a load balancer that speaks
//! nothing else.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use super::dial::UpstreamStream;
use super::download::Download;
use super::error::{Error, Fault};
use super::payload::Payload;
use crate::sync::lock;

/// For a reply's headers, and for what is read ahead of its body.
const MAX_BUFFER: usize = 64 << 10;
const MAX_HEADERS: usize = 1000;
const MAX_IDLE: usize = 32;
/// Below the idle timeouts of load balancers, since a request that meets their close cannot safely
/// be repeated.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// What has to be polled for a connection to make progress.
pub(super) type Http1Driver = Connection<TokioIo<UpstreamStream>, Payload>;

pub(super) struct Http1Connection {
    sender: SendRequest<Payload>,
    identity: Option<u64>,
    idle_since: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Idle(Mutex<Vec<Http1Connection>>);

impl Idle {
    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
    pub(super) fn take(&self, identity: Option<u64>) -> Option<Http1Connection> {
        let mut idle = lock(&self.0);
        idle.retain(|connection| {
            let is_fresh = connection
                .idle_since
                .is_some_and(|since| since.elapsed() < IDLE_TIMEOUT);
            connection.identity == identity && connection.sender.is_ready() && is_fresh
        });
        idle.pop()
    }
}

impl Http1Connection {
    pub(super) async fn open(stream: UpstreamStream, identity: Option<u64>) -> Result<Self, Error> {
        let (sender, driver) = handshake(Builder::new().max_headers(MAX_HEADERS), stream).await?;
        tokio::spawn(driver.with_upgrades());
        Ok(Self {
            sender,
            identity,
            idle_since: None,
        })
    }

    /// The connection goes back to `idle` once the reply has been read.
    pub(super) async fn send(
        mut self,
        request: Request<Payload>,
        idle: Option<&Arc<Idle>>,
    ) -> Result<Response<Download>, Error> {
        // A read that met the server closing an idle connection can be repeated. A write cannot.
        let harmless = self.idle_since.is_some() && request.method().is_safe();
        let response = self
            .sender
            .try_send_request(in_origin_form(request))
            .await
            .map_err(|mut error| {
                let fault = if harmless || error.take_message().is_some() {
                    Fault::Unprocessed
                } else {
                    Fault::Exchange
                };
                Error::from_chain(fault, &error.into_error())
            })?;
        if let Some(idle) = idle.map(Arc::clone) {
            tokio::spawn(async move {
                if self.sender.ready().await.is_ok() && lock(&idle.0).len() < MAX_IDLE {
                    lock(&idle.0).push(Self {
                        idle_since: Some(Instant::now()),
                        ..self
                    });
                }
            });
        }
        Ok(response.map(Download::http1))
    }
}

pub(super) async fn handshake(
    builder: &mut Builder,
    stream: UpstreamStream,
) -> Result<(SendRequest<Payload>, Http1Driver), Error> {
    builder
        .max_buf_size(MAX_BUFFER)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(|error| Error::from_chain(Fault::Connect, &error))
}

/// HTTP/1.1 has the host in a header, and only the path in the request line: RFC 9112, 3.2.1.
pub(super) fn in_origin_form(mut request: Request<Payload>) -> Request<Payload> {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    if let Some(authority) = uri.authority
        && let Ok(host) = HeaderValue::from_str(authority.as_str())
    {
        request.headers_mut().insert(HOST, host);
    }
    *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
    request
}
