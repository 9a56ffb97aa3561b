//! Every response that putpatch makes itself. Each is a Kubernetes `Status`, so that clients can
//! read it.

use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::{Response, StatusCode};
use serde_json::json;

use super::{Proxy, Reply};
use crate::client::upstream::{self, Fault};
use crate::kube::api::JSON;
use crate::sidecar::telemetry::Verb;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("this request lacks the token from putpatch's kubeconfig")]
    Unauthorized,
    #[error("only requests for a path on the apiserver are relayed")]
    NotAPath,
    #[error("the request's body broke off")]
    BrokenBody,
    #[error(
        "too many reads and watches are open; --max-reads allows {0}, counting their connections too"
    )]
    TooManyReads(usize),
    #[error(
        "too many writes are waiting for their turn; --max-reads sets the room that they share with open reads"
    )]
    TooManyWrites,
    #[error(transparent)]
    Upstream(#[from] upstream::Error),
}

impl Refusal {
    pub(super) fn into_response(self, proxy: &Proxy, verb: Verb) -> Response<Reply> {
        let is_worth_repeating = self.is_worth_repeating(verb);
        let (code, reason, message) = match &self {
            Self::Unauthorized => {
                proxy.telemetry.lacks_token();
                (
                    StatusCode::UNAUTHORIZED,
                    "Unauthorized",
                    format!("putpatch: {self}"),
                )
            }
            Self::NotAPath | Self::BrokenBody => (
                StatusCode::BAD_REQUEST,
                "BadRequest",
                format!("putpatch: {self}"),
            ),
            Self::TooManyReads(_) | Self::TooManyWrites => {
                proxy.telemetry.too_many_requests(&self);
                (
                    StatusCode::TOO_MANY_REQUESTS,
                    "TooManyRequests",
                    format!("putpatch: {self}"),
                )
            }
            Self::Upstream(error) => {
                proxy.telemetry.upstream_error(error);
                let server = proxy.upstream.server();
                let message = format!("putpatch: no reply from {server}: {error}");
                // An informer keeps its place only after a refused connection or a 429. After any
                // other error it lists everything again: see `isWatchErrorRetriable` in
                // <https://github.com/kubernetes/client-go/blob/v0.34.3/tools/cache/reflector.go>.
                if verb == Verb::Watch && is_worth_repeating {
                    (StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message)
                } else {
                    (StatusCode::BAD_GATEWAY, "ServiceUnavailable", message)
                }
            }
        };
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {},
            "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message,
        });
        let body = format!("{status}\n");
        let length = body.len();
        let mut response = Response::new(Reply::local(body.into()));
        *response.status_mut() = code;
        response.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static(JSON)),
            (CONTENT_LENGTH, length.into()),
        ]);
        if is_worth_repeating {
            response
                .headers_mut()
                .insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        // An idle HTTP/1.1 connection would keep the memory that this is to save.
        if self.is_for_lack_of_room() {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn is_for_lack_of_room(&self) -> bool {
        matches!(self, Self::TooManyReads(_) | Self::TooManyWrites)
    }

    /// client-go repeats any request that gets a `Retry-After`, so only one that had no effect may:
    /// see `checkWait` in
    /// <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/with_retry.go>.
    fn is_worth_repeating(&self, verb: Verb) -> bool {
        let Self::Upstream(error) = self else {
            return self.is_for_lack_of_room();
        };
        match error.fault {
            Fault::Connect | Fault::Tls | Fault::Unprocessed => true,
            Fault::Exchange | Fault::Body => matches!(verb, Verb::Get | Verb::Watch),
            Fault::Credentials => false,
        }
    }
}
