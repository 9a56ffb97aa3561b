//! An object's field managers, and which of them are a user's tool.

use serde_json::Value;

use super::style::Applier;
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::{self, Step};
use crate::kube::wire::json::Document;

/// These deliver a user's manifests also where they do not apply on the server.
const TOOLS: [&str; 9] = [
    "argocd-application-controller",
    "argocd-controller",
    "before-first-apply",
    "helm",
    "helm-controller",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kustomize-controller",
];

/// When an object has more than ten managers that update it, the server merges the oldest into this:
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/capmanagers.go>.
const MERGED_MANAGERS: &str = "ancient-changes";

impl Manager {
    pub(super) fn is_known_tool(&self) -> bool {
        TOOLS.contains(&self.name.as_str()) || self.is_helm()
    }

    /// A program that embeds Helm writes under its own name: `getManagedFieldsManager` in
    /// <https://github.com/helm/helm/blob/v4.1.3/pkg/kube/client.go>. It is known by the annotation that
    /// Helm sets.
    pub(super) fn is_helm(&self) -> bool {
        let mark = ["metadata", "annotations", "meta.helm.sh/release-name"].map(Step::member);
        let has_marked =
            self.fields.at(&mark).is_some() && !self.is_merged() && !self.has_made_a_child();
        has_marked || matches!(self.name.as_str(), "helm" | "helm-controller")
    }

    /// A controller often copies all annotations from a parent to its child.
    fn has_made_a_child(&self) -> bool {
        self.fields
            .at(&["metadata", "ownerReferences"].map(Step::member))
            .is_some()
    }

    pub(super) fn is_merged(&self) -> bool {
        self.name == MERGED_MANAGERS
    }

    pub(super) fn as_applier(&self) -> Applier {
        Applier {
            name: self.name.clone(),
            is_server_side: self.is_apply,
            is_helm: self.is_helm(),
        }
    }

    pub(super) fn may_be_a_tool(&self) -> bool {
        self.subresource.is_empty() && (self.is_apply || self.is_known_tool())
    }

    pub(super) fn is_part_of_kubernetes(&self) -> bool {
        self.name.starts_with("kube-") || self.name == "kubelet"
    }

    pub(super) fn all_of(object: &Value) -> Vec<Self> {
        let list = object["metadata"]["managedFields"].to_string();
        let Ok((list, _)) = Document::parse_first(list.as_bytes()) else {
            return Vec::new();
        };
        managed_fields::entries_in_list(list.root())
            .map(Self::from)
            .collect()
    }
}

/// Whether a manager is a program that could get a sidecar. `kubectl-edit` is a person.
pub(crate) fn is_controller(manager: &str) -> bool {
    !manager.is_empty() && !manager.starts_with("kubectl") && manager != MERGED_MANAGERS
}
