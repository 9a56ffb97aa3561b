//! The field numbers that every kind has in common:
//! <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/apis/meta/v1/generated.proto>.

// In an object, and in a list.
pub const METADATA: u64 = 1;
pub const LIST_ITEMS: u64 = 2;
/// Only in a kind that has one.
pub const STATUS: u64 = 3;

// In a watch's event.
pub const EVENT_TYPE: u64 = 1;
pub const EVENT_OBJECT: u64 = 2;

// In a map's entry.
pub const ENTRY_KEY: u64 = 1;
pub const ENTRY_VALUE: u64 = 2;

// In a `managedFields` entry.
pub const MANAGER: u64 = 1;
pub const OPERATION: u64 = 2;
pub const API_VERSION: u64 = 3;
pub const FIELDS_V1: u64 = 7;
pub const SUBRESOURCE: u64 = 8;

/// The one field of `FieldsV1` and of `RawExtension`, which holds JSON.
pub const RAW: u64 = 1;

// In an owner reference.
pub const OWNER_API_VERSION: u64 = 5;
pub const CONTROLLER: u64 = 6;
/// With their names in JSON.
pub const OWNER_TEXTS: [(u64, &str); 4] = [
    (1, "kind"),
    (3, "name"),
    (4, "uid"),
    (OWNER_API_VERSION, "apiVersion"),
];
pub const OWNER_FLAGS: [(u64, &str); 2] = [(CONTROLLER, "controller"), (7, "blockOwnerDeletion")];

// In ObjectMeta.
pub const NAME: u64 = 1;
pub const GENERATE_NAME: u64 = 2;
pub const NAMESPACE: u64 = 3;
pub const SELF_LINK: u64 = 4;
pub const UID: u64 = 5;
pub const VERSION: u64 = 6;
pub const GENERATION: u64 = 7;
pub const CREATION: u64 = 8;
pub const DELETION: u64 = 9;
pub const GRACE_PERIOD: u64 = 10;
pub const LABELS: u64 = 11;
pub const ANNOTATIONS: u64 = 12;
pub const OWNERS: u64 = 13;
pub const FINALIZERS: u64 = 14;
pub const CLUSTER_NAME: u64 = 15;
pub const MANAGED_FIELDS: u64 = 17;

/// ObjectMeta's fields, by number.
pub const NAMES: [&str; 18] = [
    "",
    "name",
    "generateName",
    "namespace",
    "selfLink",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "labels",
    "annotations",
    "ownerReferences",
    "finalizers",
    "clusterName",
    "initializers",
    "managedFields",
];
