//! HTTP/1.1 connections: for upgrades, and for an upstream behind a load balancer that speaks
//! nothing else.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::client::conn::http1::{Builder, SendRequest};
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
const MAX_IDLE: usize = 32;
/// Below the idle timeouts of load balancers, since a request that meets their close cannot safely
/// be repeated.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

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
        let handshake = Builder::new()
            .max_headers(1000)
            .max_buf_size(MAX_BUFFER)
            .handshake(TokioIo::new(stream))
            .await;
        let (sender, driver) =
            handshake.map_err(|error| Error::from_chain(Fault::Connect, &error))?;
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
        mut request: Request<Payload>,
        idle: Option<&Arc<Idle>>,
    ) -> Result<Response<Download>, Error> {
        let uri = std::mem::take(request.uri_mut());
        let host = uri
            .authority()
            .and_then(|authority| HeaderValue::from_str(authority.as_str()).ok());
        request.headers_mut().extend(host.map(|host| (HOST, host)));
        *request.uri_mut() = uri
            .into_parts()
            .path_and_query
            .map(Into::into)
            .unwrap_or_default();
        // A read that met the server closing an idle connection can be repeated. A write cannot.
        let harmless = self.idle_since.is_some() && request.method().is_safe();
        let response = self
            .sender
            .try_send_request(request)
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
