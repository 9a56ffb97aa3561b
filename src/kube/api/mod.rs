//! The Kubernetes API's conventions for URLs, queries and media types.

mod query;
mod target;
#[cfg(test)]
mod tests;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use query::{
    Query, follows, is_set, is_watch, is_watch_list, parameter, patience, timeout, without_force,
};
pub use target::{Resource, Target, is_lease};

pub const JSON: &str = "application/json";
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

/// The largest body that the server takes: `MaxRequestBodyBytes` in
/// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/server/config.go>.
pub const MAX_BODY: usize = 3 << 20;

/// The encodings that putpatch can compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// Reads a `Content-Type`. The server takes an empty one for JSON.
    pub fn of(content_type: &str) -> Option<Self> {
        let mut parts = content_type.split(';').map(str::trim);
        let media = parts.next()?;
        // Other parameters, such as `as=Table` and `stream=watch`, make the body something other
        // than an object.
        let plain = parts.all(|part| {
            ["charset=utf-8", "charset=\"utf-8\""]
                .iter()
                .any(|utf8| part.eq_ignore_ascii_case(utf8))
        });
        if plain && (content_type.is_empty() || media.eq_ignore_ascii_case(JSON)) {
            return Some(Self::Json);
        }
        (plain && media.eq_ignore_ascii_case(PROTOBUF)).then_some(Self::Protobuf)
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => JSON,
            Self::Protobuf => PROTOBUF,
        }
    }
}

/// The name under which the server records a write's fields: `managerOrUserAgent` in
/// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/create.go>.
pub fn field_manager(query: &Query, user_agent: &str) -> String {
    if !query.field_manager.is_empty() {
        return query.field_manager.clone();
    }
    let mut name: String = user_agent
        .split('/')
        .next()
        .unwrap_or_default()
        .chars()
        .filter(|c| !c.is_control())
        .collect();
    name.truncate(name.floor_char_boundary(128));
    if name.is_empty() {
        "unknown".to_owned()
    } else {
        name
    }
}

/// Undoes percent-encoding. `None` for a `%` without two hex digits, which Go refuses.
fn decode(text: &str) -> Option<String> {
    let decoded: Vec<u8> = percent_decode_str(text).collect();
    // Each escape is three bytes for one, and the crate passes a broken one through.
    if decoded.len() + 2 * text.matches('%').count() != text.len() {
        return None;
    }
    String::from_utf8(decoded).ok()
}

/// Percent-encodes all but the unreserved characters of RFC 3986.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
