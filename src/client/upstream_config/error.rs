//! What can be wrong with a config. No message holds a token or a key.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use crate::files::FileError;
use crate::kube::user_files::text::TextError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum UpstreamConfigError {
    #[error("kubeconfig {0}")]
    Unreadable(#[from] FileError),
    #[error("kubeconfig {}: {}", path.display(), without_values(source))]
    Malformed { path: PathBuf, source: TextError },
    #[error("{origin}: {source}")]
    Kubeconfig {
        origin: String,
        source: KubeconfigError,
    },
    #[error("{origin}: the server's URL must look like https://HOST[:PORT][/PREFIX]")]
    Url { origin: String },
    #[error(
        "{origin}: the upstream is putpatch's own listener ({listener}); point it at the real apiserver"
    )]
    OwnListener {
        origin: String,
        listener: SocketAddr,
    },
}

/// A type error quotes the value that it found, which here may be a token.
fn without_values(error: &TextError) -> String {
    let message = error.to_string();
    match (message.split_once('"'), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{before}\"...\"{after}"),
        _ => message,
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum KubeconfigError {
    #[error("no such file; name one with --kubeconfig, or a server with --upstream")]
    NoFile,
    #[error("it has no current-context; choose one with --context")]
    NoCurrentContext,
    #[error("there is no {what} named {name:?} (found: {})", if found.is_empty() { "none".to_owned() } else { found.join(", ") })]
    NoEntry {
        what: &'static str,
        name: String,
        found: Vec<String>,
    },
    #[error("context {0:?} is empty")]
    EmptyContext(String),
    #[error("context {0:?} names no cluster")]
    NoCluster(String),
    #[error("cluster {0:?} has no server")]
    NoServer(String),
    #[error("cluster {0:?} has both a certificate authority and insecure-skip-tls-verify")]
    AuthorityAndInsecure(String),
    #[error("{0} is not base64")]
    NotBase64(&'static str),
    #[error("the user needs both a client certificate and a client key")]
    HalfACertificate,
    #[error(
        "the user has an auth-provider, which putpatch cannot run; use that provider's exec plugin"
    )]
    AuthProvider,
    #[error("the impersonated {0} cannot be sent in a header")]
    Impersonation(String),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{origin}: {source}")]
    Token { origin: String, source: BadToken },
    #[error("{origin}: {source}")]
    Certificate {
        origin: String,
        source: CertificateError,
    },
    #[error("the exec plugin {} {source}", command.display())]
    Plugin {
        command: PathBuf,
        source: PluginError,
    },
    #[error("the renewal did not finish: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

#[derive(Debug, thiserror::Error)]
#[error("the token is empty, or has more than one line")]
pub(crate) struct BadToken;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PemError {
    #[error("is not valid PEM")]
    Invalid,
    #[error("holds no PEM certificate")]
    Empty,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CertificateError {
    #[error("the client certificate {0}")]
    Chain(#[from] PemError),
    #[error("the client key is not an unencrypted PEM key")]
    KeyFormat,
    #[error("the client key is not RSA (2048 bits or more), ECDSA or Ed25519")]
    KeyAlgorithm(#[source] rustls::Error),
    #[error("the client key does not belong to the client certificate")]
    Mismatch,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error("was not found. {hint}")]
    NotFound { hint: String },
    #[error("could not run: {0}")]
    Io(#[from] io::Error),
    #[error("did not finish within {0:?}")]
    Timeout(Duration),
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("gave no usable credential: its output is not JSON or YAML")]
    Unreadable,
    #[error("gave no usable credential: its status has neither a token nor a certificate and key")]
    NoCredential,
    #[error("gave no usable credential: its expirationTimestamp is not an RFC 3339 time")]
    Expiry,
    #[error("gave no usable credential: {0}")]
    Token(#[from] BadToken),
    #[error("gave no usable credential: {0}")]
    Certificate(#[from] CertificateError),
}
