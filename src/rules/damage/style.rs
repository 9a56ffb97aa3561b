//! What each tool's next apply does with a field that someone else has changed.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NextApply {
    /// The server refuses it. This is a server-side apply without force.
    Conflicts,
    /// A forced server-side apply writes the manifest's value back.
    Forces,
    /// A client-side apply compares the manifest with the stored object, and writes the value back.
    Overwrites,
    /// The field stays as it is, unless the manifest itself changes it.
    Leaves,
}

/// These force every server-side apply:
/// - `apply` in <https://github.com/fluxcd/pkg/blob/main/ssa/manager_apply.go>
/// - `Install` in <https://github.com/fluxcd/helm-controller/blob/v1.6.5/internal/action/install.go>
/// - `newApplyOptions` in <https://github.com/argoproj/gitops-engine/blob/master/pkg/utils/kube/resource_ops.go>
const FORCING: [&str; 4] = [
    "argocd-application-controller",
    "argocd-controller",
    "helm-controller",
    "kustomize-controller",
];

/// The field manager of the user's tool.
#[derive(Debug, Clone)]
pub(crate) struct Applier {
    pub(crate) name: String,
    pub(crate) is_server_side: bool,
    /// Whether it is Helm, or a program that embeds Helm.
    pub(crate) is_helm: bool,
}

impl Applier {
    /// For a custom resource, a client-side Helm sends only what differs between the old manifest and
    /// the new one: `createPatch` in <https://github.com/helm/helm/blob/v3.19.0/pkg/kube/client.go>.
    pub(crate) fn next_apply(&self, is_custom: bool) -> NextApply {
        if self.is_server_side && FORCING.contains(&self.name.as_str()) {
            NextApply::Forces
        } else if self.is_server_side {
            NextApply::Conflicts
        } else if self.is_helm && is_custom {
            NextApply::Leaves
        } else {
            NextApply::Overwrites
        }
    }
}
