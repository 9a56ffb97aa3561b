//! Objects for tests. The unit tests include this file too.

pub(crate) use serde_json::{Value, json};

pub(crate) const MINE: &str = "legacy.test/cleanup";
pub(crate) const THEIRS: &str = "other.test/hold";

/// Sets each JSON pointer of `changes` in a copy of `object`. The string `DROP` removes a member.
pub(crate) fn edited(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    for (pointer, value) in changes.as_object().unwrap() {
        let steps: Vec<_> = pointer
            .split('/')
            .skip(1)
            .map(putpatch::kube::wire::json::unescape)
            .collect();
        let (last, parents) = steps.split_last().unwrap();
        let parent = parents
            .iter()
            .fold(&mut object, |parent, step| child(parent, step));
        match value.as_str() {
            Some("DROP") => drop(parent.as_object_mut().map(|members| members.remove(last))),
            _ => *child(parent, last) = value.clone(),
        }
    }
    object
}

fn child<'a>(parent: &'a mut Value, step: &str) -> &'a mut Value {
    if parent.is_array() {
        &mut parent[step.parse::<usize>().unwrap()]
    } else {
        &mut parent[step]
    }
}

pub(crate) fn with_finalizers(object: &Value, finalizers: &[&str]) -> Value {
    edited(object, json!({"/metadata/finalizers": finalizers}))
}

pub(crate) fn yaml(text: &str) -> Vec<Value> {
    putpatch::kube::user_files::text::documents(text).unwrap()
}
