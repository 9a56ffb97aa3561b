//! Whether two scalars are one value in two spellings.

use super::difference::Cause;
use super::trail::Trail;
use crate::go_types::{Opaque, Type};
use crate::scalar::{duration, quantity, time};
use crate::schema::{Place, Shape};
use crate::wire::json::{Json, Kind};

/// The kind of respelling that turns `stored` into `sent` at this place in the schema, if any does.
pub(super) fn cause(
    stored: Json<'_>,
    sent: Json<'_>,
    place: Place<'_>,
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

    let a = stored.text();
    let b = sent.text();
    let shape_and_is_custom = place
        .field()
        .map(|field| (field.shape(), field.is_custom()));
    let (cause, same) = match (place, shape_and_is_custom) {
        // A CRD's quantity is an integer or a string: the server refuses 0.5.
        (_, Some((Shape::Quantity, custom)))
            if !custom || sent.kind() == Kind::String || sent.is_integer() =>
        {
            (Cause::Quantity, quantity::same(&a, &b))
        }
        (_, Some((Shape::Time, _))) => (Cause::Time, time::same(&a, &b)),
        // A built-in kind stores its real durations as Go prints them, so another spelling there is
        // only text.
        (Place::Property(_), Some((Shape::String, true))) => (
            Cause::Duration,
            kinds == [Kind::String; 2] && duration::respelled(&a, &b),
        ),
        (Place::Schemaless, _) if is_resource_amount(trail) => {
            (Cause::Quantity, quantity::same(&a, &b))
        }
        _ => return None,
    };
    same.then_some(cause)
}

/// The same by the caller's Go type, which needs no schema.
pub(super) fn by_type(stored: Json<'_>, sent: Json<'_>, of_type: Type<'_>) -> Option<Cause> {
    let a = stored.text();
    let b = sent.text();
    match of_type.pointee().opaque()? {
        Opaque::Quantity if quantity::same(&a, &b) => Some(Cause::Quantity),
        Opaque::Duration if duration::respelled(&a, &b) => Some(Cause::Duration),
        Opaque::Time if time::same(&a, &b) => Some(Cause::Time),
        _ => None,
    }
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
