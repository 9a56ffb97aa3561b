//! Which fields a controller has taken from a user's tool, and how they are given back.
//!
//! Start at [`Case::assess`], which compares one live object with its manifest. It finds the fields
//! by their owners, and `unowned` adds those that have none. `proof` says why each differs, and a
//! [`Reclamation`] is the write that gives the proven noise back. [`Before`] is for the proxy, which
//! sees the same happen in a single write.

mod assess;
mod changes;
mod delivery;
mod erased;
mod findings;
mod managers;
mod paths;
mod proof;
mod reclaim;
mod style;
mod taken;
#[cfg(test)]
mod tests;
mod unowned;

pub(crate) use assess::Case;
pub(crate) use changes::Change;
pub(crate) use delivery::{Delivery, LAST_APPLIED, NamespacedName};
pub(crate) use erased::{Encounter, Fate};
pub(crate) use findings::{Assessment, FieldClass, Grounds, TakenField};
pub(crate) use managers::is_controller;
pub(crate) use reclaim::Reclamation;
pub(crate) use style::NextApply;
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
