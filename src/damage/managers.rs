//! An object's field managers, and which of them are a user's tool.

use serde_json::Value;

use crate::api::Encoding;
use crate::managed_fields::{self, Entry, FieldSet};
use crate::wire::json::Document;
use crate::wire::protobuf::{Envelope, numbers};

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

/// One entry of `managedFields`, with its fields read.
#[derive(Debug)]
pub(super) struct Manager {
    pub(super) name: String,
    is_apply: bool,
    pub(super) api_version: String,
    pub(super) subresource: String,
    pub(super) fields: FieldSet,
}

impl From<Entry<'_>> for Manager {
    fn from(entry: Entry<'_>) -> Self {
        Self {
            fields: entry.fields().unwrap_or_default(),
            name: entry.manager.into_owned(),
            is_apply: entry.is_apply,
            api_version: entry.api_version.into_owned(),
            subresource: entry.subresource.into_owned(),
        }
    }
}

impl Manager {
    pub(super) fn applies_on_server(&self) -> bool {
        self.is_apply
    }

    pub(super) fn is_known_tool(&self) -> bool {
        TOOLS.contains(&self.name.as_str())
    }

    pub(super) fn may_be_a_tool(&self) -> bool {
        self.subresource.is_empty() && (self.applies_on_server() || self.is_known_tool())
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

    /// The same for an object as it travels. `None` if that cannot be read.
    pub(super) fn all_in(encoding: Encoding, object: &[u8]) -> Option<Vec<Self>> {
        match encoding {
            Encoding::Json => {
                let document = Document::parse(object).ok()?;
                Some(
                    managed_fields::entries(document.root())
                        .map(Self::from)
                        .collect(),
                )
            }
            Encoding::Protobuf => {
                let metadata = Envelope::parse(object)?.object.message(numbers::METADATA)?;
                let entries = managed_fields::entries_in_protobuf(&metadata);
                Some(entries.into_iter().map(Self::from).collect())
            }
        }
    }
}

/// Such as `kubectl-edit`: a person, and no controller.
pub(crate) fn is_kubectl(manager: &str) -> bool {
    manager.starts_with("kubectl")
}
