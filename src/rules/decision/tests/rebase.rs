//! The guards on a stale change of finalizers.

use super::*;
use crate::rules::decision::rebase::{FinalizerChange, rebase};

fn is_rebased(read: &Value, sent: &Value, live: &Value) -> bool {
    let [read, sent, live] = [read, sent, live].map(|object| object.to_string().into_bytes());
    with_write(
        WIDGET,
        Encoding::Json,
        (&read, &sent),
        "",
        |write, basis| {
            let verdict = decide(write, basis);
            let Decision::Patch(patch) = &verdict.decision else {
                panic!("not a patch")
            };
            rebase(write, basis, &verdict, patch, &live).is_some()
        },
    )
}

#[test]
fn by_default_no_change_passes_a_change_of_status() {
    let read = with_finalizers(&widget(json!({})), &[MINE]);
    let live = edited(&read, json!({"/status/phase": "theirs"}));
    assert!(!is_rebased(
        &read,
        &with_finalizers(&read, &[MINE, "new"]),
        &live
    ));
    assert!(!is_rebased(&read, &with_finalizers(&read, &[]), &live));
}

#[test]
fn an_edit_beside_the_last_removal_is_dropped_only_if_the_object_still_goes() {
    let deletion = json!({
        "/metadata/deletionTimestamp": "2026-01-01T00:00:00Z",
        "/metadata/deletionGracePeriodSeconds": 0,
        "/metadata/finalizers": [MINE],
    });
    let read = edited(&widget(json!({"image": "a"})), deletion);
    let sent = edited(&with_finalizers(&read, &[]), json!({"/spec/image": "b"}));
    assert!(is_rebased(&read, &sent, &read));
    assert!(!is_rebased(
        &read,
        &sent,
        &with_finalizers(&read, &[MINE, THEIRS])
    ));
}

fn names(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn a_change_is_done_once_its_additions_are_there_and_its_removals_are_not() {
    let change = FinalizerChange::between(&names("old"), &names("new")).unwrap();
    for (list, in_effect, is_done) in [
        ("old", "", false),
        ("old new", "new", false),
        ("", "old", false),
        ("new other", "new old", true),
    ] {
        assert_eq!(change.in_effect(&names(list)), names(in_effect), "{list}");
        assert_eq!(change.is_done(&names(list)), is_done, "{list}");
    }
}
