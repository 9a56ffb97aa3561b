//! Where an object's manifest comes from, by the marks that each tool leaves on it.

use std::fmt;

use serde_json::Value;

use super::{list, text};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct NamespacedName {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

/// What puts an object into the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Delivery {
    Helm(NamespacedName),
    FluxHelmRelease(NamespacedName),
    FluxKustomization(NamespacedName),
    ArgoCd(String),
    Kubectl,
}

impl NamespacedName {
    /// From two labels or annotations whose keys end in `name` and `namespace`.
    fn marked(marks: &Value, prefix: &str) -> Option<Self> {
        let namespace = marks[format!("{prefix}namespace")].as_str();
        let name = marks[format!("{prefix}name")].as_str()?;
        Some(Self {
            namespace: namespace.unwrap_or_default().to_owned(),
            name: name.to_owned(),
        })
    }
}

impl Delivery {
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let labels = &object["metadata"]["labels"];
        let was_applied = object["metadata"]["annotations"][LAST_APPLIED].is_string();
        NamespacedName::marked(labels, "helm.toolkit.fluxcd.io/")
            .map(Self::FluxHelmRelease)
            .or_else(|| {
                NamespacedName::marked(labels, "kustomize.toolkit.fluxcd.io/")
                    .map(Self::FluxKustomization)
            })
            .or_else(|| argo_application(object).map(Self::ArgoCd))
            .or_else(|| Self::helm_release(object).map(Self::Helm))
            .or(was_applied.then_some(Self::Kubectl))
    }

    /// Flux makes such releases too. See `setMetadataVisitor` in
    /// <https://github.com/helm/helm/blob/v4.1.3/pkg/action/validate.go>.
    pub(crate) fn helm_release(object: &Value) -> Option<NamespacedName> {
        NamespacedName::marked(&object["metadata"]["annotations"], "meta.helm.sh/release-")
    }

    /// The names under which the tool writes, the usual one first.
    pub(super) fn managers(&self) -> &'static [&'static str] {
        match self {
            Self::Helm(_) => &["helm"],
            Self::FluxHelmRelease(_) => &["helm-controller"],
            Self::FluxKustomization(_) => &["kustomize-controller"],
            Self::ArgoCd(_) => &["argocd-controller", "argocd-application-controller"],
            Self::Kubectl => &["kubectl-client-side-apply", "kubectl"],
        }
    }
}

/// See <https://argo-cd.readthedocs.io/en/release-3.3/user-guide/resource_tracking/>.
fn argo_application(object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    if let Some(id) = metadata["annotations"]["argocd.argoproj.io/tracking-id"].as_str() {
        return id.split(':').next().map(str::to_owned);
    }
    // Many charts set the second label themselves.
    let mut managers = list(metadata, "/managedFields").iter();
    let has_written = managers.any(|entry| text(entry, "/manager").starts_with("argocd"));
    let own = metadata["labels"]["argocd.argoproj.io/instance"].as_str();
    let common = metadata["labels"]["app.kubernetes.io/instance"]
        .as_str()
        .filter(|_| has_written);
    own.or(common).map(str::to_owned)
}

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Helm(release) => write!(f, "Helm release {release}"),
            Self::FluxHelmRelease(release) => write!(f, "Flux HelmRelease {release}"),
            Self::FluxKustomization(own) => write!(f, "Flux Kustomization {own}"),
            Self::ArgoCd(application) => write!(f, "Argo CD application {application}"),
            Self::Kubectl => write!(f, "kubectl apply"),
        }
    }
}
