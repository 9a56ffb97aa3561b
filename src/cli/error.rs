//! Why a command fails.

use std::io;

use super::admin_client::AdminFailure;
use crate::client::upstream;
use crate::files::FileError;
use crate::kube::user_files::text::TextError;
use crate::sidecar::app::StartError;
use crate::tools::inject::{AmountError, InjectError};
use crate::tools::scan::ScanError;

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Upstream(#[from] upstream::Error),
    #[error("--config-text: {0}")]
    ConfigText(#[source] TextError),
    #[error(transparent)]
    Admin(#[from] AdminFailure),
    #[error(
        "inject reads manifests: name a file, or pipe them in, as from `kubectl get deploy/NAME -o yaml`"
    )]
    NoManifests,
    #[error(transparent)]
    Inject(#[from] InjectError),
    #[error(transparent)]
    Scan(#[from] ScanError),
    #[error(transparent)]
    Amount(#[from] AmountError),
    #[error("--sidecar-arg: `serve` would refuse that: {}", .0.to_string().lines().next().unwrap_or_default())]
    SidecarArgument(#[source] clap::Error),
    #[error("--sidecar-arg: inject sets --{0} itself")]
    WiredArgument(&'static str),
    #[error(
        "a policy chooses pods by label or annotation, so it takes no workload and no --remove"
    )]
    PolicyIsForAll,
    #[error("--kind {wanted}: there is no such type. The kinds are: {known}")]
    NoSuchKind { wanted: String, known: String },
    #[error("no such pod has a sidecar. `putpatch check -A` lists those that do, or were meant to")]
    NoSidecars,
    #[error("a config file is for one workload. Name one of these: {}", .0.join(", "))]
    SeveralWorkloads(Vec<String>),
    #[error("cannot write JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("there is no home folder; set --state-dir")]
    NoHome,
    #[error("cannot write YAML: {0}")]
    Yaml(#[from] serde_saphyr::SerializeError),
    #[error("cannot {action}: {source}")]
    System {
        action: &'static str,
        source: io::Error,
    },
}

impl CommandError {
    /// For `map_err`. `action` follows the word "cannot".
    pub(super) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action, source }
    }
}
