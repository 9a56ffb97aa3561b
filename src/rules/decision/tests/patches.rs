//! A caller's own patches.

use super::*;
use crate::kube::api::Resource;
use crate::kube::patch_kind::PatchKind::{self, Json, Merge, Strategic};
use crate::kube::patch_kind::patch_between;

fn needs_lookup(kind: PatchKind, patch: &Value, rule: &str) -> bool {
    let config = Config::parse(&format!("resources: [{{resource: '*', {rule}}}]")).unwrap();
    let text = patch.to_string();
    crate::rules::update::own_patch::needs_lookup(
        kind,
        Document::parse(text.as_bytes()).unwrap().root(),
        &config.settings(&Resource::default()),
    )
}

#[test]
fn only_a_patch_that_could_remove_or_reaches_a_rule_is_looked_up() {
    // Whether it is under `others: keep`, and under a rule for `/spec/replicas`.
    let cases = [
        (Merge, json!({"data": {"a": "1"}}), false, false),
        (Merge, json!({"data": {"a": null}}), true, false),
        (
            Merge,
            json!({"metadata": {"finalizers": ["a"]}}),
            true,
            false,
        ),
        (Merge, json!({"spec": {"replicas": 1}}), false, true),
        (Merge, json!({"spec": null}), true, true),
        (
            Strategic,
            json!({"spec": {"ports": [{"port": 1}]}}),
            false,
            false,
        ),
        (
            Strategic,
            json!({"spec": {"ports": [{"port": 1, "$patch": "delete"}]}}),
            true,
            false,
        ),
        (Strategic, json!({"spec": {"$retainKeys": []}}), true, true),
        (
            Strategic,
            json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["a"]}}),
            true,
            false,
        ),
        (
            Json,
            json!([{"op": "add", "path": "/data/a", "value": "1"}]),
            false,
            false,
        ),
        (
            Json,
            json!([{"op": "add", "path": "/list/-", "value": {}}]),
            false,
            false,
        ),
        (
            Json,
            json!([{"op": "add", "path": "/data", "value": {}}]),
            true,
            false,
        ),
        (
            Json,
            json!([{"op": "replace", "path": "/metadata/finalizers/0", "value": "a"}]),
            true,
            false,
        ),
        (
            Json,
            json!([{"op": "replace", "path": "/spec/replicas", "value": 1}]),
            false,
            true,
        ),
        (
            Json,
            json!([{"op": "test", "path": "/data", "value": {}}]),
            false,
            false,
        ),
        (
            Json,
            json!([{"op": "move", "from": "/spec/replicas", "path": "/a"}]),
            true,
            true,
        ),
    ];
    for (kind, patch, under_keep, under_rule) in cases {
        let found = ["others: keep", "ignoreIfOwnedByOthers: [/spec/replicas]"]
            .map(|rule| needs_lookup(kind, &patch, rule));
        assert_eq!(found, [under_keep, under_rule], "{kind:?} {patch}");
    }
}

#[test]
fn a_result_is_worked_out_only_where_the_server_would_agree() {
    let stored = br#"{"a": {"b": 1}, "list": [1]}"#;
    let cases = [
        (
            Merge,
            json!({"a": null, "list": [2]}),
            Some(r#"{"list":[2]}"#),
        ),
        (Merge, json!({"list": [{"a": null}]}), None),
        (Strategic, json!({"a": null}), Some(r#"{"list":[1]}"#)),
        (Strategic, json!({"list": [2]}), None),
        (Strategic, json!({"a": {"$patch": "replace"}}), None),
        (Strategic, json!({"selector": {"a": null}}), None),
        (
            Json,
            json!([{"op": "remove", "path": "/a"}]),
            Some(r#"{"list":[1]}"#),
        ),
        (
            Json,
            json!([{"op": "replace", "path": "/absent", "value": 1}]),
            None,
        ),
    ];
    for (kind, patch, wanted) in cases {
        let text = patch.to_string();
        let result = kind.result(Document::parse(text.as_bytes()).unwrap().root(), stored);
        assert_eq!(result.as_deref(), wanted, "{kind:?} {patch}");
    }
}

#[test]
fn a_lock_is_added_only_to_a_patch_of_the_right_shape() {
    let lock = json!({"op": "add", "path": "/metadata/resourceVersion", "value": "7"});
    let removal = json!({"op": "remove", "path": "/a"});
    let cases = [
        (Json, json!([removal]), Some(json!([removal, lock]))),
        (Json, removal, None),
        (
            Merge,
            json!({"a": null, "metadata": {"labels": null}}),
            Some(json!({"a": null, "metadata": {"labels": null, "resourceVersion": "7"}})),
        ),
        (Merge, json!({"metadata": null}), None),
        (Merge, json!([]), None),
    ];
    for (kind, patch, wanted) in cases {
        let text = patch.to_string();
        let locked = kind.locked(Document::parse(text.as_bytes()).unwrap().root(), "7");
        let locked = locked.map(|text| serde_json::from_str::<Value>(&text).unwrap());
        assert_eq!(locked, wanted, "{kind:?} {patch}");
    }
}

#[test]
fn a_composed_patch_sets_what_differs_and_always_the_version() {
    let metadata = json!({"resourceVersion": "7"});
    let stored = json!({"changed": 1, "gone": 1, "metadata": metadata, "same": 1}).to_string();
    let wanted = json!({"changed": 2, "metadata": metadata, "same": 1}).to_string();
    let patch = patch_between(Document::parse(stored.as_bytes()).unwrap().root(), &wanted);
    assert_eq!(
        serde_json::from_str::<Value>(&patch.unwrap()).unwrap(),
        json!([
            {"op": "add", "path": "/changed", "value": 2},
            {"op": "add", "path": "/gone", "value": 0},
            {"op": "remove", "path": "/gone"},
            {"op": "add", "path": "/metadata", "value": metadata},
        ])
    );
}

#[test]
fn copies_that_double_the_object_are_left_to_the_server() {
    let stored = json!({"data": {"k": "x".repeat(1000)}}).to_string();
    for (count, is_worked_out) in [(4, true), (40, false)] {
        let copy = |n| json!({"op": "copy", "from": "/data", "path": format!("/data/{n}")});
        let patch = Value::from_iter((0..count).map(copy)).to_string();
        let result = Json.result(
            Document::parse(patch.as_bytes()).unwrap().root(),
            stored.as_bytes(),
        );
        assert_eq!(result.is_some(), is_worked_out, "{count}");
    }
}
