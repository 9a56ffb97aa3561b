//! The single values in which two JSON values differ.

use serde::Serialize;
use serde_json::Value;

use crate::kube::wire::json::push_step;

/// One value that a manifest has differently from the stored object. `None` is an absent value.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Change {
    pub(crate) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) applied: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stored: Option<Value>,
}

impl Change {
    /// The same with only its path, for a Secret.
    pub(crate) fn without_values(&self) -> Self {
        Self {
            path: self.path.clone(),
            applied: None,
            stored: None,
        }
    }

    /// Whether both sides have a value, and neither is null.
    pub(super) fn is_between_values(&self) -> bool {
        [&self.applied, &self.stored]
            .iter()
            .all(|side| side.as_ref().is_some_and(|value| !value.is_null()))
    }
}

/// Every difference between two values that stand at the pointer `path`.
///
/// Lists are compared by position. Two of different lengths are one change.
pub(super) fn between(path: &str, applied: Option<&Value>, stored: Option<&Value>) -> Vec<Change> {
    let mut changes = Vec::new();
    match (applied, stored) {
        _ if applied == stored => {}
        (Some(Value::Object(applied)), Some(Value::Object(stored))) => {
            let only_stored = stored.keys().filter(|key| !applied.contains_key(*key));
            for key in applied.keys().chain(only_stored) {
                changes.extend(between(
                    &joined(path, key),
                    applied.get(key),
                    stored.get(key),
                ));
            }
        }
        (Some(Value::Array(applied)), Some(Value::Array(stored)))
            if applied.len() == stored.len() =>
        {
            for (at, (applied, stored)) in applied.iter().zip(stored).enumerate() {
                changes.extend(between(
                    &format!("{path}/{at}"),
                    Some(applied),
                    Some(stored),
                ));
            }
        }
        _ => changes.push(Change {
            path: path.to_owned(),
            applied: applied.cloned(),
            stored: stored.cloned(),
        }),
    }
    changes
}

pub(super) fn joined(pointer: &str, key: &str) -> String {
    let mut longer = pointer.to_owned();
    push_step(&mut longer, key);
    longer
}

/// Whether the pointer `path` is `ancestor`, or leads beneath it.
pub(super) fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a value is one that Go has for an unset field, or a struct of such values.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(elements) => elements.is_empty(),
        Value::Object(members) => members.values().all(is_empty),
    }
}
