//! Takes off the result of a patch's dry run what the server has added to it, so that it is what
//! the caller wrote.

use serde_json::Value;

use super::api::Resource;

/// A dry run allocates nothing, and shows a placeholder for these in a Service: see `txnAllocNodePorts`
/// and `allocIPs` in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/registry/core/service/storage/alloc.go>.
const ALLOCATED: [&str; 4] = ["clusterIP", "clusterIPs", "healthCheckNodePort", "nodePort"];

/// Takes out the defaults that the server has put back where a merge patch, strategic or not, removes or
/// replaces. They would hide that the part was built from nothing.
pub(crate) fn undo_defaults(patch: &Value, result: &mut Value, replaces_lists: bool) {
    let replaces = |part: &Value| part["$patch"] == "replace";
    match (patch, result) {
        (Value::Object(own), Value::Object(members)) if replaces(patch) => {
            members.clone_from(own);
            members.remove("$patch");
        }
        (Value::Object(own), Value::Object(members)) => {
            for (key, value) in own {
                match members.get_mut(key) {
                    Some(_) if value.is_null() => drop(members.remove(key)),
                    Some(inner) => undo_defaults(value, inner, replaces_lists),
                    None => {}
                }
            }
        }
        (Value::Array(own), Value::Array(elements))
            if replaces_lists || own.iter().any(replaces) =>
        {
            *elements = own.iter().filter(|part| !replaces(part)).cloned().collect();
        }
        (Value::Array(own), Value::Array(elements)) => {
            for part in own.iter().filter(|part| part["name"].is_string()) {
                if let Some(twin) = elements
                    .iter_mut()
                    .find(|twin| twin["name"] == part["name"])
                {
                    undo_defaults(part, twin, false);
                }
            }
        }
        _ => {}
    }
}

/// Takes out each allocated value that is neither stored in that place nor anywhere in the patch.
pub(crate) fn undo_allocations(
    resource: &Resource,
    stored: &Value,
    patch: &Value,
    result: &mut Value,
) {
    if !resource.is("", "services") {
        return;
    }
    let strip = |stored: &Value, part: &mut Value| {
        if let Some(members) = part.as_object_mut() {
            members.retain(|key, value| {
                !ALLOCATED.contains(&&**key) || stored[key] == *value || holds(patch, value)
            });
        }
    };
    let stored = &stored["spec"];
    let ports = result
        .pointer_mut("/spec/ports")
        .and_then(Value::as_array_mut);
    for port in ports.into_iter().flatten() {
        let is_same = |own: &&Value| own["name"] == port["name"] || own["port"] == port["port"];
        let mut stored_ports = stored["ports"].as_array().into_iter().flatten();
        strip(stored_ports.find(is_same).unwrap_or(&Value::Null), port);
    }
    if let Some(spec) = result.get_mut("spec") {
        strip(stored, spec);
    }
}

fn holds(whole: &Value, part: &Value) -> bool {
    match whole {
        _ if whole == part => true,
        Value::Object(members) => members.values().any(|inner| holds(inner, part)),
        Value::Array(elements) => elements.iter().any(|inner| holds(inner, part)),
        _ => false,
    }
}
