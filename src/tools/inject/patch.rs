//! The strategic merge patch from one pod template to another:
//! <https://github.com/kubernetes/community/blob/master/contributors/devel/sig-api-machinery/strategic-merge-patch.md>.

use serde_json::{Value, json};

use super::tree::Node;

/// `path` leads from the workload, which `heading` names, to its template.
pub(super) fn of_workload(heading: Value, path: &[&str], old: &Node, new: &Node) -> Node {
    let mut changes = between(old, new, "");
    for key in path.iter().rev() {
        let mut parent = Node::Map(Vec::new());
        parent.set(key, Some(changes));
        changes = parent;
    }
    let mut patch = Node::from(heading);
    // A Pod is its own template, so both have its metadata.
    let annotations = changes
        .get("metadata")
        .and_then(|metadata| metadata.get("annotations"));
    if let Some(metadata) = patch.get_mut("metadata") {
        metadata.set("annotations", annotations.cloned());
    }
    patch.set("spec", changes.get("spec").cloned());
    patch
}

/// `key` is the member that holds both.
fn between(old: &Node, new: &Node, key: &str) -> Node {
    match (old, new, merge_key(key)) {
        (Node::Map(_), Node::Map(_), _) => members(old, new),
        (Node::List(old), Node::List(new), Some(merge_key)) => {
            let is_ordered = matches!(key, "containers" | "initContainers" | "env");
            Node::List(elements(old, new, merge_key, is_ordered))
        }
        _ => new.clone(),
    }
}

fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" => Some("containerPort"),
        _ => None,
    }
}

fn members(old: &Node, new: &Node) -> Node {
    let mut patch = Node::Map(Vec::new());
    for (key, value) in new.members() {
        match old.get(key) {
            Some(before) if before.means(value) => {}
            Some(before) => patch.set(key, Some(between(before, value, key))),
            None => patch.set(key, Some(value.clone())),
        }
    }
    for (key, _) in old.members().filter(|(key, _)| new.get(key).is_none()) {
        patch.set(key, Some(Value::Null.into()));
    }
    patch
}

/// The patch for a keyed list. Kustomize moves the elements that a patch names to the front. So where order counts, those
/// before a change are named too.
fn elements(old: &[Node], new: &[Node], merge_key: &str, is_ordered: bool) -> Vec<Node> {
    let mut patch = Vec::new();
    let mut unchanged = Vec::new();
    for element in new {
        let entry = match twin(element, old, merge_key) {
            Some(before) if before.means(element) => {
                unchanged.extend(is_ordered.then(|| keyed(element, merge_key, &json!({}).into())));
                continue;
            }
            Some(before) => keyed(element, merge_key, &members(before, element)),
            None => element.clone(),
        };
        patch.append(&mut unchanged);
        patch.push(entry);
    }
    for element in old
        .iter()
        .filter(|element| twin(element, new, merge_key).is_none())
    {
        patch.push(keyed(
            element,
            merge_key,
            &json!({"$patch": "delete"}).into(),
        ));
    }
    patch
}

/// The element of `list` that has the same key.
fn twin<'a>(element: &Node, list: &'a [Node], merge_key: &str) -> Option<&'a Node> {
    list.iter()
        .find(|other| other.text_at(&[merge_key]) == element.text_at(&[merge_key]))
}

/// An entry of a patch: the element's key, and these changes.
fn keyed(element: &Node, merge_key: &str, changes: &Node) -> Node {
    let mut entry = Node::Map(Vec::new());
    entry.set(merge_key, element.get(merge_key).cloned());
    for (key, value) in changes.members() {
        entry.set(key, Some(value.clone()));
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::inject::write;

    #[test]
    fn a_patch_names_what_changes_and_what_keeps_the_order() {
        let cases = [
            (json!({"a": "1"}), json!({"a": "1"}), json!({})),
            (
                json!({"a": "1", "b": "2"}),
                json!({"b": "3"}),
                json!({"a": null, "b": "3"}),
            ),
            (
                json!({"args": ["a"]}),
                json!({"args": ["a", "b"]}),
                json!({"args": ["a", "b"]}),
            ),
            (
                json!({"volumes": [{"name": "a"}]}),
                json!({"volumes": [{"name": "a"}, {"name": "b"}]}),
                json!({"volumes": [{"name": "b"}]}),
            ),
            (
                json!({"env": [{"name": "a", "value": "1"}]}),
                json!({"env": [{"name": "a", "value": "1"}, {"name": "b"}]}),
                json!({"env": [{"name": "a"}, {"name": "b"}]}),
            ),
            (
                json!({"volumeMounts": [{"mountPath": "/a"}]}),
                json!({"volumeMounts": []}),
                json!({"volumeMounts": [{"mountPath": "/a", "$patch": "delete"}]}),
            ),
        ];
        for (old, new, wanted) in cases {
            let patch = between(&old.into(), &new.into(), "");
            let patch: Value = serde_json::from_str(&write::json(&patch, 0)).unwrap();
            assert_eq!(patch, wanted);
        }
    }
}
