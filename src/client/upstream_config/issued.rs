//! What requests are sent with, until it expires or is refused.

use std::time::SystemTime;

use hyper::header::HeaderValue;

use super::certificate::Certificate;
use super::error::BadToken;

#[derive(Clone)]
pub(crate) struct Issued {
    pub(super) authorization: Option<HeaderValue>,
    pub(crate) certificate: Option<Certificate>,
    pub(super) expires: Option<SystemTime>,
}

impl Issued {
    pub(super) fn is_valid(&self) -> bool {
        self.expires
            .is_none_or(|expires| SystemTime::now() < expires)
    }

    /// Whether the server would see the same user in both.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.authorization == other.authorization && self.certificate_id() == other.certificate_id()
    }

    fn certificate_id(&self) -> Option<u64> {
        self.certificate.as_ref().map(Certificate::id)
    }
}

/// The `Authorization` header for a token.
pub(super) fn bearer(token: &str) -> Result<HeaderValue, BadToken> {
    let token = token.trim();
    if token.is_empty() {
        return Err(BadToken);
    }
    let mut value = HeaderValue::from_str(&format!("Bearer {token}")).map_err(|_| BadToken)?;
    value.set_sensitive(true);
    Ok(value)
}
