//! Whether a custom resource, as it was read, may show a default that is not in etcd.
//!
//! The server fills in a CRD's defaults on every read. Such a value changes with the CRD, at the
//! same `resourceVersion`. A PUT would store it, and a patch would not.

use super::empty::is_default;
use crate::kube::managed_fields::{self, FieldSet};
use crate::kube::schema::{Schema, SchemaPlace};
use crate::kube::wire::json::{Document, Json, Kind};

/// In doubt it may.
pub fn may_show_defaults(object: &[u8], schema: Schema<'_>) -> bool {
    let Ok(document) = Document::parse(object) else {
        return true;
    };
    let owned = managed_fields::owned_by(document.root(), |_| true);
    let mut content = document
        .root()
        .members()
        .filter(|(key, _)| !matches!(&**key, "apiVersion" | "kind" | "metadata"));
    content.any(|(key, value)| is_in_doubt(&key, value, SchemaPlace::Property(schema.root), &owned))
}

/// Whether one member may be or hold such a default. `owned` is what anyone owns in its parent.
///
/// What a manager owns has been written. Going by that also finds a default which the schema in
/// hand is too old to know.
fn is_in_doubt(key: &str, value: Json<'_>, parent: SchemaPlace<'_>, owned: &FieldSet) -> bool {
    let Some(owned) = owned.member(key) else {
        return true;
    };
    let place = parent.member(key);
    let is_atomic = place.field().is_some_and(|field| field.is_atomic());
    if value.kind() == Kind::Object && !is_atomic {
        return value
            .members()
            .any(|(key, inner)| is_in_doubt(&key, inner, place, owned));
    }
    holds_default(value, place)
}

/// For a value that is owned as a whole: whether anything inside it equals its default.
fn holds_default(value: Json<'_>, place: SchemaPlace<'_>) -> bool {
    for (key, inner) in value.members() {
        let place = place.member(&key);
        if is_default(inner, place) || holds_default(inner, place) {
            return true;
        }
    }
    value
        .elements()
        .any(|inner| holds_default(inner, place.element()))
}
