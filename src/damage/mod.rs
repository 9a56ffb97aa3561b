//! Which fields a controller has taken from a user's tool, and how they are given back.

mod assess;
mod delivery;
mod managers;
mod paths;
mod reclaim;
mod taken;
#[cfg(test)]
mod tests;

pub(crate) use assess::{Assessment, Case, FieldClass, TakenField};
pub(crate) use delivery::{Delivery, LAST_APPLIED, NamespacedName};
pub(crate) use managers::is_kubectl;
pub(crate) use reclaim::Reclamation;
pub(crate) use taken::{Before, Loss};

use serde_json::Value;

/// The string at a JSON pointer, or an empty one.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub(crate) fn list<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object
        .pointer(pointer)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}
