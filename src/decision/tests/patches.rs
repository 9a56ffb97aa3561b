//! A caller's own patches.

use super::*;
use crate::api::Resource;
use crate::decision::patches::PatchKind::{self, Json, Merge, Strategic};

fn needs_lookup(kind: PatchKind, patch: &Value, rule: &str) -> bool {
    let config = Config::parse(&format!("resources: [{{resource: '*', {rule}}}]")).unwrap();
    let text = patch.to_string();
    kind.needs_lookup(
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
