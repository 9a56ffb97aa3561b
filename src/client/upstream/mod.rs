//! How the apiserver is reached: connections, and when a request is sent again.
//!
//! An [`Upstream`] needs only a config, so a one-off command can use one without the proxy.
//!
//! `pool` chooses a connection. Most are HTTP/2, whose pings find a dead upstream, and whose GOAWAY says
//! which writes are safe to repeat. Watches never share one with other requests. Frequent reads take the
//! short cut of `kept`. An upgrade gets an HTTP/1.1 connection of its own, and so does every request if the
//! upstream has no HTTP/2.

mod backlog;
mod dial;
mod download;
mod error;
mod http1;
mod http2;
mod kept;
mod options;
mod own_request;
mod payload;
mod pool;
mod read_ahead;
mod tls;
mod windows;

use std::sync::Arc;
use std::time::Instant;

use hyper::body::Body;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode, Uri};

use crate::client::upstream_config::{Credentials, Issued, UpstreamConfig};
use crate::kube::api::{self, Target};
pub(crate) use download::Download;
use error::SetupError;
pub(crate) use error::{Error, Fault, UnusableConfig};
pub(crate) use options::{Lane, Timeouts};
pub(crate) use own_request::OwnRequest;
pub(crate) use payload::Payload;
use pool::Pool;

/// How often a request that the server turned away unread is sent again.
const MAX_RESENDS: u32 = 3;

pub(crate) struct Upstream {
    server: Uri,
    credentials: Option<Arc<Credentials>>,
    pool: Pool,
}

impl Upstream {
    pub(crate) fn new(config: &UpstreamConfig, timeouts: Timeouts) -> Result<Self, UnusableConfig> {
        Self::set_up(config, timeouts).map_err(|source| UnusableConfig {
            origin: config.origin.clone(),
            source,
        })
    }

    fn set_up(config: &UpstreamConfig, timeouts: Timeouts) -> Result<Self, SetupError> {
        let credentials = match &config.user {
            Some(user) => Some(Credentials::new(user.clone(), timeouts.exec)?),
            None => None,
        };
        let dialer = dial::Dialer::new(config, timeouts.connect)?;
        Ok(Self {
            server: config.server.clone(),
            credentials,
            pool: Pool::new(dialer, timeouts),
        })
    }

    pub(crate) fn server(&self) -> &Uri {
        &self.server
    }

    /// The credentials that putpatch itself holds, if any. An exec plugin runs here when it has to.
    pub(crate) async fn log_in(&self) -> Result<Option<Arc<Issued>>, Error> {
        let Some(credentials) = &self.credentials else {
            return Ok(None);
        };
        match credentials.current().await {
            Ok(issued) => Ok(Some(issued)),
            Err(error) => Err(Error::new(Fault::Credentials, error)),
        }
    }

    /// Sends a request whose URI is a path and query. It is sent again only if the server certainly
    /// did not act on it, and its body is still at hand.
    pub(crate) async fn send(
        &self,
        head: &Parts,
        mut body: Payload,
        lane: Lane,
    ) -> Result<Response<Download>, Error> {
        let mut resends = 0;
        let mut has_renewed = false;
        loop {
            let started = Instant::now();
            let spare_body = body.try_clone();
            let issued = self.log_in().await?;
            let certificate = issued
                .as_ref()
                .and_then(|issued| issued.certificate.as_ref());
            let request = |body| self.request(head, body, issued.as_deref());
            let result = if lane == Lane::Request && body.is_end_stream() && reads_one_object(head)
            {
                Box::pin(self.pool.read(|| request(Payload::default()), certificate)).await
            } else {
                self.pool.send(request(body)?, lane, certificate).await
            };

            let is_worth_repeating = match &result {
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED && !has_renewed => {
                    has_renewed = true;
                    self.renew(issued.as_ref()).await
                }
                Err(error) if error.fault == Fault::Unprocessed => {
                    resends += 1;
                    resends <= MAX_RESENDS
                }
                _ => false,
            };
            match spare_body {
                Some(spare_body) if is_worth_repeating => body = spare_body,
                _ => {
                    let mut response = result?;
                    response.body_mut().waited = started.elapsed();
                    return Ok(response);
                }
            }
        }
    }

    /// After a 401. Says whether putpatch now has other credentials to try.
    async fn renew(&self, refused: Option<&Arc<Issued>>) -> bool {
        match self.credentials.as_ref().zip(refused) {
            Some((credentials, refused)) => credentials.renew(refused).await,
            None => false,
        }
    }

    fn request(
        &self,
        head: &Parts,
        body: Payload,
        issued: Option<&Issued>,
    ) -> Result<Request<Payload>, Error> {
        let mut request = Request::new(body);
        *request.method_mut() = head.method.clone();
        *request.uri_mut() = self.url(&head.uri)?;
        *request.headers_mut() = head.headers.clone();
        if let Some((credentials, issued)) = self.credentials.as_ref().zip(issued) {
            credentials.sign(issued, request.headers_mut());
        }
        Ok(request)
    }

    /// Only the path and query are the caller's: nothing in a request can choose another host.
    fn url(&self, asked: &Uri) -> Result<Uri, Error> {
        let prefix = self.server.path().trim_end_matches('/');
        let mut parts = self.server.clone().into_parts();
        parts.path_and_query = match asked.path_and_query() {
            Some(path) if !prefix.is_empty() => {
                Some(format!("{prefix}{path}").try_into().map_err(invalid_url)?)
            }
            path => path.cloned(),
        };
        Uri::from_parts(parts).map_err(invalid_url)
    }
}

/// Whether a request only reads one object as it is now, which any apiserver answers alike.
///
/// A list gains nothing on a kept connection, and is costly to repeat. A GET of a pod's `proxy` may do
/// anything. One with a `resourceVersion` is served from a cache, which may lag in another apiserver.
fn reads_one_object(head: &Parts) -> bool {
    let query = head.uri.query().unwrap_or_default();
    head.method == Method::GET
        && api::parameter(query, "resourceVersion").is_none()
        && Target::parse(head.uri.path()).is_some_and(|target| {
            !target.name.is_empty() && matches!(&*target.subresource, "" | "status")
        })
}

fn invalid_url(error: impl std::error::Error) -> Error {
    Error::new(Fault::Unprocessed, format!("cannot form the URL: {error}"))
}
