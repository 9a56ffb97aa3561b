//! The write that follows a rebased one.

use super::*;
use crate::rules::decision::{Awareness, UnseenChanges};

/// A finalizer was added over `theirs`. Then the caller makes `mine` in the object that it first
/// read, or in the reply.
fn judged(theirs: &Value, builds_on_reply: bool, mine: &Value, subresource: &str) -> Awareness {
    let status = json!({"/status": {"phase": "a", "count": 3, "conditions": [{"type": "A"}]}});
    let read = edited(&widget(json!({"cpuLimit": "1"})), status);
    let sent = with_finalizers(&read, &[MINE]);
    let result = edited(
        &edited(&sent, theirs.clone()),
        json!({"/metadata/resourceVersion": "9"}),
    );
    let next = edited(if builds_on_reply { &result } else { &sent }, mine.clone());
    let [read, sent, result, next] =
        [read, sent, result, next].map(|object| object.to_string().into_bytes());

    let skipped = with_write(
        WIDGET,
        Encoding::Json,
        (&read, &sent),
        "",
        |write, basis| UnseenChanges::between(write, basis, &result),
    );
    let url = format!("{WIDGET}{subresource}");
    with_write(&url, Encoding::Json, (&result, &next), "", |write, _| {
        skipped.unwrap().judge(write)
    })
}

#[test]
fn an_old_object_undoes_what_was_skipped_and_the_reply_does_not() {
    let two = json!([{"type": "A"}, {"type": "B"}]);
    let rows = [
        (
            json!({"/status/theirs": "1"}),
            json!({"/status/mine": "1"}),
            "/status",
        ),
        (
            json!({"/status/phase": "b"}),
            json!({"/status/mine": "1"}),
            "/status",
        ),
        (json!({"/status/phase": "DROP"}), json!({}), "/status"),
        (
            json!({"/status/conditions": two}),
            json!({"/status/conditions/0/reason": "r"}),
            "/status",
        ),
        (json!({"/status/conditions": two}), json!({}), "/status"),
        (json!({"/status/conditions": []}), json!({}), "/status"),
        (
            json!({"/metadata/finalizers": [THEIRS, MINE]}),
            json!({"/spec/image": "b"}),
            "",
        ),
        (
            json!({"/metadata/labels/a": "b"}),
            json!({"/metadata/labels/c": "d"}),
            "",
        ),
    ];
    for (theirs, mine, subresource) in rows {
        assert_eq!(
            judged(&theirs, false, &mine, subresource),
            Awareness::Undoes,
            "{theirs}"
        );
        assert_eq!(
            judged(&theirs, true, &mine, subresource),
            Awareness::Aware,
            "{theirs}"
        );
    }
}

#[test]
fn noise_in_a_write_that_builds_on_the_reply_undoes_nothing() {
    let theirs = json!({"/spec/cpuLimit": "4000m"});
    assert_eq!(
        judged(&theirs, true, &json!({"/spec/cpuLimit": "4"}), ""),
        Awareness::Aware
    );
}

#[test]
fn a_part_that_the_request_does_not_store_undoes_nothing() {
    for (theirs, subresource) in [
        (json!({"/status/phase": "b"}), ""),
        (json!({"/spec/image": "b"}), "/status"),
        (json!({"/metadata/labels/a": "b"}), "/status"),
    ] {
        assert_eq!(
            judged(&theirs, false, &json!({}), subresource),
            Awareness::Harmless
        );
    }
}

#[test]
fn too_much_to_note_costs_the_next_write_a_conflict() {
    let theirs = json!({"/status/phase": "x".repeat(100_000)});
    assert_eq!(
        judged(&theirs, true, &json!({}), "/status"),
        Awareness::Undoes
    );
}

#[test]
fn a_write_that_builds_on_the_reply_may_take_back_only_its_own_changes() {
    let cases = [
        (
            json!({"/metadata/finalizers": [THEIRS, MINE]}),
            json!({"/metadata/finalizers": [THEIRS]}),
            Awareness::Aware,
        ),
        (
            json!({"/spec/cpuLimit": "2"}),
            json!({"/spec/cpuLimit": "DROP"}),
            Awareness::Undoes,
        ),
        (
            json!({"/spec/paused": false}),
            json!({"/spec/paused": "DROP"}),
            Awareness::Undoes,
        ),
    ];
    for (theirs, mine, wanted) in cases {
        assert_eq!(judged(&theirs, true, &mine, ""), wanted, "{theirs}");
    }
}

/// What the write `sent` has skipped, if it was made from `read` and has stored `result`.
fn skipped(url: &str, [read, sent, result]: [&Value; 3], rule: &str) -> Option<UnseenChanges> {
    let [read, sent, result] = [read, sent, result].map(|object| object.to_string().into_bytes());
    with_write(url, Encoding::Json, (&read, &sent), rule, |write, basis| {
        UnseenChanges::between(write, basis, &result)
    })
}

#[test]
fn a_built_in_kinds_status_write_can_undo_a_label() {
    let read = config_map(json!({}));
    let url = format!("{CONFIG_MAP}/status");
    for (path, wanted) in [
        ("/metadata/labels/a", Awareness::Undoes),
        ("/data/a", Awareness::Harmless),
    ] {
        let result = edited(&read, json!({path: "b"}));
        let skipped = skipped(CONFIG_MAP, [&read, &read, &result], "").unwrap();
        let next = read.to_string().into_bytes();
        let found = with_write(&url, Encoding::Json, (&next, &next), "", |write, _| {
            skipped.judge(write)
        });
        assert_eq!(found, wanted, "{path}");
    }
}

#[test]
fn the_type_that_a_lists_item_lacks_is_not_skipped() {
    let item = config_map(json!({"/apiVersion": "DROP", "/kind": "DROP"}));
    assert!(skipped(CONFIG_MAP, [&item, &item, &config_map(json!({}))], "").is_none());
}

#[test]
fn a_status_write_that_overwrites_its_own_changes_skips_only_those_of_others() {
    let read = widget(json!({}));
    for (manager, is_skipped) in [("me", false), ("other", true)] {
        let entry = json!({"manager": manager, "fieldsV1": {"f:status": {"f:phase": {}}}});
        let result = edited(
            &read,
            json!({"/status/phase": "b", "/metadata/managedFields": [entry]}),
        );
        let url = format!("{WIDGET}/status");
        let found = skipped(
            &url,
            [&read, &read, &result],
            "rebase: merge, ownStatus: overwrite",
        );
        assert_eq!(found.is_some(), is_skipped, "{manager}");
    }
}
