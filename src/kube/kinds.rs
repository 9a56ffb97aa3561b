//! What is special about single kinds, and which parts of an object a write stores.

use super::api::{Resource, Target};
use super::schema::Schema;

/// The server's own groups that end in `.k8s.io`: see <https://github.com/kubernetes/api/tree/v0.34.3>.
const BUILT_IN_GROUPS: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// The built-in groups whose kinds, like custom ones, take no PUT without a version: see
/// `AllowUnconditionalUpdate` under <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/registry>.
const NEED_A_VERSION: [&str; 5] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "node.k8s.io",
    "policy",
];

impl Resource {
    /// Leases and Events: leader election must never wait on putpatch, and events are not worth a
    /// lookup.
    pub fn is_exempt(&self) -> bool {
        self.is("coordination.k8s.io", "leases")
            || self.is("", "events")
            || self.is("events.k8s.io", "events")
    }

    /// Whether a CRD may declare this. A CRD's group has a dot, and is none of the server's own.
    pub fn may_be_custom(&self) -> bool {
        let own = self.group.strip_suffix(".k8s.io");
        self.group.contains('.') && !own.is_some_and(|own| BUILT_IN_GROUPS.contains(&own))
    }

    /// Whether a CRD declares the kind. Without a schema only the group tells.
    pub fn is_custom(&self, schema: Option<Schema<'_>>) -> bool {
        schema.map_or_else(|| self.may_be_custom(), |schema| schema.root.is_custom())
    }

    /// Whether the server refuses a PUT without a version, although no CRD declares this.
    pub fn needs_version(&self) -> bool {
        NEED_A_VERSION.contains(&self.group.as_str())
    }

    pub fn holds_secrets(&self) -> bool {
        self.is("", "secrets")
    }

    /// Whether a top-level member is a map of strings. Protobuf without types has no schema to ask.
    pub fn has_string_map(&self, member: &str) -> bool {
        (self.holds_secrets() || self.is("", "configmaps"))
            && matches!(member, "data" | "binaryData")
    }

    /// A Namespace lives on for as long as its spec has finalizers.
    pub(super) fn outlives_its_finalizers(&self) -> bool {
        self.is("", "namespaces")
    }

    pub(super) fn is(&self, group: &str, plural: &str) -> bool {
        self.group == group && self.plural == plural
    }
}

/// The top-level members that the server takes from a write. It keeps the others as they are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredParts {
    All,
    AllButStatus,
    Status,
    /// A built-in kind's status write may change metadata too.
    StatusAndMetadata,
}

impl StoredParts {
    /// In doubt a part is stored. Without a schema, only a write to the object's status that is known
    /// to have happened shows that there is such a subresource.
    pub fn of(target: &Target, schema: Option<Schema<'_>>, has_had_status_write: bool) -> Self {
        let has_subresource = schema.map_or(has_had_status_write, |own| own.has_status_subresource);
        // A ServiceCIDR has a status subresource, but its main PUT stores status too:
        // <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/registry/networking/servicecidr/strategy.go>.
        let is_service_cidr = target.resource.is("networking.k8s.io", "servicecidrs");
        match target.is_status() {
            true if schema.is_some_and(|schema| schema.root.is_custom()) => Self::Status,
            true => Self::StatusAndMetadata,
            false if has_subresource && !is_service_cidr => Self::AllButStatus,
            false => Self::All,
        }
    }

    pub fn include(self, member: &str) -> bool {
        match self {
            Self::All => true,
            Self::AllButStatus => member != "status",
            Self::Status => member == "status",
            Self::StatusAndMetadata => matches!(member, "status" | "metadata"),
        }
    }
}
