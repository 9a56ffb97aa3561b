//! The write that follows a rebased one.

use super::*;
use crate::decision::{Awareness, Skipped};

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
        |write, basis| Skipped::between(write, basis, &result),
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
