//! Who is asking, as far as a request's headers say.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::HeaderMap;
use hyper::header::{ACCEPT, AUTHORIZATION, HeaderName, HeaderValue, USER_AGENT};
use serde::Deserialize;

/// Stands for a caller's credentials without holding them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Identity(u64);

/// Stands for one program and the user that it acts as. Unlike an [`Identity`], it stays the same
/// when a token is rotated, so it ties a write to a watch that was opened long before.
///
/// It grants nothing: a token's subject is read without checking its signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Principal(u64);

static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    headers: &'a HeaderMap,
    pub(crate) identity: Identity,
}

impl<'a> Caller<'a> {
    pub(crate) fn of(headers: &'a HeaderMap) -> Self {
        let hashes = headers
            .iter()
            .filter(|(name, _)| !is_about_one_exchange(name) && !is_trace_context(name))
            .map(|header| KEY.hash_one(header));
        Self {
            headers,
            identity: Identity(hashes.fold(0, u64::wrapping_add)),
        }
    }

    /// The headers for a request of putpatch's own.
    pub(crate) fn headers(self, accept: &'static str) -> HeaderMap {
        let kept = self
            .headers
            .iter()
            .filter(|(name, _)| !is_about_one_exchange(name));
        kept.map(|(name, value)| (name.clone(), value.clone()))
            .chain([(ACCEPT, HeaderValue::from_static(accept))])
            .collect()
    }
}

/// A request's `User-Agent`. It is empty if there is none.
pub(crate) fn user_agent(headers: &HeaderMap) -> Cow<'_, str> {
    String::from_utf8_lossy(headers.get(USER_AGENT).map_or(b"", HeaderValue::as_bytes))
}

impl Principal {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let mut sum = 0u64;
        for (name, value) in headers {
            if name != USER_AGENT
                && name != AUTHORIZATION
                && !name.as_str().starts_with("impersonate-")
            {
                continue;
            }
            let hash = if name == USER_AGENT {
                // A program's informers may add a suffix: `AddUserAgent` in
                // <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go>.
                KEY.hash_one(value.as_bytes().split(|byte| *byte == b'/').next())
            } else if name == AUTHORIZATION
                && let Some(subject) = TokenSubject::of(value)
            {
                KEY.hash_one(subject)
            } else {
                KEY.hash_one((name, value))
            };
            sum = sum.wrapping_add(hash);
        }
        Self(sum)
    }
}

/// Whom a JSON Web Token, such as a service account's, is for: RFC 7519, 4.1.
#[derive(Hash, Deserialize)]
struct TokenSubject {
    iss: String,
    sub: String,
}

impl TokenSubject {
    fn of(authorization: &HeaderValue) -> Option<Self> {
        let claims = authorization.to_str().ok()?.split('.').nth(1)?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
    }
}

/// Every other header may say who is asking, since a gateway in front of the apiserver can
/// authenticate by any.
fn is_about_one_exchange(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "accept"
            | "accept-encoding"
            | "audit-id"
            | "content-digest"
            | "content-encoding"
            | "content-length"
            | "content-md5"
            | "content-type"
            | "expect"
            | "if-match"
            | "if-modified-since"
            | "if-none-match"
            | "if-range"
            | "if-unmodified-since"
            | "range"
    )
}

/// These differ in every request of a caller that is traced. One that is missing here costs only
/// lookups. See <https://opentelemetry.io/docs/specs/otel/context/api-propagators/#propagators-distribution>.
fn is_trace_context(name: &HeaderName) -> bool {
    let prefixes = [
        "x-b3-",
        "x-datadog-",
        "ot-tracer-",
        "ot-baggage-",
        "uberctx-",
    ];
    let names = [
        "b3",
        "baggage",
        "sentry-trace",
        "traceparent",
        "tracestate",
        "uber-trace-id",
        "x-amzn-trace-id",
        "x-cloud-trace-context",
        "x-request-id",
    ];
    names.contains(&name.as_str())
        || prefixes
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn principal(subject: &str, expiry: u32, agent: &str) -> Principal {
        let claims = format!(r#"{{"iss":"cluster","sub":"{subject}","exp":{expiry}}}"#);
        let token = format!(
            "Bearer header.{}.signature",
            BASE64_URL_SAFE_NO_PAD.encode(claims)
        );
        let mut headers = HeaderMap::new();
        headers.insert(AUTHORIZATION, token.parse().unwrap());
        headers.insert(USER_AGENT, agent.parse().unwrap());
        Principal::of(&headers)
    }

    #[test]
    fn a_principal_outlives_its_token() {
        let first = principal("a", 1, "manager/v1");
        assert_eq!(first, principal("a", 2, "manager/v1/informers"));
        assert_ne!(first, principal("b", 1, "manager/v1"));
        assert_ne!(first, principal("a", 1, "kubectl/v1"));
    }

    #[test]
    fn any_header_tells_callers_apart_but_those_of_one_exchange() {
        let anonymous = Caller::of(&HeaderMap::new()).identity;
        let cases = [
            ("authorization", true),
            ("x-gateway-key", true),
            ("content-owner", true),
            ("content-type", false),
            ("accept", false),
            ("traceparent", false),
            ("x-b3-traceid", false),
            ("baggage", false),
        ];
        for (name, identifies) in cases {
            let mut headers = HeaderMap::new();
            headers.insert(name, HeaderValue::from_static("x"));
            assert_eq!(
                Caller::of(&headers).identity != anonymous,
                identifies,
                "{name}"
            );
        }
    }
}
