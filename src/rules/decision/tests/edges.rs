//! Conditions that the tables of the other files each pass on one side only.

use super::*;
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::PatchKind;
use crate::rules::decision::{Reason, UnseenChanges};

#[test]
fn a_write_is_inspected_only_if_it_names_its_target_and_the_server_would_take_it() {
    let unlocked = json!({"/metadata/resourceVersion": "DROP"});
    let cases = [
        ("", json!({}), Ok(())),
        (
            "",
            json!({"/metadata/name": "other"}),
            Err(Reason::Mismatch),
        ),
        (
            "",
            json!({"/metadata/namespace": "other"}),
            Err(Reason::Mismatch),
        ),
        ("", json!({"/apiVersion": "v2"}), Err(Reason::Mismatch)),
        ("", unlocked.clone(), Ok(())),
        ("/status", unlocked, Err(Reason::NoVersion)),
    ];
    for (subresource, changes, wanted) in cases {
        let target = Target::parse(&format!("{CONFIG_MAP}{subresource}")).unwrap();
        let settings = Config::parse("others: keep")
            .unwrap()
            .settings(&target.resource);
        let meta = ObjectMeta::read(
            Encoding::Json,
            config_map(changes.clone()).to_string().as_bytes(),
        );
        assert_eq!(
            meta.unwrap().check(&target, &settings),
            wanted,
            "{subresource} {changes}"
        );
    }
}

#[test]
fn only_a_real_version_that_is_set_locks_a_patch() {
    let path = "/metadata/resourceVersion";
    let cases = [
        (
            PatchKind::Merge,
            json!({"metadata": {"resourceVersion": "7"}}),
            true,
        ),
        (
            PatchKind::Merge,
            json!({"metadata": {"resourceVersion": "0"}}),
            false,
        ),
        (
            PatchKind::Merge,
            json!({"metadata": {"resourceVersion": null}}),
            false,
        ),
        (
            PatchKind::Json,
            json!([{"op": "replace", "path": path, "value": "7"}]),
            true,
        ),
        (
            PatchKind::Json,
            json!([{"op": "replace", "path": "/metadata", "value": {"resourceVersion": "7"}}]),
            true,
        ),
        (
            PatchKind::Json,
            json!([{"op": "replace", "path": "", "value": {"metadata": {"resourceVersion": "7"}}}]),
            true,
        ),
        (
            PatchKind::Json,
            json!([{"op": "test", "path": path, "value": "7"}]),
            false,
        ),
        (
            PatchKind::Json,
            json!([{"op": "remove", "path": "/a"}]),
            false,
        ),
    ];
    for (kind, patch, is_locked) in cases {
        let text = patch.to_string();
        assert_eq!(
            kind.sets_version(Document::parse(text.as_bytes()).unwrap().root()),
            is_locked,
            "{patch}"
        );
        assert_eq!(PatchKind::of(kind.media_type()), Some(kind));
    }
}

#[test]
fn a_verdict_tells_a_removed_finalizer_from_one_that_stays_and_an_empty_list_from_a_change() {
    let stored = with_finalizers(&widget(json!({})), &[MINE]);
    assert!(judge(&stored, &with_finalizers(&stored, &[]), "").removes_finalizer);
    assert!(!judge(&stored, &with_finalizers(&stored, &[MINE, THEIRS]), "").removes_finalizer);

    let without = widget(json!({}));
    let empty = edited(&without, json!({"/metadata/finalizers": []}));
    assert_eq!(outcome(&judge(&without, &empty, "")), "patch noop");
}

#[test]
fn a_change_that_a_rule_withholds_is_not_one_that_gets_past_it() {
    let stored = widget(json!({"image": "a"}));
    let verdict = judge(
        &stored,
        &widget(json!({"image": "b"})),
        "ignore: [/spec/image]",
    );
    assert!(verdict.has_ignored_change() && !verdict.sends_ignored_change());
}

#[test]
fn a_write_without_a_version_gets_the_stored_managers_in_place_of_those_that_it_copied() {
    let managers = json!([{"manager": "mesh", "fieldsV1": {"f:data": {"f:theirs": {}}}}]);
    let stored = config_map(json!({"/metadata/managedFields": managers, "/data": {"theirs": "1"}}));
    let stale = json!([{"manager": "me", "fieldsV1": {}}]);
    for (version, wanted) in [("DROP", &managers), ("7", &stale)] {
        let sent = edited(
            &stored,
            json!({"/metadata/managedFields": stale, "/metadata/resourceVersion": version, "/data": {"mine": "1"}}),
        );
        let verdict = verdict(
            CONFIG_MAP,
            Encoding::Json,
            stored.to_string().as_bytes(),
            sent.to_string().as_bytes(),
            "others: keep",
        );
        assert_eq!(
            &repaired(&verdict).unwrap()["metadata"]["managedFields"],
            wanted,
            "{version}"
        );
    }
}

/// What a rebased addition of a finalizer to `read` has skipped, if others made these changes.
fn skipped(url: &str, read: &Value, theirs: Value) -> UnseenChanges {
    let sent = with_finalizers(read, &[MINE]);
    let [read, result, sent] =
        [read.clone(), edited(&sent, theirs), sent].map(|object| object.to_string().into_bytes());
    with_write(url, Encoding::Json, (&read, &sent), "", |write, basis| {
        UnseenChanges::between(write, basis, &result)
    })
    .unwrap()
}

#[test]
fn what_two_rebases_skipped_adds_up_until_it_is_too_much() {
    for (length, is_noted) in [(20_000, true), (40_000, false)] {
        let [mut later, earlier] = ["/spec/image", "/spec/interval"].map(|path| {
            skipped(
                WIDGET,
                &widget(json!({})),
                json!({path: "x".repeat(length)}),
            )
        });
        assert!(later.bytes() > length);
        later.extend(&earlier);
        assert_eq!(later.bytes() > 2 * length, is_noted, "{length}");
    }
}

#[test]
fn no_value_of_a_secret_is_noted_as_skipped() {
    let theirs = json!({"/data/key": "x".repeat(10_000)});
    let secret = config_map(json!({"/kind": "Secret"}));
    assert!(skipped(CONFIG_MAP, &config_map(json!({})), theirs.clone()).bytes() > 10_000);
    assert!(skipped("/api/v1/namespaces/n/secrets/w", &secret, theirs).bytes() < 10_000);
}
