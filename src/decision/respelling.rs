//! Whether two scalars are one value in two spellings.

use super::difference::Cause;
use super::trail::Trail;
use crate::go_types::{Opaque, Type};
use crate::scalar::{duration, quantity, time};
use crate::schema::{Place, Shape};
use crate::wire::json::{Json, Kind};

pub(super) fn cause(
    stored: Json<'_>,
    sent: Json<'_>,
    place: Place<'_>,
    trail: &Trail<'_>,
) -> Option<Cause> {
    let scalar = |value: Json<'_>| matches!(value.kind(), Kind::String | Kind::Number);
    if !scalar(stored) || !scalar(sent) {
        return None;
    }
    let a = stored.text();
    let b = sent.text();
    let both = |kind| stored.kind() == kind && sent.kind() == kind;
    if both(Kind::Number) && same_number(stored, sent) {
        return Some(Cause::Number);
    }
    let (cause, same) = match (
        place,
        place
            .field()
            .map(|field| (field.shape(), field.is_custom())),
    ) {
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
            both(Kind::String) && duration::respelled(&a, &b),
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

fn is_resource_amount(trail: &Trail<'_>) -> bool {
    trail.key(0).is_some()
        && matches!(trail.key(1), Some("limits" | "requests"))
        && trail.key(2) == Some("resources")
}

/// The server reads an integer exactly, and any other number as a float.
fn same_number(a: Json<'_>, b: Json<'_>) -> bool {
    let integer = |number: Json<'_>| number.raw().parse::<i64>().ok().map(i128::from);
    let float = |number: Json<'_>| {
        number
            .raw()
            .parse::<f64>()
            .ok()
            .filter(|float| float.is_finite())
    };
    let whole = |number: Json<'_>| {
        float(number)
            .filter(|float| float.fract() == 0.0)
            .map(|float| float as i128)
    };
    let (x, y) = match (a.is_integer(), b.is_integer()) {
        (false, false) => return float(a).is_some() && float(a) == float(b),
        (true, true) => (integer(a), integer(b)),
        (true, false) => (integer(a), whole(b)),
        (false, true) => (whole(a), integer(b)),
    };
    x.is_some() && x == y
}
