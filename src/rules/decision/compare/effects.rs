//! What one difference would do if it were sent: to the stored object, to its generation, and to
//! what the controller reads back.

use crate::kube::go_types::Type;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind};
use crate::rules::decision::difference::{Cause, Difference};
use crate::rules::decision::empty::{self, Filling};
use crate::rules::decision::trail::{Trail, TrailStep};

/// Fills in the effects of the difference at `step`, which is the end of `trail`.
pub(super) fn note(difference: &mut Difference, trail: &Trail<'_>, step: &TrailStep<'_>) {
    if is_undone_by_the_server(difference.cause, step.place) {
        difference.changes_stored = false;
    }
    let is_in_metadata = trail.0[0].key() == Some("metadata");
    difference.raises_generation = !is_in_metadata && differs_in_memory(difference, step);
    difference.changes_reading = changes_reading(difference.cause, step);
}

fn is_undone_by_the_server(cause: Cause, place: SchemaPlace<'_>) -> bool {
    match cause {
        // It respells the times of its own Go types by itself.
        Cause::Time => !place.field().is_some_and(|field| field.is_custom()),
        // It prunes what the schema does not know.
        Cause::TypeAdds => matches!(place, SchemaPlace::Undeclared),
        _ => false,
    }
}

/// Whether the server, once it has pruned and defaulted the sent object, still sees the difference.
/// Outside metadata that raises the generation: `PrepareForUpdate` in
/// <https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/registry/customresource/strategy.go>.
fn differs_in_memory(difference: &Difference, step: &TrailStep<'_>) -> bool {
    // It holds `2` as an integer and `2.0` as a float, although it stores both as `2`.
    if difference.cause == Cause::Number {
        return step.stored.map(Json::is_integer) != step.sent.map(Json::is_integer);
    }
    difference.changes_stored && !matches!(step.place, SchemaPlace::Undeclared)
}

/// Whether the controller can tell the stored value from the one that its own write would leave.
///
/// It cannot after a respelling, or where it lacks the field. A zero reads like an absent value,
/// unless the server would fill in a default for that.
fn changes_reading(cause: Cause, step: &TrailStep<'_>) -> bool {
    match (cause, step.stored, step.sent) {
        (Cause::Rule, _, _) => true,
        (Cause::TypeOmits | Cause::EmptyVanishes, Some(stored), _) => {
            // Go decodes `[]` to an empty slice and `{}` to an empty map, but an absent one to nil.
            let is_struct = step.in_go.of_type().is_some_and(Type::is_struct);
            let is_collection = matches!(stored.kind(), Kind::Array | Kind::Object) && !is_struct;
            is_collection || empty::filling_in_place_of_nothing(step.place) != Filling::Nothing
        }
        // A pointer to a defaulted zero stays nil.
        (Cause::TypeAdds | Cause::EmptyAppears, _, Some(sent)) => {
            empty::filling_beneath(sent, step.place) != Filling::Nothing
        }
        _ => false,
    }
}
