//! The labels, annotations and finalizers that belong to the caller by their names.
//!
//! Users ask an operator for things by such annotations, and put its finalizer in their manifests.
//! The server records the user as their owner, and yet they are the operator's to remove.

use crate::kube::api::Target;
use crate::kube::object::ObjectMeta;

/// The API groups of an object and of its controlling owner, but for Kubernetes' own.
#[derive(Debug)]
pub(crate) struct OwnDomains(Vec<String>);

impl OwnDomains {
    pub(crate) fn of(target: &Target, object: &ObjectMeta) -> Self {
        let groups = [&target.resource.group, &object.controller_group];
        Self(
            groups
                .into_iter()
                .filter(|group| !is_kubernetes(group))
                .cloned()
                .collect(),
        )
    }

    /// Whether a key is in one of them. Operators also use subdomains, and finalizers without a
    /// slash, such as `deletion.finalizers.rabbitmqclusters.rabbitmq.com`.
    pub(crate) fn contain(&self, key: &str) -> bool {
        let domain = key.split('/').next().unwrap_or_default();
        self.0.iter().any(|own| is_in(domain, own))
    }
}

fn is_kubernetes(group: &str) -> bool {
    !group.contains('.') || is_in(group, "k8s.io") || is_in(group, "kubernetes.io")
}

fn is_in(domain: &str, parent: &str) -> bool {
    domain
        .strip_suffix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
