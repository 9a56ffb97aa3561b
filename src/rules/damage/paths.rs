//! Follows the paths of `managedFields` through a live object or a manifest.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::kube::managed_fields::Step;
use crate::kube::wire::json::push_step;

/// The JSON pointer of a path in this object, and the value there.
pub(super) fn locate<'a>(object: &'a Value, path: &[Step]) -> Option<(String, &'a Value)> {
    let mut pointer = String::new();
    let mut value = object;
    for step in path {
        if let Some(name) = step.name() {
            value = value.get(name)?;
            push_step(&mut pointer, name);
        } else {
            let at = position(value.as_array()?, step)?;
            value = &value[at];
            push_step(&mut pointer, &at.to_string());
        }
    }
    Some((pointer, value))
}

/// A path as a pointer with `*` for each element, where there is no object to find it in.
pub(super) fn spelled(path: &[Step]) -> String {
    let mut pointer = String::new();
    for step in path {
        push_step(&mut pointer, step.name().unwrap_or("*"));
    }
    pointer
}

/// The index of the element that a step names.
pub(super) fn position(list: &[Value], step: &Step) -> Option<usize> {
    match step {
        Step::Member(_) => None,
        Step::Valued(text) => {
            let value: Value = serde_json::from_str(text).ok()?;
            list.iter().position(|element| *element == value)
        }
        Step::Keyed(_) => {
            let keys = keys(step);
            let exact = list.iter().position(|element| has_all(element, &keys));
            // A manifest may leave out a key that has a default.
            exact.or_else(|| {
                let mut fitting = (0..list.len()).filter(|at| contradicts_none(&list[*at], &keys));
                fitting.next().filter(|_| fitting.next().is_none())
            })
        }
    }
}

/// The keys that a step to a list's element has, with their values.
pub(super) fn keys(step: &Step) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    if let Step::Keyed(keys) = step {
        for (name, text) in keys {
            values.insert(name.clone(), serde_json::from_str(text).unwrap_or_default());
        }
    }
    values
}

fn has_all(element: &Value, keys: &BTreeMap<String, Value>) -> bool {
    keys.iter().all(|(name, value)| element[name] == *value)
}

fn contradicts_none(element: &Value, keys: &BTreeMap<String, Value>) -> bool {
    keys.iter()
        .all(|(name, value)| element.get(name).is_none_or(|own| own == value))
}
