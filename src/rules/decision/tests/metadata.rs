//! An object's identity, and the parts for which the server has rules of its own.

use super::*;
use crate::kube::object::ObjectMeta;
use crate::rules::decision::Cause;

#[test]
fn a_built_in_kind_need_not_name_its_type() {
    let stored = config_map(json!({}));
    let sent = config_map(json!({"/apiVersion": "DROP", "/kind": "DROP"}));
    assert_eq!(
        outcome(&judge_at(CONFIG_MAP, &stored, &sent, "")),
        "patch noop"
    );
}

#[test]
fn a_built_in_kinds_status_write_stores_metadata_too() {
    let stored = config_map(json!({}));
    for (path, wanted) in [
        ("/metadata/labels/a", Cause::Added),
        ("/spec/a", Cause::Server),
    ] {
        let sent = edited(&stored, json!({path: "b"}));
        let verdict = judge_at(&format!("{CONFIG_MAP}/status"), &stored, &sent, "");
        assert_eq!(verdict.differences[0].cause, wanted, "{path}");
    }
}

#[test]
fn a_lookup_that_gives_another_object_is_not_compared() {
    let sent = widget(json!({}));
    for path in ["/metadata/name", "/metadata/namespace", "/apiVersion"] {
        let stored = edited(&sent, json!({path: "other"}));
        assert_eq!(
            outcome(&judge(&stored, &sent, "")),
            "forward mismatch",
            "{path}"
        );
    }
}

#[test]
fn a_null_in_metadata_is_absent_and_metadata_must_be_an_object() {
    let stored = widget(json!({}));
    for (changes, wanted) in [
        (json!({"/metadata/uid": null}), "patch noop"),
        (json!({"/metadata": "text"}), "forward malformed"),
    ] {
        let sent = edited(&stored, changes);
        assert_eq!(outcome(&judge(&stored, &sent, "")), wanted, "{sent}");
    }
}

#[test]
fn a_rule_for_one_label_holds_when_the_whole_map_comes_or_goes() {
    for map in ["labels", "annotations"] {
        let without = widget(json!({}));
        let with = edited(&without, json!({format!("/metadata/{map}/a"): "x"}));
        let rule = format!("ignore: [/metadata/{map}/a]");
        assert_eq!(causes(&judge(&without, &with, &rule)), "rule server");
        assert_eq!(causes(&judge(&with, &without, &rule)), "rule");
    }
}

#[test]
fn managed_fields_are_one_value_in_which_only_spelling_may_differ() {
    let entry = json!({"manager": "gitops", "time": "2026-01-01T00:00:00Z"});
    let stored = edited(
        &widget(json!({})),
        json!({"/metadata/managedFields": [entry]}),
    );
    let cases = [
        ("subresource", Value::Null, "", Cause::Server),
        ("subresource", json!(""), "", Cause::Server),
        ("subresource", json!("status"), "", Cause::Changed),
        ("time", json!("2027-01-01T00:00:00Z"), "", Cause::Changed),
        (
            "manager",
            json!("x"),
            "ignore: [/metadata/managedFields]",
            Cause::Rule,
        ),
    ];
    for (key, value, rule, wanted) in cases {
        let sent = edited(
            &stored,
            json!({format!("/metadata/managedFields/0/{key}"): value}),
        );
        let found = &judge(&stored, &sent, rule).differences[0];
        assert_eq!(
            (&*found.path.pointer, found.cause),
            ("/metadata/managedFields", wanted),
            "{key} {value}"
        );
    }
}

#[test]
fn a_write_without_a_version_that_only_erases_is_a_no_op() {
    let managers = json!([{"manager": "mesh", "fieldsV1": {"f:data": {"f:theirs": {}}}}]);
    let stored = config_map(json!({"/metadata/managedFields": managers, "/data/theirs": "1"}));
    let sent = config_map(json!({"/metadata/resourceVersion": "DROP"}));
    let verdict = judge_at(CONFIG_MAP, &stored, &sent, "others: keep");
    assert_eq!(outcome(&verdict), "patch noop");
}

#[test]
fn only_an_event_that_adds_or_changes_an_object_has_its_identity() {
    for (kind, wanted) in [
        ("ADDED", Some("u")),
        ("MODIFIED", Some("u")),
        ("DELETED", None),
    ] {
        let frame = json!({"type": kind, "object": widget(json!({}))}).to_string();
        let event = ObjectMeta::of_event(Encoding::Json, frame.as_bytes());
        assert_eq!(event.map(|(_, meta)| meta.uid).as_deref(), wanted, "{kind}");
    }
}

#[test]
fn a_time_that_the_server_respells_by_itself_is_not_protected() {
    for (path, withheld) in [("/metadata/deletionTimestamp", 0), ("/spec/since", 1)] {
        let [stored, sent] = ["2026-01-01T00:00:00Z", "2026-01-01T01:00:00+01:00"]
            .map(|time| edited(&widget(json!({})), json!({path: time})));
        assert_eq!(
            judge(&stored, &sent, "").withheld().count(),
            withheld,
            "{path}"
        );
    }
}
