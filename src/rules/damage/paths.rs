//! Follows the paths of `managedFields` through a live object or a manifest.

use serde_json::Value;

use crate::kube::managed_fields::Step;
use crate::kube::wire::json::push_step;

/// The JSON pointer of a path in this object, and the value there.
pub(super) fn locate<'a>(object: &'a Value, path: &[Step]) -> Option<(String, &'a Value)> {
    let mut pointer = String::new();
    let mut value = object;
    for step in path {
        match step {
            Step::Member(name) => {
                value = value.get(name)?;
                push_step(&mut pointer, name);
            }
            Step::Element(key) => {
                let at = key.position(value.as_array()?)?;
                value = &value[at];
                push_step(&mut pointer, &at.to_string());
            }
        }
    }
    Some((pointer, value))
}
