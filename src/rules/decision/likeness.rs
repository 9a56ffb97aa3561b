//! A hash by which the elements of a list without keys are recognised again.
//!
//! It overlooks whatever may be noise: spelling, empty values, and fields that the caller's type
//! lacks. It only pairs elements, which are then compared, so a collision loses nothing.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::kube::go_types::GoPlace;
use crate::kube::scalar::{duration, quantity, time};
use crate::kube::wire::json::{Json, Kind};

/// The likeness of every empty value, and of every value that is overlooked.
const NOTHING: u64 = 0;

/// `overlooked` has paths within `value` that do not count, in which `*` is any key or index.
pub(super) fn likeness<'a>(value: Json<'a>, in_go: GoPlace<'a>, overlooked: &[&[String]]) -> u64 {
    if matches!(in_go, GoPlace::Lacking) || overlooked.iter().any(|path| path.is_empty()) {
        return NOTHING;
    }
    // A sum, since the server sorts keys and Go does not.
    let mut sum = NOTHING;
    match value.kind() {
        Kind::Object => {
            for (key, member) in value.members() {
                let inner_in_go = in_go.member(&key, Some(value));
                let inner = likeness(member, inner_in_go, &beneath(overlooked, &key));
                sum = sum.wrapping_add(labelled(&key, inner));
            }
        }
        Kind::Array => {
            for (at, element) in value.elements().enumerate() {
                let step = at.to_string();
                let inner = likeness(element, in_go.entries(), &beneath(overlooked, &step));
                sum = sum.wrapping_add(labelled(&step, inner));
            }
        }
        _ => return of_scalar(value),
    }
    sum
}

/// What is left of the paths after one step.
fn beneath<'p>(paths: &[&'p [String]], step: &str) -> Vec<&'p [String]> {
    let mut rests = Vec::new();
    for path in paths {
        if let Some((first, rest)) = path.split_first()
            && (first == "*" || first == step)
        {
            rests.push(rest);
        }
    }
    rests
}

fn labelled(step: &str, inner: u64) -> u64 {
    if inner == NOTHING {
        NOTHING
    } else {
        hash((step, inner))
    }
}

fn of_scalar(value: Json<'_>) -> u64 {
    if value.is_blank() || value.raw() == "false" {
        return NOTHING;
    }
    let text = value.text();
    let meaning = quantity::nanos(&text)
        .or_else(|| duration::parse(&text).map(i128::from))
        .or_else(|| time::parse(&text).map(|instant| instant.as_nanosecond()));
    match meaning {
        Some(0) => NOTHING,
        Some(meaning) => hash(meaning),
        None => hash(text),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
