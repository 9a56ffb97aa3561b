//! Headers that belong to one connection (RFC 9110, 7.6.1), and so end at a proxy.

use hyper::HeaderMap;
use hyper::header::{CONNECTION, HeaderName, HeaderValue, UPGRADE};

fn is_hop_by_hop(name: &HeaderName) -> bool {
    // `Host` names this proxy. The upstream's own is added when the request is sent.
    matches!(
        name.as_str(),
        "connection"
            | "host"
            | "http2-settings"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

fn connection_options(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim)
}

pub(super) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let mut names: Vec<_> = headers
        .keys()
        .filter(|name| is_hop_by_hop(name))
        .cloned()
        .collect();
    if !names.is_empty() {
        names.extend(connection_options(headers).filter_map(|name| name.parse().ok()));
    }
    for name in names {
        headers.remove(name);
    }
}

/// The protocols that a message asks or agrees to switch to.
pub(super) fn upgrade(headers: &HeaderMap) -> Option<Vec<HeaderValue>> {
    let protocols: Vec<_> = headers
        .get_all(UPGRADE)
        .iter()
        .filter(|protocol| *protocol != "h2c")
        .cloned()
        .collect();
    (!protocols.is_empty()
        && connection_options(headers).any(|option| option.eq_ignore_ascii_case("upgrade")))
    .then_some(protocols)
}

pub(super) fn set_upgrade(headers: &mut HeaderMap, protocols: Vec<HeaderValue>) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.extend(protocols.into_iter().map(|protocol| (UPGRADE, protocol)));
}
