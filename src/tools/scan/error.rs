//! Why a cluster, or a part of it, cannot be scanned.

use crate::client::upstream::{self, UnusableConfig};
use crate::client::upstream_config::UpstreamConfigError;
use crate::files::FileError;
use crate::kube::user_files::text::TextError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScanError {
    #[error(transparent)]
    UpstreamConfig(#[from] UpstreamConfigError),
    #[error(transparent)]
    Unusable(#[from] UnusableConfig),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("no reply from the apiserver: {0}")]
    Upstream(#[from] upstream::Error),
    #[error("no reply from the apiserver within a minute")]
    Timeout,
    #[error("the server answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("the list took too long, and the server does not let it go on")]
    ListExpired {
        /// The token with which the rest can be read, at a newer version.
        resume: String,
    },
    #[error("you lack the permission to {0}")]
    Lacks(String),
    #[error("the server's reply cannot be read")]
    Reply,
    #[error("the server has no resource {0:?}")]
    NoSuchResource(String),
    #[error(
        "it does not exist; if Flux's targetNamespace has moved it, name that namespace with -n, or use -A"
    )]
    NoSuchObject,
    #[error(
        "one of its documents is not a Kubernetes object with apiVersion, kind and metadata.name"
    )]
    NotAnObject,
    #[error("it holds no object")]
    NoObjects,
    #[error("it has no record among the namespace's Secrets")]
    NoRelease,
    #[error("its record cannot be read")]
    DamagedRelease,
    #[error("its manifest cannot be read: {0}")]
    ReleaseManifest(#[from] TextError),
    #[error("no field manager is known to apply it; name one with --field-manager")]
    NoManager,
    #[error("it has changed since it was read; run this again")]
    Changed,
    #[error("a dry run shows that more than those fields would change")]
    WouldChangeMore,
    #[error(
        "the fields were given back, but kubectl's last-applied annotation was not restored; apply the manifest again ({0})"
    )]
    AnnotationLost(Box<Self>),
}

impl ScanError {
    pub(crate) fn has_status(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    /// Whether nothing else could be read either.
    pub(super) fn is_fatal(&self) -> bool {
        matches!(self, Self::Upstream(_)) || self.has_status(401)
    }
}
