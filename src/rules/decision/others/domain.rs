//! The labels, annotations and finalizers that belong to the caller by their names.
//!
//! Users ask an operator for things by such annotations, and put its finalizer in their manifests.
//! The server records the user as their owner, and yet they are the operator's to remove.

use std::collections::{BTreeSet, HashMap};

use crate::kube::api::Target;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::Json;

/// Kubebuilder's name for an operator's executable, and so for its field manager. Two operators
/// with this name share one entry of `managedFields`.
pub(crate) const SHARED_NAME: &str = "manager";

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
        self.0.iter().any(|own| is_in(prefix(key), own))
    }

    /// Whether a key is in a domain that is known to be neither the caller's nor Kubernetes'.
    pub(super) fn exclude(&self, key: &str) -> bool {
        !self.0.is_empty() && key.contains('/') && !is_kubernetes(prefix(key)) && !self.contain(key)
    }
}

/// A key's domain, or the whole key if it has none.
pub(crate) fn prefix(key: &str) -> &str {
    key.split('/').next().unwrap_or_default()
}

/// The [`prefix`] of each label and annotation that `sent` sets, anywhere, and that `stored` lacks there.
pub(crate) fn claimed_prefixes(
    sent: Json<'_>,
    stored: Option<Json<'_>>,
    found: &mut BTreeSet<String>,
) {
    let stored: HashMap<_, _> = stored.into_iter().flat_map(Json::members).collect();
    for (name, value) in sent.members() {
        let old = stored.get(&name).copied();
        if !is_a_map_of_marks(&name) {
            claimed_prefixes(value, old, found);
            continue;
        }
        for (key, new, old) in value
            .join(old.unwrap_or(value))
            .map(|(key, new, twin)| (key, new, twin.and(old)))
        {
            if old.is_none() && new.is_some_and(|new| !new.is_null()) {
                found.insert(prefix(&key).to_owned());
            }
        }
    }
}

pub(crate) fn is_a_map_of_marks(name: &str) -> bool {
    matches!(name, "labels" | "annotations")
}

pub(super) fn is_kubernetes(group: &str) -> bool {
    !group.contains('.') || is_in(group, "k8s.io") || is_in(group, "kubernetes.io")
}

fn is_in(domain: &str, parent: &str) -> bool {
    domain
        .strip_suffix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
