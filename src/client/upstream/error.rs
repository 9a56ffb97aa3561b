//! What can go wrong on the way to the upstream.

use crate::client::upstream_config::{CredentialError, PemError};
use crate::files::FileError;

/// Where an exchange with the upstream failed.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Fault {
    Credentials,
    Connect,
    Tls,
    /// The server turned the request away unread, or it was never sent. Any request can be
    /// repeated after this.
    Unprocessed,
    /// The request may or may not have taken effect.
    Exchange,
    Body,
}

/// A failed exchange.
///
/// It keeps its causes as text only. hyper would copy an HTTP/2 error code that it found among
/// them, such as REFUSED_STREAM, to the caller, who would then repeat a request that has taken
/// effect.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub(crate) fault: Fault,
    message: String,
}

impl Error {
    pub(crate) fn new(fault: Fault, message: impl ToString) -> Self {
        Self {
            fault,
            message: message.to_string(),
        }
    }

    pub(super) fn from_chain(fault: Fault, error: &(dyn std::error::Error + 'static)) -> Self {
        let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
            .map(ToString::to_string)
            .collect();
        Self::new(fault, causes.join(": "))
    }
}

/// A config with which no connection can be made.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {source}")]
pub(crate) struct UnusableConfig {
    pub(super) origin: String,
    pub(super) source: SetupError,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SetupError {
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{bundle} {source}")]
    Pem { bundle: String, source: PemError },
    #[error("{0} holds no usable certificate")]
    NoRoots(String),
    #[error("{0:?} is not a valid server name")]
    ServerName(String),
    #[error("proxy-url is not an http://, https:// or socks5:// URL")]
    ProxyUrl,
}
