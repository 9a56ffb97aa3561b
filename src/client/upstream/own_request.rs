//! The requests that putpatch makes by itself, as opposed to those that it relays.

use std::time::Duration;

use bytes::Bytes;
use hyper::header::RETRY_AFTER;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use tokio::time::{Instant, sleep_until};

use super::{Download, Error, Lane, Upstream, invalid_url};

/// As many as client-go makes.
const MAX_RETRIES: usize = 10;

/// A request whose body is at hand, so that it can be sent again.
pub(crate) struct OwnRequest<'a> {
    pub(crate) method: Method,
    pub(crate) path: &'a str,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    pub(crate) lane: Lane,
}

impl<'a> OwnRequest<'a> {
    pub(crate) fn get(path: &'a str, headers: HeaderMap, lane: Lane) -> Self {
        Self {
            method: Method::GET,
            path,
            headers,
            body: Bytes::new(),
            lane,
        }
    }

    fn head(&self) -> Result<Parts, Error> {
        let (mut head, ()) = Request::new(()).into_parts();
        head.uri = self.path.parse().map_err(invalid_url)?;
        head.method = self.method.clone();
        head.headers = self.headers.clone();
        Ok(head)
    }
}

impl Upstream {
    /// Sends a request, and waits out a busy server's 429s as long as that ends before `deadline`.
    /// The last 429 is returned like any other reply.
    pub(crate) async fn ask(
        &self,
        request: OwnRequest<'_>,
        deadline: Instant,
    ) -> Result<Response<Download>, Error> {
        let head = request.head()?;
        let mut retries = 0;
        loop {
            let response = self
                .send(&head, request.body.clone().into(), request.lane)
                .await?;
            match retry_time(&response) {
                Some(time) if time < deadline && retries < MAX_RETRIES => {
                    drop(response);
                    sleep_until(time).await;
                    retries += 1;
                }
                _ => return Ok(response),
            }
        }
    }
}

/// When to ask again, if this is a 429 that says so.
fn retry_time(response: &Response<Download>) -> Option<Instant> {
    if response.status() != StatusCode::TOO_MANY_REQUESTS {
        return None;
    }
    let seconds: u16 = response
        .headers()
        .get(RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    Some(Instant::now() + Duration::from_secs(seconds.into()))
}
