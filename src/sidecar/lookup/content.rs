//! What a message's headers say about its body.

use hyper::HeaderMap;
use hyper::body::Body;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};

use crate::kube::api::Encoding;

/// The encoding of a body that is a plain, uncompressed object.
pub(crate) fn encoding(headers: &HeaderMap) -> Option<Encoding> {
    if is_compressed(headers) {
        return None;
    }
    match headers.get(CONTENT_TYPE) {
        Some(content_type) => Encoding::of(content_type.to_str().ok()?),
        None => Encoding::of(""),
    }
}

/// The encoding of an uncompressed watch.
pub(crate) fn stream_encoding(headers: &HeaderMap) -> Option<Encoding> {
    media_encoding(headers).filter(|_| !is_compressed(headers))
}

/// The encoding of any body, whatever its compression and its parameters, such as `stream=watch`.
pub(crate) fn media_encoding(headers: &HeaderMap) -> Option<Encoding> {
    let content_type = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    Encoding::of(content_type.split(';').next()?)
}

pub(crate) fn is_compressed(headers: &HeaderMap) -> bool {
    headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .any(|value| value != "identity")
}

/// A body's announced length.
pub(crate) fn length(headers: &HeaderMap, body: &impl Body) -> Option<usize> {
    let announced = headers
        .get(CONTENT_LENGTH)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    announced.or_else(|| usize::try_from(body.size_hint().exact()?).ok())
}
