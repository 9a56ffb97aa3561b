//! What Kubernetes and Go do: URLs, encodings, scalars, schemas, `managedFields` and Go types.
//!
//! Nothing here is putpatch's choice, so each fact can be checked against the source that it links.

pub mod api;
pub(crate) mod defaulting;
pub(crate) mod dry_run;
pub(crate) mod element_key;
pub mod go_types;
pub mod kinds;
pub(crate) mod managed_fields;
pub mod object;
pub mod patch_kind;
pub mod path;
pub mod quantities;
pub mod scalar;
pub mod schema;
pub mod user_files;
pub mod wire;
