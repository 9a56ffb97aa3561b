//! Whether two scalars are one value in two spellings.

use super::difference::Cause;
use super::trail::Trail;
use crate::kube::go_types::{Opaque, Type};
use crate::kube::scalar::{duration, quantity, time};
use crate::kube::schema::{SchemaPlace, Shape};
use crate::kube::wire::json::{Json, Kind};

/// The kind of respelling that turns `stored` into `sent` at this place in the schema, if any does.
pub(super) fn cause(
    stored: Json<'_>,
    sent: Json<'_>,
    place: SchemaPlace<'_>,
    trail: &Trail<'_>,
) -> Option<Cause> {
    let kinds = [stored.kind(), sent.kind()];
    if !kinds
        .iter()
        .all(|kind| matches!(kind, Kind::String | Kind::Number))
    {
        return None;
    }
    if kinds == [Kind::Number; 2] && same_number(stored, sent) {
        return Some(Cause::Number);
    }
    let shape_and_is_custom = place
        .field()
        .map(|field| (field.shape(), field.is_custom()));
    let (cause, is_respelled) = match (place, shape_and_is_custom) {
        (_, Some((Shape::Quantity, true))) => (Cause::Quantity, is_gos_quantity(stored, sent)),
        // The server itself respells what it is sent for a built-in kind.
        (_, Some((Shape::Quantity, false))) => (
            Cause::Quantity,
            is_gos_quantity(stored, sent) || is_gos_quantity(sent, stored),
        ),
        (_, Some((Shape::Time, _))) => (Cause::Time, time::same(&stored.text(), &sent.text())),
        (_, Some((Shape::Duration, _))) => (Cause::Duration, is_gos_duration(stored, sent)),
        (SchemaPlace::Schemaless, _) if is_resource_amount(trail) => {
            (Cause::Quantity, is_gos_quantity(stored, sent))
        }
        _ => return None,
    };
    is_respelled.then_some(cause)
}

/// The same by the caller's Go type, which needs no schema.
pub(super) fn by_type(stored: Json<'_>, sent: Json<'_>, of_type: Type<'_>) -> Option<Cause> {
    match of_type.pointee().opaque()? {
        Opaque::Quantity if is_gos_quantity(stored, sent) => Some(Cause::Quantity),
        Opaque::Duration if is_gos_duration(stored, sent) => Some(Cause::Duration),
        Opaque::Time if time::same(&stored.text(), &sent.text()) => Some(Cause::Time),
        _ => None,
    }
}

/// Whether this would be a respelled duration, at a string that nothing marks as one.
///
/// A built-in kind stores its real durations as Go prints them, so another spelling there is only text.
pub(super) fn may_be_duration(stored: Json<'_>, sent: Json<'_>, place: SchemaPlace<'_>) -> bool {
    matches!(place, SchemaPlace::Property(field) if field.shape() == Shape::String && field.is_custom())
        && is_gos_duration(stored, sent)
}

/// Whether two scalars are one value, whichever of them a serializer made from the other.
pub(super) fn is_same_value(a: Json<'_>, b: Json<'_>, place: SchemaPlace<'_>) -> bool {
    let is_quantity = place
        .field()
        .is_some_and(|field| field.shape() == Shape::Quantity);
    is_quantity && quantity::same(&a.text(), &b.text())
        || cause(a, b, place, &Trail::default()).is_some()
        || may_be_duration(a, b, place)
}

/// Whether `sent` is what Go writes for the quantity `stored`. Any other spelling was chosen.
pub(super) fn is_gos_quantity(stored: Json<'_>, sent: Json<'_>) -> bool {
    sent.str()
        .is_some_and(|text| is_gos_spelling(stored, &text))
}

/// Whether Go writes the stored quantity as this text.
pub(super) fn is_gos_spelling(stored: Json<'_>, text: &str) -> bool {
    quantity::as_go_writes(&stored.text()).is_some_and(|written| written == text)
}

fn is_gos_duration(stored: Json<'_>, sent: Json<'_>) -> bool {
    let texts = stored.str().zip(sent.str());
    texts.is_some_and(|(stored, sent)| duration::respelled(&stored, &sent))
}

/// Whether the trail ends directly under `resources.limits` or `resources.requests`.
fn is_resource_amount(trail: &Trail<'_>) -> bool {
    trail.key(0).is_some()
        && matches!(trail.key(1), Some("limits" | "requests"))
        && trail.key(2) == Some("resources")
}

/// The server reads an integer exactly, and any other number as a float.
fn same_number(a: Json<'_>, b: Json<'_>) -> bool {
    if !a.is_integer() && !b.is_integer() {
        return float(a).is_some() && float(a) == float(b);
    }
    whole_number(a).is_some() && whole_number(a) == whole_number(b)
}

fn float(number: Json<'_>) -> Option<f64> {
    number
        .raw()
        .parse::<f64>()
        .ok()
        .filter(|float| float.is_finite())
}

/// The value of an integer, or of a float without a fraction.
fn whole_number(number: Json<'_>) -> Option<i128> {
    if number.is_integer() {
        return number.raw().parse::<i64>().ok().map(i128::from);
    }
    float(number)
        .filter(|float| float.fract() == 0.0)
        .map(|float| float as i128)
}
