//! What a verdict says beside its decision: for the wake, the report and the cache.

use super::*;
use crate::rules::decision::{Cause, may_show_defaults};

fn changed(stored: Value, changes: Value, rule: &str) -> Verdict {
    let stored = widget(stored);
    judge(&stored, &edited(&stored, changes), rule)
}

#[test]
fn only_withheld_noise_that_the_server_would_see_holds_a_generation_back() {
    let stored = json!({"cpuLimit": "4000m", "ratio": 2, "serial": false});
    let cases = [
        (
            json!({"/spec/cpuLimit": "4", "/metadata/finalizers": [MINE]}),
            "",
            true,
        ),
        (
            json!({"/spec/cpuLimit": "4", "/metadata/labels/a": "b"}),
            "",
            true,
        ),
        (
            json!({"/spec/cpuLimit": "4", "/metadata/labels/a": "b"}),
            "edits: forward",
            false,
        ),
        (
            json!({"/spec/ratio": 2.0, "/metadata/finalizers": [MINE]}),
            "",
            true,
        ),
        (
            json!({"/spec/serial": "DROP", "/metadata/finalizers": [MINE]}),
            "",
            false,
        ),
        // The first stores nothing, and the second raises the generation anyway.
        (json!({"/spec/cpuLimit": "4"}), "", false),
        (
            json!({"/spec/cpuLimit": "4", "/spec/image": "b"}),
            "",
            false,
        ),
        (json!({"/spec/image": "b"}), "", false),
        (
            json!({"/metadata/labels": {"a": "b"}, "/metadata/finalizers": [MINE]}),
            "ignore: [/metadata/labels]",
            false,
        ),
        (
            json!({"/spec/unknown": 1, "/metadata/finalizers": [MINE]}),
            "ignore: [/spec/unknown]",
            false,
        ),
    ];
    for (changes, rule, wanted) in cases {
        let verdict = changed(stored.clone(), changes.clone(), rule);
        assert_eq!(
            verdict.withholds_new_generation(),
            wanted,
            "{changes} {rule}"
        );
    }
}

#[test]
fn meant_and_blocking_differences_leave_the_noise_out() {
    let stored = json!({"cpuLimit": "4000m", "paused": false});
    let noise = json!({"/spec/cpuLimit": "4", "/spec/paused": "DROP"});
    let cases = [
        (json!({}), "/spec/paused", "/spec/paused"),
        (
            json!({"/spec/image": "b"}),
            "/spec/image /spec/paused",
            "/spec/image /spec/paused",
        ),
        (
            json!({"/metadata/finalizers": [MINE]}),
            "/metadata/finalizers /spec/paused",
            "/spec/paused",
        ),
    ];
    for (mut changes, meant, blocking) in cases {
        json_patch::merge(&mut changes, &noise);
        let verdict = changed(stored.clone(), changes, "");
        assert_eq!(
            Vec::from_iter(verdict.meant().map(|one| &*one.path.pointer)).join(" "),
            meant
        );
        assert_eq!(
            Vec::from_iter(verdict.blocking().map(|one| &*one.path.pointer)).join(" "),
            blocking
        );
        assert!(!verdict.sends_ignored_change());
    }
}

#[test]
fn a_key_that_may_be_data_is_never_shown() {
    let template = json!({"spec": {"containers": {"secret": 1}}, "secret": {"limits": 1}});
    let stored = json!({"env": {"spec": "a"}, "template": template, "args": ["a"]});
    for (path, folded) in [
        ("/spec/env/spec", "/spec/env/*"),
        ("/spec/args/0", "/spec/args/*"),
        ("/spec/unknown", "/spec/unknown"),
        ("/spec/#9", "/spec/*"),
        (
            "/spec/template/spec/containers/secret",
            "/spec/template/spec/containers/*",
        ),
        ("/spec/template/secret/limits", "/spec/template/*/limits"),
    ] {
        let verdict = changed(stored.clone(), json!({path: "b"}), "");
        assert_eq!(verdict.differences[0].path.masked, folded);
    }

    let schemaless = "/apis/legacy.test/v1/namespaces/n/others/w";
    let stored = edited(
        &widget(json!({"secret": "a"})),
        json!({"/metadata/labels": {"secret": "a"}, "/data": {"metadata": {"secret": "a"}}}),
    );
    for (path, folded) in [
        ("/spec/secret", "/spec/*"),
        ("/metadata/labels/secret", "/metadata/labels/*"),
        ("/data/metadata/secret", "/data/metadata/*"),
    ] {
        let [old, new] = [&stored, &edited(&stored, json!({path: "b"}))].map(Value::to_string);
        let verdict = verdict(
            schemaless,
            Encoding::Json,
            old.as_bytes(),
            new.as_bytes(),
            "",
        );
        assert_eq!(verdict.differences[0].path.masked, folded);
    }
}

#[test]
fn a_status_write_stores_only_a_custom_resources_status() {
    let stored = widget(json!({"image": "a"}));
    for (path, wanted) in [
        ("/spec/image", Cause::Server),
        ("/metadata/labels/a", Cause::Server),
        ("/status/phase", Cause::Added),
    ] {
        let [old, new] = [&stored, &edited(&stored, json!({path: "b"}))].map(Value::to_string);
        let verdict = verdict(
            &format!("{WIDGET}/status"),
            Encoding::Json,
            old.as_bytes(),
            new.as_bytes(),
            "",
        );
        assert_eq!(verdict.differences[0].cause, wanted, "{path}");
    }
}

#[test]
fn a_read_may_show_a_default_where_no_manager_vouches_for_the_value() {
    let cases = [
        (json!({"image": "a"}), json!({"f:image": {}}), false),
        (
            json!({"image": "a", "prune": true}),
            json!({"f:image": {}}),
            true,
        ),
        (json!({"prune": true}), json!({"f:prune": {}}), false),
        (
            json!({"scaling": {"workers": 3}}),
            json!({"f:scaling": {"f:workers": {}}}),
            false,
        ),
        (
            json!({"scaling": {"workers": 3}}),
            json!({"f:scaling": {}}),
            true,
        ),
        (
            json!({"selector": {"key": "k"}}),
            json!({"f:selector": {}}),
            false,
        ),
        (
            json!({"probes": [{"tries": 4}]}),
            json!({"f:probes": {}}),
            false,
        ),
        (
            json!({"probes": [{"tries": 3}]}),
            json!({"f:probes": {}}),
            true,
        ),
        (
            json!({"probes": [{"inner": {"tries": 3}}]}),
            json!({"f:probes": {}}),
            true,
        ),
    ];
    let schema = SCHEMAS.kind("widgets").unwrap();
    for (spec, owned, wanted) in cases {
        let managers = json!([{"manager": "a", "fieldsV1": {"f:spec": owned}}]);
        let object = edited(
            &widget(spec.clone()),
            json!({"/metadata/managedFields": managers}),
        );
        assert_eq!(
            may_show_defaults(object.to_string().as_bytes(), schema),
            wanted,
            "{spec}"
        );
    }
    assert!(may_show_defaults(b"{", schema));
}

#[test]
fn a_write_that_the_server_would_refuse_for_its_identity_is_not_patched() {
    for (changes, wanted) in [
        (json!({"/metadata/name": "other"}), "forward mismatch"),
        (json!({"/metadata/namespace": "other"}), "forward mismatch"),
        (json!({"/metadata/namespace": "DROP"}), "patch noop"),
        (json!({"/apiVersion": "legacy.test/v2"}), "forward mismatch"),
        (json!({"/kind": "Other"}), "forward mismatch"),
        (json!({"/kind": "DROP"}), "forward mismatch"),
        (json!({"/metadata/finalizers": "text"}), "forward malformed"),
        (json!({"/metadata/finalizers": null}), "patch noop"),
        (
            json!({"/metadata/creationTimestamp": "2026-01-01T00:00:00Z"}),
            "patch noop",
        ),
        (
            json!({"/metadata/creationTimestamp": "never"}),
            "forward edit",
        ),
    ] {
        assert_eq!(
            outcome(&changed(json!({}), changes.clone(), "")),
            wanted,
            "{changes}"
        );
    }
}
