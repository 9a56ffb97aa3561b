//! Values that stand for "nothing set": empty values, zeros and defaults.

use crate::kube::schema::{SchemaPlace, Shape};
use crate::kube::wire::json::{Document, Json, Kind};

/// Whether Go's `omitempty` could have left this value out. A quantity or an IntOrString is a
/// struct in Go, which it never leaves out, so a 0 that vanishes there was removed.
pub(super) fn is_omittable(value: Json<'_>, place: SchemaPlace<'_>) -> bool {
    let SchemaPlace::Property(field) = place else {
        return false;
    };
    let digits = value.raw().split(['e', 'E']).next().unwrap_or_default();
    match value.kind() {
        Kind::Number if matches!(field.shape(), Shape::Quantity | Shape::IntOrString) => false,
        Kind::Number => digits.bytes().all(|byte| b"-0.".contains(&byte)),
        _ => value.is_blank() || value.raw() == "false",
    }
}

/// Whether a Go struct's unset field could appear as this value. `keys` are its parent's key and
/// its own.
pub(super) fn appears_empty(
    value: Json<'_>,
    place: SchemaPlace<'_>,
    keys: (Option<&str>, Option<&str>),
    strict: bool,
) -> bool {
    match (place, keys) {
        // Under strict validation the server refuses an undeclared field, which a patch must not
        // hide.
        (SchemaPlace::Undeclared, _) if strict => false,
        _ if is_unset_creation_time(value, keys) => true,
        (SchemaPlace::Property(field), _) => match value.kind() {
            Kind::Null => true,
            Kind::Object => {
                field.takes(Kind::Object) && members_appear_empty(value, place, keys.1, strict)
            }
            kind => {
                value.is_blank()
                    && field.takes(kind)
                    && !matches!(field.shape(), Shape::Quantity | Shape::Time)
            }
        },
        (SchemaPlace::Schemaless | SchemaPlace::Unknown, (parent, Some("metadata"))) => {
            let is_in_template =
                parent.is_some_and(|key| key == "template" || key.ends_with("Template"));
            value.kind() == Kind::Object
                && (is_in_template || !value.is_blank())
                && members_appear_empty(value, place, keys.1, strict)
        }
        _ => false,
    }
}

/// Whether each member of an object does. `own_key` is the object's own.
fn members_appear_empty(
    object: Json<'_>,
    place: SchemaPlace<'_>,
    own_key: Option<&str>,
    strict: bool,
) -> bool {
    object
        .members()
        .all(|(key, inner)| appears_empty(inner, place.member(&key), (own_key, Some(&key)), strict))
}

/// Whether this is `metadata.creationTimestamp: null`. apimachinery writes that up to 0.33, and leaves it out from 0.34.
pub(super) fn is_unset_creation_time(value: Json<'_>, keys: (Option<&str>, Option<&str>)) -> bool {
    value.is_null() && keys == (Some("metadata"), Some("creationTimestamp"))
}

/// Whether the server would put exactly `stored` back, were this property left out.
pub(super) fn is_default(stored: Json<'_>, place: SchemaPlace<'_>) -> bool {
    let SchemaPlace::Property(field) = place else {
        return false;
    };
    let default = field
        .default()
        .and_then(|default| Document::parse(default.as_bytes()).ok());
    default.is_some_and(|default| is_filled_in(stored, default.root(), place))
}

/// Whether `stored` is what the server makes of `default`. A default is itself defaulted: `{}` becomes an object with each of its properties' defaults.
fn is_filled_in(stored: Json<'_>, default: Json<'_>, place: SchemaPlace<'_>) -> bool {
    match (stored.kind(), default.kind()) {
        (Kind::Object, Kind::Object) => {
            stored
                .join(default)
                .all(|(key, stored, given)| match (stored, given) {
                    (Some(stored), Some(given)) => is_filled_in(stored, given, place.member(&key)),
                    (Some(stored), None) => is_default(stored, place.member(&key)),
                    (None, _) => false,
                })
        }
        (Kind::Array, Kind::Array) => {
            stored.elements().count() == default.elements().count()
                && stored
                    .elements()
                    .zip(default.elements())
                    .all(|(stored, given)| is_filled_in(stored, given, place.element()))
        }
        _ => stored.same(default),
    }
}

/// What the server fills in beneath a value, in rising order of consequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Filling {
    Nothing,
    /// Only defaults such as `false`, `0` and `""`.
    Zeros,
    Values,
}

/// What the server fills in beneath `value` if that is stored: see `Default` in
/// <https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/apiserver/schema/defaulting/algorithm.go>.
pub(super) fn filling_beneath(value: Json<'_>, place: SchemaPlace<'_>) -> Filling {
    let mut filling = Filling::Nothing;
    if value.kind() != Kind::Object {
        return filling;
    }
    for (name, inner_place) in place.properties() {
        let inner = match value.get(name) {
            Some(given) if !(given.is_null() && inner_place.prunes_null()) => {
                filling_beneath(given, inner_place)
            }
            _ => filling_in_place_of_nothing(inner_place),
        };
        filling = filling.max(inner);
    }
    filling
}

/// What the server fills in where this property is left out.
pub(super) fn filling_in_place_of_nothing(place: SchemaPlace<'_>) -> Filling {
    let SchemaPlace::Property(field) = place else {
        return Filling::Nothing;
    };
    let Some(Ok(default)) = field.default().map(|text| Document::parse(text.as_bytes())) else {
        return Filling::Nothing;
    };
    if holds_only_zeros(default.root(), place) {
        filling_beneath(default.root(), place).max(Filling::Zeros)
    } else {
        Filling::Values
    }
}

fn holds_only_zeros(value: Json<'_>, place: SchemaPlace<'_>) -> bool {
    if value.kind() != Kind::Object {
        return is_omittable(value, place);
    }
    value
        .members()
        .all(|(key, inner)| holds_only_zeros(inner, place.member(&key)))
}

/// Whether the value is or holds a field that the schema does not know.
pub(super) fn has_undeclared(value: Json<'_>, place: SchemaPlace<'_>) -> bool {
    matches!(place, SchemaPlace::Undeclared)
        || value
            .members()
            .any(|(key, inner)| has_undeclared(inner, place.member(&key)))
        || value
            .elements()
            .any(|inner| has_undeclared(inner, place.element()))
}
