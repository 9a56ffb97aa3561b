//! The names under which a PUT is counted, logged and documented.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::kube::wire::json;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Action {
    Patch,
    Repair,
    Forward,
}

/// Why a PUT got its action. The manual has a line on each.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Reason {
    Noop,
    Finalizers,
    Rebased,
    Throttled,
    Edit,
    Empties,
    Defaults,
    PatchForbidden,
    Configured,
    RawBytes,
    Refused,
    Stale,
    Unseen,
    Off,
    NotAnObject,
    Subresource,
    Exempt,
    Query,
    MediaType,
    Compressed,
    TooLarge,
    TooComplex,
    Malformed,
    DuplicateKey,
    NoVersion,
    Mismatch,
    Incomplete,
    Busy,
    NotFound,
    LookupForbidden,
    LookupTimeout,
    LookupFailed,
    InternalError,
}

impl From<json::JsonError> for Reason {
    fn from(error: json::JsonError) -> Self {
        match error {
            json::JsonError::Malformed(_) => Self::Malformed,
            json::JsonError::DuplicateKey(_) => Self::DuplicateKey,
            json::JsonError::TooComplex => Self::TooComplex,
        }
    }
}
